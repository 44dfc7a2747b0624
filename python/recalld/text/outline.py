"""As much of a markdown file's structure as it takes to add or remove a fact.

The core reads the structure, as it does for the index. This is a view of that by lines.
"""

import errno
import re
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import NamedTuple

from recalld.base import _core
from recalld.base.decoding import split_lines

MOST_LINES = 500_000
_LONGEST_KEPT, _LONGEST_KEPT_LINE = 64 << 10, 500

_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+")
_LABEL = re.compile(r".{1,80}:[*_]*|(\*\*|__).{1,80}\1|\w+(?: \w+){0,2}")
_STAMP = re.compile(
    r"[\[(*]*(?:\d{4}-\d\d-\d\d(?: \d\d:\d\d)?[\])*]*(?::| —| -)|\d\d:\d\d -)\**\s+"
)

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")


class Heading(NamedTuple):
    start: int
    body: int
    level: int
    title: str


class Fact(NamedTuple):
    """A list item, or a line of a paragraph. `start` and `end` slice `Page.lines`."""

    start: int
    end: int
    text: str


class MarkedConflict(NamedTuple):
    """The lines of git's markers, and the one after the last. With no base, `base` is `middle`."""

    start: int
    base: int
    middle: int
    end: int


def as_item(text: str) -> list[str]:
    """The lines of a list item. Indenting keeps a heading or a fence in `text` inside of it."""
    first, *rest = text.split("\n")
    return [f"- {first}", *(f"  {line}" if line.strip() else "" for line in rest)]


def single_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def is_item(line: str) -> bool:
    return _ITEM.match(line) is not None


def indent_of(line: str) -> int:
    spaced = line.expandtabs(4)
    return len(spaced) - len(spaced.lstrip())


def without_marker(text: str) -> str:
    return text[found.end() :] if (found := _ITEM.match(text)) else text.strip()


def without_stamp(text: str) -> str:
    """Without the date or time that `remember` and `log` put in front."""
    return text[found.end() :] if (found := _STAMP.match(text)) else text


def comparable(text: str) -> str:
    """Equal for two spellings of the same words."""
    return _kept_comparable(text) if len(text) <= _LONGEST_KEPT_LINE else _comparable(text)


def _comparable(text: str) -> str:
    lines = (without_stamp(without_marker(line)) for line in text.split("\n"))
    joined = " ".join(lines)
    plain = (joined if joined.isascii() else _core.nfkc(joined)).casefold().replace("’", "'")
    return " ".join(plain.split()).rstrip(".。")


_kept_comparable = lru_cache(maxsize=4096)(_comparable)


@lru_cache(maxsize=4)
def _spellings(text: str) -> set[str]:
    """A leading "1." may be a list's, or the text's own."""
    return {comparable(f"- {text}")} | ({comparable(text)} if is_item(text) else set())


class Outline:
    def __init__(self, text: str) -> None:
        if text.count("\n") > MOST_LINES:
            raise OSError(errno.EFBIG, f"A memory file has at most {MOST_LINES:,} lines")
        self.text = text
        self.lines = split_lines(text)
        self._outline = outline = _core.outline(text)
        self.fields, self.body, self.is_private = outline.fields, outline.body, outline.is_private
        self.headings = [Heading(*heading) for heading in outline.headings]
        self.conflicts = [MarkedConflict(*each) for each in outline.conflicts]
        self.marker_lines = frozenset(outline.marker_lines)
        """Of conflict markers, and of the base between them. They say nothing."""

    @property
    def code(self) -> list[tuple[int, int]]:
        """The lines of each fenced block and comment."""
        return self._outline.code

    @property
    def contract(self) -> str | None:
        return self.fields.get("contract") or None

    @cached_property
    def facts(self) -> list[Fact]:
        found, markers = [], self.marker_lines
        for start, end in self._fact_ends.items():
            more = (self.lines[n].strip() for n in range(start + 1, end) if n not in markers)
            text = "\n".join((without_marker(self.lines[start]).rstrip(), *more))
            found.append(Fact(start, end, text))
        return found

    @cached_property
    def leads(self) -> dict[int, tuple[Fact, ...]]:
        """By a fact's start: a label such as `**Prod**` above its list, and its parent items."""
        found: dict[int, tuple[Fact, ...]] = {}
        above: list[tuple[float, Fact]] = []
        section = 0
        for fact in self.facts:
            line = self.lines[fact.start]
            depth = indent_of(line) - 0.5 * (not is_item(line))  # A label leads its own level.
            number = bisect_right(self.headings, fact.start, key=lambda heading: heading.start)
            above = [each for each in above if each[0] < depth and number == section]
            found[fact.start], section = tuple(lead for _, lead in above), number
            if is_item(line) or _LABEL.fullmatch(fact.text):
                above.append((depth, fact))
        return found

    @cached_property
    def _fact_ends(self) -> dict[int, int]:
        return dict(self._outline.facts)

    def heading(self, title: str) -> Heading | None:
        wanted = _title_key(title)
        return next((each for each in self.headings if _title_key(each.title) == wanted), None)

    def end_of(self, heading: Heading, *, with_subsections: bool = True) -> int:
        for number in range(bisect_right(self.headings, heading), len(self.headings)):
            if not with_subsections or self.headings[number].level <= heading.level:
                return self.headings[number].start
        return len(self.lines)

    def starts_of(self, text: str) -> list[int]:
        """The lines that are not blank, and with which `text` may start. See `extent`."""
        openings = list(map(comparable, self.lines))
        starts = {
            number
            for spelling in _spellings(text)
            for number, opening in enumerate(openings)
            if spelling.startswith(opening)
        }
        return sorted(number for number in starts if self.lines[number].strip())

    def extent(self, start: int, text: str) -> int | None:
        """Where the item or the lines at `start` end, if they say `text` and nothing more."""
        spellings = _spellings(text)
        opening = comparable(self.lines[start])
        if not any(spelling.startswith(opening) for spelling in spellings):
            return None
        whole_item = self._fact_ends.get(start, start + 1)
        for end in dict.fromkeys((whole_item, max(whole_item, start + text.count("\n") + 1))):
            if comparable("\n".join(self.lines[start:end])) in spellings:
                return min(end, len(self.lines))
        return None

    def with_item(self, end: int, item: list[str]) -> tuple[str, int]:
        """The text with `item` after the last content before `end`, and the item's line number."""
        end = self._outside_conflicts(end)
        while end > self.body and not self.lines[end - 1].strip():
            end -= 1
        last = self.lines[end - 1] if end else ""
        continues_list = is_item(last) or last[:1].isspace()
        if not "".join(self.lines[end:]).strip():
            end = len(self.lines)
        return self.with_lines(end, item, apart=not continues_list)

    def with_lines(self, at: int, new: list[str], *, apart: bool = True) -> tuple[str, int]:
        """The text with `new` inserted, and its line number. Blank lines are added as needed."""
        at = self._outside_conflicts(at)
        before = [""] if apart and at and self.lines[at - 1].strip() else []
        after = [""] if at < len(self.lines) and self.lines[at].strip() else []
        return self.spliced(at, at, [*before, *new, *after]), at + len(before) + 1

    def _outside_conflicts(self, at: int) -> int:
        """A line within one side would be lost when someone chooses the other."""
        return next((each.end for each in self.conflicts if each.start < at < each.end), at)

    def spliced(self, start: int, end: int, new: list[str]) -> str:
        text = "".join(f"{line}\n" for line in (*self.lines[:start], *new, *self.lines[end:]))
        lacks_last_end = end < len(self.lines) and not self.text.endswith("\n")
        return text[:-1] if lacks_last_end else text


def parsed(text: str) -> Outline:
    """For a file that is read again and again. Callers share the result, so must not change it."""
    return _parsed(text) if len(text) <= _LONGEST_KEPT else Outline(text)


@lru_cache(maxsize=128)
def _parsed(text: str) -> Outline:
    return Outline(text)


def _title_key(title: str) -> str:
    return " ".join(title.strip("#*_: \t").casefold().split())


def has_dates_of(stored: str, given: str) -> bool:
    """A date or time may be left out of `given`, but one that is there must be the stored one."""
    remaining = iter(_dates(stored))
    return all(each in remaining for each in _dates(given))


def has_other_dates(stored: str, given: str) -> bool:
    """Both are dated, and differently: the same event on another day."""
    return bool(_dates(stored)) and not (has_dates_of(stored, given) or has_dates_of(given, stored))


def _dates(text: str) -> list[str]:
    lines = map(without_marker, text.split("\n"))
    stamps = (line.removesuffix(without_stamp(line)) for line in lines)
    return [each for stamp in stamps for each in _DATE_OR_TIME.findall(stamp)]
