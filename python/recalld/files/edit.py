"""Changing a user's text files without losing anything, even while others write them too.

Text goes in and out with line feeds. A file keeps its encoding, line ends, mode and owner.
"""

from __future__ import annotations

import errno
import os
import secrets
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote
from weakref import WeakValueDictionary

from recalld.errors import Conflict, InvalidRequest
from recalld.files import stragglers
from recalld.files.atomic import write_atomically
from recalld.files.folder import LARGEST_FILE, Folder, inherit_owner, split_relative
from recalld.files.splice import Original

ATTEMPTS = 20
RECOVERY_COPIES = 100
RECOVERY_BYTES = 128 << 20
SAMPLE_BYTES = 128 << 10

_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
_locks_lock = threading.Lock()


def locked(folder: Folder, relative: str) -> AbstractContextManager[object]:
    """Keeps the daemon's other writers off a file. Re-entrant; every function here takes it."""
    path = "/".join((str(folder.root), *split_relative(relative))).casefold()
    with _locks_lock:
        return _locks.setdefault(path, threading.RLock())


def create(folder: Folder, relative: str, text: str) -> bool:
    """A new UTF-8 file, whole or not at all. False if the name is taken."""
    data = Original(b"", relative).addition(text)
    with (
        locked(folder, relative),
        _refusing_links(relative),
        folder.parent(relative, create=True) as (parent, name),
    ):
        if folder.stat(relative):
            return False
        with _temporary(parent, data, None) as temporary:
            try:
                os.link(
                    temporary, name, src_dir_fd=parent, dst_dir_fd=parent, follow_symlinks=False
                )
            except FileExistsError:
                return False
            except OSError:  # A file system without hard links.
                os.rename(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
    return True


def append(folder: Folder, relative: str, text: str) -> None:
    """Add `text`, starting on a line of its own. The cost does not grow with the file."""

    def spell(descriptor: int) -> bytes:
        original = Original(_sample(descriptor), relative)
        is_mid_line = original.text and not original.text.endswith("\n")
        return original.addition("\n" + text if is_mid_line else text)

    _append(folder, relative, spell)


def edit(folder: Folder, relative: str, change: Callable[[str], str], recovery: Path) -> bool:
    """Apply `change` to the file's text, which is empty if it is missing. False if nothing changed.

    `change` is called again if another program got in between. If it only adds to the end, that
    is an append; otherwise the file is copied to the folder `recovery` and replaced in one step.
    """
    if folder.follow_links:
        split_relative(relative)
        target = (folder.root / relative).resolve()
        folder, relative = Folder(target.parent), target.name
    with locked(folder, relative):
        for _ in range(ATTEMPTS):
            with _opened(folder, relative) as descriptor:
                data = b"" if descriptor is None else _read(descriptor, relative)
                original = Original(data, relative)
                text = change(original.text)
                if text == original.text:
                    return False
                if text.startswith(original.text):
                    addition = original.addition(text[len(original.text) :])
                    _check_size(len(data) + len(addition), relative)
                    _append_bytes(folder, relative, addition)
                    return True
                assert descriptor is not None
                new = original.rewritten(text)
                _check_size(len(new), relative)
                _keep_copy(recovery, relative, data)
                if _replace(folder, relative, descriptor, data, new):
                    return True
    raise Conflict(f"{relative} keeps changing; try again")


def _append_bytes(folder: Folder, relative: str, data: bytes) -> None:
    _append(folder, relative, lambda _: data)


def _append(folder: Folder, relative: str, spell: Callable[[int], bytes]) -> None:
    with locked(folder, relative):
        for _ in range(ATTEMPTS):
            descriptor = _open_to_append(folder, relative)
            try:
                data = spell(descriptor)
                _write_at_end(descriptor, data, relative)
                if _is_at(folder.stat(relative), descriptor):
                    return
            finally:
                os.close(descriptor)
            # An editor replaced the file meanwhile, with or without our text.
            with suppress(FileNotFoundError):
                if data in folder.read(relative):
                    return
    raise Conflict(f"{relative} keeps changing; try again")


def _open_to_append(folder: Folder, relative: str) -> int:
    is_new = folder.stat(relative) is None
    with _refusing_links(relative):
        descriptor = folder.open(relative, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
    if is_new:
        with suppress(OSError), folder.parent(relative) as (parent, name):
            inherit_owner(parent, name)
    return descriptor


def _write_at_end(descriptor: int, data: bytes, relative: str) -> None:
    """A full disk leaves no half line behind, unless someone else has written since."""
    size, written = os.fstat(descriptor).st_size, 0
    try:
        while written < len(data):
            written += os.write(descriptor, data[written:])
        os.fsync(descriptor)
    except OSError as error:
        if written and os.fstat(descriptor).st_size == size + written:
            os.ftruncate(descriptor, size)
        raise OSError(error.errno, error.strerror, relative) from None


def _replace(folder: Folder, relative: str, descriptor: int, old: bytes, new: bytes) -> bool:
    """False if the file no longer starts with `old`. What was appended to it is carried over."""
    found, is_replaced = os.fstat(descriptor), False
    with suppress(FileNotFoundError), folder.parent(relative) as (parent, name):
        if _is_at(folder.stat(relative), descriptor) and not os.access(
            name, os.W_OK, dir_fd=parent
        ):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), relative)
        with _temporary(parent, new, found) as temporary:
            if os.pread(descriptor, len(old), 0) != old:
                return False
            if not _is_at(folder.stat(relative), descriptor):
                return False
            os.rename(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
            is_replaced = True
    if is_replaced:
        stragglers.follow(descriptor, len(old), lambda late: _append_bytes(folder, relative, late))
    return is_replaced


@contextmanager
def _refusing_links(relative: str) -> Iterator[None]:
    """`Folder` takes a link for a missing file, which makes no sense while creating one."""
    try:
        yield
    except FileNotFoundError:
        raise InvalidRequest(
            f"Cannot write {relative}: it, or a folder on the way, is a link or a special file; "
            "replace that, or write elsewhere"
        ) from None


@contextmanager
def _temporary(parent: int, data: bytes, like: os.stat_result | None) -> Iterator[str]:
    name = f".recalld-{secrets.token_hex(8)}.tmp"
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(name, flags, 0o600 if like else 0o666, dir_fd=parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if like or os.geteuid() == 0:
                owner = like or os.fstat(parent)
                with suppress(OSError):
                    os.fchown(descriptor, owner.st_uid, owner.st_gid)
            if like:
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode) & 0o777)
            os.fsync(descriptor)
        yield name
    finally:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=parent)


@contextmanager
def _opened(folder: Folder, relative: str) -> Iterator[int | None]:
    try:
        descriptor = folder.open(relative)
    except FileNotFoundError:
        descriptor = None
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _is_at(found: os.stat_result | None, descriptor: int) -> bool:
    return found is not None and os.path.samestat(found, os.fstat(descriptor))


def _read(descriptor: int, relative: str) -> bytes:
    size = os.fstat(descriptor).st_size
    _check_size(size, relative)
    return os.pread(descriptor, size, 0)


def _check_size(size: int, relative: str) -> None:
    if size > LARGEST_FILE:
        raise InvalidRequest(f"{relative} would be over {LARGEST_FILE >> 20} MiB; split it")


def _sample(descriptor: int) -> bytes:
    """Enough of both ends of a file to tell its encoding and how its last line ends."""
    size = os.fstat(descriptor).st_size
    if size <= 2 * SAMPLE_BYTES:
        return os.pread(descriptor, size, 0)
    head = os.pread(descriptor, SAMPLE_BYTES, 0)
    start = (size - SAMPLE_BYTES) // 4 * 4
    tail = os.pread(descriptor, size - start, start)
    if b"\0" in head:
        return head + tail
    # Half a UTF-8 character at either cut would look like another encoding.
    return head.rstrip(bytes(range(0x80, 0x100))) + tail.lstrip(bytes(range(0x80, 0xC0)))


def _keep_copy(recovery: Path, relative: str, data: bytes) -> None:
    write_atomically(recovery / f"{time.time_ns()}-{quote(relative, safe='')[-200:]}", data)
    total = 0
    copies = sorted((n for n in os.listdir(recovery) if n[0].isdigit()), reverse=True)
    for number, name in enumerate(copies):
        with suppress(FileNotFoundError):
            total += (recovery / name).stat().st_size
            if number >= RECOVERY_COPIES or total > RECOVERY_BYTES:
                (recovery / name).unlink()
