"""When each fact that a startup file holds now was learnt."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping

from recalld.features.history.files import File
from recalld.text.outline import comparable


def digest_of(text: str) -> str:
    """The same for two spellings of the same words."""
    return hashlib.sha256(comparable(text).encode()).hexdigest()[:12]


def of_file(db: sqlite3.Connection, file: File) -> dict[str, int]:
    """By digest."""
    return dict(db.execute("SELECT digest, learnt FROM facts WHERE file = ?", (file.id,)))


def earliest(db: sqlite3.Connection, file: File, digest: str) -> int | None:
    """In any file of the same place, so that a fact keeps its age when it is moved."""
    siblings = "SELECT id FROM files WHERE place = ? AND is_followed"
    query = f"SELECT min(learnt) FROM facts WHERE file IN ({siblings}) AND digest = ?"
    learnt: int | None = db.execute(query, (file.place, digest)).fetchone()[0]
    return learnt


def note(db: sqlite3.Connection, file: File, learnt: Mapping[str, int]) -> None:
    rows = ((file.id, *pair) for pair in learnt.items())
    db.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)


def drop(db: sqlite3.Connection, file: File, digests: Iterable[str]) -> None:
    rows = ((file.id, digest) for digest in digests)
    db.executemany("DELETE FROM facts WHERE file = ? AND digest = ?", rows)
