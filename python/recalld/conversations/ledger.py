"""How far each transcript was read, and which turns were archived.

It makes a hook cost only the new lines, and keeps a turn that a person deleted from coming back.
If it is lost, it is rebuilt from the markers in the files.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from recalld.index.database import CacheDatabase
from recalld.protocol.conversations import Summary

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE cursors (transcript TEXT PRIMARY KEY, session TEXT, state BLOB);
CREATE TABLE files (
    session TEXT, part INTEGER, path TEXT, updated TEXT, state BLOB, PRIMARY KEY (session, part)
);
CREATE TABLE seen (session TEXT, key TEXT, part INTEGER, PRIMARY KEY (session, key)) WITHOUT ROWID
"""


class Cursor(Struct):
    position: int = 0
    fingerprint: str = ""
    records: int = 0
    session: str = ""
    """The first id in the transcript. A resumed session may go on under another."""
    resume_id: str = ""
    agent: str = ""
    cwd: str = ""
    title: str = ""
    title_is_chosen: bool = False
    prompt_key: str = ""
    reply_key: str = ""
    awaits_reply: bool = False


class ThreadFile(Struct):
    """One file of a session. A checkpoint, or its size, ends it."""

    session: str
    part: int
    path: str
    """Empty once a person has deleted it."""
    title: str
    agent: str
    started: str
    updated: str
    turns: int = 0
    size: int = 0
    modified_ns: int = 0
    is_closed: bool = False
    has_ended: bool = False
    """Its session was over when we last saw it."""
    resume_id: str = ""
    cwd: str = ""
    transcript: str = ""
    """Only if the owner sent it from the host: a group's word for a path is never acted on."""
    extended_at: float = 0.0
    summary: Summary | None = None
    is_summarised: bool = False
    """The summary is of the file as it is now, and by the configured summariser."""
    is_catalogued: bool = False


class Ledger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def cursor(self, transcript: str) -> Cursor:
        query = "SELECT state FROM cursors WHERE transcript = ?"
        row = self._db.execute(query, (transcript,)).fetchone()
        return msgspec.json.decode(row[0], type=Cursor) if row else Cursor()

    def save_cursor(self, transcript: str, cursor: Cursor) -> None:
        row = transcript, cursor.session, msgspec.json.encode(cursor)
        self._db.execute("REPLACE INTO cursors VALUES (?, ?, ?)", row)

    def paths(self) -> set[str]:
        return {path for (path,) in self._db.execute("SELECT path FROM files")}

    def files_of(self, session: str) -> list[ThreadFile]:
        return self._files("session = ? ORDER BY part", session)

    def files_since(self, day: str) -> list[ThreadFile]:
        return self._files("updated >= ? AND path != '' ORDER BY updated, part", day)

    def save(self, file: ThreadFile, keys: Iterable[str] = ()) -> None:
        row = file.session, file.part, file.path, file.updated, msgspec.json.encode(file)
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)
        seen = ((file.session, key, file.part) for key in keys)
        self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", seen)

    def forget(self, file: ThreadFile) -> None:
        """Its turns will be archived anew."""
        named = file.session, file.part
        self._db.execute("DELETE FROM files WHERE session = ? AND part = ?", named)
        self._db.execute("DELETE FROM seen WHERE session = ? AND part = ?", named)
        self._db.execute("DELETE FROM cursors WHERE session = ?", (file.session,))

    def has_seen(self, session: str, key: str) -> bool:
        query = "SELECT 1 FROM seen WHERE session = ? AND key = ?"
        return self._db.execute(query, (session, key)).fetchone() is not None

    def _files(self, condition: str, value: str) -> list[ThreadFile]:
        rows = self._db.execute(f"SELECT state FROM files WHERE {condition}", (value,))
        return [msgspec.json.decode(state, type=ThreadFile) for (state,) in rows]


@contextmanager
def open_ledger(data_dir: Path) -> Iterator[Ledger]:
    """One transaction."""
    with CacheDatabase(data_dir / "conversations.db", FORMAT_VERSION, _SCHEMA).transaction() as db:
        yield Ledger(db)
