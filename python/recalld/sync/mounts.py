"""Whether a folder's file system reports changes that are made from elsewhere."""

import re
from functools import lru_cache
from pathlib import Path

_REMOTE = ("nfs", "cifs", "smb", "9p", "fuse.", "virtiofs", "vboxsf", "drvfs", "ceph", "fakeowner")


@lru_cache(maxsize=1024)
def delivers_events(folder: Path) -> bool:
    try:
        table = Path("/proc/self/mounts").read_text(errors="replace")
    except OSError:
        return True
    return not file_system(folder, table).startswith(_REMOTE)


def file_system(folder: Path, mount_table: str) -> str:
    """The type of the innermost mount that holds `folder`."""
    kind, longest = "", 0
    for line in mount_table.splitlines():
        _, escaped, mounted_kind, *_ = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), escaped).rstrip("/") + "/"
        if f"{folder}/".startswith(point) and len(point) >= longest:
            kind, longest = mounted_kind, len(point)
    return kind
