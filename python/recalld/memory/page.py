"""As much of a markdown file's structure as it takes to add or remove a fact."""

import errno
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from recalld.files.text import split_lines

MOST_LINES = 500_000

_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+(.*))?")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,})\s*")
_RULE = re.compile(r"[\s|:*_=-]*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_STAMP = re.compile(
    r"[\[(*]*(?:\d{4}-\d\d-\d\d(?: \d\d:\d\d)?[\])*]*(?::| —| -)|\d\d:\d\d -)\**\s+"
)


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


def as_item(text: str) -> list[str]:
    """The lines of a list item. Indenting keeps a heading or a fence in `text` inside of it."""
    first, *rest = text.split("\n")
    return [f"- {first}", *(f"  {line}" if line.strip() else "" for line in rest)]


def without_marker(text: str) -> str:
    return text[found.end() :] if (found := _ITEM.match(text)) else text.strip()


def without_stamp(text: str) -> str:
    """Without the date or time that `remember` and `log` put in front."""
    return text[found.end() :] if (found := _STAMP.match(text)) else text


def comparable(text: str) -> str:
    """Equal for two spellings of the same words."""
    lines = (without_stamp(without_marker(line)) for line in text.split("\n"))
    plain = unicodedata.normalize("NFKC", " ".join(lines)).casefold().replace("’", "'")
    return " ".join(plain.split()).rstrip(".。")


@lru_cache(maxsize=4)
def _spellings(text: str) -> set[str]:
    """A leading "1." may be a list's, or the text's own."""
    return {comparable(f"- {text}")} | ({comparable(text)} if _ITEM.match(text) else set())


class Page:
    def __init__(self, text: str) -> None:
        if text.count("\n") > MOST_LINES:
            raise OSError(errno.EFBIG, f"A memory file has at most {MOST_LINES:,} lines")
        self.text = text
        self.lines = split_lines(text)
        self.fields, self.body = _frontmatter(self.lines)
        self.headings: list[Heading] = []
        self._prose: list[int] = []
        self._scan()

    @property
    def contract(self) -> str | None:
        return self.fields.get("contract") or None

    @cached_property
    def facts(self) -> list[Fact]:
        found: list[Fact] = []
        for start in self._prose:
            line = self.lines[start]
            if (found and start < found[-1].end) or _RULE.fullmatch(line):
                continue
            end = self._item_end(start) if _ITEM.match(line) else start + 1
            more = (each.strip() for each in self.lines[start + 1 : end])
            found.append(Fact(start, end, "\n".join((without_marker(line).rstrip(), *more))))
        return found

    def heading(self, title: str) -> Heading | None:
        wanted = _title_key(title)
        return next((each for each in self.headings if _title_key(each.title) == wanted), None)

    def end_of(self, heading: Heading, *, with_subsections: bool = True) -> int:
        for number in range(bisect_right(self.headings, heading), len(self.headings)):
            if not with_subsections or self.headings[number].level <= heading.level:
                return self.headings[number].start
        return len(self.lines)

    def extent(self, start: int, text: str) -> int | None:
        """Where the item or the lines at `start` end, if they say `text` and nothing more."""
        spellings = _spellings(text)
        opening = comparable(self.lines[start])
        if not any(spelling.startswith(opening) for spelling in spellings):
            return None
        whole_item = self._item_end(start) if _ITEM.match(self.lines[start]) else start + 1
        for end in dict.fromkeys((whole_item, max(whole_item, start + text.count("\n") + 1))):
            if comparable("\n".join(self.lines[start:end])) in spellings:
                return min(end, len(self.lines))
        return None

    def with_item(self, end: int, item: list[str]) -> tuple[str, int]:
        """The text with `item` after the last content before `end`, and the item's line number."""
        while end > self.body and not self.lines[end - 1].strip():
            end -= 1
        last = self.lines[end - 1] if end else ""
        continues_list = _ITEM.match(last) or last[:1].isspace()
        if not "".join(self.lines[end:]).strip():
            end = len(self.lines)
        return self.with_lines(end, item, apart=not continues_list)

    def with_lines(self, at: int, new: list[str], *, apart: bool = True) -> tuple[str, int]:
        """The text with `new` inserted, and its line number. Blank lines are added as needed."""
        before = [""] if apart and at and self.lines[at - 1].strip() else []
        after = [""] if at < len(self.lines) and self.lines[at].strip() else []
        return self.spliced(at, at, [*before, *new, *after]), at + len(before) + 1

    def spliced(self, start: int, end: int, new: list[str]) -> str:
        text = "".join(f"{line}\n" for line in (*self.lines[:start], *new, *self.lines[end:]))
        lacks_last_end = end < len(self.lines) and not self.text.endswith("\n")
        return text[:-1] if lacks_last_end else text

    def _item_end(self, start: int) -> int:
        """Indented lines belong to an item, up to the first item within it."""
        end = start + 1
        indent = len(self.lines[start]) - len(self.lines[start].lstrip())
        for number in range(start + 1, len(self.lines)):
            line = self.lines[number]
            if line.strip():
                if _ITEM.match(line) or not line[: indent + 1].isspace():
                    break
                end = number + 1
        return end

    def _scan(self) -> None:
        for number, line in self._visible():
            follows_prose = self._prose[-1:] == [number - 1]
            found = _HEADING.fullmatch(line)
            if found and (line[0] == "#" or number not in self._listed):
                title = re.sub(r" #+$", "", (found[2] or "").strip()).strip()
                self.headings.append(Heading(number, number + 1, len(found[1]), title))
            elif follows_prose and _UNDERLINE.fullmatch(line) and self._stands_alone(number - 1):
                level, title = 1 if "=" in line else 2, self.lines[self._prose.pop()].strip()
                self.headings.append(Heading(number - 1, number + 1, level, title))
            else:
                self._prose.append(number)

    @cached_property
    def _listed(self) -> set[int]:
        """The lines of list items."""
        listed = set()
        for number, line in enumerate(self.lines):
            if _ITEM.match(line) or (number - 1 in listed and not line[:1].strip()):
                listed.add(number)
        return listed

    def _stands_alone(self, number: int) -> bool:
        line = self.lines[number]
        is_first = self._prose[-2:-1] != [number - 1]
        return is_first and not (_ITEM.match(line) or line[0].isspace())

    def _visible(self) -> Iterator[tuple[int, str]]:
        """Lines with text, outside code and comments. One that never closes hides nothing."""
        never_closed: set[str] = set()
        resume = self.body
        for number, line in enumerate(self.lines):
            if number < resume or not (bare := line.lstrip()):
                continue
            fence = _FENCE.match(line) if bare[0] in "`~" else None
            closer = fence[1] if fence else "-->" if bare.startswith("<!--") else None
            if closer is not None and closer not in never_closed:
                if (last := self._closing_line(number, closer)) is not None:
                    resume = last + 1
                    continue
                if not line[0].isspace():
                    never_closed.add(closer)
            yield number, line

    def _closing_line(self, start: int, closer: str) -> int | None:
        is_nested = self.lines[start][0].isspace()
        for number in range(start if closer == "-->" else start + 1, len(self.lines)):
            line = self.lines[number]
            if closer in line and (closer == "-->" or not line.strip().strip(closer[0])):
                return number
            if is_nested and line[:1].strip():
                return number - 1
        return len(self.lines) - 1 if is_nested else None


def _title_key(title: str) -> str:
    return " ".join(title.strip("#*_: \t").casefold().split())


def _frontmatter(lines: list[str]) -> tuple[dict[str, str], int]:
    """clawlike's is not YAML: a value is the rest of its line, colons and quotes included."""
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if not lines or lines[first].rstrip() != "---":
        return {}, 0
    fields: dict[str, str] = {}
    key = None
    for number in range(first + 1, min(len(lines), 200)):
        line = lines[number]
        if line.rstrip() in ("---", "..."):
            return ({k: _unquoted(v) for k, v in fields.items()}, number + 1) if fields else ({}, 0)
        if found := re.match(r"([\w-]+)\s*:(.*)", line):
            key = found[1].lower()
            fields[key] = re.sub(r"^[>|][+-]?$", "", found[2].strip())
        elif key and line[:1].isspace():
            fields[key] = f"{fields[key]} {line.strip()}".strip()
    return {}, 0


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if is_quoted else value
