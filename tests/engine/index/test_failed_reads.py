"""A read that fails is never taken for an empty answer."""

import resource
import sqlite3
from contextlib import closing

import pytest

from conditions import await_watches, in_foreground, linux_only, problems, without_privileges
from recalld.base import _core
from recalld.config.schema import Config, GroupsConfig
from recalld.engine.access.collections import DiskState


def test_a_folder_that_cannot_be_listed_keeps_its_files(home):
    folder = home.write("memory/trips/deep/a.md", "otter").parent.parent
    with in_foreground(home, *without_privileges()):
        assert home.found("otter") == ["memory/trips/deep/a.md"]
        await_watches(home, folder)
        folder.chmod(0)
        try:
            done = home.run("search", "otter", "--mode", "keyword")
            assert "a.md" in done.stdout and "may be out of date" in done.stderr
            assert problems(home.status()) == {"trips": "unreadable"}
            assert "cannot be read" in home.fails("get", "memory/trips/b.md")
        finally:
            folder.chmod(0o700)
        home.write("memory/trips/deep/a.md", "badger")
        assert home.found("badger") and "out of date" not in home.run("search", "otter").stderr
        assert problems(home.status()) == {}


@linux_only
@pytest.mark.parametrize("step", ["folder", "file", "read"])
def test_a_lack_of_descriptors_deletes_nothing(tmp_path, step):
    file = tmp_path / "sub/a.md"
    file.parent.mkdir()
    file.write_text("otter")
    none = _core.Globs([])
    shard = _core.Shard(tmp_path, _core.Globs(["**/*.md"]), none, none, none, False, None, 1000)
    shard.scan([""])
    shard.absorb(1000)
    if step == "read":
        shard.scan(["sub/a.md"])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open(file) as probe:
        lowest_free = probe.fileno()
    # Just enough to open the root.
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 1, limits[1]))
    try:
        shard.scan({"folder": [""], "file": ["sub/a.md"], "read": []}[step])
        removed = shard.absorb(1000)[2]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert removed == 0 and shard.file("sub/a.md") and shard.unread()
    shard.scan(shard.unread())
    shard.absorb(1000)
    assert shard.file("sub/a.md") and shard.unread() == shard.skipped() == []


def test_a_locked_or_damaged_database_leaves_the_main_group_its_rights(home):
    home.write("claw/groups/boss/CLAUDE.md", "Boss.\n")
    database = home.write("claw/store/messages.db", "")
    config = Config(groups=GroupsConfig(path=str(home.path / "claw/groups")))
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("CREATE TABLE registered_groups AS SELECT 'boss' AS folder, 1 AS is_main")
        facts = DiskState.gather(home.instance(), config)
        db.execute("BEGIN EXCLUSIVE")
        facts = DiskState.gather(home.instance(), config, facts)
        assert facts.mains == {"boss"} and "locked" in facts.faults[0]
        db.execute("UPDATE registered_groups SET folder = 'other'")
        db.execute("COMMIT")
    facts = DiskState.gather(home.instance(), config, facts)
    assert (facts.mains, facts.faults) == ({"other"}, ())
    database.write_bytes(b"damaged" * 100)
    assert DiskState.gather(home.instance(), config, facts).mains == {"other"}


def test_a_first_build_hides_no_file(home):
    for number in range(5200):
        home.write(f"memory/{number:04}.md", f"Note {number}. " + "Some more words. " * 60)
    home.configure("sync.wait_seconds = 0.01")
    assert "Note 5199." in home.run("get", "memory/5199.md").stdout
