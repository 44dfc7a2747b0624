"""Every death is in the log, and the owner's next command tells of it once."""

import json
import os
import signal
import sys

import pytest

from harness import is_alive, wait_until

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


def test_a_signal_that_ends_the_daemon_is_logged_and_told_once(home, log):
    home.write("memory/a.md", "An otter.\n")
    for number in (signal.SIGSEGV, signal.SIGKILL, signal.SIGABRT, signal.SIGQUIT):
        pid = end_daemon(home, number)
        searched = home.run("search", "otter", "--json", "--mode", "keyword")
        assert len(json.loads(searched.stdout)) == 1
        (notice,) = searched.stderr.splitlines()
        assert f"(pid {pid})" in notice and number.name in notice
        assert notice.removeprefix("recalld: ").partition(";")[0] in log.read_text()
        assert home.run("status").stderr == ""
    assert "Fatal Python error: Segmentation fault" in log.read_text()

    log.write_text("")
    os.kill(home.status()["pid"], signal.SIGUSR1)
    wait_until(lambda: "listener.py" in log.read_text())

    end_daemon(home, signal.SIGTERM)
    assert home.run("status").stderr == "" and "received SIGTERM" in log.read_text()

    home.kill_daemon()
    shown = home.run("daemon", "logs", "-n", "1")
    assert "SIGKILL" in shown.stdout and "SIGKILL" in shown.stderr
    assert home.run("status").stderr == ""


def test_a_notice_waits_for_a_command_that_the_owner_reads(home, log):
    home.write("groups/dev/a.md", "An otter.\n")
    home.run("groups", "add", "groups")
    home.run("groups", "endpoint", "dev")
    home.kill_daemon()
    assert home.run("daemon", "stop").stderr == ""  # As a service manager does.
    assert home.run("hook", "stop", input="{}").stderr == ""
    assert home.run("--group", "dev", "status").stderr == ""
    in_container = home.instance().data_dir / "endpoints/dev/recall"
    assert home.run("status", program=in_container).stderr == ""
    assert "SIGKILL" in home.run("status").stderr


def test_threads_jobs_and_children_do_not_die_in_silence(home, log):
    home.run("-c", FAULTY_DAEMON, "start", program=sys.executable)
    wait_until(lambda: "native output" in log.read_text())
    for trace in ("KeyError: 'in a thread'", "BaseException: as Rust does", "last words"):
        assert trace in log.read_text()
    job, thread, child = home.run("status").stderr.splitlines()
    assert "panics failed (BaseException)" in job
    assert "doomed thread died of KeyError" in thread
    assert "the helper was ended by SIGKILL" in child
    assert home.run("status").stderr == ""
