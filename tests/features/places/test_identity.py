"""What we keep about a place follows its folder, and never passes to a new group of its name."""

import shutil

import pytest

from harness import wait_until
from recalld.features.places.identity import Identities

pytestmark = pytest.mark.on_disk


def copied_and_deleted(old, new):
    shutil.copytree(old, new)
    # At once, since the daemon would record a half-deleted folder as an edit.
    shutil.rmtree(old.rename(old.with_name(f"{old.name}-deleted")))


@pytest.mark.parametrize("move", [shutil.move, copied_and_deleted])
def test_a_moved_folder_keeps_its_history_and_lessons(plain, open_memory, move):
    plain.run("lessons", "reject", plain.json("lessons", "add", "Water at noon.")["id"])
    plain.run("remember", "Keeps bees.")
    change = plain.json("history")[0]
    move(plain.root, new := plain.root.with_name(f"{plain.root.name}-moved"))
    moved = open_memory(plain.home, "plain", new)
    assert moved.json("history")[0] | {"file": "", "path": ""} == change | {"file": "", "path": ""}
    assert [each["text"] for each in moved.json("lessons", "list", "--all")] == ["Water at noon."]
    moved.run("history", "--undo", change["id"])
    assert "bees" not in moved.read("context/profile.md")
    assert "bees" not in open_memory(plain.home, "plain", plain.root).run("history").stdout


@pytest.mark.parametrize("move", [shutil.move, copied_and_deleted])
def test_a_folder_that_moved_while_the_daemon_was_down_keeps_its_id(tmp_path, move):
    (old := tmp_path / "old").mkdir()
    known = Identities(tmp_path / "places")
    name = known.id_of(old, "MEMORY.md", False)
    (old / "MEMORY.md").write_text("- Hums.\n")
    written = (old / "MEMORY.md").stat().st_mtime_ns
    assert known.id_of(old, "MEMORY.md", False) == name
    wait_until(lambda: tmp_path.touch() or tmp_path.stat().st_mtime_ns > written)
    move(old, new := tmp_path / "new")
    assert Identities(tmp_path / "places").id_of(new, "MEMORY.md", False) == name


def test_a_new_group_inherits_nothing_from_an_old_one_of_its_name(home):
    home.env["RECALLD_MODEL"] = "none"
    family = "--group", "family"
    home.write("claw/groups/main/CLAUDE.md", "# Main\n")
    file = home.write("claw/groups/family/CLAUDE.md", "# Family\n")
    home.run("groups", "add", "claw/groups", "--main", "main")
    home.run("remember", "The gate code is 7741.", *family)
    home.run("remember", "The gate code is 7742.", "--replaces", "The gate code is 7741.", *family)
    removal = home.json("forget", "CLAUDE.md", "The gate code is 7742.", *family)["id"]
    lesson = home.json("lessons", "add", "The shed code is 7743.", *family)["id"]
    home.run("lessons", "reject", lesson, *family)

    shutil.rmtree(file.parent)
    home.write(file, "# Another family\n")
    for command in (["history", "--undo", removal], ["forget", "--undo"]):
        home.fails(*command, *family)
    asked = (["history"], ["lessons", "list", "--all"], ["search", "what was the old gate code"])
    for command in asked:
        assert "code is" not in home.run(*command, *family, check=False).stdout
    home.run("remember", "Ben is six.", *family)
    assert [each["after"] for each in home.json("history", *family)] == ["Ben is six."]
