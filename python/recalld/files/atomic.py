"""Replacing a file of our own, or a settings file, in one step."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from recalld.instance import make_private_dir


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Without `mode`, an existing file keeps its own and a new one is private.

    A link stays a link, since dotfile managers rely on that. So never use this on a path that an
    agent can write: `Folder` is for those.
    """
    path = path.resolve()
    make_private_dir(path.parent)
    if mode is None:
        mode = path.stat().st_mode & 0o7777 if path.exists() else 0o600
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
