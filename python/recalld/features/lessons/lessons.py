"""Filing and settling the proposals that wait under `## Pending Lessons`."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.facts import inputs
from recalld.features.facts.inputs import (
    existing_file,
    generated_error,
    indexable,
    target_file,
)
from recalld.features.facts.remember import add_fact, choose_file
from recalld.features.history.recording import History
from recalld.features.history.records import Records
from recalld.features.places.finder import Places
from recalld.features.places.layouts import KEY_HEADING, is_generated
from recalld.features.places.lesson_entries import LessonEntry, entries, without
from recalld.features.places.place import Place
from recalld.features.places.starter_files import long_term_starter
from recalld.features.places.startup_files import (
    PENDING_HEADING,
    StartupFile,
    load,
    long_term_file,
    startup_files_of,
)
from recalld.protocol.memory import (
    LONGEST_FACT,
    AddLesson,
    Lesson,
    Lessons,
    ListLessons,
    PromoteLesson,
    RejectLesson,
)
from recalld.text.files.edit import locked
from recalld.text.outline import Outline, comparable, has_dates_of, single_line
from recalld.text.secrets.masking import mask_secrets

MOST_SETTLED = 200


def pending(place: Place) -> list[Lesson]:
    return [entry.lesson for entry in entries(load(place, long_term_file(place)))]


def settled(place: Place) -> list[Lesson]:
    """One whose settling was undone waits again."""
    latest = {each.id: each for each in settled_records(place.data_dir).read()}
    waiting = {each.id for each in pending(place)}
    return [each for each in reversed(latest.values()) if each.id not in waiting]


def newest_first(lessons: list[Lesson]) -> list[Lesson]:
    """An id starts with the second at which it was made."""
    return sorted(lessons, key=lambda each: (each.time or "", each.id[:10]), reverse=True)


def checked_target(places: Places, place: Place, name: str) -> str:
    other, relative = target_file(places, place, name)
    if other.root != place.root or not place.folder.stat(relative):
        raise NotFound(f"No such file in this memory: {name}; a lesson's target must exist")
    return relative


def add(
    index: ScopedIndex,
    history: History,
    place: Place,
    text: str,
    target: str | None,
    reason: str | None,
    session: str | None,
) -> Lesson:
    """If the same lesson is waiting already, that one."""
    now, relative = datetime.now(UTC), long_term_file(place)
    text = single_line(text)
    target = target or choose_file(index, place, text, startup_files_of(place))[0]
    target = target.removeprefix(f"{place.layout.context}/")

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
        history.edit(place, relative, change)
        added = next(filter(is_same, entries(_load_when_saved(place, relative))), None)
    if added is None:
        raise Conflict(f"{place.shown(relative)} changed meanwhile; try again")
    return added.lesson


def promote(
    index: ScopedIndex, history: History, place: Place, wanted: str, target: str | None
) -> Lesson:
    """Writes first and removes second: after a crash in between, promoting again finishes it."""
    long_term, history = long_term_file(place), history.as_one_change()
    with locked(place.folder, f"{long_term}.settling"):
        lesson = _find(_load_when_saved(place, long_term), wanted).lesson
        relative = target or _named_target(index, place, lesson) or long_term
        section = KEY_HEADING if relative == long_term else None
        line = add_fact(history, place, relative, lesson.text, section).line
        removed = _remove(history, place, lesson.id)
    if relative == long_term:
        line -= sum(number < line - 1 for number in removed.lines)
    return _settle(place, replace(lesson, state="promoted", change=history.part_of), relative, line)


def reject(history: History, place: Place, wanted: str) -> Lesson:
    history = history.as_one_change()
    with locked(place.folder, f"{long_term_file(place)}.settling"):
        lesson = _remove(history, place, wanted).lesson
    return _settle(place, replace(lesson, state="rejected", change=history.part_of), None, 0)


def _load_when_saved(place: Place, relative: str) -> StartupFile:
    return StartupFile(place, relative, Outline(place.read_when_saved(relative)))


def settled_records(data_dir: Path) -> Records[Lesson]:
    return Records(data_dir / "lessons.json", Lesson, MOST_SETTLED)


def _settle(place: Place, lesson: Lesson, relative: str | None, line: int) -> Lesson:
    # A location is spelled for one caller, so it is not kept for the next.
    settled_records(place.data_dir).update(
        lambda earlier: [*earlier, replace(lesson, at=None, change=None)]
    )
    return replace(lesson, at=place.written(relative, line) if relative else None)


def _find(file: StartupFile, wanted: str) -> LessonEntry:
    for entry in entries(file):
        if entry.lesson.id == wanted:
            return entry
    raise NotFound(f"No waiting lesson has the id {wanted[:100]}; see `recall lessons list`")


def _remove(history: History, place: Place, wanted: str) -> LessonEntry:
    relative, removed = long_term_file(place), []

    def change(old: str) -> str:
        outline = Outline(old)
        entry = _find(StartupFile(place, relative, outline), wanted)
        text, gone = without(outline, entry)
        removed.append(entry._replace(lines=gone))
        return text

    history.edit(place, relative, change)
    return removed[-1]


def _named_target(index: ScopedIndex, place: Place, lesson: Lesson) -> str | None:
    """An agent wrote the entry, so its target is checked like any other input."""
    with suppress(InvalidRequest):
        if lesson.target and (relative := existing_file(place, lesson.target)):
            return indexable(index, place, relative)
    return None


def add_lesson(places: Places, history: History, request: AddLesson) -> Lesson:
    text = mask_secrets(inputs.checked_text(request.text, "lesson", LONGEST_FACT))
    reason = request.reason and mask_secrets(request.reason)
    place = places.find(request.dir, write=True)
    target = None if request.to is None else checked_target(places, place, request.to)
    return add(places.index, history, place, text, target, reason, request.session)


def list_lessons(places: Places, request: ListLessons) -> Lessons:
    place = places.find(request.dir)
    found = [*(settled(place) if request.settled else ()), *pending(place)]
    return Lessons(newest_first(found))


def promote_lesson(places: Places, history: History, request: PromoteLesson) -> Lesson:
    place = places.find(request.dir, write=True)
    target = None if request.to is None else checked_target(places, place, request.to)
    return promote(places.index, history, place, request.id, target)


def reject_lesson(places: Places, history: History, request: RejectLesson) -> Lesson:
    return reject(history, places.find(request.dir, write=True), request.id)
