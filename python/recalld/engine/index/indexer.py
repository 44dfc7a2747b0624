"""All watched roots, and the threads that keep them fresh."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from recalld.base.days import follow_time_zone
from recalld.base.instance import Instance
from recalld.config.schema import SyncConfig
from recalld.engine.access.scope import Collection, Root
from recalld.engine.index.dirty_paths import ROOT
from recalld.engine.index.events import Events
from recalld.engine.index.hints import Hints
from recalld.engine.index.maintenance import Maintenance
from recalld.engine.index.manifest import Manifest
from recalld.engine.index.mounts import MountTable, mounts_of
from recalld.engine.index.watched_root import WatchedRoot, shard_key
from recalld.engine.models.loader import ModelLoader
from recalld.protocol.base import Progress

log = logging.getLogger(__name__)

HAS_INOTIFY = sys.platform == "linux"
TICK_SECONDS = 0.5
WATCH_SECONDS = 1.0
FLOOD_PATHS, FLOOD_WATCH_SECONDS = 200, 0.05
"""While events come in such numbers they are read more often, or the kernel's queue overflows."""
IDLE_SECONDS = 10.0
CHEAP_SWEEP_SECONDS = 0.03
"""A sweep that takes longer is repeated that much less often."""
LONG_BUILD_FILES = 5000
PROGRESS_SECONDS = 0.2
QUIET_PROGRESS_SECONDS = 1.0


class Indexer:
    def __init__(self, instance: Instance, models: ModelLoader) -> None:
        self.manifest = Manifest(instance.index_dir)
        self.maintenance = Maintenance(self.manifest)
        self.events = Events()
        self.all: list[WatchedRoot] = []
        self._models = models
        self._config = SyncConfig()
        self._by_root: dict[Root, WatchedRoot] = {}
        self._large_keys: list[str] = []
        """Saved shards that each get a thread to load them, while the model is loading."""
        self._swept: set[WatchedRoot] = set()
        self._mount_table, self._zone = MountTable(), follow_time_zone()
        self._surroundings_lock = threading.Lock()
        self._needs_pruning = self._upkeep_is_idle = False
        self._stopping = threading.Event()
        self._wake_indexer = threading.Event()
        self._wake_upkeep = threading.Event()
        self._hints = Hints(self._wake_indexer.set)

    def follow(self, roots: Iterable[Root], config: SyncConfig) -> None:
        """Track exactly these from now on."""
        known = {watched.key: watched for watched in self.all}
        by_root = {}
        for root in roots:
            key = shard_key(root)
            if key not in known:
                known[key] = WatchedRoot(
                    root, self.manifest, self.events, self._models, self._wake_indexer.set
                )
            by_root[root] = known[key]
        everything = list(dict.fromkeys(by_root.values()))
        with self._surroundings_lock:
            self._config = config
            self._follow_mounts(everything)
            self._cover(everything)
            self._by_root, self.all = by_root, everything
        for watched in set(known.values()).difference(everything):
            self.maintenance.retire(watched)
        for watched in everything:
            if watched.key in self._large_keys:
                self._large_keys.remove(watched.key)
                threading.Thread(target=watched.try_step, name="load", daemon=True).start()
        self._needs_pruning = True
        self._wake_indexer.set()

    def of(self, collection: Collection) -> list[tuple[Root, WatchedRoot]]:
        """Empty if the collection was removed a moment ago."""
        known = self._by_root
        return [(root, known[root]) for root in collection.roots if root in known]

    def uses_events(self, watched: WatchedRoot) -> bool:
        return watched.dirty.watches is not None and self.events.fault is None

    def freshen(
        self,
        wanted: Sequence[WatchedRoot],
        seconds: float | None = None,
        prefixes: Sequence[str | None] = (),
    ) -> list[str]:
        """Index what was written before this call. Returns warnings where that fell short.

        `prefixes` has, for each, the start of the paths that matter, or None if none does. It
        spares a sweep the rest.
        """
        tickets = self._mark(wanted, prefixes)
        deadline = time.monotonic() + (self._config.wait_seconds if seconds is None else seconds)
        behind = [
            watched
            for watched, ticket in zip(wanted, tickets, strict=True)
            if (watched.is_first_build and watched.backlog > LONG_BUILD_FILES)
            or not watched.catch_up(ticket, deadline)
        ]
        warnings = []
        if behind:
            files = sum(watched.backlog for watched in behind)
            left = f" ({files} files to go)" if files else ""
            warnings.append(f"Still indexing{left}; this answer may miss recent changes")
        if any(watched.fault for watched in wanted):
            warnings.append("A collection cannot be read and is left out; see `recall status`")
        if any(watched.unread for watched in wanted):
            warnings.append(
                "Some files cannot be read, so this answer may be out of date; see `recall status`"
            )
        return warnings

    def complete(self, wanted: Sequence[WatchedRoot], report: Callable[[Progress], None]) -> None:
        """Like `freshen`, for as long as it takes."""
        started = time.monotonic()
        for watched, ticket in zip(wanted, self._mark(wanted), strict=True):
            while not watched.catch_up(ticket, time.monotonic() + PROGRESS_SECONDS):
                if time.monotonic() - started > QUIET_PROGRESS_SECONDS:
                    size = watched.round_size
                    report(Progress("Indexing files", size - watched.backlog, size))

    def purge(self, wanted: Sequence[WatchedRoot]) -> None:
        """Leave nothing in their index files that is not in their folders now."""
        self.complete(wanted, lambda progress: None)
        for watched in wanted:
            self.maintenance.purge(watched)

    def wake(self) -> None:
        """Has what is marked indexed in the background, now."""
        self._wake_indexer.set()

    def model_changed(self) -> None:
        for watched in self.all:
            watched.note_new_model()

    def start(self) -> None:
        self._large_keys = self.manifest.read_ahead()
        self._spawn("index", self._index, self._wake_indexer)
        self._spawn("watch", self._watch, threading.Event())
        self._spawn("upkeep", self._optimise, self._wake_upkeep, low=True)

    def stop(self) -> None:
        self._stopping.set()
        for watched in self.all:
            self.maintenance.save_if_changed(watched)

    def _mark(
        self, wanted: Sequence[WatchedRoot], prefixes: Sequence[str | None] = ()
    ) -> list[int]:
        self._check_surroundings()
        self.events.barrier()
        for watched in wanted:
            watched.check_root()
            if watched.dirty.watches:
                watched.check_silent_paths()
        pairs = zip(wanted, prefixes or [ROOT] * len(wanted), strict=True)
        return [watched.ticket_for_now(prefix) for watched, prefix in pairs]

    def _check_surroundings(self) -> None:
        """Mounts and the time zone change what the index should say, and send no file event."""
        with self._surroundings_lock:
            if self._mount_table.reload_if_changed():
                self._follow_mounts(self.all)
                self._cover(self.all)
            if (zone := follow_time_zone()) != self._zone:
                self._zone = zone
                for watched in self.all:
                    watched.dirty.add([ROOT])

    def _follow_mounts(self, everything: list[WatchedRoot]) -> None:
        for watched in everything:
            watched.check_mounts(mounts_of(watched.root.path, self._mount_table.mounts or []))
        self._swept = {t for t in everything if not _trusts_events(t, self._config)}

    def _cover(self, everything: list[WatchedRoot]) -> None:
        wanted = (w for w in everything if w not in self._swept and not w.has_too_many_folders)
        self.events.cover({watched.dirty: watched.most_watches for watched in wanted})
        if not HAS_INOTIFY:
            hinted = everything if self._config.mode != "sweep" else []
            self._hints.cover({each.dirty: each.path for each in hinted if each.is_present})

    def _spawn(
        self, name: str, work: Callable[[], float], wake: threading.Event, low: bool = False
    ) -> None:
        """`work` says how long to wait for its next turn, unless woken."""

        def loop() -> None:
            if low:
                lower_thread_priority()
            while not self._stopping.is_set():
                wake.clear()
                try:
                    wake.wait(work())
                except BaseException:  # A panic in the extension is not an Exception.
                    log.exception("the %s thread failed", name)
                    self._stopping.wait(5)

        threading.Thread(target=loop, name=name, daemon=True).start()

    def _index(self) -> float:
        """One step for each root in turn, so a flood in one does not starve the others."""
        if self._needs_pruning:
            self._needs_pruning = False
            self.manifest.keep_only({watched.key for watched in self.all})
        for watched in self.all:
            if watched.is_behind and watched.try_step():
                self._wake_indexer.set()
            self.maintenance.tend(watched)
        if self._upkeep_is_idle and self._has_upkeep():
            self._wake_upkeep.set()
        is_busy = self._has_upkeep() or any(watched.is_behind for watched in self.all)
        return TICK_SECONDS if is_busy else IDLE_SECONDS

    def _optimise(self) -> float:
        self.maintenance.optimise(self.all)
        self._upkeep_is_idle = True  # First, so that a change from here on wakes this thread.
        if self._has_upkeep():
            self._upkeep_is_idle = False
        return IDLE_SECONDS if self._upkeep_is_idle else TICK_SECONDS

    def _has_upkeep(self) -> bool:
        return any(map(self.maintenance.is_pending, self.all))

    def _watch(self) -> float:
        self._check_surroundings()
        changed = self.events.barrier()
        with self._surroundings_lock:
            self._cover(self.all)
        now = time.time()
        for watched in self.all:
            pause = self._config.sweep_seconds * max(1.0, watched.sweep_cost / CHEAP_SWEEP_SECONDS)
            if not watched.is_behind and abs(now - watched.last_sweep) > pause:
                watched.check_root()
                watched.dirty.add([ROOT])
            if watched.is_behind:
                self._wake_indexer.set()
        return FLOOD_WATCH_SECONDS if changed >= FLOOD_PATHS else WATCH_SECONDS


def _trusts_events(watched: WatchedRoot, config: SyncConfig) -> bool:
    """The barrier needs inotify's ordering, and a link's target may lie where nothing watches."""
    if watched.root.follow_symlinks or config.mode == "sweep" or not HAS_INOTIFY:
        return False
    return config.mode == "events" or (bool(watched.mounts) and not watched.mounts[0].is_remote)


def lower_thread_priority() -> None:
    if sys.platform == "linux":  # Elsewhere a priority belongs to the whole process.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
