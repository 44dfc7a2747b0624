"""Taking in what earlier releases kept: recovery copies, removals, ages, and places with no id.

Each old file is deleted only once the history holds it, and taking one in twice does no harm.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from recalld.base.decoding import decode
from recalld.features.history import ages, changes, database, files, saves, splicing
from recalld.features.history.changes import Removal, StoredChange
from recalld.features.history.files import File
from recalld.features.history.records import Records
from recalld.features.places.identity import identities
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile
from recalld.protocol.history import Author
from recalld.text.outline import Outline

_ALL = 1 << 30

Cleanup = list[Callable[[], object]]
"""What to do once the transaction is on disk."""


class _Removal(Removal, kw_only=True):
    id: str
    root: str
    prefix: str
    relative: str


class _Age(Struct, array_like=True):
    file: str
    digest: str
    day: date


@cache
def run_once(data_dir: Path) -> None:
    """At each start, so that it is finished after a crash. Hold the history's lock."""
    cleanup: Cleanup = []
    with database.transaction(data_dir) as db:
        for (root,) in db.execute("SELECT root FROM places WHERE id IS NULL").fetchall():
            name = identities(data_dir).adopt(Path(os.fsdecode(root)))
            db.execute("UPDATE places SET id = ? WHERE root = ?", (name, root))
        changes.follow_analysis(db)
        _take_removals(db, data_dir, cleanup)
    for step in cleanup:
        step()


def _take_removals(db: sqlite3.Connection, data_dir: Path, cleanup: Cleanup) -> None:
    """They had no times, so each gets that of its list until a recovery copy tells better."""
    folder = data_dir / "forgotten"
    for listed in sorted(folder.glob("*.json")):
        group = listed.stem.removeprefix("group-") if listed.stem != "owner" else None
        removals, moment = Records(listed, _Removal, _ALL).read(), listed.stat().st_mtime_ns // 1000
        for old in (each for each in removals if not changes.by_id(db, each.id)):
            root = Path(old.root, old.prefix)
            files.see_place(db, identities(data_dir).adopt(root), root, saves.now())
            text = splicing.text_of(Outline("\n".join(old.lines)), 0, len(old.lines))
            removal = msgspec.convert(msgspec.to_builtins(old), Removal)
            entry = StoredChange(
                text, None, removal.start + 1, removal, author=Author("unknown", None, group)
            )
            file = files.add(db, root / old.relative, root)
            changes.add(db, file, entry, moment, is_forget=True, given_id=old.id)
        if removals:  # A list that cannot be read is left for its owner.
            cleanup.append(partial(_delete, listed))


def recovery_copies(place: Place, relative: str) -> list[Path]:
    """The oldest first."""
    name = quote(os.fsencode(relative), safe="")[-200:]
    copies = []
    for copy in place.recovery_dir.glob("[0-9]*-*"):
        moment, _, of = copy.name.partition("-")
        if of == name and moment.isdecimal():
            copies.append((int(moment), copy))
    return [copy for _, copy in sorted(copies)]


def begin_with(
    db: sqlite3.Connection, file: File, current: StartupFile, since: int, cleanup: Cleanup
) -> File:
    """Records a file that is older than the history: as its copies had it, and then as it is."""
    place, relative = current.place, current.relative
    copies = recovery_copies(place, relative)
    states = [
        (int(copy.name.partition("-")[0]) // 1000, Outline(decode(copy.read_bytes())))
        for copy in copies
    ]
    states.append((max([since, *(moment + 1 for moment, _ in states)]), current.outline))
    forgotten = {
        each.entry.before: each for each in changes.newest(db, [file]) if not each.entry.after
    }
    old = StartupFile(place, relative, Outline(""))
    for moment, outline in states:
        new, entries = StartupFile(place, relative, outline), []
        for entry in saves.differences(old, new):
            if entry.after is None and (removal := forgotten.pop(entry.before, None)):
                changes.rewrite(db, removal, removal.entry, file.saved + 1)
            else:
                entries.append(entry)
        saves.add_entries(db, file, entries, Author("unknown"), moment)
        if not file.has_versions:
            saves.update_ages(db, file, old, new, moment)
            file = files.keep_versions(db, file, outline.text, moment)
        elif outline.text != old.outline.text:
            file = saves.add_version(db, file, old, new, moment, moment)
        old = new
    cleanup += [copy.unlink for copy in copies]
    _take_ages(db, file, place.data_dir / "ages.json", relative, cleanup)
    return file


def _take_ages(
    db: sqlite3.Connection, file: File, listed: Path, relative: str, cleanup: Cleanup
) -> None:
    records, known = Records(listed, _Age, _ALL), ages.of_file(db, file)
    own = [age for age in records.read() if age.file == relative]
    for age in own:
        noon = int(datetime.combine(age.day, time(12)).timestamp()) * 1_000_000
        if saves.EARLIEST <= noon < known.get(age.digest, 0):
            ages.note(db, file, {age.digest: noon})

    def drop_own() -> None:
        records.update(lambda every: [age for age in every if age.file != relative])
        if not records.read():
            listed.unlink()

    if own:
        cleanup.append(drop_own)


def _delete(file: Path) -> None:
    file.unlink()
    with suppress(OSError):
        file.parent.rmdir()
