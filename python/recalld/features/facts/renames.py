"""Finding a file again after it was renamed or moved within its memory."""

from contextlib import suppress

from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.history.changes import Fingerprint, line_digests
from recalld.features.places.place import Place

MOST_LINES = 20
FEWEST_LINES = 3
"""Fewer lines in common are no proof that two files are the same."""


def fingerprint(place: Place, relative: str, text: str, near: int) -> Fingerprint | None:
    """Of the file once it holds `text`, from the lines around line `near`."""
    lines, found = text.split("\n"), place.folder.stat(relative)
    around = lines[max(0, near - MOST_LINES // 2) :][:MOST_LINES]
    return (
        Fingerprint(found.st_ino, found.st_mtime, sorted(line_digests(around))) if found else None
    )


def current_name(index: ScopedIndex, place: Place, relative: str, known: Fingerprint) -> str:
    """`relative` itself, unless exactly one other file is clearly the one that had this name."""

    def is_same(path: str) -> bool:
        with suppress(OSError):
            found, lines = place.folder.stat(path), line_digests(place.read(path).split("\n"))
            shared = len(lines.intersection(known.lines))
            if found and found.st_ino == known.inode:
                return shared * 2 > len(known.lines) or not (lines or known.lines)
            return shared >= max(FEWEST_LINES, 0.8 * len(known.lines))
        return False

    def inode(path: str) -> int | None:
        found = place.folder.stat(path)
        return found.st_ino if found else None

    place.read_when_saved(relative)
    if inode(relative) == known.inode or (scoped := place.fresh_root(index)) is None:
        return relative
    files = scoped.watched.shard.files(place.prefix.removesuffix("/"))
    paths = [f.path.removeprefix(place.prefix) for f in files if f.modified >= known.modified - 2]
    renamed = [path for path in paths if inode(path) == known.inode and is_same(path)]
    if inode(relative) is not None:
        # Some editors keep the old inode as their backup, so a file that still fits its name wins.
        return renamed[0] if renamed and not is_same(relative) else relative
    matches = renamed or list(filter(is_same, paths))
    return matches[0] if len(matches) == 1 else relative
