"""The daemon's life from start to stop."""

import gc
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from recalld.base import _core
from recalld.base.instance import Instance
from recalld.base.version import VERSION
from recalld.daemon.assembly import Daemon
from recalld.daemon.installation import Installation
from recalld.daemon.listener import Listener

log = logging.getLogger(__name__)

WANTED_DESCRIPTORS = 10_240
"""The most that macOS grants."""
ALLOCATIONS_PER_COLLECTION = 10_000
"""With Python's own figure, a late import or a large answer is traversed again and again."""
STOP_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR2", "SIGALRM", "SIGXCPU")
"""Each stops the daemon in good order, and is named in the log."""


def serve(instance: Instance, installation: Installation, ready: Callable[[], None]) -> bool:
    """Returns once it has stopped, and says whether a new daemon should take its place."""
    _raise_descriptor_limit()
    _core.limit_spare_memory()
    # A request should not wait 5 ms for a background thread to yield the interpreter.
    sys.setswitchinterval(0.0005)

    listener = Listener(lambda rights, connection: serve_request(daemon, rights, connection))
    daemon = Daemon(instance, installation, listener)
    os.chdir("/")
    received: list[int] = []

    def stop_on(number: int, frame: object) -> None:
        received.append(number)
        listener.stop()

    for name in STOP_SIGNALS:
        signal.signal(signal.Signals[name], stop_on)
    listener.open_owner_socket(instance.socket)
    daemon.start()
    # Only now, so that a large index loads meanwhile.
    from recalld.daemon.jobs import jobs_of, run_jobs
    from recalld.daemon.requests import serve_request

    stopping = threading.Event()
    arguments = jobs_of(daemon), stopping
    threading.Thread(target=run_jobs, args=arguments, name="jobs", daemon=True).start()
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    log.info("recalld %s started, pid %d", VERSION, os.getpid())
    ready()
    listener.run()
    if received:
        log.info("received %s", signal.Signals(received[0]).name)
    daemon.finish_transcripts()
    stopping.set()
    daemon.stop()
    log.info("stopped")
    return daemon.is_restarting and not received


def _raise_descriptor_limit() -> None:
    """The usual 256 or 1,024 are fewer than one group's waiting clients may hold."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, WANTED_DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
