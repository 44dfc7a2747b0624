"""All tracked sources, and the threads that keep them fresh."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from recalld.base.days import follow_time_zone
from recalld.base.instance import Instance
from recalld.base.priority import lower_thread_priority
from recalld.config.schema import SyncConfig
from recalld.engine.access.scope import Collection, Source
from recalld.engine.index.catalog import Catalog
from recalld.engine.index.dirty_paths import ROOT
from recalld.engine.index.events import Events
from recalld.engine.index.maintenance import Maintenance
from recalld.engine.index.mounts import MountTable, mounts_of
from recalld.engine.index.watched_folder import WatchedFolder, shard_key
from recalld.engine.index.watcher import cookie_folder
from recalld.engine.models.loader import ModelLoader
from recalld.protocol.base import Progress

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
WATCH_SECONDS = 1.0
IDLE_SECONDS = 10.0
CHEAP_SWEEP_SECONDS = 0.03
"""A sweep that takes longer is repeated that much less often."""
LONG_BUILD_FILES = 5000
MOST_WATCHES_PER_GROUP = 2000
"""A group with more folders is swept, so that it cannot use up everyone's watches and time."""
PROGRESS_SECONDS = 0.2
QUIET_PROGRESS_SECONDS = 1.0


class Indexer:
    def __init__(self, instance: Instance, models: ModelLoader) -> None:
        self.catalog = Catalog(instance.index_dir)
        self.maintenance = Maintenance(self.catalog)
        self._cookies = cookie_folder(instance)
        self.events = Events(self._cookies, lambda: self.all)
        self.all: list[WatchedFolder] = []
        self._models = models
        self._config = SyncConfig()
        self._by_source: dict[Source, WatchedFolder] = {}
        self._swept: set[WatchedFolder] = set()
        self._mount_table, self._zone = MountTable(), follow_time_zone()
        self._surroundings_lock = threading.Lock()
        self._needs_pruning = self._upkeep_is_idle = False
        self._stopping = threading.Event()
        self._wake_indexer = threading.Event()
        self._wake_watcher = threading.Event()
        self._wake_upkeep = threading.Event()

    def follow(self, sources: Iterable[Source], config: SyncConfig) -> None:
        """Track exactly these from now on."""
        known = {watched.key: watched for watched in self.all}
        by_source = {}
        for source in sources:
            key = shard_key(source)
            if key not in known:
                known[key] = WatchedFolder(
                    source, self.catalog, self._models, self._wake_indexer.set
                )
            by_source[source] = known[key]
        everything = list(dict.fromkeys(by_source.values()))
        with self._surroundings_lock:
            self._config = config
            self._follow_mounts(everything)
            self._by_source, self.all = by_source, everything
        self._needs_pruning = True
        self._wake_indexer.set()

    def of(self, collection: Collection) -> list[tuple[Source, WatchedFolder]]:
        """Empty if the collection was removed a moment ago."""
        known = self._by_source
        return [(source, known[source]) for source in collection.sources if source in known]

    def uses_events(self, watched: WatchedFolder) -> bool:
        return self._is_to_watch(watched) and self.events.fault is None

    def freshen(self, wanted: Sequence[WatchedFolder], seconds: float | None = None) -> list[str]:
        """Index what was written before this call. Returns warnings where that fell short."""
        tickets = self._mark(wanted)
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

    def complete(self, wanted: Sequence[WatchedFolder], report: Callable[[Progress], None]) -> None:
        """Like `freshen`, for as long as it takes."""
        started = time.monotonic()
        for watched, ticket in zip(wanted, self._mark(wanted), strict=True):
            while not watched.catch_up(ticket, time.monotonic() + PROGRESS_SECONDS):
                if time.monotonic() - started > QUIET_PROGRESS_SECONDS:
                    size = watched.round_size
                    report(Progress("Indexing files", size - watched.backlog, size))

    def model_changed(self) -> None:
        for watched in self.all:
            watched.note_new_model()

    def start(self) -> None:
        shutil.rmtree(self._cookies, ignore_errors=True)
        self._spawn("index", self._index, self._wake_indexer)
        self._spawn("watch", self._watch, self._wake_watcher)
        self._spawn("upkeep", self._optimise, self._wake_upkeep, low=True)

    def stop(self) -> None:
        self._stopping.set()
        self.events.stop()
        shutil.rmtree(self._cookies, ignore_errors=True)
        for watched in self.all:
            self.maintenance.save_if_changed(watched)

    def _mark(self, wanted: Sequence[WatchedFolder]) -> list[int]:
        self._check_surroundings()
        self.events.barrier()
        for watched in wanted:
            watched.check_root()
            if watched in self._swept:
                watched.dirty.add([ROOT])
            else:
                watched.check_silent_paths()
        return [watched.dirty.ticket_for_now() for watched in wanted]

    def _check_surroundings(self) -> None:
        """Mounts and the time zone change what the index should say, and send no file event."""
        with self._surroundings_lock:
            if self._mount_table.reload_if_changed():
                self._follow_mounts(self.all)
            if (zone := follow_time_zone()) != self._zone:
                self._zone = zone
                for watched in self.all:
                    watched.dirty.add([ROOT])

    def _follow_mounts(self, everything: list[WatchedFolder]) -> None:
        for watched in everything:
            watched.check_mounts(mounts_of(watched.source.root, self._mount_table.mounts or []))
        self._swept = {t for t in everything if not _trusts_events(t, self._config)}

    def _is_to_watch(self, watched: WatchedFolder) -> bool:
        return watched not in self._swept and not (
            watched.dirty.folder_count > MOST_WATCHES_PER_GROUP and watched.source.is_in_groups
        )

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
        """One step for each source in turn, so a flood in one does not starve the others."""
        if self._needs_pruning:
            self._needs_pruning = False
            self.catalog.keep_only({watched.key for watched in self.all})
        for watched in self.all:
            if watched.is_behind and watched.try_step():
                self._wake_indexer.set()
            if watched.dirty.has_unwatched and self._is_to_watch(watched):
                self._wake_watcher.set()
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
        self.events.barrier()
        self.events.cover([watched for watched in self.all if self._is_to_watch(watched)])
        now = time.time()
        for watched in self.all:
            pause = self._config.sweep_seconds * max(1.0, watched.sweep_cost / CHEAP_SWEEP_SECONDS)
            if not watched.is_behind and abs(now - watched.last_sweep) > pause:
                watched.check_root()
                watched.dirty.add([ROOT])
            if watched.is_behind:
                self._wake_indexer.set()
        return WATCH_SECONDS


def _trusts_events(watched: WatchedFolder, config: SyncConfig) -> bool:
    """The barrier needs inotify's ordering, and a link's target may lie where nothing watches.

    Only Linux has a table of mounts.
    """
    if watched.source.follow_symlinks or config.mode == "sweep":
        return False
    return config.mode == "events" or (bool(watched.mounts) and not watched.mounts[0].is_remote)
