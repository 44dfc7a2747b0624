"""Rescuing what another program appends to a file that we have just replaced.

A program that opened the file before the rename still writes to the old one. So the old one is
kept open, and whatever it gains is copied to the new one until no writer is left.
"""

import fcntl
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

log = logging.getLogger(__name__)

POLL_SECONDS = 0.02
GRACE_SECONDS = 2.0
"""Where the system cannot say who has a file open, this is all the time that a writer gets."""
MOST_KEPT = 32
LARGEST_RESCUE = 32 << 20


@dataclass(eq=False)
class _Replaced:
    descriptor: int
    copied: int
    deliver: Callable[[bytes], None]
    since: float = field(default_factory=time.monotonic)
    had_writer: bool = False

    def drain(self) -> None:
        """Looks for writers first: one that has left by then has nothing more to write."""
        self.had_writer = _has_writer(self.descriptor)
        size = min(os.fstat(self.descriptor).st_size - self.copied, LARGEST_RESCUE)
        if size > 0:
            late = os.pread(self.descriptor, size, self.copied)
            self.deliver(late)
            self.copied += len(late)


_kept: list[_Replaced] = []
_lock = threading.Lock()


def follow(descriptor: int, size: int, deliver: Callable[[bytes], None]) -> None:
    """`deliver` gets whatever appears past `size`. `descriptor` must be read-only."""
    replaced = _Replaced(os.dup(descriptor), size, deliver)
    try:
        replaced.drain()
        if replaced.had_writer:
            time.sleep(POLL_SECONDS)
            replaced.drain()
    finally:
        with _lock:
            _kept.append(replaced)
            if len(_kept) == 1:
                threading.Thread(target=_poll, name="stragglers", daemon=True).start()


def _poll() -> None:
    while True:
        time.sleep(POLL_SECONDS)
        for replaced in list(_kept):
            try:
                replaced.drain()
            except Exception as error:
                log.warning("could not copy a late append: %s", error)
                replaced.had_writer, replaced.since = False, 0.0
        with _lock:
            _kept.sort(key=lambda each: (each.had_writer, each.since), reverse=True)
            oldest = time.monotonic() - GRACE_SECONDS
            while _kept and (
                len(_kept) > MOST_KEPT or not (_kept[-1].had_writer or _kept[-1].since > oldest)
            ):
                os.close(_kept.pop().descriptor)
            if not _kept:
                return


def _has_writer(descriptor: int) -> bool:
    """Linux grants a read lease only on a file that nobody has open for writing."""
    if sys.platform == "linux":
        with suppress(OSError):
            # A broken lease sends a signal, and the usual one would end the daemon.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False
