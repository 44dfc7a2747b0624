"""Other programs' compressed files, JSON arrays and databases, read a piece at a time."""

import codecs
import io
import json
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from recalld.base.decoding import detect_encoding
from recalld.base.errors import InvalidRequest
from recalld.features.archive.transcripts.jsonl import Read, rough_size
from recalld.protocol.framing import LARGEST_READ

ZIP_MAGIC, ZSTD_MAGIC = b"PK", b"\x28\xb5\x2f\xfd"
LARGEST_UNPACKED = 8 << 30
MOST_COMPRESSION = 200
"""Times. Conversations shrink about tenfold."""
LARGEST_ZIP_DIRECTORY = 16 << 20
LARGEST_VALUE = 64 << 20
"""Characters of one conversation's JSON."""
DEEPEST_NESTING = 100

_ALWAYS_UNPACKED = 16 << 20
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
INNER_ZIP = re.compile(r"conversations[-_].*\.zip", re.IGNORECASE)
"""OpenAI's privacy portal puts the export into a zip of zips."""

SQLITE_MAGIC = b"SQLite format 3\0"


class _Seekable(io.RawIOBase):
    """A file object over `Read`, for the libraries that want one."""

    def __init__(self, read: Read, size: int | None = None) -> None:
        self._read, self._position, self._size = read, 0, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            if self._size is None:
                size = rough_size(self._read)
                self._size = size + len(self._read(size, LARGEST_READ))
            offset += self._size
        elif whence == io.SEEK_CUR:
            offset += self._position
        if offset < 0:
            raise OSError("before the start of the file")
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._position, min(len(buffer), LARGEST_READ))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _ZipSource(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        """`zipfile` reads the directory in one piece, however large it claims to be."""
        if (size or 0) > LARGEST_ZIP_DIRECTORY:
            raise zipfile.BadZipFile(f"its list of files is over {LARGEST_ZIP_DIRECTORY >> 20} MiB")
        return super().read(size)


def opened(read: Read) -> io.BufferedReader:
    return io.BufferedReader(_Seekable(read), LARGEST_READ)


def zip_members(
    name: str, read: Read, wanted: re.Pattern[str], outer: zipfile.ZipInfo | None = None
) -> Iterator[tuple[str, Read]]:
    """Those whose last name matches, also in a zip within it. Nothing is written to disk."""
    try:
        source = _Seekable(read, outer.file_size if outer else None)
        archive = zipfile.ZipFile(_ZipSource(source, 1 << 16))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InvalidRequest(f"{name} is not a readable zip file: {error}") from None
    names = {member: member.filename.rpartition("/")[2] for member in archive.infolist()}
    inner = [] if outer else [m for m, last in names.items() if INNER_ZIP.fullmatch(last)]
    members = [*inner, *(member for member, last in names.items() if wanted.fullmatch(last))]
    # Members may overlap, so their sizes are set against that of the whole file.
    whole = outer.compress_size if outer else rough_size(read)
    packed = min(sum(member.compress_size for member in members), whole)
    _check_size(name, sum(member.file_size for member in members), packed)
    for member in sorted(members, key=lambda member: member.filename):
        label = f"{name}/{member.filename}"
        if member.flag_bits & 1 or member.compress_type > zipfile.ZIP_DEFLATED:
            raise InvalidRequest(f"{label} is encrypted or unusually compressed; unzip it first")
        if member in inner:
            yield from zip_members(label, _member(label, archive, member), wanted, member)
        else:
            yield label, _member(label, archive, member)


def unpacked(name: str, read: Read) -> Read:
    """Of a Zstandard file. Going back in it starts the decompression again."""
    import zstandard

    packed = rough_size(read)
    stream: zstandard.ZstdDecompressionReader | None = None

    def read_unpacked(offset: int, size: int) -> bytes:
        nonlocal stream
        _check_size(name, offset, packed)
        try:
            if stream is None or offset < stream.tell():
                source = cast(IO[bytes], opened(read))
                stream = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
            stream.seek(offset)
            return stream.read(size)
        except zstandard.ZstdError as error:
            raise InvalidRequest(f"{name} is damaged: {error}") from None

    return read_unpacked


def json_values(name: str, read: Read) -> Iterator[object]:
    """Each item of a top-level array, or the file's one object."""
    from ijson import ObjectBuilder

    builder, depth, outer, start = ObjectBuilder(), 0, None, 0
    for position, events in _json_events(name, read):
        for event, value in events:
            outer = int(event == "start_array") if outer is None else outer
            if (depth := depth + _DEPTHS.get(event, 0)) > DEEPEST_NESTING:
                raise InvalidRequest(f"{name} is nested more than {DEEPEST_NESTING} deep")
            if depth > outer or (depth == outer and event.startswith("end")):
                is_odd = type(value) is str and not value.isascii()
                builder.event(event, value.encode(errors="replace").decode() if is_odd else value)
                if depth == outer:
                    yield builder.value
                    builder, start = ObjectBuilder(), position
            if depth == 0:
                return
        if position - start > LARGEST_VALUE:
            raise InvalidRequest(f"{name} holds a conversation of over {LARGEST_VALUE >> 20} MiB")
    raise InvalidRequest(f"{name} ends in the middle of its JSON; is the download complete?")


def _json_events(name: str, read: Read) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """A piece at a time. ijson's C parser would give up on an export for half an emoji."""
    from ijson import JSONError, sendable_list
    from ijson.backends.python import basic_parse_coro

    codec: str = json.detect_encoding(head := read(0, LARGEST_READ))
    codec = detect_encoding(head[: head.rfind(b",")]).codec if codec == "utf-8" else codec
    parser, position = basic_parse_coro(events := sendable_list(), use_float=True), 0
    try:
        for piece in codecs.iterdecode(iter(opened(read).read1, b""), codec, "replace"):
            parser.send(piece.encode())
            yield (position := position + len(piece)), events
            events.clear()
    except (JSONError, ValueError) as error:
        yield position, events  # What came before the damage is still worth having.
        raise InvalidRequest(f"{name} is damaged: {str(error)[:200]}") from None
    finally:
        with suppress(JSONError):
            parser.close()


def _member(name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Read:
    stream: IO[bytes] | None = None

    def read_member(offset: int, size: int) -> bytes:
        nonlocal stream
        try:
            stream = stream or archive.open(member)
            stream.seek(offset)
            return stream.read(size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise InvalidRequest(f"{name} is damaged: {error}") from None

    return read_member


def _check_size(name: str, size: int, packed: int) -> None:
    if size > LARGEST_UNPACKED:
        raise InvalidRequest(f"{name} unpacks to more than {LARGEST_UNPACKED >> 30} GiB")
    if size > max(_ALWAYS_UNPACKED, MOST_COMPRESSION * packed):
        raise InvalidRequest(f"{name} unpacks to more than {MOST_COMPRESSION} times its size")


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = lambda data: data.decode(errors="replace")
            yield db
    except sqlite3.Error as error:
        raise InvalidRequest(
            f"{file} is no OpenClaw transcript database, nor one of OpenCode: {error}"
        ) from None


def tables_of(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
