"""The bound on the history's size. It is for each place, so that none pushes out another's."""

import sqlite3

LARGEST_PLACE = 128 << 20
"""Bytes of changes and of earlier versions."""
KEPT_SHARE = 0.9

_OF_PLACE = "file IN (SELECT id FROM files WHERE place = :place)"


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
