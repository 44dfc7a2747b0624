"""Access to files below a root, in a way that no link can lead out of it."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from recalld.base.errors import InvalidRequest

LARGEST_FILE = 32 << 20
"""Bytes. A larger file is neither indexed nor read."""
LEASE_SECONDS = 1.0
_LONGEST_KEPT = 1.0


class RecentListings:
    """For a command that writes many files, each of which first looks through its folder.

    A listing is kept for some twenty times as long as it took, so that listing takes a fixed share
    of the time however large the folder is.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], tuple[float, list[str]]] = {}

    def of(self, parent: int, list_: Callable[[int], list[str]]) -> list[str]:
        found, started = os.fstat(parent), time.monotonic()
        until, names = self._kept.get((found.st_dev, found.st_ino), (0.0, []))
        if started >= until:
            names = list_(parent)
            until = started + min(20 * (time.monotonic() - started), _LONGEST_KEPT)
            self._kept[found.st_dev, found.st_ino] = until, names
        return names


@dataclass(frozen=True)
class Folder:
    """Each step of a path is opened relative to the one before, so a swap in between is harmless.

    Failures are `OSError`s that carry only the relative path. Unless `follow_links` is set, a
    link counts as a missing file.
    """

    root: Path
    follow_links: bool = False
    fence: Path | None = None
    """If the root lies in this folder, the steps from there to the root follow no link either."""
    listings: RecentListings | None = field(default=None, compare=False)

    def for_many_writes(self) -> "Folder":
        return replace(self, listings=RecentListings())

    @contextmanager
    def directory(self, relative: str = "", *, create: bool = False) -> Iterator[int]:
        """A descriptor of a folder below the root, for `dir_fd` arguments."""
        start = self.fence if self.fence and self.root.is_relative_to(self.fence) else self.root
        parts = [*self.root.parts[len(start.parts) :], *split_relative(relative)]
        with _naming(relative):
            if create:
                start.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(start, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for part in parts:
                with _naming(relative):
                    child = self._enter(descriptor, part, create)
                os.close(descriptor)
                descriptor = child
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def parent(self, relative: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """A descriptor of the folder that holds `relative`, and the name within it."""
        *folders, name = split_relative(relative) or ["."]
        with self.directory("/".join(folders), create=create) as descriptor:
            yield descriptor, name

    def open(self, relative: str, flags: int = os.O_RDONLY, mode: int = 0o644) -> int:
        """A descriptor of a regular file. With `O_CREAT`, missing folders are created too."""
        create = bool(flags & os.O_CREAT)
        with self.parent(relative, create=create) as (folder, name), _naming(relative):
            descriptor = _open_unleased(folder, name, flags | self._link_flag, mode)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise FileNotFoundError(errno.ENOENT, "Not a regular file", relative)
        return descriptor

    def read(self, relative: str) -> bytes:
        with open(self.open(relative), "rb") as file:
            if os.fstat(file.fileno()).st_size > LARGEST_FILE:
                raise OSError(errno.EFBIG, f"Larger than {LARGEST_FILE >> 20} MiB", relative)
            return file.read()

    def stat(self, relative: str) -> os.stat_result | None:
        """None if it is missing. A link that is not followed is reported as itself."""
        try:
            with self.parent(relative) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=self.follow_links)
        except FileNotFoundError:
            return None

    def files(self, relative: str = "") -> list[str]:
        """The sorted names of the regular files directly in a folder; none if it is missing."""
        try:
            with self.directory(relative) as folder, os.scandir(folder) as entries:
                follow = self.follow_links
                return sorted(e.name for e in entries if e.is_file(follow_symlinks=follow))
        except FileNotFoundError:
            return []

    @property
    def _link_flag(self) -> int:
        return 0 if self.follow_links else os.O_NOFOLLOW

    def _enter(self, folder: int, name: str, create: bool) -> int:
        if create:
            try:
                os.mkdir(name, dir_fd=folder)
                inherit_owner(folder, name)
            except FileExistsError:
                pass
        return os.open(name, os.O_RDONLY | os.O_DIRECTORY | self._link_flag, dir_fd=folder)


def inherit_owner(folder: int, name: str) -> None:
    """What a root daemon creates must stay writable by the agent that owns the folder."""
    if os.geteuid() == 0:
        owner = os.fstat(folder)
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)


def split_relative(relative: str) -> list[str]:
    parts = [part for part in relative.split("/") if part not in ("", ".")]
    if relative.startswith("/") or ".." in parts or "\0" in relative:
        raise InvalidRequest(f"Not a path inside the memory folder: {relative}")
    return parts


def _open_unleased(folder: int, name: str, flags: int, mode: int) -> int:
    """`O_NONBLOCK` keeps a pipe from stalling us, but fails while a file is leased for an edit."""
    deadline = time.monotonic() + LEASE_SECONDS
    while True:
        try:
            return os.open(name, flags | os.O_NONBLOCK, mode, dir_fd=folder)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)


@contextmanager
def _naming(relative: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        code = error.errno or errno.EIO
        if code in (errno.ELOOP, errno.ENOTDIR, errno.ENXIO):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), relative) from None
        raise OSError(code, os.strerror(code), relative) from None
