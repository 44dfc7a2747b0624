"""Every tool, and the prompt. It loads without the MCP SDK, which `setup` has no need of."""

from pathlib import Path
from typing import NamedTuple

from recalld.frontends.mcp import conversations, find, memory, openclaw

TOOLS = (*find.TOOLS, *openclaw.TOOLS, *memory.TOOLS, *conversations.TOOLS)

_COMMAND = Path(__file__).parents[1] / "setup/claude_plugin/commands/review.md"


class Prompt(NamedTuple):
    name: str
    description: str
    text: str


def review_prompt(server: str = "recall") -> Prompt:
    """What agents offer as `/recall-review`. Its text is that of the plugin's command."""
    _, head, text = _COMMAND.read_text(encoding="utf-8").split("---\n", 2)
    description = head.partition("description: ")[2].partition("\n")[0]
    return Prompt(f"{server}-review", description, text.strip())
