"""OpenCode's database: the tables `message` and `part`, or from version 2 on, `session_message`."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from recalld.features.archive.transcripts.content import tidy
from recalld.features.archive.transcripts.jsonl import Listed, decode_json
from recalld.features.archive.transcripts.record import (
    Json,
    Part,
    Record,
    name_at,
    object_at,
    objects_at,
    parse_time,
    sum_at,
    text_at,
    text_of,
)
from recalld.features.archive.transcripts.streams import reading, tables_of
from recalld.features.archive.transcripts.tool_speech import answered, called
from recalld.features.archive.transcripts.wrappers import user_parts

_SESSION_TABLES = "session", "session_v2"
_NOT_SPEECH = {"synthetic", "system", "skill"}
_BOOKKEEPING = {"agent-switched", "model-switched", "location-switched", "shell", "idle"}
_STILL_WRITTEN = timedelta(minutes=10)


def is_opencodes(tables: set[str]) -> bool:
    return "session_message" in tables or {"message", "part"} <= tables


def sessions_in(db: sqlite3.Connection) -> list[Json]:
    """From the oldest on, so that a fork comes after its parent."""
    names = [name for name in _SESSION_TABLES if name in tables_of(db)] or ["session"]
    rows = (row for name in names for row in db.execute(f"SELECT * FROM {name} ORDER BY rowid"))
    kept = "id", "title", "directory", "parent_id", "fork_session_id"
    return list({row["id"]: {key: dict(row).get(key) for key in kept} for row in rows}.values())


def stored_sessions(file: Path) -> Iterator[Listed]:
    with reading(file) as db:
        tables = tables_of(db)
        for session in sessions_in(db):
            transcript = Listed(f"{file}#{session['id']}", [_header(session)])
            messages = list(_messages(db, tables, session["id"], transcript))
            if messages and _is_unfinished(messages[-1]):
                messages.pop()
            transcript.listed += map(_record, messages)
            yield transcript


def _header(session: Json) -> Record:
    title = text_at(session, "title")
    return Record(
        "opencode",
        session=str(session["id"]),
        cwd=text_at(session, "directory"),
        is_sidechain=bool(session["parent_id"]),
        title="" if title.startswith(("New session - ", "Child session - ")) else title,
        is_header=True,
        parent=text_at(session, "fork_session_id"),
    )


def _messages(
    db: sqlite3.Connection, tables: set[str], session: object, transcript: Listed
) -> Iterator[Json]:
    """In the shape of version 2. A session that was migrated is in both sets of tables."""

    def data(row: sqlite3.Row) -> Json:
        try:
            value = decode_json(row["data"])
        except (ValueError, TypeError):
            value = None
        transcript.damaged += not isinstance(value, dict)
        return value if isinstance(value, dict) else {}

    columns = "CAST(data AS BLOB) AS data"
    if "session_message" in tables:
        query = f"SELECT type, {columns} FROM session_message WHERE session_id = ? ORDER BY seq"
        rows = db.execute(query, (session,)).fetchall()
        if "message" not in tables or any(row["type"] == "user" for row in rows):
            yield from (data(row) | {"type": row["type"]} for row in rows)
            return
    query = f"SELECT id, {columns} FROM message WHERE session_id = ? ORDER BY time_created, id"
    for row in db.execute(query, (session,)).fetchall():
        parts = db.execute(f"SELECT {columns} FROM part WHERE message_id = ? ORDER BY id", row[:1])
        message = data(row) | {"content": [data(part) for part in parts]}
        if message.get("summary") is True:
            texts = [part for part in message["content"] if part.get("type") == "text"]
            yield message | {"type": "compaction", "summary": text_of(texts)}
        else:
            yield message | {"type": message.get("role")}


def _is_unfinished(message: Json) -> bool:
    """A reply's text is updated in place while it arrives."""
    times = object_at(message, "time")
    created = parse_time(times.get("created"))
    is_recent = created is not None and abs(datetime.now().astimezone() - created) < _STILL_WRITTEN
    return name_at(message, "type") == "assistant" and is_recent and "completed" not in times


def _record(message: Json) -> Record:
    kind, tokens = name_at(message, "type"), object_at(message, "tokens")
    # A fork gives its copies new ids, but keeps their times.
    record = Record("opencode", kind, time=parse_time(object_at(message, "time").get("created")))
    if kind == "compaction":
        record.is_compaction, record.recap = True, text_at(message, "summary")
        record.parts = tidy([Part("injected", record.recap)])
    elif kind in _NOT_SPEECH:
        record.parts = tidy([Part("injected", text_at(message, "text"))])
    elif kind in ("user", "assistant"):
        blocks = [{"type": "text", "text": message.get("text")}, *objects_at(message, "content")]
        record.parts = tidy(part for block in blocks for part in _parts(block, kind))
        record.model = text_at(message, "modelID") or text_at(object_at(message, "model"), "id")
        cached = sum_at(object_at(tokens, "cache"), "read", "write")
        record.context_tokens = sum_at(tokens, "input") + cached
    elif kind not in _BOOKKEEPING:
        record.unknown_kind = kind
    return record


def _parts(block: Json, role: str) -> Iterator[Part]:
    kind, text = name_at(block, "type"), text_at(block, "text")
    if kind == "text" and (block.get("synthetic") or block.get("ignored")):
        yield Part("injected", text)
    elif kind == "text":
        yield from user_parts(text) if role == "user" else [Part("assistant", text)]
    elif kind == "reasoning":
        yield Part("thinking", text)
    elif kind == "file" and name_at(block, "mime").startswith("image/"):
        yield Part("user", "[image]")
    elif kind == "tool":
        name = text_at(block, "tool") or text_at(block, "name")
        call, state = text_at(block, "callID") or text_at(block, "id"), object_at(block, "state")
        yield from called(name, object_at(state, "input"), call)
        output = text_of(state.get("output") or state.get("content") or state.get("error"))
        yield from answered(output, name, call, name_at(state, "status") == "error")
