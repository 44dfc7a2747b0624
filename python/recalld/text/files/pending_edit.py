"""The record of an edit in progress, from which one that a crash cut short is finished."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from recalld.base.atomic import write_atomically
from recalld.base.errors import Conflict
from recalld.base.in_place import common_start, padded
from recalld.text.files.folder import Folder

FORMAT_VERSION = 1
_PREFIX = "unfinished-"


class PendingEdit(msgspec.Struct):
    """Stored as its length, itself, and then what others appended since `old` was read."""

    root: bytes
    fence: bytes | None
    relative: bytes
    old: bytes
    new: bytes
    line_end: bytes
    version: int = FORMAT_VERSION

    @classmethod
    def of(
        cls, folder: Folder, relative: str, old: bytes, new: bytes, line_end: bytes
    ) -> "PendingEdit":
        fence = os.fsencode(folder.fence) if folder.fence else None
        return cls(os.fsencode(folder.root), fence, os.fsencode(relative), old, new, line_end)

    @classmethod
    def read(cls, file: Path) -> "PendingEdit":
        data = file.read_bytes()
        end = 8 + int.from_bytes(data[:8])
        try:
            pending = msgspec.msgpack.decode(data[8:end], type=cls)
        except msgspec.DecodeError:
            raise Conflict(f"The record of an interrupted edit is damaged: {file.name}") from None
        if pending.version > FORMAT_VERSION:
            raise Conflict(f"{file.name} was written by a newer recalld; upgrade")
        pending.old += data[end:]
        pending.new += data[end:]
        return pending

    def write(self, file: Path) -> None:
        data = msgspec.msgpack.encode(self)
        write_atomically(file, len(data).to_bytes(8) + data)

    @property
    def target(self) -> tuple[Folder, str]:
        fence = Path(os.fsdecode(self.fence)) if self.fence else None
        return Folder(Path(os.fsdecode(self.root)), fence=fence), os.fsdecode(self.relative)

    def repaired(self, found: bytes) -> bytes | None:
        """The file with the edit either not begun or complete. None if it has changed otherwise."""
        size = max(len(self.old), len(self.new))
        before, after = (padded(each, size, self.line_end) for each in (self.old, self.new))
        if found.startswith(before):
            return self.old + found[size:]
        reached = min(common_start(found, after), size)
        if found[reached:size] == before[reached:] and len(found) >= size:
            return self.new + found[size:]
        if found.startswith(self.old) and before.startswith(found):
            return self.old
        return None


def note_late_bytes(file: Path, late: bytes) -> None:
    """Without waiting for the disk, since others are being kept out of the edited file."""
    with open(file, "ab") as pending:
        pending.write(late)


def pending_edit_file(recovery: Path, folder: Folder, relative: str) -> Path:
    digest = hashlib.sha256(os.fsencode(folder.root / relative)).hexdigest()
    return recovery / f"{_PREFIX}{digest[:16]}"


def pending_edit_files(data_dir: Path) -> Iterator[Path]:
    return data_dir.glob(f"places/*/recovery/**/{_PREFIX}*")
