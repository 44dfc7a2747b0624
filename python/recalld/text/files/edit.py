"""Changing a user's text files without losing anything, even while others write them too.

Text goes in and out with line feeds. A file is changed in place, so it keeps all that belongs to
it: owner, ACL, attributes, hard links, and the programs that have it open.

Each write has four steps. It waits until nobody is saving the file, and reads it. It writes only
if the file still starts with what was read. It waits again, for a save that began meanwhile. And
it starts over if that save has undone it.
"""

from __future__ import annotations

import codecs
import errno
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recalld.base.decoding import decode
from recalld.base.errors import Conflict, RecallError
from recalld.base.splice import Original
from recalld.text.files.folder import Folder, split_relative
from recalld.text.files.pending_edit import PendingEdit, pending_edit_file, pending_edit_files
from recalld.text.files.shared_file import SharedFile, check_size, count_lines
from recalld.text.files.shared_file import locked as locked

log = logging.getLogger(__name__)

ATTEMPTS = 20
SAMPLE_BYTES = 128 << 10


def read_when_saved(folder: Folder, relative: str) -> str:
    """The text, never of a save that is half done. Empty if the file is missing."""
    with SharedFile(*_resolved(folder, relative)) as file:
        return decode(file.read() or b"")


@contextmanager
def holding_saved(folder: Folder, relative: str, recovery: Path, *, wait: bool) -> Iterator[str]:
    """The text, while the daemon's writers are kept off. Raises `Conflict` if it is in flux."""
    with SharedFile(*_resolved(folder, relative), wait=wait) as file:
        data = file.read()
        is_torn = pending_edit_file(recovery, file.folder, file.relative).exists()
        if is_torn or (not wait and file.is_being_saved()):
            raise Conflict(f"{relative} is being saved")
        yield decode(data or b"")


def create(folder: Folder, relative: str, text: str) -> bool:
    """A new UTF-8 file, whole or not at all. False if the name is taken."""
    with SharedFile(folder, relative) as file:
        if folder.stat(relative):
            return False
        file.await_save()  # An editor may have moved it aside for a moment.
        return file.create(Original(b"", relative).addition(text))


def append(folder: Folder, relative: str, text: str) -> None:
    """Add `text`, starting on a line of its own. The cost does not grow with the file."""
    with SharedFile(*_resolved(folder, relative)) as file:
        sample = file.read(_sample)
        for _ in range(ATTEMPTS):
            original = Original(sample or b"", relative)
            is_mid_line = original.text and not original.text.endswith("\n")
            data = original.addition("\n" + text if is_mid_line else text)
            is_written = file.create_or_fail(data) if sample is None else file.append(data)
            sample = file.read(_sample, after_writing=is_written)
            if is_written and sample and (data in sample or data in folder.read(relative)):
                return
    raise Conflict(f"{relative} keeps changing; try again")


def edit(
    folder: Folder,
    relative: str,
    change: Callable[[str], str],
    recovery: Path,
    on_written: Callable[[], object] = lambda: None,
) -> bool:
    """Apply `change` to the file's text, which is empty if it is missing. False if nothing changed.

    `change` is called again if another program got in between. If it only adds to the end, that
    is an append; otherwise the edit is first noted in the folder `recovery`, in case of a crash.
    `on_written` runs before the daemon's other writers get their turn.
    """

    def respell(old: bytes) -> bytes:
        original = Original(old, relative)
        text = change(original.text)
        if text == original.text:
            return old
        if text.startswith(original.text):
            return old + original.addition(text[len(original.text) :])
        return original.rewritten(text)

    return edit_bytes(folder, relative, respell, recovery, on_written)


def edit_bytes(
    folder: Folder,
    relative: str,
    change: Callable[[bytes], bytes],
    recovery: Path,
    on_written: Callable[[], object] = lambda: None,
) -> bool:
    """Like `edit`, for a change that decides the encoding too."""
    with SharedFile(*_resolved(folder, relative)) as file:
        pending = pending_edit_file(recovery, file.folder, file.relative)
        file.finish_interrupted(pending)
        data = file.read()
        for _ in range(ATTEMPTS):
            old = data or b""
            if (new := change(old)) == old:
                return False
            check_size(len(new), relative)
            if data is None:
                is_written = file.create_or_fail(new)
            elif new.startswith(old):
                is_written = file.append(new[len(old) :], old)
            else:
                line_end = Original(old, relative).addition("\n")
                is_written = file.overwrite(old, new, line_end, pending)
            data = file.read(after_writing=is_written)
            if is_written and _has_change(data or b"", old, new):
                on_written()
                return True
    raise Conflict(f"{relative} keeps changing; try again")


def remove(folder: Folder, relative: str, expected: bytes) -> bool:
    """False if the file holds anything else by now."""
    with SharedFile(folder, relative) as file:
        if (found := file.read()) == expected:
            with folder.parent(relative) as (parent, name):
                os.unlink(name, dir_fd=parent)
        return found in (None, expected)


def move(folder: Folder, source: str, target: str) -> None:
    """Never over another file."""
    with (
        SharedFile(folder, source) as file,
        folder.parent(source) as (old_folder, old_name),
        folder.parent(target, create=True) as (new_folder, new_name),
    ):
        file.await_close()  # An editor would save the rest under the old name.
        if folder.stat(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.rename(old_name, new_name, src_dir_fd=old_folder, dst_dir_fd=new_folder)


def finish_interrupted_edits(data_dir: Path) -> None:
    for pending in pending_edit_files(data_dir):
        try:
            with (
                suppress(FileNotFoundError),
                SharedFile(*PendingEdit.read(pending).target) as file,
            ):
                file.finish_interrupted(pending)
        except (OSError, RecallError) as error:
            log.warning("could not finish an interrupted edit: %s", error)


def _resolved(folder: Folder, relative: str) -> tuple[Folder, str]:
    """Where links may be followed, the file that the name leads to."""
    if not folder.follow_links:
        return folder, relative
    split_relative(relative)
    target = (folder.root / relative).resolve()
    return Folder(target.parent, listings=folder.listings), target.name


def _has_change(found: bytes, old: bytes, new: bytes) -> bool:
    """Whether the lines that `new` added are there, and those that it removed are not."""
    if found == new or (found.startswith(new) and not found.startswith(old)):
        return True
    before, after, now = count_lines(old), count_lines(new), count_lines(found)
    return all(now[line] >= after[line] for line in after - before) and all(
        now[line] <= after[line] for line in before - after
    )


def _sample(descriptor: int) -> bytes:
    """Enough of both ends of a file to tell its encoding and how its last line ends."""
    size = os.fstat(descriptor).st_size
    if size <= 2 * SAMPLE_BYTES:
        return os.pread(descriptor, size, 0)
    head = os.pread(descriptor, SAMPLE_BYTES, 0)
    start = (size - SAMPLE_BYTES) // 4 * 4
    tail = os.pread(descriptor, size - start, start)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head + tail
    # Half a character at either cut would look like another encoding.
    if b"\n" in head and b"\n" in tail:
        return head[: head.rindex(b"\n")] + tail[tail.index(b"\n") :]
    return head.rstrip(bytes(range(0x80, 0x100))) + tail.lstrip(bytes(range(0x80, 0xC0)))
