"""A copier that leaves conflict copies, and two real Syncthings that know only each other."""

import itertools
import json
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

from harness import wait_until

TRAVEL_SECONDS = 0.6
"""A real tool takes longer, and by that a daemon tells an arrival from an edit."""

CONFIG = """<configuration version="51">
  <folder id="memory" path="{folder}" rescanIntervalS="0" fsWatcherEnabled="false">
    <device id="{own}"/><device id="{other}"/><maxConflicts>-1</maxConflicts>
    <minDiskFree unit="%">0</minDiskFree>
  </folder>
  <device id="{own}"><address>tcp://127.0.0.1:{port}</address></device>
  <device id="{other}" paused="true"><address>tcp://127.0.0.1:{other_port}</address></device>
  <gui enabled="true" tls="false"><address>127.0.0.1:{api}</address><apikey>{key}</apikey></gui>
  <options>
    <listenAddress>tcp://127.0.0.1:{port}</listenAddress>
    <globalAnnounceEnabled>false</globalAnnounceEnabled>
    <localAnnounceEnabled>false</localAnnounceEnabled>
    <announceLANAddresses>false</announceLANAddresses>
    <relaysEnabled>false</relaysEnabled>
    <natEnabled>false</natEnabled>
    <stunKeepaliveStartS>0</stunKeepaliveStartS>
    <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
    <urAccepted>-1</urAccepted>
    <crashReportingEnabled>false</crashReportingEnabled>
    <startBrowser>false</startBrowser>
    <reconnectionIntervalS>5</reconnectionIntervalS>
  </options>
</configuration>
"""
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Node:
    def __init__(self, program, home):
        self.home, self.folder = home.path / "syncthing", home.memory
        self.port, self.api, self.key = free_port(), free_port(), secrets.token_hex(16)
        self.command = lambda *args: [program, *args, "--home", self.home]
        self.env = {"HOME": str(home.path), "STNOUPGRADE": "1", "STMONITORED": "1"}
        for args in (["generate", "--no-port-probing"], ["device-id"]):
            done = subprocess.run(
                self.command(*args), env=self.env, capture_output=True, check=True
            )
        self.id = done.stdout.decode().strip()

    def start(self, other):
        names = {"own": self.id, "other": other.id, "other_port": other.port}
        (self.home / "config.xml").write_text(CONFIG.format(**vars(self), **names))
        (self.folder / ".stfolder").mkdir(parents=True)
        command = self.command("serve", "--no-browser", "--no-restart", "--no-upgrade")
        with open(self.home / "output", "w") as output:
            return subprocess.Popen(command, env=self.env, stdout=output, stderr=output)

    def ask(self, path, method="GET"):
        url, headers = f"http://127.0.0.1:{self.api}/rest/{path}", {"X-API-Key": self.key}
        with _DIRECT.open(urllib.request.Request(url, headers=headers, method=method)) as reply:
            return json.loads(reply.read() or "{}")

    def is_idle(self):
        with suppress(OSError):
            status = self.ask("db/status?folder=memory")
            return status["state"] == "idle" and not status["needTotalItems"]


def contents(folder):
    with suppress(FileNotFoundError):
        found = (f for f in folder.rglob("*") if f.is_file() and ".stfolder" not in f.parts)
        return {str(file.relative_to(folder)): file.read_bytes() for file in found}
    return object()


@contextmanager
def syncthing_between(program, homes):
    """Gives a function that connects the two until their folders are the same."""
    first, second = nodes = [Node(program, home) for home in homes]
    pairs = (first, second), (second, first)

    def is_in_step():
        for node in nodes:
            node.ask("db/scan?folder=memory", "POST")
        return all(map(Node.is_idle, nodes)) and contents(first.folder) == contents(second.folder)

    def exchange():
        for node, other in pairs:
            node.ask("db/scan?folder=memory", "POST")
            node.ask(f"system/resume?device={other.id}", "POST")
        wait_until(is_in_step, 120)
        for node, other in pairs:
            node.ask(f"system/pause?device={other.id}", "POST")

    with ExitStack() as stack:
        for node, other in pairs:
            process = stack.enter_context(node.start(other))
            stack.callback(process.terminate)
            wait_until(node.is_idle)
        yield exchange


def copier(folders):
    """As sync tools do: of two changed files the newer wins, and a change outlives a deletion."""
    last, numbers = {}, itertools.count(100_000)

    def exchange():
        found = [contents(folder) for folder in folders]
        for name in sorted({*found[0], *found[1]}):
            if found[0].get(name) == found[1].get(name):
                continue
            files = [folder / name for folder in folders]
            changed = [
                f for f, own in zip(files, found, strict=True) if own.get(name) != last.get(name)
            ]
            winner = max(changed, key=lambda file: file.exists() and file.stat().st_mtime)
            (loser,) = set(files) - {winner}
            if loser in changed and loser.exists():
                mark = f"{loser.stem}.sync-conflict-20260301-{next(numbers)}-ABCDEF1"
                for file in files:
                    shutil.copy2(loser, file.with_stem(mark))
            if winner.exists():
                wait_until(lambda file=winner: time.time() - file.stat().st_mtime > TRAVEL_SECONDS)
                loser.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(winner, folders[0].parent / "arriving").replace(loser)
            else:
                loser.unlink()
        last.clear()
        last.update(contents(folders[0]))

    return exchange
