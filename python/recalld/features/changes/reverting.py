"""The edit that takes one change back, and whether the file still allows it."""

from contextlib import suppress
from functools import cache

from recalld.base.errors import Conflict
from recalld.features.facts import forget, replacing
from recalld.features.facts.inputs import generated_error
from recalld.features.history import splicing
from recalld.features.history.changes import Stored, StoredChange
from recalld.features.history.recording import Edit
from recalld.features.history.saves import items_of
from recalld.features.places import lesson_entries
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, load
from recalld.text.outline import Outline


def can_undo(stored: Stored) -> bool:
    """As far as the record goes."""
    entry = stored.entry
    has_lines = entry.before is None or bool(entry.removal and entry.removal.lines)
    return has_lines and not entry.is_erased and stored.undone_by is None


class _Items:
    """Where each text stands in a file."""

    def __init__(self, file: StartupFile) -> None:
        self.file = file
        self._spans: dict[tuple[str | None, bool], list[splicing.Span]] = {}
        for start, end, text, is_lesson in items_of(file):
            self._spans.setdefault((text, is_lesson), []).append((start, end))

    def span_of_after(self, entry: StoredChange) -> splicing.Span | None:
        outline, text = self.file.outline, entry.after or ""
        spans = self._spans.get((text, entry.is_lesson), [])
        # Several lines, or a heading, that `forget` once took.
        if not spans and not entry.is_lesson and text and text.split("\n")[0] in outline.text:
            spans = [
                s
                for s in splicing.spans_saying(outline, text)
                if splicing.text_of(outline, *s) == text
            ]
        return min(spans, key=lambda span: abs(span[0] + 1 - entry.line), default=None)

    def new_copy_of_before(self, entry: StoredChange) -> splicing.Span | None:
        copies = self._spans.get((entry.before, entry.is_lesson), [])
        return copies[-1] if len(copies) > ((entry.removal and entry.removal.copies) or 0) else None


class FilesNow:
    """For a list of changes. Each file is read once."""

    def __init__(self, place: Place, names: dict[int, str]) -> None:
        @cache
        def items(file: int) -> _Items | None:
            with suppress(OSError, KeyError):
                return _Items(load(place, names[file]))
            return None

        self._items = items

    def can_undo(self, stored: Stored) -> bool:
        entry, items = stored.entry, self._items(stored.file)
        if not can_undo(stored) or items is None or is_generated(items.file.outline.text):
            return False
        if entry.after is None:
            return items.new_copy_of_before(entry) is None
        if span := items.span_of_after(entry):
            return bool(entry.removal) or not splicing.would_move_items(items.file.outline, *span)
        may_be_renamed = entry.removal and entry.removal.file and not items.file.outline.text
        return bool(may_be_renamed)

    def line_of(self, stored: Stored) -> int | None:
        items = self._items(stored.file)
        span = items and items.span_of_after(stored.entry)
        return span[0] + 1 if span else None


def reverted(place: Place, relative: str, stored: Stored, may_repeat: bool, old: str) -> Edit:
    if is_generated(old):
        raise generated_error(place, relative)
    file, entry = StartupFile(place, relative, Outline(old)), stored.entry
    made = _put_back(file, entry, may_repeat) if entry.after is None else _taken_back(file, entry)
    made.entry.is_lesson, made.entry.undoes = entry.is_lesson, stored.id
    if made.text == old:
        raise Conflict(f"Nothing undone: {place.shown(relative)} says that already")
    return made._replace(learnt=entry.learnt)


def _put_back(file: StartupFile, entry: StoredChange, may_repeat: bool) -> Edit:
    assert entry.removal is not None
    if not may_repeat and (copy := _Items(file).new_copy_of_before(entry)):
        where = f"{file.place.shown(file.relative)}:{copy[0] + 1}"
        raise Conflict(f"Nothing undone: {where} says that again already")
    text, line = splicing.restored(file.outline, entry.removal, entry.is_lesson)
    return Edit(text, StoredChange(None, entry.before, line))


def _taken_back(file: StartupFile, entry: StoredChange) -> Edit:
    outline, text = file.outline, entry.after or ""
    if (span := _Items(file).span_of_after(entry)) is None:
        raise Conflict(
            f"Nothing undone: {file.place.shown(file.relative)} no longer says {text[:300]!r}; "
            "undo the later change first"
        )
    start, end = span
    if entry.removal:
        made = replacing.swapped(
            file.place, file.relative, outline, (start, end), entry.removal.lines
        )
        made.entry.after = entry.before
        if entry.twin:
            return made._replace(text=splicing.restored(Outline(made.text), entry.twin, False)[0])
        return made
    if not entry.is_lesson:
        return forget.removing(file.place, file.relative, outline, (start, end))
    lesson = next(each for each in lesson_entries.entries(file) if each.start == start)
    removal = splicing.removal_of(outline, start, end)
    removal.lines = [outline.lines[number] for number in lesson.lines]
    return Edit(
        lesson_entries.without(outline, lesson)[0], StoredChange(text, None, start + 1, removal)
    )
