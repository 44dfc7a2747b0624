"""Proposals that wait under `## Pending Lessons`, in clawlike's entry format."""

import hashlib
import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.features.memory import ages
from recalld.features.memory.fact_dates import has_dates_of
from recalld.features.memory.inputs import (
    existing_file,
    generated_error,
    indexable,
    single_line,
    target_file,
)
from recalld.features.memory.records import Records
from recalld.features.memory.remember import add_fact, choose_file
from recalld.features.memory.starter_files import long_term_starter
from recalld.features.memory.startup_files import (
    PENDING_HEADING,
    StartupFile,
    load,
    loaded_files,
    long_term_file,
)
from recalld.features.places.finder import Places
from recalld.features.places.layouts import KEY_HEADING, is_generated
from recalld.features.places.place import Place
from recalld.protocol.memory import Lesson
from recalld.text.files.edit import locked
from recalld.text.outline import Heading, Outline, comparable

MOST_SETTLED = 200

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


def pending(place: Place) -> list[Lesson]:
    return [entry.lesson for entry in entries(load(place, long_term_file(place)))]


def settled(place: Place) -> list[Lesson]:
    return _history(place).read()[::-1]


def newest_first(lessons: list[Lesson]) -> list[Lesson]:
    """An id starts with the second at which it was made."""
    return sorted(lessons, key=lambda each: (each.time or "", each.id[:10]), reverse=True)


def checked_target(places: Places, place: Place, name: str) -> str:
    other, relative = target_file(places, place, name)
    if other.root != place.root or not place.folder.stat(relative):
        raise NotFound(f"No such file in this memory: {name}; a lesson's target must exist")
    return relative


def add(
    place: Place, text: str, target: str | None, reason: str | None, session: str | None
) -> Lesson:
    """If the same lesson is waiting already, that one."""
    now, relative = datetime.now(UTC), long_term_file(place)
    text = single_line(text)
    target = target or choose_file(place, text, loaded_files(place))[0]
    target = target.removeprefix(f"{place.layout.context}/")
    ages.note_before_writing(load(place, relative))

    def is_same(entry: LessonEntry) -> bool:
        says_it = comparable(entry.lesson.text) == comparable(text.rstrip("# "))
        return says_it and has_dates_of(entry.lesson.text, text)

    def change(old: str) -> str:
        if is_generated(old):
            raise generated_error(place, relative)
        outline = Outline(old or long_term_starter(place.layout))
        waiting = entries(StartupFile(place, relative, outline))
        if any(map(is_same, waiting)):
            return old
        taken = {entry.lesson.id for entry in waiting}
        while (proposal := f"{now.timestamp():.0f}-{1000 + secrets.randbelow(9000)}") in taken:
            pass
        section = outline.heading(PENDING_HEADING)
        lines = [
            f"{'#' * (section.level + 1 if section else 3)} {now:%Y-%m-%d %H:%M} — {text}",
            f"- **Target file:** `{target}`",
            f"- **Reason:** {single_line(reason or '')[:500] or 'added by hand'}",
            f"- **Source session:** `{single_line(session or '')[:100] or 'none'}`",
            f"- **Proposal ID:** `{proposal}`",
        ]
        if section is None:
            return outline.with_lines(len(outline.lines), [f"## {PENDING_HEADING}", "", *lines])[0]
        return outline.with_lines(waiting[0].start if waiting else outline.end_of(section), lines)[
            0
        ]

    with locked(place.folder, relative):
        place.edit(relative, change)
        added = next(filter(is_same, entries(_load_when_saved(place, relative))), None)
    if added is None:
        raise Conflict(f"{place.shown(relative)} changed meanwhile; try again")
    return added.lesson


def promote(place: Place, wanted: str, target: str | None) -> Lesson:
    """Writes first and removes second: after a crash in between, promoting again finishes it."""
    long_term = long_term_file(place)
    with locked(place.folder, f"{long_term}.settling"):
        lesson = _find(_load_when_saved(place, long_term), wanted).lesson
        relative = target or _named_target(place, lesson) or long_term
        section = KEY_HEADING if relative == long_term else None
        line, _ = add_fact(place, relative, lesson.text, section)
        removed = _remove(place, lesson.id)
    if relative == long_term:
        line -= sum(number < line - 1 for number in removed.lines)
    return _settle(place, replace(lesson, state="promoted"), relative, line)


def reject(place: Place, wanted: str) -> Lesson:
    with locked(place.folder, f"{long_term_file(place)}.settling"):
        lesson = _remove(place, wanted).lesson
    return _settle(place, replace(lesson, state="rejected"), None, 0)


def _load_when_saved(place: Place, relative: str) -> StartupFile:
    return StartupFile(place, relative, Outline(place.read_when_saved(relative)))


def _history(place: Place) -> Records[Lesson]:
    return Records(place.data_dir / "lessons.json", Lesson, MOST_SETTLED)


def _settle(place: Place, lesson: Lesson, relative: str | None, line: int) -> Lesson:
    # A location is spelled for one caller, so it is not kept for the next.
    _history(place).update(lambda earlier: [*earlier, replace(lesson, at=None)])
    return replace(lesson, at=place.written(relative, line) if relative else None)


def _find(file: StartupFile, wanted: str) -> LessonEntry:
    for entry in entries(file):
        if entry.lesson.id == wanted:
            return entry
    raise NotFound(f"No waiting lesson has the id {wanted[:100]}; see `recall lessons list`")


def _remove(place: Place, wanted: str) -> LessonEntry:
    relative, removed = long_term_file(place), []

    def change(old: str) -> str:
        outline = Outline(old)
        entry = _find(StartupFile(place, relative, outline), wanted)
        gone = _with_spacing(outline, entry.lines)
        removed.append(entry._replace(lines=sorted(gone)))
        start, end = min(gone), max(gone) + 1
        return outline.spliced(
            start, end, [outline.lines[n] for n in range(start, end) if n not in gone]
        )

    place.edit(relative, change)
    return removed[-1]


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


def _named_target(place: Place, lesson: Lesson) -> str | None:
    """An agent wrote the entry, so its target is checked like any other input."""
    with suppress(InvalidRequest):
        if lesson.target and (relative := existing_file(place, lesson.target)):
            return indexable(place, relative)
    return None


def _unticked(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"`[^`]*`", value) else value
