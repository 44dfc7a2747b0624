"""From a command line to a command's handler. It imports none of the engine, to start quickly."""

import difflib
import os
import sys
from collections.abc import Callable
from functools import cache

from recalld.base.errors import InvalidRequest, RecallError, describe
from recalld.base.instance import locate
from recalld.base.version import VERSION
from recalld.frontends.cli.table import COMMANDS, print_command_help, print_overview
from recalld.frontends.terminal.args import Args, parse
from recalld.frontends.terminal.command import Command, Invocation
from recalld.frontends.terminal.console import Console
from recalld.protocol import framing
from recalld.protocol.base import Exit, Run

QMD_VERSION = "2.8.3"


def run_here(program: str, tokens: list[str]) -> int:
    """Help, and the commands that live outside the daemon."""

    def send(kind: bytes, payload: bytes) -> None:
        stream = sys.stdout if kind == framing.STDOUT else sys.stderr
        stream.buffer.write(payload)
        stream.flush()

    run = Run(tokens, program, dict(os.environ), os.isatty(0), os.isatty(1), os.isatty(2))
    out = Console(run, send)

    def execute(command: Command, args: Args) -> Exit | int | None:
        if not command.is_local(args):
            raise InvalidRequest(f"Run this through the client: recall {command.name}")
        instance = locate(args.text("index"))
        invocation = Invocation(command, args, out, run, instance, COMMANDS)
        return command.handler(invocation)

    return dispatch(run, out, execute, host_paths=True).exit_code


def dispatch(
    run: Run, out: Console, execute: Callable[[Command, Args], Exit | int | None], host_paths: bool
) -> Exit:
    try:
        parsed = _parse_or_help(run, out)
        result = execute(*parsed) if isinstance(parsed, tuple) else parsed
    except ConnectionError:
        raise
    except (RecallError, OSError) as error:
        out.warn(describe(error, host_paths))
        result = Exit(1)
    out.flush()
    return result if isinstance(result, Exit) else Exit(result or 0)


def _parse_or_help(run: Run, out: Console) -> tuple[Command, Args] | Exit:
    tokens = list(run.args)
    first = _pop_word(tokens)
    if first == "help":
        first, tokens = _pop_word(tokens), ["--help", *tokens]
    if first is None:
        if "--version" in tokens or "-v" in tokens:
            ours = f"recalld {VERSION}"
            out.print(f"qmd {QMD_VERSION} ({ours})" if run.program == "qmd" else ours)
            return Exit(0)
        print_overview(out, run.program)
        return Exit(0 if "--help" in run.args or "-h" in run.args or "help" in run.args else 1)
    command = COMMANDS.get(first)
    if first in _families():
        rest = list(tokens)
        second = _pop_word(rest)
        if f"{first} {second}" in COMMANDS:
            command, tokens = COMMANDS[f"{first} {second}"], rest
        elif (command is None and second is None) or (
            second == "help" and not (command and command.usage)
        ):
            print_overview(out, run.program, first)
            return Exit(0)
        elif command is None:
            first = f"{first} {second}"
    if command is None:
        close = difflib.get_close_matches(first[:100], COMMANDS, n=1)
        hint = f"did you mean `{close[0]}`?" if close else f"see `{run.program} --help`"
        raise InvalidRequest(f"Unknown command: {first}; {hint}")
    args = parse(tokens, command.flags, needed_words=int(command.usage[:1].isupper()))
    if args.flag("help"):
        print_command_help(out, run.program, command)
        return Exit(0)
    for flag in args.unknown:
        if not command.lenient:
            raise InvalidRequest(
                f"Unknown option {flag}; see `{run.program} {command.name} --help`"
            )
        out.warn(f"Ignoring unknown option {flag}")
    return command, args


def _pop_word(tokens: list[str]) -> str | None:
    """Remove the first token that is neither a flag nor a flag's value."""
    position = 0
    while position < len(tokens) and tokens[position] != "--":
        if not tokens[position].startswith("-"):
            return tokens.pop(position)
        position += 2 if tokens[position] in _flags_with_values() else 1
    return None


@cache
def _families() -> frozenset[str]:
    return frozenset(name.split()[0] for name in COMMANDS if " " in name)


@cache
def _flags_with_values() -> frozenset[str]:
    commands = COMMANDS.values()
    return frozenset(flag for c in commands for flag, option in c.flags.items() if option.value)
