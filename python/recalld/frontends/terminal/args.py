"""Argument parsing by qmd's rules: flags anywhere, `--` ends them, free text stays text."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

from recalld.base.errors import InvalidRequest

ChoiceT = TypeVar("ChoiceT", bound=str)

_FLAG = re.compile(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z]", re.DOTALL)


@dataclass(frozen=True)
class Option:
    flags: str
    """Its spellings, separated by spaces. The last, without dashes, is its name."""
    value: str = ""
    """What its value is called in the help; empty for a switch."""
    help: str = ""
    """Empty for an option that is accepted but not advertised."""

    @property
    def name(self) -> str:
        return self.flags.split()[-1].lstrip("-")


@dataclass
class Args:
    words: list[str] = field(default_factory=list)
    given: dict[str, list[str]] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)

    def flag(self, name: str) -> bool:
        return name in self.given

    def all(self, name: str) -> list[str]:
        return self.given.get(name, [])

    def text(self, name: str) -> str | None:
        values = self.given.get(name)
        return values[-1] if values else None

    def choice(self, name: str, choices: Sequence[ChoiceT]) -> ChoiceT | None:
        value = self.text(name)
        if value is not None and value.lower() not in choices:
            raise InvalidRequest(f"--{name} takes one of {', '.join(choices)}; got {value!r}")
        return None if value is None else cast(ChoiceT, value.lower())

    def integer(self, name: str, least: int = 0) -> int | None:
        value = self.text(name)
        if value is None:
            return None
        if not re.fullmatch(r"[0-9]{1,15}", value) or int(value) < least:
            raise InvalidRequest(f"--{name} takes a whole number from {least}; got {value!r}")
        return int(value)

    def number(self, name: str) -> float | None:
        value = self.text(name)
        try:
            if value is None or math.isfinite(float(value)):
                return None if value is None else float(value)
        except ValueError:
            pass
        raise InvalidRequest(f"--{name} takes a number; got {value!r}")


def by_flag(options: Sequence[Option]) -> dict[str, Option]:
    return {flag: option for option in options for flag in option.flags.split()}


def parse(tokens: Sequence[str], options: Mapping[str, Option], needed_words: int = 0) -> Args:
    """A word after an unknown flag counts as its value, unless the command needs that word."""
    args = Args()
    doubtful: list[int] = []
    after_unknown = False
    rest = iter(tokens)
    for token in rest:
        flag, equals, value = token.partition("=")
        if token[:2] in options and options[token[:2]].value and token[2:].isdecimal():
            flag, equals, value = token[:2], "=", token[2:]
        was_after_unknown, after_unknown = after_unknown, False
        if token == "--":
            args.words.extend(rest)
        elif option := options.get(flag):
            if option.value and not equals:
                try:
                    value = next(rest)
                except StopIteration:
                    raise InvalidRequest(f"{flag} needs a value: {flag} {option.value}") from None
            elif equals and not option.value:
                raise InvalidRequest(f"{flag} takes no value")
            args.given.setdefault(option.name, []).append(value)
        elif _FLAG.fullmatch(token):
            args.unknown.append(flag)
            after_unknown = not equals
        else:
            if was_after_unknown:
                doubtful.append(len(args.words))
            args.words.append(token)
    for position in reversed(doubtful):
        if len(args.words) > needed_words:
            del args.words[position]
    return args
