"""Whatever ends the daemon, a thread or a child process is logged, and the owner is told once.

Notices wait in a file, so that they outlast the daemon. Imports little, since `launch` uses it.
"""

import logging
import os
import re
import signal
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from recalld.base.instance import Instance

log = logging.getLogger(__name__)

MOST_NOTICES = 5
REQUEST_THREAD = "request"
_LOG_TAIL_BYTES = 256 << 10
_FATAL_ERROR = re.compile(r"^Fatal Python error: (.{1,100})", re.MULTILINE)
_SIGNALS_BY_FAULT = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating-point exception": "SIGFPE",
    "Floating point exception": "SIGFPE",
}


def record_child_death(name: str, returncode: int) -> None:
    """For a child that ended without being asked to. `name` is like "the model download"."""
    if returncode >= 0:
        record(f"{name} ended with exit code {returncode}")
    else:
        record(f"{name} was ended by {signal_name(-returncode)}")


def record(what: str, error: BaseException | None = None) -> None:
    """Log a death inside the daemon, and keep it for the owner's next command."""
    log.error("%s", what, exc_info=error)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def watch_this_process(instance: Instance) -> None:
    """From now until `mark_stopped`, the end of this process counts as a crash."""
    threading.excepthook = _record_thread_death
    logging.getLogger("recalld").addHandler(_OwnerNotices(instance))
    with suppress(OSError):
        log_size = instance.log_file.stat().st_size if instance.log_file.exists() else 0
        _append(_running_mark(instance), f"{os.getpid()} {log_size}")


def mark_stopped(instance: Instance) -> None:
    with suppress(OSError):
        _running_mark(instance).unlink()


def is_marked_running(instance: Instance) -> bool:
    return os.path.exists(_running_mark(instance))


def record_daemon_death(instance: Instance, cause: str | None = None) -> None:
    """If the last daemon did not stop by itself, record why. The caller holds the lock."""
    try:
        pid, log_size = map(int, _running_mark(instance).read_text().split())
    except (OSError, ValueError):
        pass
    else:
        what = f"the daemon (pid {pid}) {cause or _cause_of_death(instance.log_file, log_size)}"
        with suppress(OSError):
            _append(instance.log_file, f"{time.strftime('%F %T')},000 ERROR {what}\n")
        _add_notice(instance, what)
    mark_stopped(instance)


def take_notices(instance: Instance) -> list[str]:
    """What the owner has not been told yet. Of several callers, one gets each notice."""
    file = _notices_file(instance)
    if not os.access(file, os.F_OK):  # The usual case, on the path of every command.
        return []
    taken = file.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    try:
        file.rename(taken)
        deaths = list(dict.fromkeys(taken.read_text(errors="replace").splitlines()))
        taken.unlink()
    except OSError:
        return []
    index = "" if instance.is_default else f" --index {instance.name}"
    notices = [f"recalld: {what}; see `recall{index} daemon logs`" for what in deaths]
    if (more := len(notices) - MOST_NOTICES) > 0:
        return [f"recalld: {more} earlier failures are in the log", *notices[-MOST_NOTICES:]]
    return notices


class _OwnerNotices(logging.Handler):
    """Keeps recorded deaths, and tracebacks of threads that have no caller to tell."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(logging.ERROR)
        self._instance = instance
        self._told: set[tuple[str, int]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        error, source = record.exc_info and record.exc_info[1], (record.pathname, record.lineno)
        if record.name == __name__:
            _add_notice(self._instance, record.getMessage())
        elif error and record.threadName != REQUEST_THREAD and source not in self._told:
            self._told.add(source)
            _add_notice(self._instance, f"{record.getMessage()} ({type(error).__name__})")


def _record_thread_death(death: threading.ExceptHookArgs) -> None:
    name = death.thread.name if death.thread else "unknown"
    what = f"the daemon's {name} thread died of {death.exc_type.__name__}"
    record(f"{what} (`recall daemon restart` starts it again)", death.exc_value)


def _cause_of_death(log_file: Path, size_at_start: int) -> str:
    """The daemon logs every signal that a process can catch, which leaves only one."""
    with suppress(OSError), open(log_file, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        has_rotated = size < size_at_start
        file.seek(max(0 if has_rotated else size_at_start, size - _LOG_TAIL_BYTES))
        tail = file.read().decode(errors="replace")
        # A child process writes its own fatal errors here too, and the daemon then logs its end.
        tail = tail.rpartition(" was ended by SIG")[2]
        if faults := _FATAL_ERROR.findall(tail):
            return f"crashed with {_SIGNALS_BY_FAULT.get(faults[-1], faults[-1])}"
    return "was killed by SIGKILL (kill -9, or lack of memory), or the machine went down"


def _add_notice(instance: Instance, what: str) -> None:
    with suppress(OSError):
        _append(_notices_file(instance), " ".join(what.split()) + "\n")


def _append(file: Path, text: str) -> None:
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as opened:
        opened.write(text.encode(errors="replace"))


def _running_mark(instance: Instance) -> Path:
    return instance.lock_file.with_suffix(".running")


@cache
def _notices_file(instance: Instance) -> Path:
    return instance.lock_file.with_suffix(".notices")
