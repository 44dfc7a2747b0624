"""Roots that come and go, and changes that the daemon was not there to see."""

import shutil

import pytest

from conditions import await_watches, problems

pytestmark = pytest.mark.on_disk


def test_changes_made_while_the_daemon_was_down(home):
    for name in ("kept", "edited", "deleted", "moved/inner"):
        home.write(f"memory/{name}.md", f"This otter note is {name}.\n")
    assert len(home.found("otter")) == 4
    home.run("daemon", "stop")
    home.write("memory/edited.md", "This otter note is about rivers.\n")
    home.write("memory/new/created.md", "This otter note is created.\n")
    (home.memory / "deleted.md").unlink()
    (home.memory / "moved").rename(home.memory / "there")
    names = "edited", "kept", "new/created", "there/inner"
    assert sorted(home.found("otter")) == [f"memory/{name}.md" for name in names]
    assert home.found("rivers") == ["memory/edited.md"]
    assert home.status()["embedded"] == 2


def test_a_root_that_is_missing_comes_back_or_is_replaced(home):
    status = home.status()
    assert ([c["name"] for c in status["collections"]], status["problems"]) == (["memory"], [])
    home.write("memory/sub/a.md", "Otters hold hands.\n")
    assert home.found("otters") == ["memory/sub/a.md"]
    await_watches(home, home.memory / "sub")

    home.memory.rename(home.path / "away")
    assert home.found("otters") == []
    assert problems(home.status()) == {"memory": "missing_root"}
    home.run("update")
    home.run("daemon", "restart")
    assert problems(home.status()) == {"memory": "missing_root"}
    (home.path / "away").rename(home.memory)
    assert home.found("otters") == ["memory/sub/a.md"]
    assert (home.status()["embedded"], home.status()["problems"]) == (0, [])

    for put_aside in (
        lambda: home.memory.rename(home.path / "old"),
        lambda: shutil.rmtree(home.memory),
    ):
        await_watches(home, home.memory / "sub")
        put_aside()
        home.write("memory/sub/b.md", "Beavers build dams.\n")
        assert home.found("otters beavers") == ["memory/sub/b.md"]
        await_watches(home, home.memory / "sub")
        home.write("memory/sub/a.md", "Otters are back.\n")
        assert home.found("otters") == ["memory/sub/a.md"]


def test_a_root_that_is_a_link_is_followed_from_the_first_search(home):
    assert home.found("otters") == []
    for name in ("first", "second"):
        home.write(f"{name}/{name}.md", "Otters hold hands.\n")
        home.memory.unlink(missing_ok=True)
        home.memory.symlink_to(name)
        assert home.found("otters") == [f"memory/{name}.md"]
        await_watches(home, home.path / name)


def test_a_folder_inside_two_collections_is_fresh_in_both(home):
    home.write("memory/inner/a.md", "Nothing yet.\n")
    home.run("collection", "add", "memory/inner")
    await_watches(home, home.memory, home.memory / "inner")
    home.write("memory/inner/a.md", "Otters hold hands.\n")
    assert home.found("otters", "-c", "inner") == ["inner/a.md"]
    assert home.found("otters", "-c", "memory") == ["memory/inner/a.md"]
