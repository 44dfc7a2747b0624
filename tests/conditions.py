"""Hard conditions for one scratch daemon. Nothing here changes the machine around it."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
import pytest

from harness import BIN, wait_until
from recalld.daemon.launch import answers

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's inotify or /proc")


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def word(seed):
    """A made-up word that is no stem, prefix or typo of any other."""
    digest = hashlib.sha256(str(seed).encode()).digest()
    return "".join("bcdfghjkmnpqrtvwxz"[byte % 18] for byte in digest[:10])


def daemon_of(home):
    return psutil.Process(home.status()["pid"])


def problems(status):
    """Each problem's kind, by the name of its file, or else by itself."""
    return {Path(each["path"] or each["kind"]).name: each["kind"] for each in status["problems"]}


def watched_inodes(daemon):
    """Of each inotify watch that the process holds."""
    inodes = set()
    for info in Path(f"/proc/{daemon.pid}/fdinfo").iterdir():
        try:
            lines = info.read_text().splitlines()
        except OSError:
            continue
        inodes |= {int(line.split()[2][4:], 16) for line in lines if line.startswith("inotify")}
    return inodes


def await_watches(home, *folders):
    """Until a folder is watched it is swept, which would hide a fault in the handling of events."""
    if sys.platform == "linux":
        daemon = daemon_of(home)
        wait_until(lambda: {folder.stat().st_ino for folder in folders} <= watched_inodes(daemon))
        home.status()


@contextmanager
def paused(daemon):
    daemon.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: daemon.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        daemon.send_signal(signal.SIGCONT)


@contextmanager
def in_foreground(home, *wrapper, program=(BIN / "recalld",)):
    """`recalld run`, started through a command that ends by replacing itself with it."""
    command = [*wrapper, *program, "run"]
    with (
        open(home.path / "stderr.txt", "w") as stderr,
        subprocess.Popen(command, env=home.env, stdin=subprocess.DEVNULL, stderr=stderr) as daemon,
    ):
        try:
            wait_until(lambda: answers(home.instance()) or daemon.poll() is not None)
            assert daemon.poll() is None, (home.path / "stderr.txt").read_text()
            yield daemon
        finally:
            daemon.terminate()
    assert "Traceback" not in (home.path / "stderr.txt").read_text()


def after(shell_command):
    """A wrapper that first runs something like `ulimit`."""
    return "sh", "-c", f'{shell_command} && exec "$@"', "sh"


def in_namespace(shell_command="true", *flags):
    """A wrapper with mounts and kernel limits of its own, which the command may change."""
    wrapper = "unshare", "--user", "--map-root-user", "--mount", *flags
    if not _works(*wrapper):
        pytest.skip("this system allows no user namespaces")
    return *wrapper, *after(shell_command)


def without_privileges():
    """A wrapper under which file modes count, even if the tests run as root."""
    if os.geteuid() != 0:
        return ()
    wrapper = "unshare", "--map-user=1000", "--map-group=1000"
    if not _works(*wrapper):
        pytest.skip("root can read any file, and this system allows no user namespaces")
    return wrapper


@cache
def _works(*wrapper):
    try:
        return subprocess.run([*wrapper, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False
