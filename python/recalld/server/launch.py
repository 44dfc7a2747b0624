"""Making sure of exactly one daemon. Imports little: many clients may run this at once."""

import fcntl
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from recalld.errors import Conflict, RecallError, Unavailable, describe
from recalld.instance import Instance, secure_private_dir

PATIENCE_SECONDS = 30.0
_READY = b"\0"


def run_in_foreground(instance: Instance) -> None:
    if take_lock(instance) is None:
        raise Conflict("recalld is already running; stop it first with `recall daemon stop`")
    _serve(instance, lambda: None, log_to_stderr=True)


def start_detached(instance: Instance) -> None:
    """Returns once a daemon answers, whoever started it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (lock := take_lock(instance)) is None:
        if answers(instance):
            return
        if time.monotonic() > deadline:
            raise Unavailable(
                f"recalld (pid {lock_holder(instance)}) is running but does not answer; "
                "run `recall daemon restart`"
            )
        time.sleep(0.01)
    reader, writer = os.pipe()
    if os.fork() == 0:
        _become_daemon(instance, lock, writer)
    os.close(writer)
    os.close(lock)
    with open(reader, "rb") as pipe:
        report = pipe.read()
    if report != _READY:
        reason = report.decode(errors="replace")
        raise Unavailable(reason or f"recalld died while starting; see {instance.log_file}")


def answers(instance: Instance) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(instance.socket)) == 0


def take_lock(instance: Instance) -> int | None:
    """The lock lasts as long as the descriptor. Only its holder may touch the socket."""
    secure_private_dir(instance.lock_file.parent)
    secure_private_dir(instance.socket.parent)
    descriptor = os.open(instance.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    os.ftruncate(descriptor, 0)
    return descriptor


def lock_holder(instance: Instance) -> int | None:
    try:
        return int(instance.lock_file.read_text())
    except (OSError, ValueError):
        return None


def _become_daemon(instance: Instance, lock: int, pipe: int) -> NoReturn:
    def ready() -> None:
        with suppress(BrokenPipeError):  # The client may have been killed meanwhile.
            os.write(pipe, _READY)
        os.dup2(0, pipe)

    try:
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(null, standard)
        # A caller that waits for its pipes to close must not wait for us.
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, lock, pipe}:
            with suppress(OSError):
                os.close(descriptor)
        _serve(instance, ready, log_to_stderr=False)
    except BaseException as error:
        known = isinstance(error, RecallError | OSError)
        message = describe(error) if known else f"recalld could not start: {error!r}"  # type: ignore[arg-type]
        os.write(pipe, message.encode(errors="replace"))
    finally:
        os._exit(1)


def _find_room_for_bytecode(instance: Instance) -> None:
    """Where an installer compiled nothing and Python may not, each start would take seconds."""
    if not os.path.exists(__spec__.cached or ""):
        sys.pycache_prefix = str(instance.models_dir.parent / "bytecode")
        sys.dont_write_bytecode = False


def _serve(instance: Instance, ready: Callable[[], None], log_to_stderr: bool) -> NoReturn:
    with suppress(OSError):
        instance.lock_file.write_text(str(os.getpid()))
    # Our matrices are tiny; a pool of spinning BLAS threads only costs start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["RUST_LIB_BACKTRACE"] = "0"  # It would end up in one-line error messages.
    _find_room_for_bytecode(instance)
    from recalld.server.daemon import serve

    serve(instance, ready, log_to_stderr)
    sys.stderr.flush()
    os._exit(0)  # Everything is saved; background threads may be deep in native code.
