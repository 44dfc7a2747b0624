"""The mounts that bear on a folder. No file event tells when they change."""

import os
import re
import select
import sys
import threading
from pathlib import Path
from typing import NamedTuple

_REMOTE = ("nfs", "cifs", "smb", "9p", "fuse.", "virtiofs", "vboxsf", "drvfs", "ceph", "fakeowner")
_TABLE = Path("/proc/self/mountinfo")


class Mount(NamedTuple):
    point: Path
    file_system: str
    origin: tuple[str, ...]
    """Its id, its device and the folder on it: what tells it from another at the same point."""

    @property
    def is_remote(self) -> bool:
        """Changes that are made from elsewhere send no events."""
        return self.file_system.startswith(_REMOTE)


class MountTable:
    def __init__(self) -> None:
        self.mounts: list[Mount] | None = None
        """None where the table cannot be read."""
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        self.reload_if_changed()

    def reload_if_changed(self) -> bool:
        """While nothing changes, it costs one system call."""
        if sys.platform != "linux":
            return False
        with self._lock:
            previous = self.mounts
            try:
                if self._descriptor is None:
                    self._descriptor = os.open(_TABLE, os.O_RDONLY)
                    self._changes = select.poll()
                    self._changes.register(self._descriptor, select.POLLPRI)
                if self._changes.poll(0) or previous is None:
                    self.mounts = parse_table(os.fsdecode(_TABLE.read_bytes()))
            except OSError:
                self.mounts = None
            return self.mounts is not previous


def parse_table(text: str) -> list[Mount]:
    mounts = []
    for line in filter(None, text.split("\n")):
        number, _, device, folder, escaped, *rest = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        mounts.append(Mount(Path(point), rest[rest.index("-") + 1], (number, device, folder)))
    return mounts


def mounts_of(folder: Path, mounts: list[Mount]) -> list[Mount]:
    """The innermost mount that holds `folder`, then those below it."""
    inside = f"{folder}/".replace("//", "/")
    holders = [m for m in mounts if inside.startswith(f"{m.point}/".replace("//", "/"))]
    holders.sort(key=lambda mount: len(mount.point.parts))
    below = [m for m in mounts if str(m.point).startswith(inside) and m.point != folder]
    return holders[-1:] + below
