"""The places and files that the history knows, and every version of the startup files.

The newest text is kept whole. A version holds the way back to the text before it.
"""

import os
import sqlite3
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import msgspec

ROW_BYTES = 100
"""What a row is reckoned to take, besides its text."""
_MOST_COMPARISONS = 4_000_000
_NOWHERE = "ended"
"""Not an absolute path, so nothing below it lies in anyone's collection."""

Lines = list[str | None]
"""None stands for a line that was erased."""
Hunk = tuple[int, int, Lines]
"""The lines from start to end give way to these."""

WAY_BACK = msgspec.json.Decoder(list[Hunk])

LARGEST_PLACE = 128 << 20
"""Bytes of changes and of earlier versions."""
KEPT_SHARE = 0.9

_OF_PLACE = "file IN (SELECT id FROM files WHERE place = :place)"


class KnownPlace(NamedTuple):
    seen: int
    """For the first time."""
    began: int
    """Nothing is known of any of its files before this moment."""


class File(NamedTuple):
    id: int
    path: Path
    place: bytes
    """The root of the place whose size it counts towards."""
    has_versions: bool
    """Every save is kept. Of other files, only the changes that commands made."""
    began: int
    """What it held before this moment is not known."""
    saved: int

    def is_of(self, root: Path) -> bool:
        return self.place == os.fsencode(root)


def see_place(db: sqlite3.Connection, place_id: str, root: Path, now: int) -> KnownPlace:
    """Adds it if it is new. Paths follow a place that has moved, and leave one that has ended."""
    name = os.fsencode(root)
    row = db.execute("SELECT root, seen, began FROM places WHERE id = ?", (place_id,)).fetchone()
    if row is None or row[0] != name:
        for (former,) in db.execute("SELECT id FROM places WHERE root = ?", (name,)).fetchall():
            _move(db, name, os.fsencode(f"{_NOWHERE}/{former}"))
        if row is None:
            db.execute("INSERT INTO places VALUES (?, ?, ?, 0, ?)", (name, now, now, place_id))
            return KnownPlace(now, now)
        _move(db, row[0], name)
    return KnownPlace(*row[1:])


def _move(db: sqlite3.Connection, old: bytes, new: bytes) -> None:
    for file in _select(db, "place = ?", old):
        path = new + os.fsencode(file.path).removeprefix(old)
        db.execute("UPDATE OR IGNORE files SET path = ? WHERE id = ?", (path, file.id))
    db.execute("UPDATE files SET place = ? WHERE place = ?", (new, old))
    db.execute("UPDATE places SET root = ? WHERE root = ?", (new, old))


def drop_place(db: sqlite3.Connection, root: Path) -> None:
    """With every file below it, whichever place that counts towards."""
    numbers = [(file.id,) for file in below(db, root)]
    for table in ("texts", "versions", "facts", "changes", "words"):
        db.executemany(f"DELETE FROM {table} WHERE file = ?", numbers)
    db.executemany("DELETE FROM files WHERE id = ?", numbers)
    db.execute("DELETE FROM places WHERE root = ?", (os.fsencode(root),))


def place_roots(db: sqlite3.Connection) -> list[Path]:
    roots = (Path(os.fsdecode(root)) for (root,) in db.execute("SELECT root FROM places"))
    return [root for root in roots if root.is_absolute()]


def find(db: sqlite3.Connection, path: Path) -> File | None:
    return next(iter(_select(db, "path = ?", os.fsencode(path))), None)


def by_id(db: sqlite3.Connection, number: int) -> File:
    if found := _select(db, "id = ?", number):
        return found[0]
    raise sqlite3.DatabaseError("a change has no file")


def every(db: sqlite3.Connection) -> list[File]:
    return _select(db, "TRUE")


def below(db: sqlite3.Connection, root: Path) -> list[File]:
    folder = os.fsencode(root).rstrip(b"/")
    return _select(db, "path > ? AND path < ?", folder + b"/", folder + b"0")


def add(db: sqlite3.Connection, path: Path, root: Path) -> File:
    """Or find it, if it is known."""
    if known := find(db, path):
        return known
    row = os.fsencode(path), os.fsencode(root)
    return by_id(
        db, db.execute("INSERT INTO files (path, place) VALUES (?, ?)", row).lastrowid or 0
    )


def keep_versions(db: sqlite3.Connection, file: File, text: str = "", since: int = 0) -> File:
    """It has held `text` since then. Empty text stands for a missing file too."""
    query = "UPDATE files SET is_followed = 1, began = ?, saved = ? WHERE id = ?"
    db.execute(query, (since, since, file.id))
    db.execute("REPLACE INTO texts VALUES (?, ?)", (file.id, text))
    if since:
        db.execute("UPDATE places SET began = min(began, ?) WHERE root = ?", (since, file.place))
    return file._replace(has_versions=True, began=since, saved=since)


def begin_by(db: sqlite3.Connection, file: File, moment: int) -> None:
    """Another machine's history of it goes back to then."""
    db.execute("UPDATE files SET began = min(began, ?) WHERE id = ?", (moment, file.id))
    db.execute("UPDATE places SET began = min(began, ?) WHERE root = ?", (moment, file.place))


def latest_text(db: sqlite3.Connection, file: File) -> str:
    row = db.execute("SELECT text FROM texts WHERE file = ?", (file.id,)).fetchone()
    return row[0] if row and isinstance(row[0], str) else ""


def add_version(db: sqlite3.Connection, file: File, old: str, new: str, time: int) -> File:
    back = msgspec.json.encode(_way_back(old.split("\n"), new.split("\n")))
    row = file.id, time, len(back) + ROW_BYTES, back.decode()
    db.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?)", row)
    db.execute("UPDATE texts SET text = ? WHERE file = ?", (new, file.id))
    db.execute("UPDATE files SET saved = ? WHERE id = ?", (time, file.id))
    count_size(db, file, row[2])
    return file._replace(saved=time)


def count_size(db: sqlite3.Connection, file: File, size: int) -> None:
    db.execute("UPDATE places SET size = size + ? WHERE root = ?", (size, file.place))


def text_at(db: sqlite3.Connection, file: File, moment: int) -> str:
    return _joined(next(lines for since, lines in _versions(db, file) if since <= moment))


def texts_of(db: sqlite3.Connection, file: File) -> Iterator[str]:
    """The newest first."""
    return (_joined(lines) for _, lines in _versions(db, file))


def _versions(db: sqlite3.Connection, file: File) -> Iterator[tuple[float, Lines]]:
    """Each with the time of its save. The lines are one list, which changes at every step."""
    lines: Lines = list(latest_text(db, file).split("\n"))
    query = "SELECT time, back FROM versions WHERE file = ? ORDER BY id DESC"
    for time, back in db.execute(query, (file.id,)):
        yield time, lines
        for start, end, earlier in reversed(WAY_BACK.decode(back)):
            lines[start:end] = earlier
    yield float("-inf"), lines


def _joined(lines: Lines) -> str:
    return "\n".join(line for line in lines if line is not None)


def _select(db: sqlite3.Connection, condition: str, *values: object) -> list[File]:
    rows = db.execute(f"SELECT * FROM files WHERE {condition}", values)
    return [File(number, Path(os.fsdecode(path)), *rest) for number, path, *rest in rows]


def _way_back(old: list[str], new: list[str]) -> list[Hunk]:
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MOST_COMPARISONS:
        return [(head, head + len(new), list(old))]
    return [
        (head + start, head + end, list(old[first:last]))
        for tag, start, end, first, last in SequenceMatcher(None, new, old).get_opcodes()
        if tag != "equal"
    ]


def prune(db: sqlite3.Connection, place: bytes) -> None:
    """Drops the oldest, and moves the beginning of each file's history up to what is left."""
    row = db.execute("SELECT size FROM places WHERE root = ?", (place,)).fetchone()
    if row is None or row[0] <= LARGEST_PLACE:
        return
    named = {"place": place, "cut": _last_moment_to_drop(db, place)}
    old = f"{_OF_PLACE} AND time <= :cut"
    query = f"SELECT file, max(id), max(time) FROM versions WHERE {old} GROUP BY file"
    for file, last, time in db.execute(query, named).fetchall():
        db.execute("DELETE FROM versions WHERE file = ? AND id <= ?", (file, last))
        db.execute("UPDATE files SET began = ? WHERE id = ?", (time, file))
    db.execute(f"DELETE FROM changes WHERE {old}", named)
    db.execute(f"DELETE FROM words WHERE {old}", named)
    sizes = (f"(SELECT total(size) FROM {t} WHERE {_OF_PLACE})" for t in ("changes", "versions"))
    update = f"UPDATE places SET began = max(began, :cut), size = {' + '.join(sizes)}"
    db.execute(f"{update} WHERE root = :place", named)


def _last_moment_to_drop(db: sqlite3.Connection, place: bytes) -> int:
    """The newest save stays, whatever its size."""
    tables = (f"SELECT time, size FROM {t} WHERE {_OF_PLACE}" for t in ("changes", "versions"))
    query = f"SELECT time, sum(size) FROM ({' UNION ALL '.join(tables)}) GROUP BY 1 ORDER BY 1 DESC"
    kept = 0
    for time, size in db.execute(query, {"place": place}).fetchall():
        if kept and kept + size > LARGEST_PLACE * KEPT_SHARE:
            return int(time)
        kept += size
    return 0
