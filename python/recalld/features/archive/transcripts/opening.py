"""From a file to the transcripts in it. Its content says what it is, whatever its name."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from recalld.base.errors import InvalidRequest
from recalld.features.archive.transcripts import exports, openclaw_db, opencode, streams
from recalld.features.archive.transcripts.gemini import GeminiParser
from recalld.features.archive.transcripts.jsonl import (
    EXPECTED,
    JsonLines,
    Listed,
    Read,
    Transcript,
)
from recalld.features.archive.transcripts.record import Record, objects_at, text_at
from recalld.features.archive.transcripts.streams import SQLITE_MAGIC, reading, tables_of

EXPORT_NAME = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)

# An array of objects, an object that is spread over lines, or one that holds its messages.
_DOCUMENT = re.compile(
    r'\s*(?:\[\s*[{\]]|\{\s*?[\r\n]|\{[^\n{]*"(?:mapping|chat_messages|messages|data_files)"\s*:\s*[\[{])'
)


def transcripts_of(name: str, read: Read, is_on_host: bool) -> Iterator[Transcript]:
    """One at a time. A database is opened by its `name`, and so only if it `is_on_host`."""
    lines = JsonLines(name, read)
    if lines.head.startswith(SQLITE_MAGIC):
        if not is_on_host:
            raise InvalidRequest(f"{name} is a database; import it on the host, with --dir")
        yield from _stored(Path(name))
    elif lines.head.startswith(streams.ZIP_MAGIC):
        members = list(streams.zip_members(name, read, EXPORT_NAME))
        if not members:
            raise InvalidRequest(f"{name} holds no conversations.json; unzip it, and name a folder")
        yield from chain.from_iterable(_documents(*member) for member in members)
    elif lines.head.startswith(streams.ZSTD_MAGIC):
        yield JsonLines(name, streams.unpacked(name, read))
    elif _DOCUMENT.match(lines.head.decode(json.detect_encoding(lines.head), "ignore")):
        yield from _documents(name, read)
    else:
        yield lines


def count_stored(file: Path) -> int:
    """How many sessions a database holds, without those of subagents."""
    with reading(file) as db:
        if opencode.is_opencodes(tables_of(db)):
            return sum(not session["parent_id"] for session in opencode.sessions_in(db))
    return len(openclaw_db.stored_sessions(file))


def listed_zips(manifest: object) -> list[str]:
    """The names of the downloads with conversations, if this is the manifest of claude.ai."""
    files = objects_at(manifest, "data_files") if isinstance(manifest, dict) else []
    names = (text_at(file, "filename").rpartition("/")[2] for file in files)
    return [name for name in names if name.lower().startswith("conversations")]


def _stored(file: Path) -> Iterator[Transcript]:
    with reading(file) as db:
        is_opencodes = opencode.is_opencodes(tables_of(db))
    yield from opencode.stored_sessions(file) if is_opencodes else openclaw_db.stored_sessions(file)


def _documents(name: str, read: Read) -> Iterator[Transcript]:
    is_known = False
    for number, value in enumerate(streams.json_values(name, read), 1):
        if zips := listed_zips(value):
            raise InvalidRequest(
                f"{name} only lists the downloads of an export; get {', '.join(zips)} from its"
                " links, and import them or the folder that they are in"
            )
        records = _records(value)
        if not (is_known := is_known or records[0].agent is not None):
            raise InvalidRequest(f"{name} is no transcript: {EXPECTED}")
        yield Listed(f"{name}#{records[0].session or number}", records)


def _records(value: object) -> list[Record]:
    if isinstance(value, dict) and "mapping" in value:
        return list(exports.chatgpt_records(value))
    if isinstance(value, dict) and "chat_messages" in value:
        return list(exports.claude_records(value))
    if isinstance(value, dict) and {"sessionId", "messages"} <= value.keys():
        return GeminiParser().parse(value)
    return [Record(None, unknown_kind="not a conversation")]
