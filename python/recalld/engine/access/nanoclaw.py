"""Which groups a NanoClaw `groups/` folder holds, and which of them is main.

A read that fails raises, since an empty answer would take groups and their rights away.
"""

import errno
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from recalld.engine.access.scope import GLOBAL

GROUP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
CONTAINER_FOLDERS = ("/workspace/group", "/workspace/agent")
"""Where a container sees its group's folder, in NanoClaw 1.x and in 2.x."""
CONTAINER_GLOBAL_FOLDER = "/workspace/global"


def without_container_folder(path: str) -> str:
    """A path in a container's view of its group's folder, made relative. Others stay as given."""
    for folder in CONTAINER_FOLDERS:
        if f"{path}/".startswith(f"{folder}/"):
            return path[len(folder) + 1 :]
    return path


def list_groups(folder: Path) -> tuple[str, ...]:
    """A link is no group: it could lead anywhere."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return tuple(sorted(n for n in names if GROUP_NAME.fullmatch(n) and n.lower() != GLOBAL))


def main_groups(folder: Path, wait_seconds: float) -> frozenset[str]:
    """By NanoClaw 1.x's database. Later versions have no main group."""
    database = folder.parent / "store" / "messages.db"
    try:
        database.stat()
        address = f"{database.as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=wait_seconds)) as db:
            rows = db.execute("SELECT folder FROM registered_groups WHERE is_main = 1").fetchall()
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()
    except sqlite3.Error as error:
        if str(error).startswith(("no such table", "no such column")):
            return frozenset()
        raise OSError(errno.EIO, str(error), str(database)) from None
    return frozenset(str(name) for (name,) in rows)


def deletes_global_folder(folder: Path) -> bool:
    """Whether this is NanoClaw 2.x, which removes `groups/global/` at every start."""
    checkout = folder.parent
    try:
        package = (checkout / "package.json").read_text(errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        package = ""
    version = re.search(r'"version"\s*:\s*"(\d+)\.', package)
    return (checkout / "data" / "v2.db").exists() or (version is not None and int(version[1]) >= 2)


def find_groups_folder(folder: Path) -> Path | None:
    """The `groups/` of the NanoClaw checkout at `folder`, if it is one."""
    marks = ("store/messages.db", "data/v2.db", "container/agent-runner", "src/container-runner.ts")
    is_checkout = any((folder / mark).exists() for mark in marks)
    if not is_checkout and (folder / "package.json").is_file():
        is_checkout = "nanoclaw" in (folder / "package.json").read_text(errors="replace").lower()
    return folder / "groups" if is_checkout and (folder / "groups").is_dir() else None
