"""Replacing a file of our own, or a settings file, in one step."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from recalld.instance import make_private_dir


def write_atomically(
    path: Path, data: bytes, mode: int | None = None, *, keep_link: bool = True
) -> None:
    """Without `mode`, an existing file keeps its own and a new one is private.

    With `keep_link`, a link stays a link, since dotfile managers rely on that. Never use this on a
    path whose folders an agent can change: `Folder` is for those.
    """
    path = path.resolve() if keep_link else path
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
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
