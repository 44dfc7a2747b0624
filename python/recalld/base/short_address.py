"""A Unix socket's address holds about a hundred bytes, and a path can be longer."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recalld.base.instance import LONGEST_SOCKET_PATH


@contextmanager
def short_address(socket: Path) -> Iterator[str]:
    """An address to bind or connect to. A long path is reached through a link to its folder."""
    if len(os.fsencode(socket)) <= LONGEST_SOCKET_PATH:
        yield str(socket)
        return
    # Not $TMPDIR, which is itself long on macOS.
    with tempfile.TemporaryDirectory(prefix="recalld-", dir="/tmp") as private:
        link = Path(private, "to")
        link.symlink_to(socket.parent.absolute())
        yield str(link / socket.name)
