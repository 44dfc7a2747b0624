"""Starting, stopping and replacing the daemon."""

import json
import os
import pty
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest

import recalld
from conditions import daemon_of, in_foreground, paused
from harness import BIN, RECALL, is_alive, wait_until
from mcp_client import stdio_session
from recalld.daemon.launch import answers, lock_holder
from recalld.daemon.log import LOG_BACKUPS, LOG_BYTES
from recalld.features.folders.client_binary import find_linux_client

pytestmark = pytest.mark.no_fork_server


def daemons(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "start" in process.cmdline() and process.environ().get("HOME") == str(home.path):
                found.append(process.pid)
    return found


def of_version(version):
    code = (
        f"import recalld.base.version as v; v.VERSION = {version!r}\n"
        "import recalld.__main__ as m; m.main()"
    )
    return sys.executable, "-c", code


def test_twenty_first_commands_start_one_daemon_and_a_killed_one_is_replaced(home):
    home.write("memory/a.md", "An otter.\n")
    command = [RECALL, "status", "--json"]
    clients = [subprocess.Popen(command, env=home.env, stdout=subprocess.PIPE) for _ in range(20)]
    (pid,) = {json.loads(client.communicate()[0])["pid"] for client in clients}
    assert daemons(home) == [pid]

    home.kill_daemon()
    assert home.instance().socket.is_socket()
    assert home.found("otter") == ["memory/a.md"]
    assert daemons(home) == [home.status()["pid"]]


def test_the_daemon_keeps_nothing_of_its_caller_and_its_files_are_private(home):
    home.write("memory/a.md", "An otter.\n")
    reader, writer = os.pipe()
    command = [RECALL, "collection", "add", "memory", "--name", "second"]
    options = {"cwd": home.path, "umask": 0, "pass_fds": [writer], "capture_output": True}
    subprocess.run(command, env=home.env, check=True, **options)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    daemon = daemon_of(home)
    assert daemon.cwd() == "/"
    assert os.getsid(daemon.pid) != os.getsid(0)

    home.run("cleanup")
    instance = home.instance()
    made = [instance.config_file, instance.log_file, instance.socket, instance.lock_file]
    made += [*(each.parent for each in made), instance.index_dir, *instance.index_dir.rglob("*")]
    assert {each.suffix for each in made} >= {".sqlite", ".words", ".vectors"}
    assert [each for each in made if stat.S_IMODE(each.stat().st_mode) & 0o077] == []


def test_start_status_restart_and_stop(home):
    assert "not running" in home.fails("daemon", "status")
    assert home.run("daemon", "stop").stdout == "recalld is not running\n"
    first = home.json("daemon", "start")["pid"]
    assert "already running" in home.fails("run", program=BIN / "recalld")
    second = home.json("daemon", "restart")["pid"]
    assert second != first and daemons(home) == [second]
    assert home.run("daemon", "stop").stdout == "recalld stopped\n"
    wait_until(lambda: not is_alive(second))
    assert not home.instance().socket.exists()
    assert home.run("daemon", "logs", "-n", "1").stdout.endswith("stopped\n")


def test_an_older_daemon_is_replaced_and_a_newer_one_is_not(home):
    with in_foreground(home, program=of_version("0.0.9")) as older:
        assert home.status()["pid"] != older.pid
        assert older.wait() == 0
    home.kill_daemon()
    with in_foreground(home, program=of_version("99.0.0")) as newer:
        assert home.status()["pid"] == newer.pid
    assert newer.returncode == 0


class Installed:
    """A copy of the package that this home's commands run, and that can be installed again."""

    def __init__(self, home):
        self.package = home.path / "site/recalld"
        shutil.copytree(Path(recalld.__file__).parent, self.package)
        home.env["PYTHONPATH"] = str(self.package.parent)

    def reinstall(self, word):
        """The same version, whose `--version` ends with that word."""
        with open(self.package / "frontends/cli/run.py", "a") as source:
            source.write(f"\nVERSION += ' {word}'\n")
        with open(self.package / "frontends/mcp/server.py", "a") as source:
            source.write(f"\n_declared(offered(True)['get']).description = '{word}'\n")
        (extension,) = self.package.glob("base/_core*.so")
        os.replace(shutil.copy(extension, self.package / "new"), extension)


def test_code_that_was_installed_again_answers_the_next_command(home):
    installed = Installed(home)
    first = home.status()["pid"]
    with stdio_session(home) as running:
        installed.reinstall("again")
        assert running.tools()["get"].description == "again"
    assert home.run("--version").stdout.endswith(" again\n")
    wait_until(lambda: not is_alive(first))
    assert daemons(home) == [home.status()["pid"]]
    home.run("daemon", "stop")

    # Under a service manager the process stays, and it needs no command to notice.
    with in_foreground(home) as service:
        installed.reinstall("anew")
        named = {"RECALLD_SOCKET": str(home.instance().socket)}
        wait_until(lambda: "anew" in home.run("--version", env=named, check=False).stdout)
        status = home.run("status", "--json")
        assert (json.loads(status.stdout)["pid"], status.stderr) == (service.pid, "")
        assert lock_holder(home.instance()) == service.pid
    assert service.returncode == 0 and not answers(home.instance())


def test_a_daemon_whose_socket_was_deleted_makes_way(home):
    first = home.status()["pid"]
    home.instance().socket.unlink()
    assert home.status()["pid"] != first
    wait_until(lambda: not is_alive(first))


@pytest.mark.soak
def test_a_hung_daemon_can_be_stopped(home):
    daemon = daemon_of(home)
    with suppress(psutil.NoSuchProcess), paused(daemon):
        home.run("daemon", "stop")
        wait_until(lambda: not is_alive(daemon.pid))


def test_a_named_socket_never_starts_a_daemon(home):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(home.path / "stale.sock"))
    assert "Cannot reach" in home.fails("status", env={"RECALLD_SOCKET": "stale.sock"})
    assert daemons(home) == []


def test_recalld_home_holds_everything_even_where_its_path_is_too_long_for_a_socket(home):
    folder = home.path / ("long" * 30)
    home.env["RECALLD_HOME"] = str(folder)
    home.write("notes/a.md", "An otter.\n")
    home.run("--index", "work", "collection", "add", "notes")
    status = home.json("--index", "work", "status")
    assert [each["name"] for each in status["collections"]] == ["notes"]
    assert status["index_path"].startswith(str(folder))
    assert (folder / "indexes/work.toml").exists() and not (home.path / ".config").exists()
    assert "Invalid index name" in home.fails("--index", "../up", "status")


def test_a_groups_socket_may_have_a_long_path(home):
    home.env["XDG_DATA_HOME"] = str(home.path / ("long" * 30))
    home.write("groups/dev/a.md", "An otter.\n")
    home.write("here/talk.md", "")
    home.run("groups", "add", "groups")
    socket_path = Path(home.client().open_endpoint("dev").path) / "recall.sock"
    assert len(recalld.Client(socket=socket_path).search("otter").hits) == 1
    assert "otter" in home.run("search", "otter", program=socket_path.with_name("recall")).stdout
    # The client is back in its own folder by the time that it names it.
    link = home.path / ("link" * 30)
    link.symlink_to(home.instance().socket.parent)
    named = {"RECALLD_SOCKET": str(link / home.instance().socket.name)}
    home.run("collection", "add", "here", env=named)
    assert str(home.path / "here") in home.run("collection", "show", "here").stdout


def test_a_mac_without_a_linux_client_is_told_how_to_build_one(tmp_path):
    with (
        mock.patch("sys.platform", "darwin"),
        mock.patch("platform.machine", return_value="arm64"),
        mock.patch(
            "recalld.features.folders.client_binary.BUNDLED_LINUX_CLIENT", tmp_path / "none"
        ),
        pytest.raises(recalld.Unavailable, match=r"cargo build .* aarch64-unknown-linux-musl"),
    ):
        find_linux_client(None)


def test_slow_requests_hold_up_no_other(home):
    home.write("memory/a.md", "An otter.\n")
    home.write("slow/big.md", "A long line of output that nobody reads.\n" * 100_000)
    os.mkfifo(home.path / "gate")
    home.run("collection", "add", "slow")
    home.run("collection", "update-cmd", "slow", "cat ../gate")
    pipes = {"env": home.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([RECALL, "update", "-c", "slow"], **pipes) as updating,
        subprocess.Popen([RECALL, "get", "slow/big.md"], **pipes) as unread,
        open(home.path / "gate", "w"),
    ):
        unread.stdout.read(1)
        home.run("remember", "Herons nest by the weir.")
        home.run("context", "add", "qmd://slow", "Slow things")
        assert home.found("otter") == ["memory/a.md"] and home.found("nobody") == ["slow/big.md"]
        assert (updating.poll(), unread.poll()) == (None, None)


def test_the_log_rotates(home):
    log = home.instance().log_file
    for suffix in ["", *(f".{number + 1}" for number in range(LOG_BACKUPS))]:
        home.write(f"{log}{suffix}", f"old{suffix}\n".ljust(LOG_BYTES))
    home.status()
    assert "started" in log.read_text() and log.stat().st_size < 10_000
    assert log.stat().st_mode & 0o077 == 0
    assert log.with_suffix(".log.1").read_text().startswith("old\n")
    assert len(list(log.parent.glob("*.log*"))) == 1 + LOG_BACKUPS


def test_a_long_build_shows_a_bar_and_searches_meanwhile_say_so(home):
    for number in range(4):
        home.write(f"big/{number}.md", f"Otter number {number} swims and dives.\n\n" * 200_000)
    home.configure("sync.wait_seconds = 0")
    daemon = daemon_of(home)
    terminal, client_end = pty.openpty()
    command = [RECALL, "collection", "add", home.path / "big"]
    with subprocess.Popen(command, env=home.env, stdout=client_end, stderr=client_end) as adding:
        os.close(client_end)
        wait_until(lambda: "Still indexing" in home.run("search", "otter").stderr)
        with paused(daemon), suppress(subprocess.TimeoutExpired):
            adding.wait(1)  # A bar appears after a second, however fast the machine is.
        shown = b""
        with suppress(OSError):
            while piece := os.read(terminal, 4096):
                shown += piece
    os.close(terminal)
    assert b"Indexing files [" in shown
    after_the_bar = shown.rpartition(b"\r\x1b[K")[2].decode()
    assert "✓" in after_the_bar and "Indexing files" not in after_the_bar
