"""The list of changes to facts. No query's cost grows with the changes that it does not return."""

import hashlib
import heapq
import logging
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from recalld.base import _core
from recalld.engine.index.manifest import FORMAT_VERSION as ANALYSIS_VERSION
from recalld.features.history import files
from recalld.features.history.files import File
from recalld.protocol.history import Author, ChangeKind

log = logging.getLogger(__name__)

LAST_MOMENT = 1 << 62
_ENOUGH_TO_COMPARE = 200
_WORD_BYTES = 25
SYNC_AUTHOR = Author("program", "recall sync")


class Fingerprint(Struct):
    """Of a file. A save may change its inode, and a new file may reuse that, so lines count too."""

    inode: int
    modified: float
    lines: list[str]


class Removal(Struct, omit_defaults=True):
    """Lines that were taken out of a file, and what it takes to put them back."""

    start: int = 0
    lines: list[str] = []
    above: str | None = None
    was_unterminated: bool = False
    before: list[str] = []
    after: list[str] = []
    """With `before`, the heading and the blank lines of a section that went with its last fact."""
    section: str | None = None
    copies: int | None = None
    """How many facts with the same text stayed in the file."""
    file: Fingerprint | None = None


class StoredChange(Struct, omit_defaults=True):
    before: str | None
    after: str | None
    line: int
    removal: Removal | None = field(default=None, name="site")
    """Of `before`."""
    twin: Removal | None = None
    """Of a copy of `after` that stood elsewhere in the file, and was taken out."""
    learnt: int | None = None
    """When `before` was."""
    is_lesson: bool = False
    is_erased: bool = False
    """A part of it was, so it no longer says what the file did."""
    undoes: str | None = None
    author: Author = Author("unknown")
    part_of: str | None = None
    """Where one command made several changes, the id of the first. They are undone together."""
    source: str | None = None
    """The line that `after` rests on, as `FILE:LINE`."""

    @property
    def is_seen(self) -> bool:
        """It was found in a file, and not made by a command."""
        return self.author.kind in ("edit", "unknown")

    @property
    def is_folded(self) -> bool:
        """It only repeats what someone did before, in a conflict copy."""
        return self.author.name == SYNC_AUTHOR.name

    @property
    def kind(self) -> ChangeKind:
        return "added" if self.before is None else "removed" if self.after is None else "replaced"


class Stored(NamedTuple):
    time: int
    number: int
    id: str
    file: int
    undone_by: str | None
    entry: StoredChange


Position = tuple[int, int]
"""The time and the number of a change, which give their order."""

_ENTRY = msgspec.json.Decoder(StoredChange)
_COLUMNS = "c.time, c.number, c.id, c.file, c.undone_by, c.body"


def line_digests(lines: Iterable[str]) -> set[str]:
    """For a `Fingerprint`."""
    return {hashlib.sha256(line.encode()).hexdigest()[:8] for line in lines if line.strip()}


def new_id(db: sqlite3.Connection) -> str:
    """Random, since a count would tell a group how much the others write."""
    while _is_taken(db, chosen := secrets.token_hex(4)):
        pass
    return chosen


def add(
    db: sqlite3.Connection,
    file: File,
    entry: StoredChange,
    time: int,
    *,
    is_forget: bool = False,
    given_id: str | None = None,
) -> Stored:
    chosen = given_id if given_id and not _is_taken(db, given_id) else new_id(db)
    body, words = msgspec.json.encode(entry), _words(entry)
    size = len(body) + files.ROW_BYTES + _WORD_BYTES * len(words)
    forgetter = (entry.author.group or "") if is_forget else None
    row = chosen, file.id, time, entry.kind, forgetter, size, body.decode(), entry.part_of
    cursor = db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?, ?, ?)", row)
    stored = Stored(time, cursor.lastrowid or 0, chosen, file.id, None, entry)
    _index(db, stored, words)
    files.count_size(db, file, size)
    if entry.undoes:
        db.execute("UPDATE changes SET undone_by = ? WHERE id = ?", (chosen, entry.undoes))
    return stored


def rewrite(
    db: sqlite3.Connection, stored: Stored, entry: StoredChange, time: int | None = None
) -> None:
    _unindex(db, stored)
    stored = stored._replace(entry=entry, time=stored.time if time is None else time)
    row = entry.kind, stored.time, msgspec.json.encode(entry).decode(), stored.number
    db.execute("UPDATE changes SET kind = ?, time = ?, body = ? WHERE number = ?", row)
    _index(db, stored, _words(entry))


def remove(db: sqlite3.Connection, stored: Stored) -> None:
    _unindex(db, stored)
    query = "SELECT size FROM changes WHERE number = ?"
    for (size,) in db.execute(query, (stored.number,)).fetchall():
        files.count_size(db, files.by_id(db, stored.file), -size)
    db.execute("DELETE FROM changes WHERE number = ?", (stored.number,))
    query = "UPDATE changes SET undone_by = NULL WHERE id = ? AND undone_by = ?"
    db.execute(query, (stored.entry.undoes, stored.id))


def follow_analysis(db: sqlite3.Connection) -> None:
    """A release that stems words differently would no longer find the earlier ones."""
    known = db.execute("SELECT value FROM settings WHERE name = 'analysis'").fetchone()
    if known != (ANALYSIS_VERSION,):
        db.execute("DELETE FROM words")
        for stored in _select(db, "changes c"):
            _index(db, stored, _words(stored.entry))
        db.execute("REPLACE INTO settings VALUES ('analysis', ?)", (ANALYSIS_VERSION,))


def by_id(db: sqlite3.Connection, wanted: str) -> Stored | None:
    return next(_select(db, "changes c WHERE id = ?", wanted), None)


def parts_of(db: sqlite3.Connection, wanted: str) -> list[Stored]:
    """All that the command which made this change made, the first first."""
    stored = by_id(db, wanted)
    whole = stored.entry.part_of if stored else wanted
    if whole is None:
        return [stored] if stored else []
    return list(_select(db, "changes c WHERE part_of = ? ORDER BY number", whole))


def ids_of(db: sqlite3.Connection, file: File) -> set[str]:
    return {name for (name,) in db.execute("SELECT id FROM changes WHERE file = ?", (file.id,))}


def is_forget(db: sqlite3.Connection, stored: Stored) -> bool:
    query = "SELECT 1 FROM changes WHERE number = ? AND forgetter IS NOT NULL"
    return db.execute(query, (stored.number,)).fetchone() is not None


def has_other_machines(db: sqlite3.Connection, file: File) -> bool:
    named = """body LIKE '%"machine":"%'"""
    query = f"SELECT 1 FROM changes WHERE file = ? AND {named} LIMIT 1"
    return db.execute(query, (file.id,)).fetchone() is not None


def forgotten_by(db: sqlite3.Connection, group: str | None) -> Iterator[Stored]:
    """What that caller removed with `forget` and has not put back, the latest first."""
    waiting = "forgetter = ? AND forgetter IS NOT NULL AND undone_by IS NULL"
    return _select(db, f"changes c WHERE {waiting} ORDER BY number DESC", group or "")


def newest(
    db: sqlite3.Connection,
    among: Iterable[File],
    since: int = 0,
    before: Position = (LAST_MOMENT, 0),
    terms: Sequence[str] = (),
) -> Iterator[Stored]:
    """The newest first. The text before or after must hold each of `terms`."""
    words = sorted(set(map(_hashed, terms)))
    return _merged(_newest_of(db, file, since, before, words) for file in among)


def matching(db: sqlite3.Connection, among: Iterable[File], condition: str) -> list[Stored]:
    query = f"changes c WHERE file = ? AND ({condition}) ORDER BY number DESC"
    return [stored for file in among for stored in _select(db, query, file.id)]


def replacements(db: sqlite3.Connection, among: Iterable[File]) -> Iterator[Stored]:
    """The newest first."""
    query = "changes c WHERE file = ? AND kind = 'replaced' ORDER BY time DESC, number DESC"
    return _merged(_select(db, query, file.id) for file in among)


def extent(db: sqlite3.Connection, file: File) -> tuple[int, int | None]:
    """How many changes it has, and the time of the last."""
    query = "SELECT count(*), max(time) FROM changes WHERE file = ?"
    count, last = db.execute(query, (file.id,)).fetchone()
    return count, last


def count_by_day(
    db: sqlite3.Connection, file: File, since: int, before: int
) -> Iterator[tuple[str, ChangeKind, int]]:
    day = "date(time / 1000000, 'unixepoch', 'localtime')"
    query = f"SELECT {day}, kind, count(*) FROM changes WHERE file = ? AND time >= ? AND time < ?"
    return db.execute(f"{query} GROUP BY 1, 2", (file.id, since, before))


def _newest_of(
    db: sqlite3.Connection, file: File, since: int, before: Position, words: list[int]
) -> Iterator[Stored]:
    def frequency(word: int) -> int:
        rows = f"SELECT 1 FROM words WHERE word = ? AND file = ? LIMIT {_ENOUGH_TO_COMPARE}"
        return int(db.execute(f"SELECT count(*) FROM ({rows})", (word, file.id)).fetchone()[0])

    within = "{0}.file = ? AND {0}.time >= ? AND ({0}.time, {0}.number) < (?, ?)"
    order = "ORDER BY {0}.time DESC, {0}.number DESC"
    if not words:
        return _select(db, f"changes c WHERE {within} {order}".format("c"), file.id, since, *before)
    words = sorted(words, key=frequency) if words[1:] else words
    same = "(o.word, o.file, o.time, o.number) = (?, w.file, w.time, w.number)"
    others = f" AND EXISTS (SELECT 1 FROM words o WHERE {same})" * (len(words) - 1)
    query = (
        f"words w CROSS JOIN changes c USING (number) WHERE {within} AND word = ?{others} {order}"
    )
    return _select(db, query.format("w"), file.id, since, *before, *words)


def _merged(lists: Iterable[Iterator[Stored]]) -> Iterator[Stored]:
    return heapq.merge(*lists, key=lambda each: (each.time, each.number), reverse=True)


def _select(db: sqlite3.Connection, source: str, *values: object) -> Iterator[Stored]:
    for time, number, name, file, undone_by, body in db.execute(
        f"SELECT {_COLUMNS} FROM {source}", values
    ):
        try:
            entry = _ENTRY.decode(body)
        except msgspec.DecodeError:
            log.warning("the change %s in the history cannot be read", name)
        else:
            yield Stored(time, number, name, file, undone_by, entry)


def _is_taken(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM changes WHERE id = ?", (name,)).fetchone() is not None


def _hashed(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


def _words(entry: StoredChange) -> set[int]:
    return {_hashed(t) for text in (entry.before, entry.after) for t in _core.terms(text or "")}


def _index(db: sqlite3.Connection, stored: Stored, words: set[int]) -> None:
    rows = ((word, stored.file, stored.time, stored.number) for word in words)
    db.executemany("REPLACE INTO words VALUES (?, ?, ?, ?)", rows)


def _unindex(db: sqlite3.Connection, stored: Stored) -> None:
    rows = ((word, stored.file, stored.time, stored.number) for word in _words(stored.entry))
    db.executemany("DELETE FROM words WHERE (word, file, time, number) = (?, ?, ?, ?)", rows)
