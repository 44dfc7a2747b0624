"""Reading the proposals that wait under `## Pending Lessons`, and taking one out."""

import hashlib
import re
from typing import NamedTuple

from recalld.features.places.startup_files import StartupFile, proposals
from recalld.protocol.memory import Lesson
from recalld.text.outline import Outline, single_line

_TITLE = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?)(?::\d\d)?(?: ?UTC|Z)?\s*[—–:-]+\s*(.*)")


class LessonEntry(NamedTuple):
    lesson: Lesson
    start: int
    lines: list[int]
    """Its heading and its fields. Anything else below the heading is someone's own text."""

    @property
    def end(self) -> int:
        return self.lines[-1] + 1


def entries(file: StartupFile) -> list[LessonEntry]:
    found = []
    for heading, fields, lines in proposals(file.outline):
        titled = _TITLE.fullmatch(single_line(heading.title))
        lesson = Lesson(
            fields.get("proposal id") or hashlib.sha256(heading.title.encode()).hexdigest()[:8],
            titled[2] if titled else heading.title,
            titled[1] if titled else None,
            fields.get("target file"),
            fields.get("reason"),
            fields.get("source session"),
            at=file.place.written(file.relative, heading.start + 1),
        )
        found.append(LessonEntry(lesson, heading.start, lines))
    return found


def without(outline: Outline, entry: LessonEntry) -> tuple[str, list[int]]:
    """The file's text without the entry, and the numbers of the lines that went."""
    gone = _with_spacing(outline, entry.lines)
    start, end = min(gone), max(gone) + 1
    kept = [outline.lines[n] for n in range(start, end) if n not in gone]
    return outline.spliced(start, end, kept), sorted(gone)


def _with_spacing(outline: Outline, lines: list[int]) -> set[int]:
    """These lines, and the blank ones that would otherwise be left doubled or dangling."""
    gone, start = set(lines), lines[0]
    is_apart = not outline.lines[start - 1].strip()
    end = start
    while end < len(outline.lines) and (end in gone or not outline.lines[end].strip()):
        if is_apart or end < lines[-1]:
            gone.add(end)
        end += 1
    if is_apart and end == len(outline.lines):
        gone.add(start - 1)
    return gone
