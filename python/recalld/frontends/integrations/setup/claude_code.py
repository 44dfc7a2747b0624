"""`setup claude-code`: hooks, the MCP server, a skill and slash commands."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from recalld.base.errors import NotFound
from recalld.frontends.integrations.setup.plan import Plan, Settings, client_path

PLUGIN = Path(__file__).parent.parent / "claude_plugin"
SERVER_NAME = "recall"
SKILL = "recall-memory"
START_PARTS = 12
"""Enough values of 10,000 characters for the default budget."""
TIMEOUT_SECONDS = 10

_PROMPT = "user-prompt"
_NET = "stop --safety-net"


def set_up(plan: Plan) -> None:
    args, words = plan.ctx.args, plan.ctx.words(0, 1)
    if words:
        project = Path(words[0]).expanduser().absolute()
        if not project.is_dir():
            raise NotFound(f"No such project folder: {project}")
        # These files are usually committed, so they must not hold this machine's paths.
        folder, servers, program = project / ".claude", project / ".mcp.json", "recall"
    else:
        moved = os.environ.get("CLAUDE_CONFIG_DIR")
        folder = Path(moved).absolute() if moved else Path.home() / ".claude"
        servers = (folder if moved else Path.home()) / ".claude.json"
        program = str(client_path())
    command = [program, *plan.index_flags]
    opted = {_PROMPT: args.flag("user-prompt"), _NET: args.flag("safety-net")}
    _edit_hooks(plan, folder / "settings.json", command, {k for k in opted if opted[k]}, None)
    server = {"type": "stdio", "command": program, "args": [*plan.index_flags, "mcp"]}

    def add_server(settings: Settings) -> None:
        settings.setdefault("mcpServers", {}).setdefault(SERVER_NAME, {}).update(server)

    plan.edit_json(servers, add_server, _remove_server)
    copies = {PLUGIN / "skills/memory/SKILL.md": folder / "skills" / SKILL / "SKILL.md"}
    copies |= {
        source: folder / "commands" / f"recall-{source.name}"
        for source in sorted((PLUGIN / "commands").glob("*.md"))
    }
    for source, target in copies.items():
        text = source.read_text(encoding="utf-8").replace("name: memory\n", f"name: {SKILL}\n")
        plan.write(
            target, text.replace("`recall ", f"`{shlex.join(['recall', *plan.index_flags])} ")
        )
    if not plan.undo:
        plan.note(
            "Start a new Claude Code session to load this. `recall init` makes ~/memory; "
            "`recall init --layout clawlike` gives a project a memory of its own."
        )


def remove_from(plan: Plan, settings_file: Path) -> None:
    """For a plan that undoes, and that knows a file but not which of Claude Code's it is."""

    def remove(settings: Settings) -> None:
        _remove_hooks(["recall", *plan.index_flags], settings)
        _remove_server(settings)

    plan.edit_json(settings_file, lambda _: None, remove)


def add_hooks(plan: Plan, settings_file: Path, program: str, within: Path) -> None:
    """For an agent in a container, where `program` is the mounted client."""
    _edit_hooks(plan, settings_file, [program], set(), within)


def hook_table(command: Sequence[str], opted: set[str]) -> dict[str, list[dict[str, Any]]]:
    """The value of `hooks` in a settings file or a plugin."""
    prefix = f"{shlex.join(command)} hook"
    return {
        event: [
            {
                "hooks": [
                    {"type": "command", "command": f"{prefix} {tail}", "timeout": TIMEOUT_SECONDS}
                    for tail in tails
                ]
            }
        ]
        for event, tails in _tails(opted).items()
        if tails
    }


def _tails(opted: set[str]) -> dict[str, list[str]]:
    parts = [f"session-start --part {n}/{START_PARTS}" for n in range(1, START_PARTS + 1)]
    return {
        "SessionStart": parts,
        "UserPromptSubmit": [_PROMPT] if _PROMPT in opted else [],
        "Stop": [_NET if _NET in opted else "stop"],
        "PreCompact": ["pre-compact"],
        "SessionEnd": ["session-end"],
    }


def _edit_hooks(
    plan: Plan, file: Path, command: list[str], opted: set[str], within: Path | None
) -> None:
    def add(settings: Settings) -> None:
        """What was opted into before stays. A hook that is in place keeps its position."""
        table = settings.setdefault("hooks", {})
        present = {
            _our_tail(hook, command)
            for groups in table.values()
            for group in groups
            for hook in group.get("hooks", ())
        }
        for event, groups in hook_table(command, opted | ({_PROMPT, _NET} & present)).items():
            if groups[0] not in table.get(event, ()):
                table[event] = [*_without_ours(table.get(event, []), command), *groups]

    plan.edit_json(file, add, partial(_remove_hooks, command), within)


def _remove_hooks(command: list[str], settings: Settings) -> None:
    table = settings.get("hooks", {})
    for event, groups in list(table.items()):
        table[event] = _without_ours(groups, command)
        if groups and not table[event]:
            del table[event]
            if not table:
                del settings["hooks"]


def _without_ours(groups: list[Settings], command: list[str]) -> list[Settings]:
    kept = []
    for group in groups:
        others = [hook for hook in group.get("hooks", ()) if not _our_tail(hook, command)]
        if others or not group.get("hooks"):
            kept.append({**group, "hooks": others} if others else group)
    return kept


def _our_tail(hook: Settings, command: list[str]) -> str:
    """What follows `hook`, if `setup` wrote this one, wherever `recall` was installed then."""
    try:
        program, *words = shlex.split(str(hook.get("command", "")))
    except ValueError:
        return ""
    lead = [*command[1:], "hook"]
    tail = " ".join(words[len(lead) :])
    known = {"stop", *(each for tails in _tails({_PROMPT, _NET}).values() for each in tails)}
    return (
        tail
        if Path(program).name == "recall" and words[: len(lead)] == lead and tail in known
        else ""
    )


def _remove_server(settings: Settings) -> None:
    servers = settings.get("mcpServers", {})
    if Path(str(servers.get(SERVER_NAME, {}).get("command"))).name == "recall":
        del servers[SERVER_NAME]
        if not servers:
            del settings["mcpServers"]
