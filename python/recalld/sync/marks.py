"""Where one source's disk may differ from its index, and which of its folders are watched."""

import threading
from collections.abc import Iterable

ROOT = ""


class Marks:
    """Each mark gets a ticket, so that a search can wait for just the marks made before it."""

    def __init__(self) -> None:
        self.ticket = 1
        self._lock = threading.Lock()
        self._paths = {ROOT}
        self._watched: set[str] = set()
        self.unwatched: set[str] = set()
        """Folders that send no events yet. They are looked at before every search instead."""

    def add(self, paths: Iterable[str]) -> None:
        with self._lock:
            self._paths.update(paths)
            self.ticket += 1

    def add_unwatched(self) -> None:
        with self._lock:
            self._paths |= self.unwatched
            self.ticket += 1

    def take(self) -> tuple[int, list[str]]:
        """The latest ticket, and the marked paths that no other marked path covers."""
        with self._lock:
            paths, self._paths = self._paths, set()
            ticket = self.ticket
        return ticket, [path for path in paths if not _is_below(path, paths)]

    def folders(self) -> set[str]:
        with self._lock:
            return self._watched | self.unwatched

    def note_walk(self, paths: list[str], found: list[str]) -> None:
        """`found` are all the folders that exist at or below `paths`."""
        with self._lock:
            walked = {path for path in paths if path in self._watched or path in self.unwatched}
            present = set(found)
            if walked:
                for known in (self._watched, self.unwatched):
                    known -= {f for f in known - present if f in walked or _is_below(f, walked)}
            self.unwatched |= present - self._watched

    def lose_watch(self, folder: str) -> None:
        """A watch stays with the old folder when that is moved, deleted or replaced."""
        with self._lock:
            if folder in self._watched:
                lost = {f for f in self._watched if f == folder or _is_below(f, {folder})}
                self._watched -= lost
                self.unwatched |= lost

    def gain_watches(self, folders: set[str]) -> None:
        """What happened in a folder before its watch began needs one more look."""
        with self._lock:
            self.unwatched |= self._watched - folders
            if gained := self.unwatched & folders:
                self._paths |= gained
                self.ticket += 1
            self._watched = (self._watched & folders) | gained
            self.unwatched -= gained


def _is_below(path: str, folders: set[str]) -> bool:
    while path:
        path = path.rpartition("/")[0]
        if path in folders:
            return True
    return False
