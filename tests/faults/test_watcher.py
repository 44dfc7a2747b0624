"""File events fail in every way they can, and searches stay fresh."""

import os
import shutil

import psutil
import pytest

from conditions import (
    after,
    await_watches,
    daemon_of,
    in_foreground,
    in_namespace,
    linux_only,
    paused,
    problems,
    watched_inodes,
    word,
)
from harness import wait_until

pytestmark = [linux_only, pytest.mark.on_disk]
LONG = [pytest.mark.soak, pytest.mark.timeout(900)]


@pytest.fixture
def watched(home):
    home.configure("sync.wait_seconds = 120")
    home.write("memory/sub/a.md", "Nothing yet.\n")
    await_watches(home, home.memory, home.memory / "sub")
    return home


def assert_fresh(home, seed):
    home.write("memory/sub/a.md", f"Now it says {word(seed)}.\n")
    assert home.found(word(seed)) == ["memory/sub/a.md"]


def queue_length():
    with open("/proc/sys/fs/inotify/max_queued_events") as file:
        length = int(file.read())
    if length > 100_000:
        pytest.skip("this system's event queue is too long to fill")
    return length


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_files_written_during_a_pause_overflow_the_queue(watched):
    count = 30_000
    with paused(daemon_of(watched)):
        for number in range(count):
            (watched.memory / f"{number}.md").write_text(f"Note {word(number)}.\n")
    watched.run("ls")
    assert watched.settle()["documents"] == count + 1
    assert watched.found(word(count - 1)) == [f"memory/{count - 1}.md"]
    assert_fresh(watched, "after")


def test_a_write_is_not_lost_in_a_queue_that_other_files_filled(watched):
    files = [watched.write(f"memory/{number}.txt", "") for number in range(2)]
    watched.status()
    with paused(daemon_of(watched)):
        for number in range(queue_length() + 10):
            os.utime(files[number % 2])
        watched.write("memory/sub/a.md", "Otters hold hands.\n")
        watched.write("memory/new/b.md", "Nothing yet.\n")
    assert watched.found("otters") == ["memory/sub/a.md"]
    watched.write("memory/new/b.md", "Beavers build dams.\n")
    assert watched.found("beavers") == ["memory/new/b.md"]


@pytest.mark.parametrize("limit", ["max_inotify_watches=3", "max_inotify_instances=0"])
def test_without_inotify_capacity_it_warns_once_and_sweeps(home, limit):
    for name in ("sub", "b", "c", "d"):
        home.write(f"memory/{name}/a.md", "Nothing yet.\n")
    name, value = limit.split("=")
    with in_foreground(home, *in_namespace(f"echo {value} > /proc/sys/user/{name}")):
        wait_until(lambda: problems(home.status()) == {"watcher": "watcher"})
        for number in range(20):
            assert_fresh(home, number)
        assert home.status()["sync"] == "sweep"
    assert home.instance().log_file.read_text().count("WARNING") == 1


def test_events_resume_once_there_are_watches_enough(home):
    for name in ("sub", "b", "c", "d"):
        home.write(f"memory/{name}/a.md", "Nothing yet.\n")
    with in_foreground(home, *in_namespace("echo 3 > /proc/sys/user/max_inotify_watches")):
        wait_until(lambda: problems(home.status()) == {"watcher": "watcher"})
        for name in "bcd":
            shutil.rmtree(home.memory / name)
        wait_until(lambda: home.status()["sync"] == "events")
        assert_fresh(home, "resumed")


def test_new_folders_and_bursts_of_saves_cause_no_sweep(watched):
    before = watched.status()["last_sweep"]
    for number in range(1100):
        watched.write(f"memory/new{number % 50}/{number}.md", f"Note {word(number)}.\n")
    assert watched.found(word(1099)) == ["memory/new49/1099.md"]
    status = watched.status()
    assert (status["documents"], status["last_sweep"], status["sync"]) == (1101, before, "events")


def test_a_name_that_is_not_utf8_is_reported_and_loses_no_other_change(watched):
    for name in (b"caf\xe9.md", b"caf\xe9.bin"):
        watched.write(f"memory/{os.fsdecode(name)}", "Latin-1 in my name.\n")
        assert_fresh(watched, name)
    wait_until(lambda: problems(watched.status()) == {"caf\ufffd.md": "bad_name"})
    assert_fresh(watched, "after")


def test_the_periodic_sweep_finds_an_edit_that_sent_no_event(watched):
    os.link(watched.memory / "sub/a.md", watched.path / "hard-link")
    before = watched.status()["last_sweep"]
    (watched.path / "hard-link").write_text("Otters hold hands.\n")
    assert watched.found("otters") == []
    watched.configure("sync.sweep_seconds = 0.1")
    wait_until(lambda: watched.found("otters") == ["memory/sub/a.md"])
    assert watched.status()["last_sweep"] > before


def test_watches_are_given_back(watched):
    daemon, sub = daemon_of(watched), watched.memory / "sub"
    sub.rename(watched.path / "notes")
    watched.run("collection", "add", "notes")
    await_watches(watched, watched.path / "notes")
    watched.run("collection", "remove", "notes")
    wait_until(lambda: (watched.path / "notes").stat().st_ino not in watched_inodes(daemon))
    watched.configure('sync.mode = "sweep"')
    assert_fresh(watched, "swept")
    wait_until(lambda: not watched_inodes(daemon))
    watched.configure("")
    await_watches(watched, sub)
    assert_fresh(watched, "watched again")


def test_a_folder_that_is_mounted_twice_is_fresh_under_both_names(home):
    home.write("memory/sub/a.md", "Nothing yet.\n")
    (home.memory / "twin").mkdir()
    with in_foreground(home, *in_namespace(f"mount --bind {home.memory}/sub {home.memory}/twin")):
        await_watches(home, home.memory / "sub")
        home.write("memory/sub/a.md", "Otters hold hands.\n")
        files = home.json("multi-get", "**")
        assert ["Otters" in file["body"] for file in files] == [True, True]
        assert len({file["docid"] for file in home.json("ls", "memory")}) == 1


@pytest.mark.parametrize("count", [1_000, pytest.param(15_000, marks=LONG)])
def test_descriptors_do_not_grow_with_notes_and_ignored_trees_are_not_watched(home, count):
    for number in range(count):
        home.write(f"memory/{number % 300}/{number}.md", f"Note {word(number)}.\n")
    ignored = [home.write(f"memory/{name}/lib/x.md", "x") for name in (".venv", "node_modules")]
    with in_foreground(home, *after("ulimit -n 256")) as process:
        daemon = psutil.Process(process.pid)
        assert home.settle()["documents"] == count
        await_watches(home, home.memory / "299")
        assert daemon.num_fds() < 40
        assert not {file.parent.stat().st_ino for file in ignored} & watched_inodes(daemon)
