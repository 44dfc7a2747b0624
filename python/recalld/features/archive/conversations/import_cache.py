"""How far each transcript was read, and what the journal and the conversation files say.

It makes a hook cost only the new lines. It is only a cache: if it is lost, it is filled again.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from recalld.engine.access.audience import CHAT, OWNER
from recalld.engine.index.cache_database import CacheDatabase, StartedOver
from recalld.features.archive.conversations.journal import Archived, Change, Deleted
from recalld.features.archive.transcripts.record import Repeats
from recalld.protocol.conversations import Summary

NAME = "import-cache.db"
FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE cursors (transcript TEXT PRIMARY KEY, session TEXT, state BLOB);
CREATE INDEX cursors_by_session ON cursors (session);
CREATE TABLE files (
    session TEXT, part INTEGER, path TEXT, stamp TEXT, resume_id TEXT, started TEXT, updated TEXT,
    awaits_summary INTEGER, link TEXT, state BLOB, PRIMARY KEY (session, part)
);
CREATE INDEX files_by_start ON files (started, link) WHERE link != '';
CREATE INDEX files_by_update ON files (updated);
CREATE INDEX files_by_resume_id ON files (resume_id);
CREATE INDEX files_awaiting_summary ON files (awaits_summary);
CREATE TABLE other_files (path TEXT PRIMARY KEY, stamp TEXT, is_clawlike INTEGER);
CREATE TABLE seen (
    session TEXT, key TEXT, part INTEGER, PRIMARY KEY (session, key, part)
) WITHOUT ROWID;
CREATE INDEX seen_by_key ON seen (key);
CREATE TABLE deleted (session TEXT, part INTEGER, first TEXT, last TEXT, is_erased INTEGER);
CREATE INDEX deleted_by_session ON deleted (session);
CREATE TABLE journals (name TEXT PRIMARY KEY, size INTEGER);
CREATE TABLE changed_months (month TEXT PRIMARY KEY);
CREATE TABLE folder (modified_ns INTEGER);
INSERT INTO folder VALUES (NULL)
"""

TitleSource = Literal["", "extracted", "model", "agent"]

StateT = TypeVar("StateT")


class Cursor(Struct):
    position: int = 0
    fingerprint: str = ""
    records: int = 0
    session: str = ""
    """The first id in the transcript. A resumed session may go on under another."""
    resume_id: str = ""
    agent: str = ""
    cwd: str = ""
    branch: str = ""
    title: str = ""
    title_is_chosen: bool = False
    prompt_key: str = ""
    reply_key: str = ""
    awaits_reply: bool = False
    spoken: int = 0
    is_sidechain: bool = False
    """The whole session is a subagent's."""
    is_background: bool = False
    """Another tool ran it. It is treated as a subagent's."""
    is_automatic: bool = False
    """The latest prompt came from a timer."""
    has_private: bool = False
    secrets: list[str] = []
    """See `mask_repeats`."""
    repeats: Repeats = field(default_factory=Repeats)
    ancestors: list[str] = []
    """The sessions that it says it was forked from, the nearest first."""
    shares_with: tuple[str, int] | None = None
    """The session and the part that hold the turns which this one repeats."""


class Conversation(Struct):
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
    is_scheduled: bool = False
    """A timer began it, and no person has spoken in it."""
    resume_id: str = ""
    """Empty unless its transcript was read on this machine."""
    audience: str = ""
    cwd: str = ""
    branch: str = ""
    transcript: str = ""
    """Only if the owner sent it from the host: a group's word for a path is never acted on."""
    extended_at: float = 0.0
    summary: Summary | None = None
    is_summarised: bool = False
    """The summary is of the file as it is now, and by the configured summariser."""
    was_overwritten: bool = False
    """Another program has put a file of its own in its place, so it is to be written anew."""
    title_source: TitleSource = ""
    """Empty once a person has changed the title, which then stays."""
    recap: Summary | None = None
    """What the agent's own summary says about the first `recap_turns` turns."""
    recap_turns: int = 0

    @property
    def last_extended(self) -> float:
        """A time in the future comes from a clock that was wrong, and counts as long ago."""
        return self.extended_at if self.extended_at <= time.time() else 1.0

    @property
    def heard_by(self) -> str:
        """A file with no `audience` is older than that field. OpenClaw's may be of any chat."""
        return self.audience or (CHAT if self.agent == "openclaw" else OWNER)

    @property
    def link(self) -> str:
        """Its line on a page of the catalog. Empty if it has none."""
        if not self.path or self.heard_by.startswith(CHAT):
            return ""
        title = self.title.replace("[", "(").replace("]", ")")
        return f"- {self.started} [{title}](../{quote(from_catalog(self.path))})"


def from_catalog(path: str) -> str:
    """The way from the catalog's folder to a file of the place."""
    inside = path.removeprefix("conversations/")
    return f"../{path}" if inside == path else inside


class ImportCache:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def cursor(self, transcript: str) -> Cursor:
        query = "SELECT state FROM cursors WHERE transcript = ?"
        row = self._db.execute(query, (transcript,)).fetchone()
        return _decoded(row[0], Cursor) if row else Cursor()

    def cursors(self, session: str | None = None) -> dict[str, Cursor]:
        query, given = "SELECT transcript, state FROM cursors", [session] if session else []
        rows = self._db.execute(query + " WHERE session = ?" * len(given), given)
        return {transcript: _decoded(state, Cursor) for transcript, state in rows}

    def save_cursor(self, transcript: str, cursor: Cursor) -> None:
        row = transcript, cursor.session, msgspec.json.encode(cursor)
        self._db.execute("REPLACE INTO cursors VALUES (?, ?, ?)", row)

    def drop_cursors(self, session: str) -> None:
        self._db.execute("DELETE FROM cursors WHERE session = ?", (session,))

    def file(self, session: str, part: int) -> Conversation | None:
        return next(iter(self._files("session = ? AND part = ?", session, part)), None)

    def files_of(self, session: str) -> list[Conversation]:
        """Deleted ones too."""
        return self._files("session = ? ORDER BY part", session)

    def files_since(self, day: str) -> list[Conversation]:
        return self._files("updated >= ? AND path != '' ORDER BY updated, part", day)

    def files_called(self, start: str) -> list[Conversation]:
        """Of the sessions that have this id; failing that, of those whose id starts so."""
        exact = self._files("(session = ?1 OR resume_id = ?1) AND path != ''", start)
        starts = "instr(lower(session), lower(?1)) = 1 OR instr(lower(resume_id), lower(?1)) = 1"
        return exact or self._files(f"({starts}) AND path != ''", start)

    def last_updated(self) -> list[Conversation]:
        """All of the latest minute."""
        latest = "SELECT updated FROM files WHERE path != '' ORDER BY updated DESC LIMIT 1"
        return self._files(f"updated = ({latest}) AND path != ''")

    def newest_first(self) -> Iterator[Conversation]:
        query = "SELECT state FROM files WHERE path != '' ORDER BY updated DESC, part DESC"
        return (_decoded(state, Conversation) for (state,) in self._db.execute(query))

    def last_started(self, count: int) -> list[Conversation]:
        """Of those that the catalog lists."""
        return self._files("link != '' ORDER BY started DESC, link DESC LIMIT ?", count)[::-1]

    def awaiting_summary(self) -> list[Conversation]:
        """Of those that this machine wrote."""
        return self._files("awaits_summary = 1")

    def deleted_files(self) -> list[Conversation]:
        return self._files("path = ''")

    def stamps(self) -> dict[str, tuple[str, str, int]]:
        """By path, each conversation's stamp, session and part."""
        rows = self._db.execute("SELECT path, stamp, session, part FROM files WHERE path != ''")
        return {row[0]: row[1:] for row in rows}

    def save(self, file: Conversation) -> None:
        named, link = (file.session, file.part), file.link
        query = "SELECT started, link FROM files WHERE session = ? AND part = ?"
        started, before = self._db.execute(query, named).fetchone() or ("", "")
        if link != before:
            months = [(started[:7],), (file.started[:7],)]
            self._db.executemany("REPLACE INTO changed_months VALUES (?)", months)
        awaits = bool(file.path and file.extended_at and not file.is_summarised)
        row = (
            *(*named, file.path, f"{file.size} {file.modified_ns}", file.resume_id),
            *(file.started, file.updated, awaits, link, msgspec.json.encode(file)),
        )
        self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def months(self) -> list[str]:
        """Those in which a conversation began, at one step through the index for each."""
        months = [""]
        query = "SELECT substr(min(started), 1, 7) FROM files WHERE started > ? AND link != ''"
        while month := self._db.execute(query, (f"{months[-1]}~" * bool(months[-1]),)).fetchone()[
            0
        ]:
            months.append(month)
        return months[1:]

    def links_of(self, month: str) -> list[str]:
        query = "SELECT link FROM files WHERE started BETWEEN ? AND ? AND link != ''"
        rows = self._db.execute(f"{query} ORDER BY started, link", (month, f"{month}~"))
        return [link for (link,) in rows]

    def take_changed_months(self) -> set[str]:
        months = {month for (month,) in self._db.execute("SELECT month FROM changed_months")}
        if months:
            self._db.execute("DELETE FROM changed_months")
        return months

    def other_files(self) -> dict[str, tuple[str, bool]]:
        """Those in the folder that are not ours: the stamp, and whether clawlike wrote it."""
        return {row[0]: row[1:] for row in self._db.execute("SELECT * FROM other_files")}

    def save_other_files(self, files: dict[str, tuple[str, bool]]) -> None:
        self._db.execute("DELETE FROM other_files")
        rows = ((path, *known) for path, known in files.items())
        self._db.executemany("INSERT INTO other_files VALUES (?, ?, ?)", rows)

    def has_clawlike_files(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM other_files WHERE is_clawlike").fetchone())

    def folder_stamp(self) -> int | None:
        """The folder's time of change when we last knew all its files. None in a new cache."""
        stamp: int | None = self._db.execute("SELECT modified_ns FROM folder").fetchone()[0]
        return stamp

    def save_folder_stamp(self, modified_ns: int) -> None:
        query = "UPDATE folder SET modified_ns = ?1 WHERE modified_ns IS NOT ?1"
        self._db.execute(query, (modified_ns,))

    def journal_sizes(self) -> dict[str, int]:
        """How much of each file of the journal has been taken in."""
        return dict(self._db.execute("SELECT name, size FROM journals"))

    def save_journal_sizes(self, sizes: dict[str, int]) -> None:
        self._db.execute("DELETE FROM journals")
        self._db.executemany("INSERT INTO journals VALUES (?, ?)", sizes.items())

    def apply(self, change: Change) -> None:
        named = change.session, change.part
        of_part = "WHERE session = ? AND part = ?"
        if not isinstance(change, Archived | Deleted):
            self._db.execute(f"DELETE FROM files {of_part} AND path = ''", named)
            self._db.execute(f"DELETE FROM seen {of_part}", named)
            self._db.execute(f"DELETE FROM deleted {of_part} AND NOT is_erased", named)
            self.drop_cursors(change.session)
            return
        if not self._db.execute(f"SELECT 1 FROM files {of_part}", named).fetchone():
            self.save(Conversation(*named, "", "", "", "", ""))  # Deleted, until its file is found.
        if isinstance(change, Archived):
            self.note_seen(*named, change.keys)
        else:
            row = msgspec.structs.astuple(change)
            self._db.execute("INSERT INTO deleted VALUES (?, ?, ?, ?, ?)", row)

    def note_seen(self, session: str, part: int, keys: Iterable[str]) -> None:
        rows = ((session, key, part) for key in keys)
        self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", rows)

    def keys_of(self, session: str, part: int) -> list[str]:
        query = "SELECT key FROM seen WHERE session = ? AND part = ?"
        return [key for (key,) in self._db.execute(query, (session, part))]

    def has_seen(self, session: str, key: str) -> bool:
        query = "SELECT 1 FROM seen WHERE session = ? AND key = ?"
        return self._db.execute(query, (session, key)).fetchone() is not None

    def holder_of(self, key: str) -> tuple[str, int] | None:
        """The session and the part in which a turn was archived."""
        row = self._db.execute("SELECT session, part FROM seen WHERE key = ?", (key,)).fetchone()
        return (row[0], row[1]) if row else None

    def deletions_of(self, session: str) -> list[Deleted]:
        rows = self._db.execute("SELECT * FROM deleted WHERE session = ?", (session,))
        return [Deleted(*row) for row in rows]

    def _files(self, condition: str, *values: object) -> list[Conversation]:
        rows = self._db.execute(f"SELECT state FROM files WHERE {condition}", values)
        return [_decoded(state, Conversation) for (state,) in rows]


def database_in(data_dir: Path) -> CacheDatabase:
    return CacheDatabase(data_dir / NAME, FORMAT_VERSION, _SCHEMA)


@contextmanager
def open_cache(data_dir: Path) -> Iterator[ImportCache]:
    """One transaction. Damage that shows only in the course of it raises `StartedOver`."""
    database = database_in(data_dir)
    with ExitStack() as stack:
        try:
            db = stack.enter_context(database.transaction())
        except StartedOver:
            db = stack.enter_context(database.transaction())
        yield ImportCache(db)


def _decoded(state: bytes, kind: type[StateT]) -> StateT:
    try:
        return msgspec.json.decode(state, type=kind)
    except (msgspec.DecodeError, TypeError) as error:
        raise sqlite3.DatabaseError(f"a record is unreadable: {error}") from None
