"""Every command, and `--help`. Each module of this package ends with the table of its own."""

from collections.abc import Sequence
from typing import get_args

from recalld.frontends.cli import (
    cold_tier,
    conversations,
    daemon,
    find,
    folders,
    groups,
    history,
    hook,
    importing,
    integrations,
    memory,
    memory_review,
    projects,
    sync,
    upkeep,
    viewer,
)
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import GLOBAL_OPTIONS, Area, Command
from recalld.frontends.terminal.console import Console

_IN_ORDER_OF_HELP = (
    *find.COMMANDS,
    *viewer.COMMANDS,
    *folders.COMMANDS,
    *groups.COMMANDS,
    *projects.COMMANDS,
    *upkeep.COMMANDS,
    *daemon.COMMANDS,
    *memory.COMMANDS,
    *history.COMMANDS,
    *memory_review.COMMANDS,
    *sync.COMMANDS,
    *importing.COMMANDS,
    *conversations.COMMANDS,
    *cold_tier.COMMANDS,
    *hook.COMMANDS,
    *integrations.COMMANDS,
)

COMMANDS = {name: each for each in _IN_ORDER_OF_HELP for name in (each.name, *each.aliases)}
"""By name and by alias."""

_COLUMN = 34


def print_overview(out: Console, program: str, family: str | None = None) -> None:
    """Every command, or those whose first word is `family`."""
    out.print(f"Usage: {program} {family + ' ' if family else ''}COMMAND [OPTIONS]")
    declared = [found for name, found in COMMANDS.items() if name == found.name]
    for area in get_args(Area):
        listed = [c for c in declared if c.area == area and family in (None, c.name.split()[0])]
        _print_rows(out, area, [(f"{c.name} {c.usage}", c.summary) for c in listed])
    if family is None:
        _print_options(out, "Search options", COMMANDS["search"].options)
        _print_options(out, "Options of every command", GLOBAL_OPTIONS)
    out.print(f"\n`{program} COMMAND --help` lists a command's options.")


def print_command_help(out: Console, program: str, command: Command) -> None:
    out.print(f"Usage: {program} {command.name} {command.usage}".rstrip())
    out.print(f"\n{command.summary}.")
    _print_options(out, "Options", command.options)
    family = [c for n, c in COMMANDS.items() if n == c.name and n.startswith(f"{command.name} ")]
    _print_rows(out, "Subcommands", [(f"{c.name} {c.usage}", c.summary) for c in family])


def _print_options(out: Console, title: str, options: Sequence[Option]) -> None:
    rows = [(f"{o.flags.replace(' ', ', ')} {o.value}", o.help) for o in options if o.help]
    _print_rows(out, title, rows)


def _print_rows(out: Console, title: str, rows: Sequence[tuple[str, str]]) -> None:
    if rows:
        out.print(f"\n{title}:")
    for left, right in rows:
        gap = f"\n{'':{_COLUMN + 2}}" if len(left) > _COLUMN else ""
        out.print(f"  {left:<{_COLUMN}}{gap} {right}")
