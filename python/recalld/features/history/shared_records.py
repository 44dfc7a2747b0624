"""The history as files in the memory, which travel with it once sync is set up.

Each machine appends its own changes to a file of its own, so these files do not conflict. Only an
erasure changes the lines of other machines. Its record says where in which changes the text stood,
and each machine reads the text there, in its own history: it holds no text, and no hash of one.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recalld.base.errors import Conflict
from recalld.features.history import erasing
from recalld.features.history.changes import StoredChange
from recalld.features.history.eraser import MARK, Eraser
from recalld.features.places.place import Place
from recalld.features.places.unsettled import SYNC_FOLDER, drop_ended_pairs
from recalld.text.files import edit
from recalld.text.files.folder import Folder

FORMAT_VERSION = 1
FOLDER = f"{SYNC_FOLDER}/history"
_ERASURES = "erased"


class Span(Struct, array_like=True):
    change: str
    field: int
    """An index into `texts_of`."""
    length: int
    """Of the field's whole text, by which a version that is erased already is told apart."""
    start: int
    end: int


class Record(Struct, omit_defaults=True):
    """A change, or else an erasure."""

    version: int
    id: str
    time: int = 0
    file: str = ""
    change: StoredChange | None = None
    is_forget: bool = False
    learnt: int | None = None
    """When the text that it adds was first learnt, if that was earlier."""
    spans: list[Span] = []
    dropped: list[str] = []
    """Changes that were erased, though their text stays."""


class Line(NamedTuple):
    machine: str
    record: Record


_DECODER = msgspec.json.Decoder(Record)


def locked(data_dir: Path) -> AbstractContextManager[object]:
    """While the history and these files differ. Take it before any other lock."""
    return edit.locked(Folder(data_dir), FOLDER)


def paths_in(place: Place) -> list[str]:
    return [f"{FOLDER}/{name}" for name in place.folder.files(FOLDER) if name.endswith(".jsonl")]


def machine_of(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def machines_in(place: Place) -> set[str]:
    return set(map(machine_of, paths_in(place))) - {_ERASURES}


def read(place: Place) -> Iterator[Line]:
    for path in paths_in(place):
        with suppress(FileNotFoundError):
            machine = machine_of(path)
            for record in filter(None, map(_parsed, place.folder.read(path).split(b"\n"))):
                yield Line(machine, record)


def append(place: Place, machine: str, records: Iterable[Record]) -> None:
    """A file a month, so that a sync has little to send."""
    if text := "".join(map(_line, records)):
        edit.append(place.folder, f"{FOLDER}/{machine}.{date.today():%Y-%m}.jsonl", text)


def holds(place: Place, eraser: Eraser) -> bool:
    entries = (line.record.change for line in read(place))
    return any(each and erasing.cleaned_entry(each, eraser) != each for each in entries)


def erase(place: Place, erasers: list[Eraser], dropped: list[str], *, announce: bool) -> None:
    """With `announce`, the others hear of it even if no change held it: their indexes may."""
    drop_ended_pairs(place)
    erasure = Record(FORMAT_VERSION, secrets.token_hex(8))

    def cleaned(line: str) -> str:
        is_suspect = any(each.may_hold(line) for each in erasers) or any(e in line for e in dropped)
        record = _parsed(line.encode()) if is_suspect else None
        if record is None or (whole := record.change) is None:
            return f"{line}\n" if line and (record or not is_suspect) else ""
        if record.id in dropped:
            erasure.dropped.append(record.id)
            return ""
        entry = whole
        for eraser in erasers:
            erasure.spans += _spans(record.id, whole, eraser)
            entry = erasing.cleaned_entry(entry, eraser)
        is_empty = entry.before is None and entry.after is None
        return "" if is_empty else _line(replace(record, change=entry))

    def without(text: str) -> str:
        return "".join(map(cleaned, text.split("\n")))

    paths = paths_in(place)
    changing = [path for path in paths if without(text := place.read(path)) != text]
    if erasure.spans or erasure.dropped or (announce and paths):
        place.create(f"{FOLDER}/{_ERASURES}.{erasure.id}.jsonl", _line(erasure))
    for path in changing:
        place.edit(path, without)


def erased_texts(erasure: Record, entry_of: Callable[[str], StoredChange | None]) -> list[str]:
    """As far as the changes, by their ids, still have them."""
    found: dict[str, None] = {}
    for span in erasure.spans:
        entry = entry_of(span.change)
        text = dict(enumerate(texts_of(entry))).get(span.field) if entry else None
        if text and len(text) == span.length and text[span.start : span.end].strip() not in MARK:
            found[text[span.start : span.end]] = None
    return list(found)


def texts_of(entry: StoredChange) -> list[str | None]:
    near = (
        text
        for removal in (entry.removal, entry.twin)
        if removal
        for text in (removal.above, removal.section)
    )
    return [entry.before, entry.after, *near]


def _spans(name: str, entry: StoredChange, eraser: Eraser) -> Iterator[Span]:
    for field, text in enumerate(texts_of(entry)):
        if text and eraser.holds(text):
            bounds = [found.span() for found in eraser.pattern.finditer(text)]
            # The whole of a fact, since its date tells it from the same words on another day.
            for start, end in bounds if eraser.cleaned(text) else [(0, len(text))]:
                yield Span(name, field, len(text), start, end)


def _line(record: Record) -> str:
    return f"{msgspec.json.encode(record).decode()}\n"


def _parsed(line: bytes) -> Record | None:
    """None for a line that was cut short."""
    try:
        record = _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    if record.version > FORMAT_VERSION:
        raise Conflict("Another machine's history was written by a newer recalld; upgrade")
    return record
