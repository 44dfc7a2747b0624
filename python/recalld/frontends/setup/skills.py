"""Skills and slash commands, copied from Claude Code's plugin."""

import shlex
from pathlib import Path

from recalld.features.agents.table import server_name
from recalld.frontends.mcp.table import review_prompt
from recalld.frontends.setup.plan import Plan, client_path

PLUGIN = Path(__file__).parent / "claude_plugin"


def install_all(plan: Plan, folder: Path) -> None:
    prefix, command = server_name(plan.ctx.instance), shlex.join(["recall", *plan.index_flags])
    for source in (PLUGIN / "skills/memory/SKILL.md", *sorted(PLUGIN.glob("commands/*.md"))):
        text = source.read_text(encoding="utf-8").replace("`recall ", f"`{command} ")
        text = text.replace("name: memory\n", f"name: {prefix}-memory\n")
        plan.copy(folder / _target(source, prefix), text)
        if prefix != "recall":  # Version 0.1 gave every index's files the same names.
            plan.withdraw(folder / _target(source, "recall"))
    plan.remove_if_emptied(folder / "skills" / f"{prefix}-memory")


def install_review(plan: Plan, folder: Path, settings: str = "", advice: str = "") -> None:
    """As a skill, for an agent that does not offer an MCP server's prompts."""
    name, description, text = review_prompt(server_name(plan.ctx.instance))
    text = text.replace("`recall ", f"`{shlex.join([str(client_path()), *plan.index_flags])} ")
    head = f"---\nname: {name}\ndescription: {description}\n{settings}---\n"
    plan.copy(folder / "skills" / name / "SKILL.md", f"{head}\n{advice}{text}\n")
    plan.remove_if_emptied(folder / "skills" / name)


def _target(source: Path, prefix: str) -> str:
    if source.name == "SKILL.md":
        return f"skills/{prefix}-memory/SKILL.md"
    return f"commands/{prefix}-{source.name}"
