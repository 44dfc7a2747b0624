"""Turns file events into marks, and keeps the watches in step with the folders."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from recalld.errors import RecallError
from recalld.sync.marks import ROOT
from recalld.sync.tracked import Tracked
from recalld.sync.watcher import Event, Watcher, WatcherFailed

log = logging.getLogger(__name__)

MODIFIED = 2
"""`watchfiles.Change.modified`."""
SUSPECT_BATCH = 1000
"""The kernel drops events silently when its queue is full, so this many are followed by a sweep."""
SUSPECT_PAUSE_SECONDS = 3.0
LONGEST_BACKOFF_SECONDS = 300.0


class Events:
    """While there is no working watcher, every folder is unwatched, and so gets swept."""

    def __init__(self, cookies: Path, all_tracked: Callable[[], Sequence[Tracked]]) -> None:
        self.fault: str | None = None
        self._cookies, self._all_tracked = cookies, all_tracked
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self._routes: dict[str, list[Tracked]] = {}
        self._last_barrier = self._not_before = self._failed_at = 0.0
        self._backoff = 0.0

    def barrier(self) -> None:
        """Afterwards, every write that finished before the call is marked, or is unwatched."""
        with self._lock:
            self._drain()

    def rewatch(self, tracked: Sequence[Tracked]) -> None:
        """watchfiles cannot add a watch, so a new watcher takes over from the old one."""
        started = time.monotonic()
        if started < self._not_before:
            return
        wanted = {each: each.marks.folders() for each in tracked}
        routes: dict[str, list[Tracked]] = {}
        for each, folders in wanted.items():
            for folder in folders:
                routes.setdefault(f"{each.root}/{folder}" if folder else each.root, []).append(each)
        with self._lock:
            try:
                watcher = Watcher(routes, self._cookies)
            except (OSError, RuntimeError, RecallError) as error:
                if all(map(os.path.isdir, routes)):
                    self._fail(f"cannot watch {len(routes)} folders: {error}")
                else:  # One went away meanwhile; a look at the unwatched ones finds out which.
                    for each in tracked:
                        each.marks.add_unwatched()
                return
            self._drain()
            self._close()
            self._watcher, self._routes, self.fault = watcher, routes, None
            self._last_barrier = time.monotonic()
            for each, folders in wanted.items():
                each.marks.gain_watches(folders)
        self._not_before = time.monotonic() + 10 * (time.monotonic() - started)

    def stop(self) -> None:
        with self._lock:
            self._abandon()
            self.fault = None

    def _drain(self) -> None:
        if self._watcher is None:
            return
        try:
            events = self._watcher.barrier()
        except WatcherFailed as error:
            self._fail(str(error))
            return
        previous, self._last_barrier = self._last_barrier, time.monotonic()
        for event in events:
            self._route(event)
        if len(events) >= SUSPECT_BATCH or (
            events and self._last_barrier - previous > SUSPECT_PAUSE_SECONDS
        ):
            log.info("sweeping, since events may have overflowed")
            for each in self._all_tracked():
                each.marks.lose_watch(ROOT)
                each.marks.add([ROOT])

    def _route(self, event: Event) -> None:
        kind, path = event
        for each in self._routes.get(path.rpartition("/")[0], ()):
            each.marks.add([path[len(each.root) + 1 :]])
        for each in self._routes.get(path, ()):
            folder = path[len(each.root) + 1 :]
            if kind != MODIFIED:
                each.marks.lose_watch(folder)
            each.marks.add([folder])

    def _fail(self, fault: str) -> None:
        if fault != self.fault:
            log.warning("no file events, sweeping instead: %s", fault)
        self._abandon()
        now = time.monotonic()
        is_repeat = now - self._failed_at < 2 * self._backoff + 10
        self._backoff = min(2 * self._backoff, LONGEST_BACKOFF_SECONDS) if is_repeat else 0.25
        self.fault, self._failed_at, self._not_before = fault, now, now + self._backoff

    def _abandon(self) -> None:
        self._close()
        for each in self._all_tracked():
            each.marks.lose_watch(ROOT)

    def _close(self) -> None:
        if self._watcher is not None:
            self._watcher.close()
        self._watcher, self._routes = None, {}
