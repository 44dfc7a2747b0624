"""Reading the proposals that wait under `## Pending Lessons`, in clawlike's entry format."""

import hashlib
import re
from typing import NamedTuple

from recalld.features.memory.inputs import single_line
from recalld.features.memory.startup_files import PENDING_HEADING, StartupFile
from recalld.protocol.memory import Lesson
from recalld.text.outline import Heading, Outline

_TITLE = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?)(?::\d\d)?(?: ?UTC|Z)?\s*[—–:-]+\s*(.*)")
_FIELD = re.compile(r"\s*[-*+]\s+\**([A-Za-z][A-Za-z ]{0,30})(?:\**:\**)\s*(.*)")
_FIELD_NAMES = ("target file", "reason", "source session", "proposal id")


class LessonEntry(NamedTuple):
    lesson: Lesson
    start: int
    lines: list[int]
    """Its heading and its fields. Anything else below the heading is someone's own text."""

    @property
    def end(self) -> int:
        return self.lines[-1] + 1


def entries(file: StartupFile) -> list[LessonEntry]:
    outline, found = file.outline, []
    section = outline.heading(PENDING_HEADING)
    below = range(section.body, outline.end_of(section)) if section else range(0)
    for heading in outline.headings:
        if section and heading.start in below and heading.level == section.level + 1:
            fields, lines = _fields(outline, heading)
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


def _fields(outline: Outline, heading: Heading) -> tuple[dict[str, str | None], list[int]]:
    """An entry's fields by name, and the numbers of its own lines."""
    fields: dict[str, str | None] = {}
    own = list(range(heading.start, heading.body))
    for number in range(heading.body, outline.end_of(heading, with_subsections=False)):
        line = outline.lines[number]
        pair = _FIELD.fullmatch(single_line(line))
        if pair and (name := pair[1].lower().strip()) in _FIELD_NAMES and name not in fields:
            fields[name] = _unticked(pair[2].strip()) or None
            own.append(number)
        elif line.strip() and "proposal id" in fields:
            break
        elif line.strip() and line[0].isspace() and fields and own[-1] == number - 1:
            own.append(number)  # A field that was wrapped.
    return fields, own


def _unticked(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"`[^`]*`", value) else value
