"""Telling whether another program is writing a file, and keeping it out for a moment.

Linux's leases say for certain whether a file is open, and make whoever opens it wait. Only the
file's owner and root get one. `/proc` says how the processes that we may inspect have it open.
"""

import fcntl
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from itertools import filterfalse
from pathlib import Path

SAVE_SECONDS = 2.0
"""An editor's backup or temporary file that is older than this belongs to no save in progress."""
EMPTY_SECONDS = 0.5
"""A file that was emptied longer ago than this is meant to be empty."""

_LEASE_TRIES = 10
_TEMPORARY = re.compile(r"^\.?tmp|\.te?mp\b|^sed\w{6}$|^\.goutputstream-", re.IGNORECASE)
_NO_SAVE = re.compile(r"\.sw[a-p]$|^\.?#|^\.recalld-|^[^.].*\.(?:md|markdown)$", re.I)


class Writers(Enum):
    """Who else has a file open for writing."""

    NONE = auto()
    APPENDING = auto()
    """Only programs that can do nothing but add to its end."""
    OVERWRITING = auto()


def possible_saves(parent: int) -> list[str]:
    """The names in a folder that may be an editor's backup or temporary file."""
    return list(filterfalse(_NO_SAVE.search, os.listdir(parent)))


def is_being_saved(parent: int, name: str, others: list[str] | None = None) -> bool:
    """A guess, for the steps of a save in which the editor does not have the file itself open."""

    def age(found: os.stat_result) -> float:
        return abs(time.time() - found.st_ctime)

    with suppress(FileNotFoundError):
        found = os.lstat(name, dir_fd=parent)
        if found.st_size == 0 and age(found) < EMPTY_SECONDS:
            return True
    for other in possible_saves(parent) if others is None else others:
        with suppress(FileNotFoundError):
            if other != name and (name in other or _TEMPORARY.search(other)):
                found = os.lstat(other, dir_fd=parent)
                if stat.S_ISREG(found.st_mode) and age(found) < SAVE_SECONDS:
                    return True
    return False


@contextmanager
def reading(descriptor: int, name: str) -> Iterator[Writers]:
    """Keeps new writers out if there is none. `descriptor` must be read-only."""
    with _lease(descriptor, fcntl.F_RDLCK) as is_granted:
        writers = Writers.NONE if is_granted else _visible_writers(descriptor, name)
        if is_granted is False and writers is Writers.NONE and not _is_remote(descriptor):
            writers = Writers.OVERWRITING  # Another user's process: assume the worst.
        yield writers


@contextmanager
def writing(descriptor: int, name: str) -> Iterator[Writers]:
    """Keeps readers and writers out, unless one has the file open already. Hold it briefly."""
    with _lease(descriptor, fcntl.F_WRLCK) as is_granted:
        yield Writers.NONE if is_granted else _visible_writers(descriptor, name)


@contextmanager
def _lease(descriptor: int, kind: int) -> Iterator[bool | None]:
    """False if the file is open elsewhere, and None where we get no leases."""
    is_granted = _take_lease(descriptor, kind)
    try:
        yield is_granted
    finally:
        if is_granted and sys.platform == "linux":
            with suppress(BlockingIOError):  # The kernel has taken it back already.
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def _take_lease(descriptor: int, kind: int) -> bool | None:
    if sys.platform != "linux":
        return None
    for _ in range(_LEASE_TRIES):
        try:
            # A program that waits for the lease sends a signal; the usual one would end the daemon.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, kind)
            return True
        except BlockingIOError:
            time.sleep(0.002)
        except OSError:
            return None
    return False


def _visible_writers(descriptor: int, name: str) -> Writers:
    flags = [each for each in _open_flags(descriptor, name) if each & (os.O_WRONLY | os.O_RDWR)]
    if not flags:
        return Writers.NONE
    return Writers.APPENDING if all(each & os.O_APPEND for each in flags) else Writers.OVERWRITING


def _open_flags(descriptor: int, name: str) -> Iterator[int]:
    """Of every other descriptor of the file that `/proc` shows us."""
    file, ours = os.fstat(descriptor), (str(os.getpid()), str(descriptor))
    for process in filter(str.isdigit, _names_in("/proc")):
        for number in _names_in(f"/proc/{process}/fd"):
            link = f"/proc/{process}/fd/{number}"
            with suppress(OSError):
                # By name first, since a `stat` of just any file could hang on a dead mount.
                is_named = os.readlink(link).endswith(f"/{name}") and (process, number) != ours
                if is_named and os.path.samestat(os.stat(link), file):
                    details = Path(f"/proc/{process}/fdinfo/{number}").read_text().split()
                    yield int(details[details.index("flags:") + 1], 8)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_remote(descriptor: int) -> bool:
    """NFS and SMB refuse a lease even when nobody has the file open."""
    device = os.fstat(descriptor).st_dev
    mount = rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (?:nfs|cifs|smb)"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    return re.search(mount, mounts, re.MULTILINE) is not None
