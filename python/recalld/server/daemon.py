"""The daemon's life from start to stop."""

import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

import recalld.features  # noqa: F401
from recalld import __version__, _core, crashes
from recalld.api.conversations import finish_accepted_transcripts
from recalld.config.store import ConfigStore
from recalld.instance import Instance
from recalld.server.listener import Listener
from recalld.server.session import serve_request
from recalld.service import Service

log = logging.getLogger(__name__)

WANTED_DESCRIPTORS = 10_240
"""The most that macOS grants."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
STRAY_SIGNALS = (
    signal.SIGQUIT,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGVTALRM,
    signal.SIGPROF,
    signal.SIGXCPU,
)
"""These would end the process without a word. They stop it in good order, and count as a death."""


def serve(instance: Instance, ready: Callable[[], None]) -> bool:
    """Returns once it has stopped, and says whether newly installed code should take over."""
    config_store = ConfigStore(instance.config_file)
    _raise_descriptor_limit()
    _core.limit_spare_memory()
    # A request should not wait 5 ms for a background thread to yield the interpreter.
    sys.setswitchinterval(0.0005)

    listener = Listener(lambda door, connection: serve_request(service, door, connection))
    service = Service(instance, config_store, listener)
    os.chdir("/")
    received: list[int] = []

    def stop_on(number: int, frame: object) -> None:
        received.append(number)
        listener.stop()

    for number in (*STOP_SIGNALS, *STRAY_SIGNALS):
        signal.signal(number, stop_on)
    signal.signal(signal.SIGCONT, lambda *_: service.library.events.note_pause())
    listener.open_owner_socket(instance.socket)
    service.start()
    gc.freeze()
    log.info("recalld %s started, pid %d", __version__, os.getpid())
    ready()
    listener.run()
    if received:
        _log_signal(received[0])
    finish_accepted_transcripts()
    service.stop()
    log.info("stopped")
    return service.is_restarting and not received


def _log_signal(number: int) -> None:
    name = crashes.signal_name(number)
    if number in STRAY_SIGNALS:
        crashes.record(f"the daemon (pid {os.getpid()}) was stopped by {name}")
    else:
        log.info("received %s", name)


def _raise_descriptor_limit() -> None:
    """The usual 256 or 1,024 are fewer than one group's waiting clients may hold."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, WANTED_DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
