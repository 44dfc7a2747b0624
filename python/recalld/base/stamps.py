"""Noticing by one `stat` that a file or a folder may have changed."""

import os
import time
from pathlib import Path

_CLOCK_TICK_NS = 25_000_000


def identity_of(path: str | Path) -> tuple[int, int] | None:
    """Which file or folder the path leads to now."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def stamp_of(path: str | Path) -> object:
    """Equal stamps mean that nothing changed in between."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    # A second change within the same clock tick would not move the time.
    if abs(time.time_ns() - found.st_ctime_ns) < _CLOCK_TICK_NS:
        return object()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
