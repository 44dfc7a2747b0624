"""Turns file events into marks, and keeps the watches in step with the folders."""

import logging
import os
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from recalld.base.errors import RecallError
from recalld.engine.index.dirty_paths import ROOT
from recalld.engine.index.watched_folder import WatchedFolder
from recalld.engine.index.watcher import Event, Watcher, WatcherFailed

log = logging.getLogger(__name__)

MODIFIED = 2
"""`watchfiles.Change.modified`."""
SUSPECT_BATCH = 1000
"""The kernel drops events silently when its queue is full, so this many are followed by a sweep."""
SUSPECT_PAUSE_SECONDS = 3.0
LONGEST_BACKOFF_SECONDS = 300.0

Routes = dict[str, list[tuple[WatchedFolder, str]]]
"""For each watched path, the sources that hold that folder, and what each calls it."""
Folders = dict[WatchedFolder, set[str]]


class Events:
    """While there is no working watcher, every folder is unwatched, and so gets swept."""

    def __init__(self, cookies: Path, all_tracked: Callable[[], Sequence[WatchedFolder]]) -> None:
        self.fault: str | None = None
        self._cookies, self._all_tracked = cookies, all_tracked
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self._routes: Routes = {}
        self._covered: Sequence[WatchedFolder] = ()
        self._was_paused = False
        self._last_barrier = self._not_before = self._failed_at = 0.0
        self._backoff = 0.0

    def barrier(self) -> None:
        """Afterwards, every write that finished before the call is marked, or is unwatched."""
        with self._lock:
            self._drain()

    def note_pause(self) -> None:
        """Nobody read the queue meanwhile, and mere opens, which we never see, fill it too."""
        self._was_paused = True

    def cover(self, watched: Sequence[WatchedFolder]) -> None:
        """Watch exactly these sources' folders. Cheap if that is so already."""
        if not watched:
            if self._covered or self.fault:
                self.stop()
        elif time.monotonic() >= self._not_before and (
            watched != self._covered or any(map(_needs_new_watches, watched))
        ):
            self._rewatch(watched)

    def stop(self) -> None:
        with self._lock:
            self._abandon()
            self.fault = None

    def _rewatch(self, watched: Sequence[WatchedFolder]) -> None:
        """watchfiles cannot add a watch, so a new watcher takes over from the old one."""
        started = time.monotonic()
        routes, folders = _plan(watched)
        with self._lock:
            try:
                watcher, routes, folders = self._watch_steady(routes, folders)
            except (OSError, RuntimeError, RecallError, WatcherFailed) as error:
                # Where a folder merely went away meanwhile, the next plan leaves it out.
                if not isinstance(error, FileNotFoundError) and all(map(_folder_identity, routes)):
                    self._fail(f"cannot watch {len(routes)} folders: {error}")
            else:
                self._drain()
                self._close()
                self._watcher, self._routes, self._covered = watcher, routes, list(folders)
                self._last_barrier, self.fault = time.monotonic(), None
                for each in self._all_tracked():
                    each.dirty.gain_watches(folders.get(each, set()))
        now = time.monotonic()
        self._not_before = max(self._not_before, now + 10 * (now - started))

    def _watch_steady(self, routes: Routes, watched: Folders) -> tuple[Watcher, Routes, Folders]:
        """Leaves out, for now, any source whose folders were replaced during the set-up.

        The kernel follows links, so a folder that was one for a moment may have taken over the
        watch of its target, in another source. Its parent's events show that it was replaced.
        """
        while True:
            watcher = Watcher(routes, self._cookies)
            try:
                replaced = (path for kind, path in watcher.barrier() if kind != MODIFIED)
                restless = {each for path in replaced for each, _ in routes.get(path, ())}
            except WatcherFailed:
                watcher.close()
                raise
            if not restless:
                return watcher, routes, watched
            watcher.close()
            routes, watched = _plan([each for each in watched if each not in restless])

    def _drain(self) -> None:
        if self._watcher is None:
            return
        try:
            events = self._watcher.barrier()
        except WatcherFailed as error:
            self._fail(str(error))
            return
        previous, self._last_barrier = self._last_barrier, time.monotonic()
        is_late = self._was_paused or self._last_barrier - previous > SUSPECT_PAUSE_SECONDS
        if is_late or len(events) >= SUSPECT_BATCH:
            log.info("sweeping, since events may have overflowed")
            self._was_paused = False
            for each in self._all_tracked():
                each.dirty.lose_watches({ROOT})
                each.dirty.add([ROOT])
        elif events:
            self._route(events)

    def _route(self, events: list[Event]) -> None:
        changed: dict[WatchedFolder, list[str]] = defaultdict(list)
        displaced: dict[WatchedFolder, set[str]] = defaultdict(set)
        for kind, path in events:
            parent, _, name = path.rpartition("/")
            for each, folder in self._routes.get(parent, ()):
                changed[each].append(f"{folder}/{name}" if folder else name)
            for each, folder in self._routes.get(path, ()):
                changed[each].append(folder)
                if kind != MODIFIED:
                    displaced[each].add(folder)
        for each, folders in displaced.items():
            each.dirty.lose_watches(folders)
        for each, paths in changed.items():
            each.dirty.add(paths)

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
            each.dirty.lose_watches({ROOT})

    def _close(self) -> None:
        if self._watcher is not None:
            self._watcher.close()
        self._watcher, self._routes, self._covered = None, {}, ()


def _needs_new_watches(watched: WatchedFolder) -> bool:
    dirty = watched.dirty
    return dirty.has_spare_watches or (
        dirty.has_unwatched and any(_folder_identity(_path(watched, f)) for f in dirty.unwatched())
    )


def _plan(watched: Sequence[WatchedFolder]) -> tuple[Routes, Folders]:
    """Parents come before their children, so that no replacement goes unseen during the set-up.

    The kernel has one watch for a folder, however it is reached. So a second path to it, such as a
    bind mount, shares the route of the first, and a link gets none.
    """
    routes: Routes = defaultdict(list)
    folders: Folders = {}
    first_paths: dict[tuple[int, int], str] = {}
    for each in watched:
        kept = folders[each] = set()
        for folder in sorted(each.dirty.folders()):
            path = _path(each, folder)
            if (not folder or folder.rpartition("/")[0] in kept) and (
                identity := _folder_identity(path)
            ):
                kept.add(folder)
                routes[first_paths.setdefault(identity, path)].append((each, folder))
    return dict(routes), folders


def _path(watched: WatchedFolder, folder: str) -> str:
    return f"{watched.root}/{folder}" if folder else watched.root


def _folder_identity(path: str) -> tuple[int, int] | None:
    """None unless it is a folder, and no link to one."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISDIR(found.st_mode) else None
