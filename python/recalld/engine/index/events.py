"""Turns file events into marks, and decides which folders have watches."""

import logging
import threading
import time
from collections.abc import Mapping

from recalld.base import _core
from recalld.base.errors import describe
from recalld.engine.index.dirty_paths import DirtyPaths

log = logging.getLogger(__name__)

FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 300.0


class Events:
    """A folder without watches is swept before each search."""

    def __init__(self) -> None:
        self.fault: str | None = None
        self._lock = threading.Lock()
        self._watcher: _core.Watcher | None = None
        self._covered: dict[int, DirtyPaths] = {}
        """By the id of their watches."""
        self._not_before = self._failed_at = self._backoff = 0.0

    def barrier(self) -> int:
        """Afterwards, every write that finished before the call is marked. Says how many paths."""
        with self._lock:
            try:
                changes = self._watcher.changes() if self._watcher else []
            except OSError as error:
                self._fail(describe(error))
                self._drop_all()
                return 0
            for tree, paths in changes:
                if dirty := self._covered.get(tree):
                    dirty.add(paths)
            return sum(len(paths) for _, paths in changes)

    def cover(self, wanted: Mapping[DirtyPaths, int]) -> None:
        """Watch exactly these trees, each with at most so many folders."""
        with self._lock:
            for dirty in [each for each in self._covered.values() if each not in wanted]:
                self._drop(dirty)
            missing = [dirty for dirty in wanted if dirty.watches is None]
            if not wanted:
                self._watcher = self.fault = None
            elif missing and time.monotonic() >= self._not_before:
                try:
                    self._watcher = self._watcher or _core.Watcher()
                except OSError as error:
                    self._fail(describe(error))
                    return
                for dirty in missing:
                    watches = self._watcher.add_tree(wanted[dirty])
                    self._covered[watches.id] = dirty
                    dirty.use_watches(watches)
            elif not missing and time.monotonic() > self._not_before + self._backoff + 1:
                self.fault = None

    def give_up(self, dirty: DirtyPaths, fault: str | None) -> None:
        """For a tree in which some folder got no watch. A later `cover` tries again."""
        with self._lock:
            self._drop(dirty)
            if fault:
                self._fail(fault)

    def _drop(self, dirty: DirtyPaths) -> None:
        if watches := dirty.watches:
            dirty.use_watches(None)
            del self._covered[watches.id]
            watches.close()

    def _drop_all(self) -> None:
        for dirty in list(self._covered.values()):
            self._drop(dirty)
        self._watcher = None

    def _fail(self, fault: str) -> None:
        if fault != self.fault:
            log.warning("no file events, sweeping instead: %s", fault)
        now = time.monotonic()
        is_repeat = self.fault is not None or now - self._failed_at < 2 * self._backoff + 10
        doubled = min(2 * self._backoff, LONGEST_BACKOFF_SECONDS)
        self._backoff = max(FIRST_BACKOFF_SECONDS, doubled if is_repeat else 0)
        self.fault, self._failed_at, self._not_before = fault, now, now + self._backoff
