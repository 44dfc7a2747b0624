"""Which checkout a folder belongs to. Reads git's own files, since hooks have no time for git."""

import os
from pathlib import Path


def project_of(folder: Path) -> Path:
    """The main checkout of the repository around `folder`, or without one, `folder` itself."""
    folder = Path(os.path.realpath(folder))
    top = _top_of(folder)
    return folder if top is None else _main_checkout(top) or top


def counterparts_in_main_checkout(folder: Path) -> list[Path]:
    """In a linked worktree: the same folder in the main checkout, and its parents up to the top."""
    top = _top_of(folder)
    if top is None or (main := _main_checkout(top)) is None:
        return []
    inner = folder.relative_to(top)
    return [main / step for step in (inner, *inner.parents) if os.path.isdir(main / step)]


def _top_of(folder: Path) -> Path | None:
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
