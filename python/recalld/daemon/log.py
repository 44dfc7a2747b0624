"""The daemon's log, which also takes what native code and child processes write to stderr."""

import faulthandler
import logging
import logging.handlers
import os
import signal
import sys
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path

from recalld.base.instance import make_private_dir

LOG_BYTES = 2 << 20
LOG_BACKUPS = 2
STDERR = 2


class _PrivateLog(logging.handlers.RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        os.close(os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT, 0o600))
        stream = super()._open()
        os.dup2(stream.fileno(), STDERR)
        return stream


def start_logging(file: Path, to_terminal: bool) -> None:
    """With `to_terminal`, `sys.stderr` still leads where it did, and gets each record too."""
    handlers: list[logging.Handler] = []
    if to_terminal:
        sys.stderr = open(os.dup(STDERR), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        handlers.append(logging.StreamHandler())
    with suppress(OSError):  # A full disk must not keep searches from being answered.
        make_private_dir(file.parent)
        handlers.append(
            _PrivateLog(
                file, maxBytes=LOG_BYTES, backupCount=LOG_BACKUPS, errors="backslashreplace"
            )
        )
    faulthandler.enable(STDERR)
    faulthandler.register(signal.SIGUSR1, STDERR)  # Logs every thread's stack, even if one hangs.
    logging.raiseExceptions = False
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    logging.getLogger("recalld").setLevel(logging.INFO)


def restore_stderr() -> None:
    """For a program that takes this process's place."""
    os.dup2(sys.stderr.fileno(), STDERR)
