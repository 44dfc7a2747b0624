"""The daemon's life from start to stop."""

import faulthandler
import gc
import logging
import logging.handlers
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import recalld.features  # noqa: F401
from recalld import __version__, _core
from recalld.config.store import ConfigStore
from recalld.instance import Instance, make_private_dir
from recalld.server.listener import Listener
from recalld.server.session import serve_request
from recalld.service import Service

log = logging.getLogger(__name__)

LOG_BYTES = 2 << 20
LOG_BACKUPS = 2
WANTED_DESCRIPTORS = 10_240
"""The most that macOS grants."""


class _PrivateLog(logging.handlers.RotatingFileHandler):
    def _open(self):  # type: ignore[no-untyped-def]
        os.close(os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT, 0o600))
        stream = super()._open()
        faulthandler.enable(stream)
        return stream


def serve(instance: Instance, ready: Callable[[], None], log_to_stderr: bool) -> None:
    config_store = ConfigStore(instance.config_file)
    _start_logging(instance.log_file, log_to_stderr)
    _raise_descriptor_limit()
    _core.limit_spare_memory()
    # A request should not wait 5 ms for a background thread to yield the interpreter.
    sys.setswitchinterval(0.0005)

    listener = Listener(lambda door, connection: serve_request(service, door, connection))
    service = Service(instance, config_store, listener)
    os.chdir("/")
    for stop_signal in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop_signal, lambda *_: listener.stop())
    signal.signal(signal.SIGCONT, lambda *_: service.library.events.note_pause())
    listener.open_owner_socket(instance.socket)
    service.start()
    gc.freeze()
    log.info("recalld %s started, pid %d", __version__, os.getpid())
    ready()
    listener.run()
    service.stop()
    log.info("stopped")


def _raise_descriptor_limit() -> None:
    """The usual 256 or 1,024 are fewer than one group's waiting clients may hold."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, WANTED_DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _start_logging(file: Path, to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()] if to_stderr else []
    with suppress(OSError):  # A full disk must not keep searches from being answered.
        make_private_dir(file.parent)
        handlers.append(_PrivateLog(file, maxBytes=LOG_BYTES, backupCount=LOG_BACKUPS))
    logging.raiseExceptions = False
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    logging.getLogger("recalld").setLevel(logging.INFO)
