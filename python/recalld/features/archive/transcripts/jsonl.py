"""A JSONL transcript, read in pieces from any offset, on this side of the socket or the other."""

import codecs
import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Protocol

import msgspec

from recalld.base.decoding import Encoding, detect_encoding
from recalld.base.errors import InvalidRequest
from recalld.features.archive.transcripts import claude_code, codex, cursor, openclaw
from recalld.features.archive.transcripts.gemini import GeminiParser
from recalld.features.archive.transcripts.record import Part, Record, name_at, text_at
from recalld.protocol.framing import LARGEST_READ

LONGEST_LINE = 32 << 20
MOST_FOREIGN_LINES = 1000
"""A file that starts with this many lines, none of them a record, is no transcript."""
EXPECTED = (
    "expected one of Claude Code, NanoClaw, OpenClaw, Codex, Cursor, Gemini CLI or OpenCode,"
    " or a data export of ChatGPT or claude.ai"
)
_CHECKED_BYTES = 512
_PROBE_BYTES = 4096
_BYTE_ORDER_MARKS = (
    codecs.BOM_UTF32_LE,  # Before UTF-16's, which it starts with.
    codecs.BOM_UTF32_BE,
    codecs.BOM_UTF8,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
)

Read = Callable[[int, int], bytes]
"""Up to `size` bytes from `offset`. Empty at the end."""

_WINDOWS = (1 << 18, 1 << 21, 1 << 24)
_WRITING_TOOLS = {"write", "edit", "multiedit", "notebookedit", "write_file", "edit_file"}


class Transcript(Protocol):
    name: str
    damaged: int
    """How many records were skipped so far as unreadable."""

    def records(self, position: int = 0) -> Iterator[tuple[Record, int]]:
        """Each with the position from which to go on after it."""

    def fingerprint(self, position: int) -> str:
        """Tells whether a position that was saved still means the same."""


@dataclass
class Listed:
    """A `Transcript` that is held whole, as from an export. Its positions count its records."""

    name: str
    listed: list[Record]
    damaged: int = 0

    def records(self, position: int = 0) -> Iterator[tuple[Record, int]]:
        for after, record in enumerate(islice(self.listed, position, None), position + 1):
            yield record, after

    def fingerprint(self, position: int) -> str:
        """Any record may have been edited since."""
        digest = hashlib.sha256()
        for record in self.listed[:position]:
            for text in (record.id, record.title, *(part.text for part in record.parts)):
                digest.update(f"{text}\0".encode())
        return digest.hexdigest()[:16]


class RecordParser:
    """For one reading. Each line tells by itself whose it is, so a reading can start anywhere."""

    def __init__(self) -> None:
        self._gemini = GeminiParser()

    def parse(self, value: object) -> list[Record]:
        if not isinstance(value, dict):
            return [Record(None, unknown_kind="not an object")]
        kind = name_at(value, "type")
        for agent in (openclaw, claude_code, codex, cursor):
            if agent.wrote(value, kind):
                return [agent.parse(value, kind)]
        if self._gemini.wrote(value, kind):
            return self._gemini.parse(value)
        return [Record(None, unknown_kind=kind or "no type")]


def decode_json(line: bytes, codec: str = "utf-8") -> object:
    """Raises `ValueError`. Agents cut text in the middle of an emoji, which strict JSON forbids."""
    try:
        if codec == "utf-8":
            try:
                return msgspec.json.decode(line)
            except ValueError:
                codec = detect_encoding(line).codec
        value = json.loads(line.decode(codec, "replace").lstrip("\ufeff"), strict=False)
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def rough_size(read: Read) -> int:
    """Short by less than `_PROBE_BYTES`. A client's file can be read, but not measured."""
    low, high = 0, _PROBE_BYTES
    while high < 1 << 42 and read(high, 1):
        low, high = high, high * 4
    while high - low > _PROBE_BYTES:
        middle = (low + high) // 2 // _PROBE_BYTES * _PROBE_BYTES
        low, high = (middle, high) if read(middle, 1) else (low, middle)
    return low


class JsonLines:
    def __init__(self, name: str, read: Read) -> None:
        self.name, self.damaged = name, 0
        self._read = read

    @cached_property
    def head(self) -> bytes:
        return self._read(0, _PROBE_BYTES)

    def records(self, position: int = 0) -> Iterator[tuple[Record, int]]:
        """A torn last line is left for the next reading."""
        is_known, foreign = position > 0, 0
        codec, parser = self._encoding.codec, RecordParser()
        for line, end, is_whole in self._lines(position):
            if not line.strip(b" \t\r\n\0"):
                continue
            try:
                records = parser.parse(decode_json(line, codec))
            except ValueError:
                if not is_whole and (is_known or line.lstrip(b" \0").startswith(b'{"')):
                    break
                records = []
                self.damaged += 1
            is_known = is_known or any(record.agent for record in records)
            if is_known:
                for number, record in enumerate(records, 1):
                    yield record, end if number == len(records) else position
                position = end
            elif (foreign := foreign + 1) >= MOST_FOREIGN_LINES:
                break
        if foreign and not is_known:
            raise InvalidRequest(f"{self.name} is no transcript: {EXPECTED}")

    def fingerprint(self, position: int) -> str:
        size = min(position, _CHECKED_BYTES)
        return hashlib.sha256(self.head[:size] + self._read(position - size, size)).hexdigest()[:16]

    @cached_property
    def _encoding(self) -> Encoding:
        mark = next(filter(self.head.startswith, _BYTE_ORDER_MARKS), b"")
        return Encoding(json.detect_encoding(self.head[len(mark) :]), mark)

    def _lines(self, position: int) -> Iterator[tuple[bytes, int, bool]]:
        """Each line, the offset after it, and whether it has its line end."""
        is_old_mac = b"\r{" in self.head and b"\n" not in self.head
        newline = ("\r" if is_old_mac else "\n").encode(self._encoding.codec)
        position = max(position, len(self._encoding.mark))
        pending, is_too_long = bytearray(), False
        while piece := self._read(position, LARGEST_READ):
            start = end = 0
            while (end := piece.find(newline, end)) >= 0:
                if (position + end) % len(newline):  # Halves of two wide characters.
                    end += 1
                    continue
                line = b"".join((pending, piece[start:end]))
                pending.clear()
                start = end = end + len(newline)
                yield b"?" if is_too_long else line, position + start, True
                is_too_long = False
            pending += piece[start:]
            position += len(piece)
            if is_too_long or len(pending) > LONGEST_LINE:
                if not self.head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n").startswith(b"{"):
                    yield b"?", position, True
                    return
                pending, is_too_long = bytearray(), True
        if pending or is_too_long:
            yield (b"?", position, True) if is_too_long else (bytes(pending), position, False)


@dataclass
class LastTurn:
    prompt: str = ""
    reply: str = ""
    tool_calls: list[Part] = field(default_factory=list)
    """Without those that failed."""

    @property
    def written_files(self) -> list[str]:
        writes = [c.arguments or {} for c in self.tool_calls if c.name.lower() in _WRITING_TOOLS]
        keys = "file_path", "path", "notebook_path"
        return [path for write in writes for key in keys if (path := text_at(write, key))]


def read_last_turn(name: str, read: Read) -> LastTurn:
    transcript = JsonLines(name, read)
    size = rough_size(read)
    for window in _WINDOWS:
        records = (record for record, _ in transcript.records(max(0, size - window)))
        turn = _last_of([part for r in records if not r.is_sidechain for part in r.parts])
        if turn.prompt or window >= size:
            break
    return turn


def _last_of(parts: list[Part]) -> LastTurn:
    parts = [part for part in parts if part.kind not in ("injected", "thinking")]
    start = max((n for n, part in enumerate(parts) if part.kind == "user"), default=0)
    while start and parts[start - 1].kind == "user":
        start -= 1
    parts = parts[start:]
    failed = {part.call_id for part in parts if part.failed and part.call_id}
    return LastTurn(
        "\n\n".join(part.text for part in parts if part.kind == "user"),
        "\n\n".join(part.text for part in parts if part.kind == "assistant"),
        [part for part in parts if part.kind == "tool_call" and part.call_id not in failed],
    )
