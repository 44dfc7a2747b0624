"""Every death is in the log, and `status` shows it to the owner."""

import os
import signal
import sys

import pytest

from harness import is_alive, wait_until

pytestmark = pytest.mark.no_fork_server

FAULTY_DAEMON = """
import os, subprocess, sys, threading, recalld.__main__
from recalld.base import crashes
from recalld.daemon import jobs

def die():
    raise KeyError("in a thread")

def panics():
    raise BaseException("as Rust does")

def start_things_that_die():
    thread = threading.Thread(target=die, name="doomed")
    thread.start()
    thread.join()
    child = subprocess.run(["sh", "-c", "echo last words >&2; kill -9 $$"])
    crashes.record_child_death("the helper", child.returncode)
    os.write(2, b"native output\\n")

jobs.jobs_of = lambda daemon: [
    jobs.Job("panics", 0.01, panics), jobs.Job("starting things", 3600, start_things_that_die)
]
recalld.__main__.main()
"""


@pytest.fixture
def log(home):
    """Removed in the end, since a traceback in it fails any other test."""
    home.env["RECALLD_MODEL"] = "none"
    yield home.instance().log_file
    home.run("daemon", "stop")
    home.instance().log_file.unlink()


def end_daemon(home, number):
    pid = home.status()["pid"]
    os.kill(pid, number)
    wait_until(lambda: not is_alive(pid))
    return pid


def crashes(home, *flags):
    return [p["message"] for p in home.json("status", *flags)["problems"] if p["kind"] == "crash"]


def test_a_signal_that_ends_the_daemon_is_logged_and_shown_to_the_owner(home, log):
    home.write("groups/dev/a.md", "An otter.\n")
    home.run("groups", "add", "groups")
    for number in (signal.SIGSEGV, signal.SIGKILL):
        pid = end_daemon(home, number)
        (shown,) = crashes(home)
        assert f"(pid {pid})" in shown and shown.partition(";")[0] in log.read_text()
    assert "Fatal Python error: Segmentation fault" in log.read_text()
    assert crashes(home, "--group", "dev") == []

    log.write_text("")
    os.kill(home.status()["pid"], signal.SIGUSR1)
    wait_until(lambda: "listener.py" in log.read_text())

    end_daemon(home, signal.SIGQUIT)
    assert crashes(home) == [] and "received SIGQUIT" in log.read_text()


def test_threads_jobs_and_children_do_not_die_in_silence(home, log):
    home.run("-c", FAULTY_DAEMON, "start", program=sys.executable)
    wait_until(lambda: "native output" in log.read_text())
    for trace in ("KeyError: 'in a thread'", "BaseException: as Rust does", "last words"):
        assert trace in log.read_text()
    job, thread, child = sorted(crashes(home))
    assert "panics failed (BaseException)" in job
    assert "doomed thread died" in thread and "KeyError" in thread
    assert "the helper ended: Killed" in child
