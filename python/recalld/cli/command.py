"""Declaring commands, and what a running command is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from recalld.api.call import Call
from recalld.cli.args import Args, Option, by_flag
from recalld.cli.console import Console
from recalld.errors import InvalidRequest
from recalld.instance import Instance
from recalld.protocol.base import Run
from recalld.protocol.framing import LARGEST_READ

Area = Literal["Find", "Folders", "Index", "Remember", "Conversations", "Integrate"]

JSON = Option("--json", help="Print JSON")
GLOBAL_OPTIONS = (
    Option("--index", "NAME", "Use another instance, with its own config and index"),
    Option("--group", "NAME", "Act with that group's rights"),
    Option("-h --help", help="Show help"),
    Option("-v --version", help="Show the version"),
)


@dataclass
class Invocation:
    command: Command
    args: Args
    out: Console
    run: Run
    instance: Instance

    def usage_error(self) -> InvalidRequest:
        return InvalidRequest(f"Usage: {self.run.program} {self.command.name} {self.command.usage}")

    def words(self, least: int, most: int | None = None) -> list[str]:
        """The positional arguments, if there are that many."""
        count = len(self.args.words)
        if count < least or (most is not None and count > most):
            raise self.usage_error()
        return self.args.words

    def printed_json(self, reply: object) -> bool:
        """Print the reply if `--json` was given, and say whether it was."""
        if self.args.flag("json"):
            self.out.json(reply)
        return self.args.flag("json")


@dataclass
class DaemonInvocation(Invocation):
    call: Call

    def read_stdin(self, limit: int) -> bytes:
        data = bytearray()
        while piece := self.call.peer.read(None, len(data), LARGEST_READ):
            data += piece
            if len(data) > limit:
                raise InvalidRequest(f"Standard input is over the limit of {limit} bytes")
        return bytes(data)


HandlerT = TypeVar("HandlerT", bound=Callable[..., int | None])


@dataclass(frozen=True)
class Command:
    name: str
    """One word, or two as in `collection add`."""
    usage: str
    summary: str
    area: Area
    options: Sequence[Option]
    handler: Callable[..., int | None]
    local: bool
    lenient: bool

    @cached_property
    def flags(self) -> dict[str, Option]:
        return by_flag([*GLOBAL_OPTIONS, *self.options])


COMMANDS: dict[str, Command] = {}
"""By name and by alias."""


def command(
    area: Area,
    name: str,
    usage: str,
    summary: str,
    options: Sequence[Option] = (),
    *,
    aliases: Sequence[str] = (),
    local: bool = False,
    lenient: bool = False,
) -> Callable[[HandlerT], HandlerT]:
    """Register a handler, which returns an exit code, or None for 0.

    A `local` command runs in the caller's own process and gets an `Invocation`; any other runs in
    the daemon and gets a `DaemonInvocation`. A `lenient` one warns about an unknown flag and goes
    on, as qmd's callers expect.
    """

    def register(handler: HandlerT) -> HandlerT:
        declared = Command(name, usage, summary, area, options, handler, local, lenient)
        COMMANDS.update(dict.fromkeys((name, *aliases), declared))
        return handler

    return register
