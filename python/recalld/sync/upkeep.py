"""Background work that no search waits for: merging, graphs, re-embedding and saving."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from recalld import _core
from recalld.errors import describe
from recalld.index.catalog import Catalog
from recalld.sync.tracked import Tracked

log = logging.getLogger(__name__)

MOST_UNTIDY_SEGMENTS = 10
QUICK_MERGE_UNITS = 1000
LARGEST_SEGMENT_UNITS = 128_000
"""Bounds the memory that a merge needs, and the time that a graph takes."""
SMALLEST_GRAPH_UNITS = 40_000
QUIET_SECONDS = 1.0
LONGEST_DELAY_SECONDS = 30.0


@dataclass
class _Done:
    """The versions of a shard that each kind of work has seen."""

    tidied: int = 0
    optimised: int = 0
    saved: int = 0
    optimised_at: float = 0.0
    saved_at: float = 0.0


class Upkeep:
    def __init__(self, catalog: Catalog) -> None:
        self.save_fault: str | None = None
        self._catalog = catalog
        self._done: WeakKeyDictionary[Tracked, _Done] = WeakKeyDictionary()
        self._saving = threading.Lock()

    def is_pending(self, tracked: Tracked) -> bool:
        done = self._of(tracked)
        return done.optimised < tracked.version or (
            done.saved < tracked.version and not self.save_fault
        )

    def tend(self, tracked: Tracked) -> None:
        """What cannot wait behind a long merge or a graph."""
        done, version = self._of(tracked), tracked.version
        # Each save adds a tiny segment, and searches slow down with their number.
        if done.tidied < version and tracked.shard.segment_count() > MOST_UNTIDY_SEGMENTS:
            while tracked.shard.merge(QUICK_MERGE_UNITS, False):
                pass
        done.tidied = version
        if done.saved == version:
            done.saved_at = time.monotonic()
        is_overdue = time.monotonic() - done.saved_at > LONGEST_DELAY_SECONDS
        if is_overdue and not tracked.backlog:
            self._keep(tracked)

    def optimise(self, all_tracked: Sequence[Tracked]) -> None:
        worked = False
        for tracked in all_tracked:
            done = self._of(tracked)
            if done.optimised == tracked.version:
                done.optimised_at = time.monotonic()
            elif not tracked.backlog and _is_due(tracked, done.optimised_at):
                tracked.embed()
                version = tracked.version
                self.compact(tracked, thorough=False)
                while tracked.shard.build_graph(SMALLEST_GRAPH_UNITS):
                    self._keep(tracked)
                done.optimised, done.optimised_at, worked = version, time.monotonic(), True
        if worked:
            _core.release_memory()

    def compact(self, tracked: Tracked, thorough: bool) -> None:
        while tracked.shard.merge(LARGEST_SEGMENT_UNITS, thorough):
            _core.release_memory()
        self._keep(tracked)

    def save_if_changed(self, tracked: Tracked) -> None:
        if self._of(tracked).saved < tracked.version or tracked.is_restamped:
            self._keep(tracked)

    def _keep(self, tracked: Tracked) -> None:
        if not tracked.is_loaded:
            return  # It is still empty, and would replace the saved index.
        with self._saving:
            done, version = self._of(tracked), tracked.version
            tracked.is_restamped = False
            try:
                tracked.generation = self._catalog.save(
                    tracked.key, tracked.shard, tracked.generation
                )
                done.saved, self.save_fault = version, None
            except OSError as error:
                if describe(error) != self.save_fault:
                    log.warning("cannot save the index: %s", error)
                tracked.generation, self.save_fault = 0, describe(error)
            done.saved_at = time.monotonic()

    def _of(self, tracked: Tracked) -> _Done:
        now = time.monotonic()
        return self._done.get(tracked) or self._done.setdefault(
            tracked, _Done(optimised_at=now, saved_at=now)
        )


def _is_due(tracked: Tracked, last_done: float) -> bool:
    """Waiting for quiet also lets text that an editor took away for a moment come back for free."""
    now = time.monotonic()
    return now - tracked.changed_at > QUIET_SECONDS or now - last_done > LONGEST_DELAY_SECONDS
