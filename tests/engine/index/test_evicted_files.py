"""A file that iCloud or the like has evicted: reading it fails, or blocks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="preloads a Linux library")


@pytest.fixture
def home(home):
    library, source = home.path / "evicted.so", Path(__file__).with_name("evicted.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    home.configure("[sync]\nwait_seconds = 0.3\nsweep_seconds = 0.5\n")
    home.write("memory/before.md", "heron")
    home.run("update", env={"LD_PRELOAD": str(library), "RECALLD_MODEL": "none"})
    return home


def test_a_failing_read_is_reported_once_and_tried_again(home):
    failing = home.write("fail", "")
    home.write("memory/evicted.md", "heron")
    home.write("memory/later.md", "heron")
    home.run("update")
    assert [file["path"][-9:] for file in home.json("ls", "memory")] == ["before.md", "/later.md"]
    (problem,) = home.status()["problems"]
    assert "evicted.md" in problem["message"] and "deadlock" in problem["message"]
    failing.unlink()
    wait_until(lambda: len(home.json("ls", "memory")) == 3 and not home.status()["problems"])


@pytest.fixture
def blocked(home):
    """The daemon is in a read that does not return."""
    blocking = home.write("block", "")
    placeholder = home.write("placeholder", "")
    os.truncate(placeholder, 4096)  # Like an evicted file, it has a size but no blocks.
    placeholder.rename(home.memory / "evicted.md")
    try:
        wait_until((home.path / "blocked").exists)
        yield blocking
    finally:
        blocking.unlink(missing_ok=True)


def test_searches_answer_during_a_blocking_read_and_the_file_follows(home, blocked):
    assert home.found("heron") == ["memory/before.md"]
    home.write("memory/evicted.md", "egret")
    blocked.unlink()
    wait_until(lambda: home.found("egret"))


def test_other_files_are_indexed_during_a_blocking_read(home, blocked):
    home.write("memory/later.md", "ibis")
    wait_until(lambda: home.found("ibis"))
