"""One root with its shard, and the steps that bring the shard up to date."""

import hashlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from recalld.base import _core
from recalld.base.stamps import identity_of
from recalld.engine.access.scope import Root
from recalld.engine.index.dirty_paths import ROOT, DirtyPaths
from recalld.engine.index.events import Events
from recalld.engine.index.manifest import Manifest
from recalld.engine.index.mounts import Mount
from recalld.engine.models.loader import ModelLoader
from recalld.text.files.folder import LARGEST_FILE

log = logging.getLogger(__name__)

BATCH_BYTES = 6 << 20
EMBEDDING_BATCH = 512
EVERYTHING = 1 << 40
MOST_CHECKED_FILES = 1000
"""With more hard-linked files, a sweep is quicker than a look at each."""
MOST_WATCHES_PER_GROUP = 2000
"""A group with more folders is swept, so that it cannot use up everyone's watches and time."""
MOST_VIEWS = 16
QUICK_SEGMENTS = 4
QUICK_SEGMENT_UNITS = 500

# The cold tier. A change here needs a new manifest format.
_ARCHIVED = _core.Globs(["**/archive/**"])
_AGEING = _core.Globs(["**/daily-log.md", "**/conversations/*[0-9]*", "sessions/*"])

MEMORY_FILES = _core.Globs(
    [
        "**/{MEMORY,CLAUDE,CLAUDE.local,AGENTS,SOUL,USER,IDENTITY,TOOLS,HEARTBEAT}.md",
        "**/memory/**",
        "{context,notes,conversations,sessions,archive}/**",
    ]
)
"""People often keep these out of git, so no `.gitignore` keeps them out of the index."""


def shard_key(root: Root) -> str:
    """Not the collection's name, so that renaming one rebuilds nothing."""
    rules = root.path, root.patterns, root.ignore, root.follow_symlinks, root.fenced_off
    return hashlib.sha256(ascii([*map(str, rules), root.gitignore]).encode()).hexdigest()[:12]


class WatchedRoot:
    """Whichever thread needs the shard fresh does the work; others wait for it."""

    def __init__(
        self,
        root: Root,
        manifest: Manifest,
        events: Events,
        models: ModelLoader,
        on_change: Callable[[], None],
    ) -> None:
        self.root = root
        self.key = shard_key(root)
        self.path = str(root.path)
        self.shard = _core.Shard(
            root.path,
            _core.Globs(root.patterns),
            _core.Globs(root.ignore),
            _ARCHIVED,
            _AGEING,
            root.follow_symlinks,
            root.fenced_off,
            LARGEST_FILE,
            MEMORY_FILES if root.gitignore else None,
        )
        self.dirty = DirtyPaths()
        self.most_watches = MOST_WATCHES_PER_GROUP if root.is_in_groups else EVERYTHING
        self.has_too_many_folders = False
        self.is_present = False
        """Whether the root can be read. While not, the shard is kept but not searched."""
        self.fault: str | None = None
        self.unread: list[str] = []
        """Where a read failed, so that the shard holds what was there before."""
        self.mounts: list[Mount] = []
        self._linked: set[str] = set()
        self.backlog = 0
        self.round_size = 0
        self.tally: Counter[str] = Counter()
        """Files new, updated and removed since the last `update`."""
        self.embedded = 0
        self.last_sweep = 0.0
        self.sweep_cost = 0.0
        self.version = 0
        """Grows with every change to the shard."""
        self.changed_at = 0.0
        self._views: dict[Hashable, _core.Shard] = {}
        self.is_restamped = False
        """Files were read and found as they were. That is saved at the latest on stopping."""
        self.generation = 0
        self.is_first_build = True
        self._manifest, self._models, self._on_change = manifest, models, on_change
        self._events = events
        self._identity = identity_of(self.path)
        self.is_loaded = False
        self._may_lack_vectors = True
        self._unembedded_segments = 0
        self._turn = threading.Condition()
        self._is_working = False
        self._round_ticket = self._applied_ticket = 0

    @property
    def is_behind(self) -> bool:
        return self._applied_ticket < self.dirty.ticket

    @property
    def is_unfinished(self) -> bool:
        """Unlike `is_behind`, not true merely because a sweep is due."""
        return self._applied_ticket == 0 or self.backlog > 0

    def view(self, key: Hashable, admits: Callable[[_core.File], bool]) -> _core.Shard:
        """The shard with only some of its files. It is kept under `key` until the next change."""
        views = self._views  # Taken first, so that a view from before a change is never kept.
        if (view := views.get(key)) is None:
            if len(views) >= MOST_VIEWS:
                views.clear()
            view = views[key] = self.shard.only(list(filter(admits, self.shard.files(""))))
        return view

    def check_root(self) -> None:
        """A root that appears, goes or is replaced sends no event."""
        identity = identity_of(self.path)
        # Until the first walk has ended, nothing is known that could be outdated.
        is_outdated = self.last_sweep > 0 and (identity is not None) != self.is_present
        if identity != self._identity or is_outdated:
            self._identity = identity
            self.dirty.add([ROOT])

    def check_mounts(self, mounts: list[Mount]) -> None:
        """Watches stay with the folders that a mount has covered."""
        if mounts != self.mounts:
            self.mounts = mounts
            self.dirty.add([ROOT])

    def check_silent_paths(self) -> None:
        """Marks what can have changed without an event for its path."""
        paths, files = list(self.unread), list(self._linked)
        for mount in self.mounts[1:]:
            relative = str(mount.point.relative_to(self.root.path))
            if mount.is_remote:
                paths.append(relative)
            elif self.shard.file(relative):
                files.append(relative)
        if len(files) > MOST_CHECKED_FILES:
            paths = [ROOT]
        elif files:
            try:
                paths += self.shard.differing(files)
            except OSError:
                paths = [ROOT]
        if paths:
            self.dirty.add(paths)

    def ticket_for_now(self, prefix: str | None) -> int:
        folder = prefix and prefix.rpartition("/")[0]
        # A folder in another letter case would be found on a Mac, and be indexed a second time.
        if folder and not self.dirty.watches and not self.shard.files(folder):
            folder = ROOT
        return self.dirty.ticket_for_now(folder)

    def catch_up(self, ticket: int, deadline: float) -> bool:
        """Apply the marks up to `ticket`. False if the deadline came first."""
        while self._applied_ticket < ticket:
            with self._turn:
                while self._is_working and self._applied_ticket < ticket:
                    if not self._turn.wait(max(0.0, deadline - time.monotonic())):
                        return False
            if self._applied_ticket < ticket:
                self.try_step()
            if time.monotonic() > deadline:
                break
        return self._applied_ticket >= ticket

    def try_step(self) -> bool:
        """One bounded step. False if another thread is taking one."""
        with self._turn:
            if self._is_working:
                return False
            self._is_working = True
        try:
            self._step()
        except BaseException:
            self.dirty.add([ROOT])  # The marks that the step took are not applied.
            raise
        finally:
            with self._turn:
                self._is_working = False
                self._turn.notify_all()
        return True

    def embed(self, most_segments: int = EVERYTHING, largest: int = EVERYTHING) -> int:
        """Give vectors to the newest segments that lack the current model's. Says to how many."""
        self._models.first_load_done.wait()
        for done in range(most_segments):
            model = self._models.current
            job = model and self.shard.begin_embedding(model.fingerprint, model.dimensions, largest)
            if not model or not job:
                return done
            try:
                while model is self._models.current and (texts := job.texts(EMBEDDING_BATCH)):
                    job.extend(model.table, *model.tokenize(texts))
            finally:
                embedded = self.shard.end_embedding(job)
                with self._turn:
                    self.embedded += embedded
                self.note_change()
        return most_segments

    def note_new_model(self) -> None:
        self._may_lack_vectors = True
        self.dirty.add([])
        self.note_change()

    def note_change(self) -> None:
        self.version += 1
        self._views = {}
        self.changed_at = time.monotonic()
        self._on_change()

    def _step(self) -> None:
        if not self.is_loaded:
            self.generation = self._manifest.load(self.key, self.shard)
            self.is_loaded, self.is_first_build = True, self.generation == 0
            self.note_change()
        try:
            if not self.backlog:
                self._scan()
            if self.backlog:
                self._absorb()
            if self._may_lack_vectors and not self.backlog:
                # A small memory is whole at the next search; upkeep does a large one.
                self._may_lack_vectors = False
                self.embed(QUICK_SEGMENTS, QUICK_SEGMENT_UNITS)
        except (OSError, RuntimeError) as error:
            missing = isinstance(error, FileNotFoundError | NotADirectoryError)
            fault = None if missing else getattr(error, "strerror", None) or str(error)
            if fault and fault != self.fault:
                log.warning("cannot index %s: %s", self.path, fault)
            self.is_present, self.fault, self.backlog = False, fault, 0
            self.last_sweep = time.time()
        if not self.backlog:
            self.unread = self.shard.unread() if self.is_present else []
            self._applied_ticket, self.is_first_build = self._round_ticket, False

    def _scan(self) -> None:
        self._round_ticket, paths, watches = self.dirty.begin_walk()
        if not self.is_present:
            paths = [ROOT]
        started = time.monotonic()
        folders, linked, self.backlog = self.shard.scan(paths, watches)
        if ROOT not in paths and not self._linked.issuperset(linked):
            # A new hard link: only a sweep finds the file's other names.
            paths = [ROOT]
            folders, linked, self.backlog = self.shard.scan(paths, watches)
        if ROOT in paths:
            self._linked = set(linked)
            self.has_too_many_folders = folders > self.most_watches
            self.last_sweep, self.sweep_cost = time.time(), time.monotonic() - started
        elif self._linked:
            self._linked = self._linked.difference(paths).union(linked)
        self.round_size, self.is_present, self.fault = self.backlog, True, None
        if watches and (shortfall := watches.shortfall()):
            # Searches that began during the walk relied on the watches, and need another.
            is_over_limit, reason = shortfall
            self.has_too_many_folders |= is_over_limit
            self._events.give_up(self.dirty, None if is_over_limit else reason)
            self._scan()
        elif self.backlog > 1:
            self._on_change()

    @contextmanager
    def _embedding(self, segments: int) -> Iterator[None]:
        """That many are embedded meanwhile, each on a thread."""
        with ThreadPoolExecutor(max(segments, 1), "embed") as pool:
            results = pool.map(self.embed, [1] * segments)
            yield
            list(results)

    def _absorb(self) -> None:
        # The last batch is embedded while this one is read, so that no core waits for another.
        with self._embedding(self._unembedded_segments):
            new, updated, removed, remaining, segments = self.shard.absorb(BATCH_BYTES)
        self.tally.update(new=new, updated=updated, removed=removed)
        self._unembedded_segments = segments if remaining else 0
        if segments and not remaining:
            with self._embedding(segments - 1):
                self.embed(1)
        # Every sweep tries an unreadable file again, which must not count as work for ever.
        if new or updated or removed:
            self.note_change()
        else:
            self.is_restamped, self._views = True, {}
        self.backlog = remaining
        if remaining:
            self._on_change()
