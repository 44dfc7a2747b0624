"""Which checkout a folder belongs to. Reads git's own files, since hooks have no time for git."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class GitFolders(NamedTuple):
    own: Path
    """Holds this checkout's `HEAD`."""
    common: Path
    """Holds the config, which all worktrees of a repository share."""


def git_folders(top: Path | str) -> GitFolders | None:
    """None unless `top` is the top of a checkout."""
    if not os.path.exists(f"{top}/.git"):
        return None
    own = common = entry = Path(top, ".git")
    with suppress(OSError, ValueError):
        own = common = _followed(own, b"gitdir: ")
        shared, registered = _followed(own / "commondir"), _followed(own / "gitdir")
        # A worktree that was moved has left its registered path. A stray `.git` file has not.
        if registered == entry or not registered.exists():
            common = shared
    return GitFolders(own, common)


def project_of(folder: Path) -> Path:
    """The main checkout of the repository around `folder`, or without one, `folder` itself."""
    folder = Path(os.path.realpath(folder))
    top = top_of(folder)
    return folder if top is None else _main_checkout(top) or top


def counterparts_in_main_checkout(folder: Path) -> list[Path]:
    """In a linked worktree: the same folder in the main checkout, and its parents up to the top."""
    top = top_of(folder)
    if top is None or (main := _main_checkout(top)) is None:
        return []
    inner = folder.relative_to(top)
    return [main / step for step in (inner, *inner.parents) if os.path.isdir(main / step)]


def is_tracked(folder: Path) -> bool:
    """Whether git knows of files in a folder of this name, in the checkout around it."""
    folders = (top := top_of(folder.parent)) and git_folders(top)
    try:
        listed = (folders.own / "index").read_bytes() if folders else b""
    except FileNotFoundError:
        return False
    except OSError:
        return True
    # Version 4 of that file leaves out what a path shares with the one before, such as `.cla`.
    return os.fsencode(f"{folder.name[4 * (listed[7:8] == bytes([4])) :]}/") in listed


def top_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def _main_checkout(top: Path) -> Path | None:
    """None unless git registered `top` as a worktree: a stray `.git` file may point anywhere."""
    try:
        private = _followed(top / ".git", b"gitdir: ")
        common, registered = _followed(private / "commondir"), _followed(private / "gitdir")
    except (OSError, ValueError):
        return None
    is_registered = registered == top / ".git" and private.parent == common / "worktrees"
    return common.parent if is_registered and common.name == ".git" else None


def _followed(file: Path, prefix: bytes = b"") -> Path:
    if not file.is_file():
        raise FileNotFoundError(file)
    with open(file, "rb") as opened:
        named = opened.read(4096).removeprefix(prefix).rstrip(b"\r\n")
    return Path(os.path.realpath(file.parent / os.fsdecode(named)))
