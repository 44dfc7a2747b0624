"""Changes that send no file event for the path that they affect."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from conditions import await_watches, in_foreground, in_namespace, linux_only, require

pytestmark = pytest.mark.on_disk

ZONES = Path("/usr/share/zoneinfo")


def test_a_write_through_another_hard_link_is_seen(home):
    first = home.write("memory/a.md", "otter")
    second = home.write("memory/sub/other.md", "other").with_name("b.md")
    home.settle()
    await_watches(home, first.parent, second.parent)
    os.link(first, second)
    os.link(first, home.path / "outside.md")
    for name, word in ((second, "badger"), (first, "heron"), (home.path / "outside.md", "stoat")):
        name.write_text(word)
        assert sorted(home.found(word)) == ["memory/a.md", "memory/sub/b.md"]


@linux_only
def test_mounts_below_a_root_are_followed(home):
    require("nsenter")
    below = home.write("memory/sub/a.md", "otter").parent
    single = home.write("memory/single.md", "vole")
    disk, other = home.write("disk/a.md", "badger").parent, home.write("other.md", "newt")
    with in_foreground(home, *in_namespace()) as daemon:

        def inside(*command):
            entering = "nsenter", f"--target={daemon.pid}", "--user", "--mount"
            subprocess.run([*entering, "--preserve-credentials", *command], check=True)

        assert home.found("otter")
        await_watches(home, below)
        inside("mount", "--bind", disk, below)
        inside("mount", "--bind", other, single)
        assert home.found("badger") and home.found("newt") and not home.found("otter")
        await_watches(home, disk)
        (disk / "a.md").write_text("heron")
        other.write_text("stoat")
        assert home.found("heron") and home.found("stoat")
        inside("umount", "--lazy", below)
        assert home.found("otter") and not home.found("heron")


@pytest.mark.skipif(not (ZONES / "Pacific").is_dir(), reason="needs the time zone database")
def test_a_change_of_time_zone_is_followed(home):
    east, west = "Pacific/Kiritimati", "Pacific/Pago_Pago"
    saved = datetime(2026, 3, 10, 10, 30, tzinfo=UTC).timestamp()
    os.utime(home.write("memory/a.md", "otter"), (saved, saved))
    home.env["TZ"] = f":{home.path}/localtime"

    def check(zone, day_of_file):
        (home.path / "new").symlink_to(ZONES / zone)
        (home.path / "new").replace(home.path / "localtime")
        before = datetime.now(ZoneInfo(zone)).date()
        woken = home.run("wake").stdout
        assert any(str(day) in woken for day in (before, datetime.now(ZoneInfo(zone)).date()))
        assert home.search("otter")[0]["date"] == day_of_file

    check(east, "2026-03-11")
    check(west, "2026-03-09")
    home.settle()
    home.run("daemon", "stop")
    check(east, "2026-03-11")
