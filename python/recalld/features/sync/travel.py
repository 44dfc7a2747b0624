"""Keeping this machine's history in step with the records that all machines share.

A file that arrives looks like an edit by hand, and is recorded as one. Such an echo goes again
once the record of the real change is here.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalld.features.changes import erase
from recalld.features.history import ages, changes, database, files, recording, shared_records
from recalld.features.history.changes import Removal, Stored, StoredChange
from recalld.features.history.erased import ErasedTexts
from recalld.features.history.eraser import Store
from recalld.features.history.files import File
from recalld.features.history.recording import History
from recalld.features.history.shared_records import FORMAT_VERSION, Line, Record
from recalld.features.places import conflict_copies
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.sync import folding
from recalld.text.files import edit
from recalld.text.outline import Outline

RECORD_DELAY_SECONDS = 120
"""How long after a file a sync tool may bring the record of its change."""
_ERASED_IN_COPIES = "erased text in copies"

_Run = tuple[bool, list[Stored]]
"""Changes in a row that all add one text (true), or all remove it."""


@dataclass
class Travel:
    """One round, for one place."""

    places: Places
    history: History
    stores: Sequence[Store]
    place: Place
    machine: str
    is_by_tool: bool
    """A tool brings files one by one, where git brings them together."""
    _origins: dict[str, str] = field(default_factory=dict)
    """The machine of each change that has a record."""
    _returns: set[str] = field(default_factory=set)
    """The changes that added a text again after its removal."""

    def run(self) -> None:
        place = self.place
        with shared_records.locked(self.history.data_dir):
            self.history.catch_up(place)
            lines = list(shared_records.read(place))
            if self._take_erasures([line.record for line in lines if line.record.change is None]):
                lines = list(shared_records.read(place))
            lines = self._without_own_copies(lines)
            self._origins = {line.record.id: line.machine for line in lines}
            with self.history.transaction() as db:
                known = recording.files_of(db, place)
                ids = {name: changes.ids_of(db, file) for name, file in known.items()}
                had = set[str]().union(*ids.values())
                touched = self._take_changes(db, lines, had)
                touched |= {name for name, own in ids.items() if own.difference(self._origins)}
                known = recording.files_of(db, place)
                learnt = {line.record.id: line.record.learnt for line in lines}
                own = {name: self._tidy(db, known[name], learnt) for name in sorted(touched)}
            if self.is_by_tool:
                new = {r.id: r.change for _, r in lines if r.change and r.id not in had}
                new |= {each.id: each.entry for found in own.values() for each in found}
                if self._erase_late_echoes(lines, new):
                    with self.history.transaction() as db:
                        own = {name: self._tidy(db, known[name], learnt) for name in own}
            records = [r for name, found in own.items() for r in self._records(name, found)]
            shared_records.append(place, self.machine, sorted(records, key=lambda r: r.time))

    def _take_erasures(self, erasures: list[Record]) -> bool:
        if not erasures:
            return False
        with self.history.transaction() as db:
            new = [each for each in erasures if not database.setting(db, f"erasure {each.id}")]
            held = (changes.by_id(db, span.change) for each in new for span in each.spans)
            entry_of = {stored.id: stored.entry for stored in held if stored}.get
        texts = dict.fromkeys(t for e in new for t in shared_records.erased_texts(e, entry_of))
        if not new:
            return False
        for text in texts:
            erase.erase_kept(self.places, self.history, self.stores, self.place, text)
        with self.history.transaction() as db:
            dropped = (changes.by_id(db, name) for each in new for name in each.dropped)
            for stored in filter(None, dropped):
                changes.remove(db, stored)
        if not texts or any(each.dropped for each in new):
            database.rebuild(self.history.data_dir)
            erase.purge_index(self.places)
        with self.history.transaction() as db:
            for each in new:
                database.set_setting(db, f"erasure {each.id}", 1)
        if self.is_by_tool:
            expect_erased_copies(self.history)
        return True

    def _without_own_copies(self, lines: list[Line]) -> list[Line]:
        """A tool leaves one if another machine erased from our file while we added to it."""
        folder = self.place.folder
        copies = [
            path
            for path in shared_records.paths_in(self.place)
            if shared_records.machine_of(path) == self.machine
            and conflict_copies.original_of(self.place, path)
        ]
        for path in copies:  # What only it holds is in the history, and is written again.
            edit.remove(folder, path, folder.read(path))
        return list(shared_records.read(self.place)) if copies else lines

    def _take_changes(self, db: sqlite3.Connection, lines: list[Line], ids: set[str]) -> set[str]:
        """Returns the files that they are of."""
        place, touched = self.place, set[str]()
        erased = {span.change for line in lines for span in line.record.spans}
        ids = ids | {name for line in lines for name in line.record.dropped}
        new = [line for line in lines if line.record.change and line.record.id not in ids]
        traces = ErasedTexts(place.data_dir) if new and erased else None
        for machine, record in sorted(new, key=lambda line: line.record.time):
            entry = record.change
            assert entry is not None
            # Its machine had not heard of the erasure when it sent this file.
            is_stale = traces and record.id in erased and _is_erased(traces, record)
            if is_stale or not _is_within(place, record.file) or changes.by_id(db, record.id):
                continue
            name = None if machine == self.machine else machine.rpartition("-")[0]
            entry = replace(entry, author=replace(entry.author, machine=name))
            file = files.add(db, place.root / record.file, place.root)
            changes.add(
                db, file, entry, record.time, is_forget=record.is_forget, given_id=record.id
            )
            files.begin_by(db, file, record.time)
            touched.add(record.file)
        return touched

    def _tidy(
        self, db: sqlite3.Connection, file: File, learnt: dict[str, int | None]
    ) -> list[Stored]:
        """Drops the echoes, and dates the facts. Returns the changes that have no record yet."""
        held = {fact.text for fact in Outline(files.latest_text(db, file)).facts}
        every = _oldest_first(db, file)
        if self.is_by_tool and self._drop_reversed(db, every, held):
            every = _oldest_first(db, file)
        needed: set[str] = set()
        dates: dict[str, int] = {}
        for text, runs in _runs_by_text(every).items():
            self._returns.update(same[0].id for is_added, same in runs[1:] if is_added)
            for is_added, same in runs:
                real = self._real(same)
                needed.update(each.id for each in real)
                is_last_word = is_added and runs[-1][0]
                if is_last_word and any(each.entry.author.machine for each in real):
                    dates[text] = min(learnt.get(each.id) or each.time for each in real)
                else:
                    dates.pop(text, None)
        for stored in every:
            if stored.id not in needed:
                changes.remove(db, stored)
        ages.note(db, file, {ages.digest_of(t): moment for t, moment in dates.items() if t in held})
        return [each for each in every if each.id in needed and each.id not in self._origins]

    def _drop_reversed(self, db: sqlite3.Connection, every: list[Stored], held: set[str]) -> bool:
        """In a conflict a tool takes back this machine's changes, until the copy is folded in.

        Neither step is anyone's edit. Returns whether there was one.
        """
        unsure = {e.id for e in every if e.entry.is_seen and e.id not in self._origins}
        halves: dict[str, set[bool]] = defaultdict(set)
        for text, runs in _runs_by_text(every).items() if unsure else ():
            if runs[-1][0] != (text in held):  # The file has yet to follow the records.
                continue
            position = int(runs[0][0])  # The first addition takes nothing back.
            while position + 1 < len(runs):
                if unsure.issuperset(each.id for each in runs[position][1]):
                    for is_added, same in runs[position : position + 2]:
                        for name in unsure.intersection(each.id for each in same):
                            halves[name].add(is_added)
                    position += 1
                position += 1
        for stored in (each for each in every if each.id in halves):
            entry = stored.entry  # Two unrelated steps can look like one replacement.
            if True in halves[stored.id]:
                entry = replace(entry, after=None)
            if False in halves[stored.id]:
                entry = replace(entry, before=None, removal=None, learnt=None)
            if entry.before is None and entry.after is None:
                changes.remove(db, stored)
            else:
                changes.rewrite(db, stored, entry)
        return bool(halves)

    def _real(self, same: list[Stored]) -> list[Stored]:
        """Of changes in a row that all add one text, or all remove it, those that are no echoes."""
        if len(same) == 1:
            return same
        first = min(same, key=lambda each: (each.entry.is_seen, each.id not in self._origins))
        machine = self._origins.get(first.id, self.machine)
        return [
            each
            for each in same
            if not each.entry.is_seen or self._origins.get(each.id, self.machine) == machine
        ]

    def _erase_late_echoes(self, lines: list[Line], new: dict[str, StoredChange]) -> bool:
        """A tool can bring a file or a record that still has the text, after its erasure."""
        traces, texts = ErasedTexts(self.place.data_dir), set()
        erased = {span.change for line in lines for span in line.record.spans}
        every = {record.id: record.change for _, record in lines if record.change} | new
        for entry in new.values():
            holds = traces.holds if entry.is_folded or entry.is_seen else traces.is_whole
            texts |= {t for t in (entry.before, entry.is_folded and entry.after) if t and holds(t)}
        for _, record in lines if erased else ():  # An older file of records may win a conflict.
            texts.update(filter(traces.holds, shared_records.erased_texts(record, every.get)))
        for name, each in every.items() if texts else ():
            if not (each.is_seen or each.is_folded or name in erased):
                texts.discard(each.after or "")  # Someone has said it anew.
        for text in texts:
            erase.erase_kept(self.places, self.history, self.stores, self.place, text)
        return bool(texts)

    def _records(self, name: str, found: list[Stored]) -> Iterator[Record]:
        if self.is_by_tool and any(each.entry.is_seen for each in found):
            found = self._without_likely_echoes(name, found)
        with self.history.transaction() as db:
            for stored in found:
                entry = stored.entry
                entry = replace(entry, removal=_portable(entry.removal), twin=_portable(entry.twin))
                record = Record(FORMAT_VERSION, stored.id, stored.time, name, entry)
                record.is_forget = changes.is_forget(db, stored)
                digest = ages.digest_of(entry.after or "")
                learnt = ages.earliest(db, files.by_id(db, stored.file), digest)
                record.learnt = learnt if learnt and learnt < stored.time else None
                yield record

    def _without_likely_echoes(self, name: str, found: list[Stored]) -> list[Stored]:
        """What a waiting copy may put right waits with it."""
        place, stat = self.place, self.place.folder.stat(name)
        if (
            stat
            and folding.has_arrived(stat)
            and time.time() - stat.st_ctime < RECORD_DELAY_SECONDS
        ):
            return [each for each in found if not each.entry.is_seen]
        copies = conflict_copies.copies_of(place, name)
        aside = {fact.text for copy in copies for fact in Outline(place.read(copy)).facts}
        is_erased = ErasedTexts(place.data_dir).is_whole
        waiting = {
            e.id
            for e in (each for each in found if each.entry.is_seen and copies)
            if e.entry.before in aside or e.id in self._returns or is_erased(e.entry.after or "")
        }
        return [each for each in found if each.id not in waiting]


def expect_erased_copies(history: History) -> None:
    """A conflict copy can bring an erased text into the index, and either machine may remove it."""
    with history.transaction() as db:
        database.set_setting(db, _ERASED_IN_COPIES, time.time())


def purge_erased_copies(places: Places, history: History) -> None:
    """After each round while they are expected, and once more."""
    with history.transaction() as db:
        since = database.setting(db, _ERASED_IN_COPIES)
    if isinstance(since, float):
        erase.purge_index(places)
        with history.transaction() as db:
            is_over = abs(time.time() - since) > RECORD_DELAY_SECONDS
            if is_over and database.setting(db, _ERASED_IN_COPIES) == since:
                database.set_setting(db, _ERASED_IN_COPIES, None)


def _oldest_first(db: sqlite3.Connection, file: File) -> list[Stored]:
    return sorted(changes.newest(db, [file]), key=lambda each: (each.time, each.id))


def _runs_by_text(every: list[Stored]) -> dict[str, list[_Run]]:
    runs: dict[str, list[_Run]] = defaultdict(list)
    for stored in every:
        for is_added, text in ((False, stored.entry.before), (True, stored.entry.after)):
            if text is None:
                continue
            if not runs[text] or runs[text][-1][0] != is_added:
                runs[text].append((is_added, []))
            runs[text][-1][1].append(stored)
    return runs


def _is_erased(traces: ErasedTexts, record: Record) -> bool:
    texts: Iterable[str | None] = shared_records.texts_of(record.change) if record.change else ()
    return any(traces.holds(text) for text in texts if text)


def _is_within(place: Place, relative: str) -> bool:
    return not {"", ".", ".."} & set(relative.split("/")) and place.is_indexed(relative)


def _portable(removal: Removal | None) -> Removal | None:
    return removal and replace(removal, file=None)
