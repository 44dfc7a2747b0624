"""A scratch home with its own daemon, driven through the installed `recall`."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from recalld import Client
from recalld.base.instance import locate

BIN = Path(sys.executable).parent
RECALL = BIN / "recall"


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause := min(1.5 * pause, 0.2))  # Asking takes time from the other tests.
    return value


def is_alive(pid):
    try:
        process = psutil.Process(pid)
        # It shows as a zombie while its other threads still hold its sockets and locks.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def clean_environment():
    dropped = ("XDG_", "RECALLD_", "CLAUDE", "CLAWLIKE_", "QMD_", "NO_COLOR")
    return {key: value for key, value in os.environ.items() if not key.startswith(dropped)}


class Home:
    def __init__(self, path, model):
        self.path = path
        self.memory = path / "memory"
        path.mkdir(parents=True, exist_ok=True)
        self.env = clean_environment() | {"HOME": str(path), "RECALLD_MODEL": str(model)}
        self.env["PATH"] = f"{BIN}{os.pathsep}{self.env['PATH']}"

    def run(self, *args, check=True, input="", cwd=None, env=None, program=RECALL):
        """Run `recall`. With `check`, it must exit 0."""
        done = subprocess.run(
            [program, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.path,
            input=input,
            capture_output=True,
            encoding="utf-8",
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def fails(self, *args, **options):
        """Run `recall`, expect exit 1 and no output, and return stderr."""
        done = self.run(*args, check=False, **options)
        assert (done.returncode, done.stdout) == (1, ""), done
        return done.stderr

    def json(self, *args, **options):
        return json.loads(self.run("--json", *args, **options).stdout)

    def search(self, *args, **options):
        return self.json("search", *args, **options)

    def found(self, *args, **options):
        """The URIs of a keyword search's hits, without `qmd://`."""
        hits = self.search("--mode", "keyword", *args, **options)
        return [hit["file"].removeprefix("qmd://") for hit in hits]

    def write(self, relative, content):
        """Write a file below the home, such as `memory/a.md`."""
        file = self.path / relative
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def git(self, folder, *words):
        who = "-c", "user.name=T", "-c", "user.email=t@example.com"
        command = ["git", "-C", self.path / folder, *who, *map(str, words)]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def repository(self, relative, origin=None):
        """A git checkout with one commit, on the branch `main`."""
        folder = self.write(f"{relative}/src/main.py", "").parents[1]
        self.git(folder, "init", "-b", "main")
        self.git(folder, "add", ".")
        self.git(folder, "commit", "-m", "Start")
        if origin:
            self.git(folder, "remote", "add", "origin", origin)
        return folder

    def instance(self, index=None):
        with mock.patch("os.environ", self.env):
            return locate(index)

    def configure(self, toml):
        self.write(self.instance().config_file, toml)

    def client(self, **options):
        """A Python client of this home's daemon, which is started first."""
        self.run("context", "list")  # Unlike `daemon start`, it needs no Python of its own.
        return Client(socket=self.instance().socket, **options)

    def status(self):
        return self.json("status")

    def settle(self):
        """Wait for all background work, and return the status."""
        return wait_until(lambda: (status := self.status())["pending"] == 0 and status, 150)

    def kill_daemon(self):
        pid = int(self.instance().lock_file.read_text())
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not is_alive(pid))

    def close(self):
        """End this home's daemons, and fail if one logged a crash."""
        for lock in self.path.rglob("run/*.lock"):
            with suppress(ValueError, psutil.Error):
                daemon = psutil.Process(int(lock.read_text()))
                if str(lock) in {each.path for each in daemon.open_files()}:
                    daemon.terminate()
                    wait_until(lambda pid=daemon.pid: not is_alive(pid))
        for log in self.path.rglob("recalld/*.log"):
            text = log.read_text(errors="replace")
            assert "Traceback" not in text and "Fatal Python error" not in text, text
