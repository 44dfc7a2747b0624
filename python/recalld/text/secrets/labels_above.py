"""Secrets whose label is a column's heading, or a `name` field beside a `value` field."""

import re
from collections.abc import Iterator

from recalld.text.secrets.labels import find_labelled

_NAME_AND_VALUE = re.compile(
    r"""(?:name|key)["']{0,2}: ?["']{0,2}([\w.-]{1,80}+)["']{0,2},?\s{0,80}+"""
    r"""["']{0,2}(?:parameter)?value["']{0,2}: ?([^\n]{1,400})""",
    re.IGNORECASE,
)
_TABLE = re.compile(
    r"^[ \t]{0,20}+\|(.{1,2000}+)\n[ \t]{0,20}+\|[ \t:|-]++\n((?:[ \t]{0,20}+\|.*+\n?)++)",
    re.MULTILINE,
)
_CELL = re.compile(r"\|([^|\n]*)")
_SECRET_COLUMN = re.compile(
    r"(?:password|passphrase|pwd|pin|secret|token|(?:api|access|secret)[ _-]?key)$", re.IGNORECASE
)
# A deployment guide lists its secrets by their variables' names.
_VARIABLE = re.compile(r"[ *`]*+[A-Z]++\d?(?:_[A-Z]++\d?)++[ *`]*+")


def find_labelled_above(text: str) -> Iterator[tuple[int, int]]:
    if "alue" in text:
        for found in _NAME_AND_VALUE.finditer(text):
            yield from _as_if_beside(found[1], found[2], found.start(2))
    for table in _TABLE.finditer(text) if "|" in text else ():
        headings = [each.strip(" *_`") for each in table[1].split("|")]
        start = table.start(2)
        for row in table[2].split("\n") if any(map(_SECRET_COLUMN.search, headings)) else ():
            for heading, cell in zip(headings, _CELL.finditer(row), strict=False):
                if _SECRET_COLUMN.search(heading) and not _VARIABLE.fullmatch(cell[1]):
                    yield from _as_if_beside(heading, cell[1], start + cell.start(1))
            start += len(row) + 1


def _as_if_beside(label: str, value: str, at: int) -> Iterator[tuple[int, int]]:
    shift = at - len(label) - 1
    for start, end in find_labelled(f"{label}:{value}"):
        if start > len(label):
            yield start + shift, end + shift
