"""The index is a cache: whatever happens to it or to its disk, answers stay right."""

import os
import random
import shutil
from pathlib import Path

import pytest

from conditions import (
    daemon_of,
    in_foreground,
    in_namespace,
    linux_only,
    problems,
    without_privileges,
    word,
)
from recalld.config.schema import SyncConfig
from recalld.engine.access.scope import Root
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.loader import ModelLoader

DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "garbage": lambda data: random.Random(1).randbytes(len(data)),
    "garbage inside": lambda data: data[:100] + random.Random(2).randbytes(len(data) - 100),
    "deleted": None,
}


def write_notes(home):
    for number in range(30):
        home.write(f"memory/{number}.md", f"# Note\n\nThe code is {word(number)}.\n")
    home.write("memory/pets.md", "Our kitten eats twice a day.\n")


def faults(status):
    """Besides the report that these tests killed the last daemon."""
    return {name: kind for name, kind in problems(status).items() if kind != "crash"}


def answers(home):
    status = home.status()
    hits = [home.search(query) for query in (word(7), "when is the cat fed")]
    return hits, [status[key] for key in ("documents", "passages", "vectors")]


@pytest.fixture(scope="module")
def built(open_home):
    """A home, its right answers, and a copy of its saved index."""
    with open_home() as home:
        write_notes(home)
        home.run("cleanup")
        expected = answers(home)
        assert expected[0][0][0]["file"] == "qmd://memory/7.md"
        home.kill_daemon()
        yield home, expected, shutil.copytree(home.instance().index_dir, home.path / "saved")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["catalog.sqlite", "*.words", "*.vectors"])
def test_a_damaged_index_file_is_noticed_and_rebuilt(built, pattern, damage):
    home, expected, saved = built
    index = home.instance().index_dir
    shutil.rmtree(index)
    shutil.copytree(saved, index)
    (file,) = index.rglob(pattern)
    file.write_bytes(DAMAGE[damage](file.read_bytes())) if DAMAGE[damage] else file.unlink()
    try:
        assert answers(home) == expected
        home.run("cleanup")
        status = home.status()
        assert status["embedded"] > 0 and faults(status) == {}
    finally:
        home.kill_daemon()


def test_an_index_destroyed_under_a_running_daemon_is_whole_after_the_next_save(home):
    write_notes(home)
    home.run("cleanup")
    for destroy in (shutil.rmtree, lambda d: (d / "catalog.sqlite").write_bytes(b"junk" * 999)):
        expected = answers(home)
        destroy(home.instance().index_dir)
        assert answers(home) == expected
        home.run("cleanup")
        assert faults(home.status()) == {}
        home.kill_daemon()
        assert answers(home) == expected
        assert home.status()["embedded"] == 0


@pytest.fixture(scope="module")
def mapped(open_home):
    """A home whose two segment files are large enough to be mapped, and its right answers."""
    with open_home() as home:
        write_notes(home)
        lines = (" ".join(word((n, k)) for k in range(8)) for n in range(4500))
        home.write("memory/long.md", "".join(f"# Entry\n\n{line}\n\n" for line in lines))
        home.run("embed")
        yield home, answers(home)


@linux_only
@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.words", "truncated"), ("*.vectors", "garbage inside"), ("*.words", "deleted")],
)
def test_damage_to_a_mapped_file_costs_at_most_a_restart(mapped, pattern, damage):
    home, expected = mapped
    home.run("cleanup")
    home.settle()
    (file,) = home.instance().index_dir.rglob(pattern)
    assert str(file) in {each.path for each in daemon_of(home).memory_maps()}
    starts = home.instance().log_file.read_text().count(" started, pid ")
    if DAMAGE[damage]:
        before = file.stat()
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    else:
        file.unlink()
    home.settle()
    assert answers(home) == expected
    restarts = home.instance().log_file.read_text().count(" started, pid ") - starts
    assert restarts == (damage != "deleted")


def test_stopping_before_the_index_is_loaded_keeps_it(built):
    home, expected, _ = built
    home.run("cleanup")
    home.kill_daemon()
    library = Indexer(home.instance(), ModelLoader(home.instance().models_dir, lambda: None))
    library.follow([Root(home.memory)], SyncConfig())
    library.model_changed()
    library.stop()
    assert answers(home) == expected
    assert home.status()["embedded"] == 0
    home.kill_daemon()


def test_on_a_full_disk_searches_stay_fresh_and_saving_resumes(home):
    write_notes(home)
    config, index = home.instance().config_file, home.instance().index_dir
    for folder in (index, config.parent):
        folder.mkdir(parents=True)
    mounts = [f"mount -t tmpfs -o size=1m none {folder}" for folder in (index, config.parent)]
    with in_foreground(home, *in_namespace(" && ".join(mounts))) as daemon:
        index, config = (Path(f"/proc/{daemon.pid}/root{each}") for each in (index, config))
        config.write_text("# Mine\n")
        home.run("cleanup")
        for folder in (index, config.parent):
            with pytest.raises(OSError, match="No space left"):
                (folder / "filler").write_bytes(bytes(2 << 20))
        home.write("memory/new.md", "An otter.\n")
        home.run("cleanup")
        assert home.found("otter") == ["memory/new.md"]
        assert problems(home.settle()) == {"cache": "cache"}
        assert "config.toml: No space left" in home.fails("context", "add", "/", "text")
        assert sorted(os.listdir(config.parent)) == ["config.toml", "filler"]
        assert config.read_text() == "# Mine\n"

        (index / "filler").unlink()
        home.run("cleanup")
        assert home.status()["problems"] == []


def test_a_read_only_cache_is_used_as_far_as_it_goes(home):
    write_notes(home)
    home.run("cleanup")
    home.kill_daemon()
    index = home.instance().index_dir
    everything = [index, *index.rglob("*")]
    for each in everything:
        each.chmod(0o500 if each.is_dir() else 0o400)
    try:
        with in_foreground(home, *without_privileges()):
            home.write("memory/new.md", "An otter.\n")
            assert home.found("otter") == ["memory/new.md"]
            status = home.settle()
            assert (faults(status), status["embedded"]) == ({"cache": "cache"}, 1)
    finally:
        for each in everything:
            each.chmod(0o700)


def test_a_purge_leaves_no_trace_of_removed_text_in_the_index_files(home):
    secret = "qzxjvkwpmb"
    write_notes(home)
    home.write("memory/key.md", f"# {secret}\n")
    models = ModelLoader(home.instance().models_dir, lambda: None)
    models.want(home.env["RECALLD_MODEL"])
    indexer = Indexer(home.instance(), models)
    indexer.follow([Root(home.memory)], SyncConfig())

    def holders():
        indexer.purge(indexer.all)
        files = (file for file in indexer.manifest.folder.rglob("*") if file.is_file())
        return {file.suffix for file in files if secret.encode() in file.read_bytes()}

    assert holders() == {".sqlite", ".words"}
    home.write("memory/key.md", "# Nothing\n")
    assert holders() == set()
    indexer.follow([], SyncConfig())


def test_late_upkeep_does_not_save_the_index_of_a_folder_that_was_dropped(home):
    write_notes(home)
    models = ModelLoader(home.instance().models_dir, lambda: None)
    models.want(home.env["RECALLD_MODEL"])
    indexer = Indexer(home.instance(), models)
    indexer.follow([Root(home.memory)], SyncConfig())
    (watched,) = indexer.all
    indexer.purge([watched])
    assert (folder := indexer.manifest.folder / watched.key).exists()
    indexer.follow([], SyncConfig())
    indexer.manifest.keep_only([])
    indexer.maintenance.compact(watched, thorough=False)
    assert not folder.exists()
