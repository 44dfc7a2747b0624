"""Reading and writing one file that other programs may be writing too."""

from __future__ import annotations

import os
import posixpath
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from recalld.base import in_place
from recalld.base.decoding import decode
from recalld.base.errors import Conflict, InvalidRequest
from recalld.base.new_file import new_file, remove_abandoned
from recalld.text.files import other_writers
from recalld.text.files.folder import LARGEST_FILE, Folder, split_relative
from recalld.text.files.other_writers import Writers
from recalld.text.files.pending_edit import PendingEdit, note_late_bytes

WAIT_SECONDS = 3.0
"""For another program to finish with a file."""
POLL_SECONDS = 0.01

_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
_locks_lock = threading.Lock()


def locked(folder: Folder, relative: str) -> AbstractContextManager[object]:
    """Keeps the daemon's other writers off a file. Re-entrant; every write takes it."""
    path = "/".join((str(folder.root), *split_relative(relative))).casefold()
    with _locks_lock:
        return _locks.setdefault(path, threading.RLock())


class SharedFile:
    """Locked against the daemon's other writers. A write that returns False did nothing."""

    def __init__(self, folder: Folder, relative: str, *, wait: bool = True) -> None:
        self.folder, self.relative = folder, relative
        self._patience = WAIT_SECONDS if wait else 0.0
        self._name = posixpath.basename(relative)
        self._lock = locked(folder, relative)
        # From before the lock, so that callers who queue for a busy file do not each wait in full.
        self._deadline = time.monotonic() + self._patience

    def __enter__(self) -> SharedFile:
        self._lock.__enter__()
        self._deadline = max(self._deadline, time.monotonic() + self._patience / 10)
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.__exit__(None, None, None)

    def await_save(self) -> None:
        """Only a guess says that a save is under way, so in the end this goes ahead regardless."""
        with suppress(FileNotFoundError), self.folder.parent(self.relative) as (parent, name):
            listings = self.folder.listings
            others = listings.of(parent, _tidied) if listings else _tidied(parent)
            is_under_way = other_writers.is_being_saved(parent, name, others)
            while is_under_way and self._pause():
                is_under_way = other_writers.is_being_saved(parent, name)

    def is_being_saved(self) -> bool:
        with suppress(FileNotFoundError), self.folder.parent(self.relative) as (parent, name):
            return other_writers.is_being_saved(parent, name)
        return False

    def await_close(self) -> None:
        """Returns once nobody is saving it."""
        self.read(lambda descriptor: os.pread(descriptor, 1, 0))

    def read(
        self, take: Callable[[int], bytes] | None = None, after_writing: bool = False
    ) -> bytes | None:
        """The bytes once nobody is saving it, or None if it is missing."""
        if after_writing:
            self._deadline = time.monotonic() + WAIT_SECONDS
        was_missing = False
        while True:
            self.await_save()
            with self._opened(os.O_RDONLY) as descriptor:
                if descriptor is None:
                    if was_missing:
                        return None
                    was_missing = True  # A save may have begun only now: look for it once more.
                    continue
                with other_writers.reading(descriptor, self._name) as writers:
                    is_late = time.monotonic() >= self._deadline
                    if writers is not Writers.OVERWRITING or (after_writing and is_late):
                        data = take(descriptor) if take else self._whole(descriptor)
                        if data or is_late or not self.is_being_saved():
                            return data
            if not self._pause() and is_late:
                raise self._busy()

    def create(self, data: bytes, mode: int = 0o666) -> bool:
        with (
            _refusing_links(self.relative),
            _naming(self.relative),
            self.folder.parent(self.relative, create=True) as (parent, name),
        ):
            if self.folder.stat(self.relative):
                return False
            with new_file(parent, data, mode) as file:
                if os.geteuid() == 0:  # It must stay writable by the agent that owns the folder.
                    owner = os.fstat(parent)
                    with suppress(OSError):
                        os.fchown(file.descriptor, owner.st_uid, owner.st_gid)
                return file.link(name)

    def create_or_fail(self, data: bytes) -> bool:
        """Like `create`, but a name that is taken by anything except a file is an error."""
        if self.create(data):
            return True
        found = self.folder.stat(self.relative)
        if found and not stat.S_ISREG(found.st_mode):
            raise _link_error(self.relative)
        return False

    def append(self, data: bytes, old: bytes | None = None) -> bool:
        """With `old`, only if the file is still that and some whole lines more."""
        with self._writing() as descriptor:
            if descriptor is None:
                return False
            if old is not None:
                found = self._whole(descriptor)
                is_whole = found == old or found.rstrip(b"\0").endswith((b"\n", b"\r"))
                if not (found.startswith(old) and is_whole):
                    return False
            check_size(os.fstat(descriptor).st_size + len(data), self.relative)
            in_place.write_at_end(descriptor, data)
            return True

    def overwrite(self, old: bytes, new: bytes, line_end: bytes, pending: Path) -> bool:
        """Replace `old`, if the file still starts with it. `pending` stays if it is left torn."""
        PendingEdit.of(self.folder, self.relative, old, new, line_end).write(pending)
        is_torn = False
        try:
            with self._writing(shrinks=len(new) < len(old)) as descriptor:
                if descriptor is None or not (found := self._whole(descriptor)).startswith(old):
                    return False
                if late := found[len(old) :]:
                    note_late_bytes(pending, late)
                try:
                    in_place.overwrite(descriptor, old, new, line_end)
                except BaseException:
                    is_torn = self._whole(descriptor) != found
                    raise
                return True
        finally:
            if not is_torn:
                pending.unlink()

    def finish_interrupted(self, file: Path) -> None:
        """If someone has changed the torn file since, the old text goes into a conflict copy."""
        if not file.exists():
            return
        pending, found = PendingEdit.read(file), self.read()
        repaired = pending.repaired(found or b"")
        if found is not None and repaired is not None and repaired != found:
            self._repair(found, repaired, pending.line_end)
        elif found is not None and repaired is None:
            untouched = count_lines(pending.old) & count_lines(pending.new)
            if untouched - count_lines(found):
                stem, ending = posixpath.splitext(self.relative)
                copy = f"{stem} (conflicted copy {time.strftime('%Y-%m-%d %H%M%S')}){ending}"
                was = self.folder.stat(self.relative)
                SharedFile(self.folder, copy).create(
                    pending.old, was.st_mode & 0o666 if was else 0o600
                )
        file.unlink()

    def _repair(self, found: bytes, repaired: bytes, line_end: bytes) -> None:
        with self._writing(shrinks=len(repaired) < len(found)) as descriptor:
            if descriptor is None or not self._whole(descriptor).startswith(found):
                raise Conflict(f"{self.relative} keeps changing; try again")
            in_place.overwrite(descriptor, found, repaired, line_end)

    @contextmanager
    def _writing(self, shrinks: bool = False) -> Iterator[int | None]:
        """A descriptor that nobody else writes through, or None if the file is missing.

        Programs that only append are no obstacle, unless it shrinks: its end would be cut off.
        """
        harmless = [Writers.NONE] if shrinks else [Writers.NONE, Writers.APPENDING]
        while True:
            with _naming(self.relative), self._opened(os.O_RDWR) as descriptor:
                if descriptor is None:
                    yield None
                    return
                with other_writers.writing(descriptor, self._name) as writers:
                    if is_free := writers in harmless:
                        yield descriptor
                if is_free:
                    in_place.flush_to_disk(descriptor)
                    return
            if not self._pause():
                raise self._busy()

    @contextmanager
    def _opened(self, flags: int) -> Iterator[int | None]:
        try:
            descriptor = self.folder.open(self.relative, flags)
        except FileNotFoundError:
            descriptor = None
        try:
            yield descriptor
        finally:
            if descriptor is not None:
                os.close(descriptor)

    def _whole(self, descriptor: int) -> bytes:
        size = os.fstat(descriptor).st_size
        check_size(size, self.relative)
        return os.pread(descriptor, size, 0)

    def _pause(self) -> bool:
        """False once the time for waiting is up."""
        if time.monotonic() >= self._deadline:
            return False
        time.sleep(POLL_SECONDS)
        return True

    def _busy(self) -> Conflict:
        return Conflict(
            f"Another program has {self.relative} open for writing, so it was left as it is; "
            "try again once that program has closed it"
        )


def _tidied(parent: int) -> list[str]:
    """What may belong to a save in a folder, once our own leftovers are gone."""
    remove_abandoned(parent)
    return other_writers.possible_saves(parent)


def count_lines(data: bytes) -> Counter[str]:
    return Counter(filter(None, map(str.strip, decode(data).split("\n"))))


@contextmanager
def _naming(relative: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = relative, None
        raise


@contextmanager
def _refusing_links(relative: str) -> Iterator[None]:
    """`Folder` takes a link for a missing file, which makes no sense while creating one."""
    try:
        yield
    except FileNotFoundError:
        raise _link_error(relative) from None


def _link_error(relative: str) -> InvalidRequest:
    return InvalidRequest(
        f"Cannot write {relative}: it, or a folder on the way, is a link or a special file; "
        "replace that, or write elsewhere"
    )


def check_size(size: int, relative: str) -> None:
    if size > LARGEST_FILE:
        raise InvalidRequest(
            f"{relative} would be over the limit of {LARGEST_FILE >> 20} MiB; split it"
        )
