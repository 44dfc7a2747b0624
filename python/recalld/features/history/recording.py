"""Keeping the history in step with the files: with what commands write, and with anyone's saves.

A save is recorded while its file is locked, so the order in the history is the order on disk.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from recalld.base.errors import Conflict, RecallError, Unavailable
from recalld.engine.access.projects import PROJECTS_FOLDER
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.history import ages, changes, database, files, migration, saves
from recalld.features.history.changes import Stored, StoredChange
from recalld.features.history.files import File, prune
from recalld.features.history.moments import local_time
from recalld.features.places.daily import date_in
from recalld.features.places.identity import identities
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, possible_startup_files
from recalld.protocol.history import Author
from recalld.text.files.edit import holding_saved, locked
from recalld.text.files.folder import Folder
from recalld.text.outline import Fact, parsed, without_stamp

LONGEST_AUTHOR = 100
_CLOCK_TICK = 10_000
"""The times of a file can lag behind the clock by this much."""


class Edit(NamedTuple):
    """A new text, from a command that knows better than a comparison what it has changed."""

    text: str
    entry: StoredChange
    is_forget: bool = False
    learnt: int | None = None
    """Of a fact that comes back."""


class Step(NamedTuple):
    relative: str
    change: Callable[[str], str | Edit]
    """From the file's text. It may be called more than once."""
    source: str | None = None
    """The line that the new text rests on."""


@dataclass(frozen=True)
class History:
    """The history, as one author writes to it."""

    data_dir: Path
    author: Author
    on_written: Callable[[Place, str], object] = lambda place, relative: None
    """Makes a changed file searchable."""
    part_of: str | None = None

    def as_one_change(self) -> "History":
        """All that is written through the result is undone together."""
        with self.transaction() as db:
            return replace(self, part_of=self.part_of or changes.new_id(db))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with locked(Folder(self.data_dir), database.NAME):
            migration.run_once(self.data_dir)
            with database.transaction(self.data_dir) as db:
                yield db

    def edit(
        self, place: Place, relative: str, change: Callable[[str], str | Edit]
    ) -> list[Stored]:
        """`Place.edit`, with what it changed put down to the caller."""
        stored = self._write(place, [Step(relative, change)], self.part_of)
        self.on_written(place, relative)
        return stored

    def edit_together(self, place: Place, steps: Sequence[Step]) -> list[Stored]:
        """As one change, whole or not at all. Files are written in the order of their first steps.

        A crash can come between two files, so name the one that gains a text first.
        """
        by_file: dict[str, list[Step]] = {}
        for step in steps:
            by_file.setdefault(step.relative, []).append(step)
        whole = (self.as_one_change() if steps[1:] else self).part_of
        place.require_writable()
        with ExitStack() as stack:
            for relative in sorted(by_file, key=str.casefold):
                stack.enter_context(locked(place.folder, relative))
            texts = {}
            for relative, own in by_file.items():
                old = _parsed(place, relative, text := place.read_when_saved(relative))
                texts[relative] = text, _Attempt(self, old, text, own, whole).text
            stored: list[Stored] = []
            with ExitStack() as taking_back:
                for relative, own in by_file.items():
                    stored += (made := self._write(place, own, whole))
                    taking_back.callback(self._take_back, place, relative, *texts[relative], made)
                taking_back.pop_all()
        for relative in by_file:
            self.on_written(place, relative)
        return stored

    def erase_place(self, place: Place) -> None:
        """Its history and its data folder. Delete its files first, or they are recorded again."""
        name = place.id
        with self.transaction() as db:
            see(db, place)
            files.drop_place(db, place.root)
        database.rebuild(self.data_dir)
        identities(place.instance.data_dir).erase(name)

    def _write(self, place: Place, steps: list[Step], whole: str | None) -> list[Stored]:
        attempt: _Attempt | None = None
        relative = steps[0].relative

        def try_change(old: str) -> str:
            nonlocal attempt
            if attempt:
                attempt.withdraw()
            file = _note_save(self, place, relative, old)
            attempt = _Attempt(self, _parsed(place, relative, old), old, steps, whole)
            attempt.begin(has_versions=bool(file))
            return attempt.text

        def record() -> None:
            assert attempt is not None
            attempt.record()

        try:
            place.edit(relative, try_change, record)
        finally:
            if attempt:
                attempt.withdraw()
        return attempt.stored if attempt else []

    def _take_back(
        self, place: Place, relative: str, old: str, new: str, stored: list[Stored]
    ) -> None:
        """If someone has saved the file since, the change stays, and so does its record."""

        def drop_record() -> None:
            with self.transaction() as db:
                for each in stored:
                    changes.remove(db, each)
                file = files.find(db, place.root / relative)
                if file and file.has_versions:
                    made, restored = (_parsed(place, relative, text) for text in (new, old))
                    learnt = min((e.entry.learnt or saves.now() for e in stored), default=0)
                    saves.add_version(db, file, made, restored, saves.now(), learnt)

        with suppress(RecallError, OSError):
            place.edit(relative, lambda text: old if text == new else text, drop_record)

    def catch_up(self, place: Place, *, wait: bool = True) -> list[str]:
        """Records the saves that were not seen yet. Returns the files that could not be read."""
        if not place.root.is_dir():  # It may only be unmounted.
            return []
        with self.transaction() as db:
            versioned = [name for name, file in files_of(db, place).items() if file.has_versions]
        behind = []
        # Missing files come last, so that the facts of one that was renamed keep their ages.
        for relative in dict.fromkeys(
            [*filter(place.is_indexed, possible_startup_files(place)), *versioned]
        ):
            if not self.catch_up_file(place, relative, wait=wait):
                behind.append(relative)
        return behind

    def catch_up_file(self, place: Place, relative: str, *, wait: bool) -> bool:
        try:
            with holding_saved(place.folder, relative, place.recovery_dir, wait=wait) as text:
                _note_save(self, place, relative, text)
        except (Conflict, OSError):
            return False
        return True


def history_for(index: ScopedIndex, data_dir: Path) -> History:
    """It names the index's caller, and the next search finds what it writes."""
    caller = index.caller
    name = " ".join(caller.name.split())[:LONGEST_AUTHOR] if caller.name else None
    author = Author(caller.kind, name, caller.scope.group)
    return History(data_dir, author, lambda place, path: place.reindex(index, path, wait=False))


def see(db: sqlite3.Connection, place: Place) -> files.KnownPlace:
    """Before any of its files is looked up by its path."""
    return files.see_place(db, place.id, place.root, saves.now())


def files_of(db: sqlite3.Connection, place: Place) -> dict[str, File]:
    """Those that the history knows, by their names in the place."""
    see(db, place)
    # Not those of a project, even one whose folder has just been renamed or removed.
    projects = os.fsencode(place.root / PROJECTS_FOLDER) + b"/"
    own = (file for file in files.below(db, place.root) if not file.place.startswith(projects))
    named = ((str(file.path.relative_to(place.root)), file) for file in own)
    return {name: file for name, file in named if place.is_indexed(name)}


class _Attempt:
    """One try at a command's write to one file."""

    def __init__(
        self, history: History, old: StartupFile, text: str, steps: list[Step], whole: str | None
    ) -> None:
        self.text = text
        self.stored: list[Stored] = []
        self._history, self._whole = history, whole
        self._old, self._new, self._place = old, old, old.place
        self._entries: list[StoredChange] = []
        self._edits: list[Edit] = []
        self._is_written = self._has_versions = False
        for step in steps:
            made, before = step.change(self.text), self._new
            self.text = made if isinstance(made, str) else made.text
            self._new = _parsed(old.place, old.relative, self.text)
            if isinstance(made, str):
                entries = saves.differences(before, self._new)
            else:
                entries = [made.entry]
                self._edits.append(made)
            for entry in entries:
                entry.part_of, entry.source = whole, step.source or entry.source
            self._entries += entries

    def begin(self, *, has_versions: bool) -> None:
        self._has_versions = has_versions or self._new.is_startup
        if not self._has_versions and any(entry.before for entry in self._entries):
            self._store()  # No version holds this text, so it must be safe before it is removed.

    def record(self) -> None:
        self._is_written = True
        try:
            if not self.stored:
                self._store()
        except Unavailable as error:
            shown = self._place.shown(self._old.relative)
            raise Unavailable(f"{shown} was changed, but not its history. {error}") from None

    def withdraw(self) -> None:
        if self._is_written or not self.stored:
            return
        stored, self.stored = self.stored, []
        with suppress(OSError):
            lines = set(self._place.read(self._old.relative).split("\n"))
            with self._history.transaction() as db:
                for each in stored:
                    if each.entry.removal is None or lines.issuperset(each.entry.removal.lines):
                        changes.remove(db, each)

    def _store(self) -> None:
        place, author = self._place, self._history.author
        is_forget = any(each.is_forget for each in self._edits)
        learnt = min(filter(None, (each.learnt for each in self._edits)), default=None)
        with self._history.transaction() as db:
            see(db, place)
            moment = saves.now()
            file = files.add(db, place.root / self._old.relative, place.root)
            moment = moment if moment >= saves.EARLIEST else max(file.saved, moment)
            stored = saves.add_entries(
                db, file, self._entries, author, moment, is_forget, self._whole
            )
            if self._has_versions:
                file = file if file.has_versions else files.keep_versions(db, file)
                old = _as_stored(db, file, self._old)
                saves.add_version(db, file, old, self._new, moment, learnt or moment)
            prune(db, file.place)
        self.stored = stored


def _note_save(history: History, place: Place, relative: str, text: str) -> File | None:
    """The file holds `text` now. Returns it if its versions are kept."""
    with _tidying_after(history) as (db, cleanup):
        if text and not place.root.is_dir():  # It may have been erased since it was read.
            return None
        seen, now = see(db, place).seen, saves.now()
        file = files.find(db, place.root / relative)
        has_versions = file is not None and file.has_versions
        if file and has_versions and files.latest_text(db, file) == text:
            return file
        new = _parsed(place, relative, text)
        if not has_versions and not new.is_startup:
            return None
        file = file or files.add(db, place.root / relative, place.root)
        modified, changed = _times(place, relative, now)
        learnt = modified if modified >= saves.EARLIEST else changed
        if not has_versions and (changed <= seen or migration.recovery_copies(place, relative)):
            return migration.begin_with(db, file, new, learnt, cleanup)
        # A file that was moved or copied here may bring an older time with it.
        moment = modified if modified > max(file.saved, seen) else changed
        moment = min(max(moment + _CLOCK_TICK, file.saved + 1), now)
        file = file if has_versions else files.keep_versions(db, file)
        old = _as_stored(db, file, new)
        if old is not new:
            saves.add_entries(db, file, saves.differences(old, new), Author("edit"), moment)
            file = saves.add_version(db, file, old, new, moment, min(learnt, moment))
            prune(db, file.place)
        return file


def _parsed(place: Place, relative: str, text: str) -> StartupFile:
    """A file that NanoClaw has come to generate is memory no longer."""
    return StartupFile(place, relative, parsed("" if is_generated(text) else text))


def _as_stored(db: sqlite3.Connection, file: File, likely: StartupFile) -> StartupFile:
    text = files.latest_text(db, file)
    return likely if text == likely.outline.text else _parsed(likely.place, likely.relative, text)


def _times(place: Place, relative: str, now: int) -> tuple[int, int]:
    """Of the last change to its text, and to anything about it. If it is missing, its folder's."""
    found = place.folder.stat(relative) or place.folder.stat(relative.rpartition("/")[0])
    if found is None:
        return now, now
    return min(found.st_mtime_ns // 1000, now), min(found.st_ctime_ns // 1000, now)


@contextmanager
def _tidying_after(history: History) -> Iterator[tuple[sqlite3.Connection, migration.Cleanup]]:
    cleanup: migration.Cleanup = []
    with history.transaction() as db:
        yield db, cleanup
    for step in cleanup:
        step()


def days_of(history: History, file: StartupFile) -> list[tuple[Fact, date]]:
    """The latest day on which each fact can have been learnt. A date before it may say earlier."""
    place, today, zone = file.place, file.place.today(), file.place.zone()
    history.catch_up_file(place, file.relative, wait=False)
    with history.transaction() as db:
        known = files.find(db, place.root / file.relative)
        learnt = ages.of_file(db, known) if known else {}
    days = []
    for fact in file.facts:
        moment = learnt.get(ages.digest_of(fact.text))
        stamped = date_in(fact.text.removesuffix(without_stamp(fact.text))) or today
        days.append(
            (fact, min(local_time(moment, zone).date() if moment else today, stamped, today))
        )
    return days
