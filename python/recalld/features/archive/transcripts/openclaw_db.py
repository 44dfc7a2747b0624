"""OpenClaw's transcripts and session keys. The rest of its database holds secrets."""

import hashlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from recalld.features.archive.transcripts.jsonl import LONGEST_LINE, RecordParser, decode_json
from recalld.features.archive.transcripts.record import Record
from recalld.features.archive.transcripts.streams import reading


class StoredSession:
    """A `Transcript` whose positions are one more than the table's `seq`."""

    def __init__(self, file: Path, session: str) -> None:
        self.name, self.damaged = f"{file}#{session}", 0
        self._file, self._session = file, session

    def records(self, position: int = 0) -> Iterator[tuple[Record, int]]:
        query = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"
        parser = RecordParser()
        with reading(self._file) as db:
            for row in db.execute(query, (self._session, position)):
                try:
                    records, after = parser.parse(decode_json(_event(row))), int(row["seq"]) + 1
                except (ValueError, TypeError):
                    self.damaged += 1
                    continue
                for record in records:
                    record.session = self._session
                    yield record, after

    def chat(self) -> str | None:
        """The name of its chat, as the plugin gives it. None for the owner's, or if unknown."""
        query = "SELECT session_key FROM session_windows WHERE session_id = ?"
        with reading(self._file) as db:
            if not db.execute("PRAGMA table_info(session_windows)").fetchone():
                return None
            row = db.execute(query, (self._session,)).fetchone()
        name = re.sub(r"^agent:[^:]+:", "", str(row[0]).lower()) if row else ""
        is_shared = re.search(r"(?:^|:)(?:group|channel|room|direct|dm|hook|subagent|cron):", name)
        return name[:300] if is_shared else None

    def fingerprint(self, position: int) -> str:
        query = "SELECT * FROM transcript_events WHERE session_id = ? AND seq = ?"
        with reading(self._file) as db:
            row = db.execute(query, (self._session, position - 1)).fetchone()
        return hashlib.sha256(repr(tuple(row or ())).encode()).hexdigest()[:16]


def stored_sessions(file: Path) -> list[StoredSession]:
    """From the oldest on."""
    query = "SELECT session_id FROM transcript_events GROUP BY 1 ORDER BY max(created_at)"
    with reading(file) as db:
        return [StoredSession(file, str(session)) for (session,) in db.execute(query)]


def _event(row: sqlite3.Row) -> bytes:
    columns = dict(row)
    if (plain := columns.get("event_json")) is not None:
        return plain if isinstance(plain, bytes) else str(plain).encode()
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(columns.get("event_zstd") or b"")
        pieces = [reader.read(1 << 20)]
        while pieces[-1] and len(pieces) <= LONGEST_LINE >> 20:
            pieces.append(reader.read(1 << 20))
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    return b"".join(pieces)
