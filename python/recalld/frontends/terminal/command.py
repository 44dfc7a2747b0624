"""Declaring commands, and what a running command is given."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from recalld.base.errors import InvalidRequest
from recalld.base.instance import Instance
from recalld.frontends.terminal.args import Args, Option, by_flag
from recalld.frontends.terminal.console import Console
from recalld.protocol.base import Exit, Run
from recalld.protocol.framing import LARGEST_READ

if TYPE_CHECKING:
    from recalld.api.call import Call

Area = Literal["Find", "Folders", "Index", "Remember", "Conversations", "Integrate"]

JSON = Option("--json", help="Print JSON")
GLOBAL_OPTIONS = (
    Option("--index", "NAME", "Use another instance, with its own config and index"),
    Option("--group", "NAME", "Act with that group's rights"),
    Option("--project", "NAME", "Act in that project, not in the working directory's"),
    Option("--all-projects", help="Also search the other projects, except the private ones"),
    Option("--global", help="Act on personal memory, or on that which all groups share"),
    Option("--chat", "NAME", "Act in that shared chat, which sees only what is meant for it"),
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
    commands: Mapping[str, Command]
    """All of them, for the few that run or list others."""

    def usage_error(self) -> InvalidRequest:
        return InvalidRequest(f"Usage: {self.run.program} {self.command.name} {self.command.usage}")

    def words(self, least: int, most: int | None = None) -> list[str]:
        """The positional arguments, if there are that many."""
        count = len(self.args.words)
        if count < least or (most is not None and count > most):
            raise self.usage_error()
        return self.args.words

    def confirmed(self, question: str, otherwise: str) -> bool:
        """For a local command. With nobody to answer, it is an error."""
        self.out.print(f"{question} [y/N] ", end="")
        self.out.flush()
        if not (answer := sys.stdin.readline()):
            raise InvalidRequest(f"\n{otherwise}; add --yes to go ahead without asking")
        is_yes = answer.strip().lower() in ("y", "yes")
        self.out.print("" if is_yes else f"{otherwise}.\n", end="")
        return is_yes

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


@dataclass(frozen=True)
class Command:
    area: Area
    name: str
    """One word, or two as in `collection add`."""
    usage: str
    summary: str
    handler: Callable[..., Exit | int | None]
    """Returns an exit code, or None for 0."""
    options: Sequence[Option] = ()
    aliases: Sequence[str] = ()
    local: bool = False
    """Runs in the caller's own process with an `Invocation`, not in the daemon."""
    lenient: bool = False
    """Warns about an unknown flag and goes on, as qmd's callers expect."""
    local_without_words: bool = False
    """Is `local` for the owner when it is given no argument, to look around and to ask."""
    local_with: str = ""
    """Is `local` when it is given this option."""

    def is_local(self, args: Args, is_owner: bool = True) -> bool:
        looks_around = is_owner and self.local_without_words and not args.words
        return self.local or looks_around or args.flag(self.local_with)

    @cached_property
    def flags(self) -> dict[str, Option]:
        return by_flag([*GLOBAL_OPTIONS, *self.options])
