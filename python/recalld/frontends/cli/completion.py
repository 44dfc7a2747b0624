"""What a shell offers at the Tab key. With no candidates, the shell offers file names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from recalld.frontends.terminal.args import Option, by_flag
from recalld.frontends.terminal.command import GLOBAL_OPTIONS, Command
from recalld.protocol.folders import ListGroups

if TYPE_CHECKING:
    from recalld.api.call import Call

MOST_CANDIDATES = 2000


def candidates(commands: Mapping[str, Command], call: Call, words: list[str]) -> list[str]:
    """`words` follow the program's name; the last is the one being typed."""
    *before, typed = words
    offered = dict.fromkeys(_offered(commands, call, before, typed))
    return [w for w in offered if w.startswith(typed) and w.isprintable()][:MOST_CANDIDATES]


def _offered(
    commands: Mapping[str, Command], call: Call, before: list[str], typed: str
) -> Iterable[str]:
    command: Command | None = None
    flags = by_flag(GLOBAL_OPTIONS)
    positional: list[str] = []
    awaited: Option | None = None
    for word in before:
        if awaited:
            awaited = None
        elif word.startswith("-"):
            awaited = flags[word] if word in flags and flags[word].value else None
        elif word != "help" or positional:
            positional.append(word)
            command = commands.get(" ".join(positional), command)
            flags = command.flags if command else flags
    if awaited:
        return _values(call, awaited)
    if typed.startswith("-"):
        return [flag for flag, option in flags.items() if option.help]
    names = (name.split() for name, found in commands.items() if name == found.name)
    depth = len(positional)
    following = [name[depth] for name in names if name[:depth] == positional and name[depth:]]
    return following or (_arguments(call, command, typed) if command else ())


def _values(call: Call, option: Option) -> Iterable[str]:
    if option.name == "collection":
        return call.scope.readable
    if option.name in ("group", "main"):
        return _groups(call)
    return option.value.split("|") if "|" in option.value else ()


def _arguments(call: Call, command: Command, typed: str) -> Iterable[str]:
    from recalld.engine.search.lookup import Lookup

    name, usage = command.name, command.usage
    if name in ("get", "multi-get") and not typed.startswith((".", "/", "~")):
        if "/" not in typed:
            return [f"{collection}/" for collection in call.scope.readable]
        return sorted(found.name for found in Lookup(call.index).everything)
    if name == "ls" or (name.startswith("collection ") and usage.startswith(("NAME", "OLD"))):
        return call.scope.readable
    if name.startswith("groups ") and usage == "NAME":
        return _groups(call)
    return usage.strip("[]").split("|") if "|" in usage and usage.islower() else ()


def _groups(call: Call) -> Iterable[str]:
    return [group.name for group in call.run(ListGroups()).groups] if call.is_owner else ()
