"""File events from watchfiles, read only through a cookie barrier.

One `RustNotify` is one ordered queue. When the event for our own cookie comes out of it, so has
the event for every write that finished earlier.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from recalld.base.instance import Instance, secure_private_dir

COOKIE_PATIENCE_MS = 500

Event = tuple[int, str]


class WatcherFailed(Exception):
    """Events may have been lost."""


class _Yield:
    """`watch` polls this in a tight loop, which must let the notifying thread run."""

    def is_set(self) -> bool:
        os.sched_yield()
        return False


class Watcher:
    """Watches exactly the given folders: ignored trees and links cost no watches."""

    def __init__(self, folders: Iterable[str], cookie_parent: Path) -> None:
        from watchfiles._rust_notify import RustNotify

        secure_private_dir(cookie_parent)
        self._cookies = tempfile.mkdtemp(dir=cookie_parent.resolve())
        self._count = 0
        self._cookie = f"{self._cookies}/0"
        try:
            os.close(os.open(self._cookie, os.O_CREAT | os.O_WRONLY, 0o600))
            self._notify = RustNotify([self._cookies, *folders], False, False, 0, False, False)
        except BaseException:
            shutil.rmtree(self._cookies, ignore_errors=True)
            raise

    def barrier(self) -> list[Event]:
        """Every event up to now. One thread at a time.

        There is always a cookie to wait for, because `watch` drops an event that arrives just as
        it times out.
        """
        self._count += 1
        previous, self._cookie = self._cookie, f"{self._cookies}/{self._count}"
        events: list[Event] = []
        try:
            os.rename(previous, self._cookie)
            arrived = False
            while not arrived:
                batch = self._notify.watch(0, 0, COOKIE_PATIENCE_MS, _Yield())
                if isinstance(batch, str):
                    raise WatcherFailed("file events stopped arriving")
                for event in batch:
                    if event[1].startswith(self._cookies):
                        arrived |= event[1] == self._cookie
                    else:
                        events.append(event)
        except (OSError, RuntimeError) as error:
            raise WatcherFailed(str(error)) from None
        return events

    def close(self) -> None:
        self._notify.close()
        shutil.rmtree(self._cookies, ignore_errors=True)


def cookie_folder(instance: Instance) -> Path:
    """In memory where possible, so that an idle daemon never touches a disk."""
    if not os.access("/dev/shm", os.W_OK):
        return instance.lock_file.with_suffix(".cookies")
    key = hashlib.sha256(os.fsencode(instance.lock_file)).hexdigest()[:16]
    return Path(f"/dev/shm/recalld-{os.geteuid()}-{key}")
