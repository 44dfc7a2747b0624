"""Where one source's disk may differ from its index, and which of its folders are watched."""

import threading
from collections.abc import Iterable

ROOT = ""


class DirtyPaths:
    """Each mark gets a ticket, so that a search can wait for just the marks made before it."""

    def __init__(self) -> None:
        self.ticket = 1
        self.has_spare_watches = False
        """Some watched folders are gone."""
        self._lock = threading.Lock()
        self._paths = {ROOT}
        self._watched: set[str] = set()
        self._unwatched: set[str] = set()
        self._is_walking = False

    @property
    def has_unwatched(self) -> bool:
        return bool(self._unwatched)

    @property
    def folder_count(self) -> int:
        return len(self._watched) + len(self._unwatched)

    def folders(self) -> set[str]:
        with self._lock:
            return self._watched | self._unwatched

    def unwatched(self) -> set[str]:
        with self._lock:
            return set(self._unwatched)

    def add(self, paths: Iterable[str]) -> None:
        with self._lock:
            self._paths.update(paths)
            self.ticket += 1

    def ticket_for_now(self) -> int:
        """Also covers the folders that send no events yet, even those that a walk is finding."""
        with self._lock:
            if self._unwatched or self._is_walking:
                self._paths |= {ROOT} if ROOT in self._unwatched else self._unwatched
                self.ticket += 1
            return self.ticket

    def begin_walk(self) -> tuple[int, list[str]]:
        """The latest ticket, and the marked paths that no other marked path covers."""
        with self._lock:
            paths, self._paths = self._paths, set()
            ticket, self._is_walking = self.ticket, True
        if ROOT in paths:
            return ticket, [ROOT]
        return ticket, [path for path in paths if not _is_below(path, paths)]

    def end_walk(self, paths: list[str], found: list[str]) -> None:
        """`found` are all the folders that exist at or below `paths`."""
        with self._lock:
            walked = {path for path in paths if path in self._watched or path in self._unwatched}
            present = set(found)
            if walked:
                for known in (self._watched, self._unwatched):
                    if gone := _at_or_below(known - present, walked):
                        known -= gone
                        self.has_spare_watches = True
            discovered = present - self._watched - self._unwatched
            self._unwatched |= discovered
            # For a ticket drawn during the walk: these may have been listed before it was.
            self._paths |= discovered
            self._is_walking = False

    def lose_watches(self, folders: set[str]) -> None:
        """A watch stays with the old folder when that is moved, deleted or replaced."""
        with self._lock:
            if tops := folders & self._watched:
                lost = _at_or_below(self._watched, tops)
                self._watched -= lost
                self._unwatched |= lost

    def gain_watches(self, folders: set[str]) -> None:
        """Exactly these are watched now. What happened in one before that needs one more look."""
        with self._lock:
            self._unwatched |= self._watched - folders
            if gained := self._unwatched & folders:
                self._paths |= gained
                self.ticket += 1
            self._watched = (self._watched & folders) | gained
            self._unwatched -= gained
            self.has_spare_watches = self._watched != folders


def _at_or_below(paths: set[str], folders: set[str]) -> set[str]:
    if ROOT in folders:
        return set(paths)
    return {path for path in paths if path in folders or _is_below(path, folders)}


def _is_below(path: str, folders: set[str]) -> bool:
    while path:
        path = path.rpartition("/")[0]
        if path in folders:
            return True
    return False
