"""Which groups there are, and what each may read."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import wait_until
from wire import ask


@pytest.fixture(scope="module")
def site(open_home, open_nanoclaw):
    with open_home() as home:
        site = open_nanoclaw(home)
        for folder in ("boss/", "main/", "family/", "global/", ""):
            site.write(f"{folder}CLAUDE.md", f"The otter of {folder or 'the top'}.\n")
        home.write("memory/a.md", "The otter of the owner.\n")
        home.write("recipes/a.md", "The otter of the kitchen.\n")
        home.configure('collections.recipes.path = "~/recipes"\ngroups.share.family = ["recipes"]')
        site.add("--main", "boss")
        yield site


GLOBAL = ["global/CLAUDE.md", "global/groups/CLAUDE.md"]


@pytest.mark.parametrize(
    ("group", "further"), [("boss", ["memory/a.md"]), ("main", []), ("family", ["recipes/a.md"])]
)
def test_a_group_reads_its_folder_global_memory_and_what_is_shared(site, group, further):
    assert site.found(group, "otter") == [*GLOBAL, f"group-{group}/CLAUDE.md", *further]


def test_the_owner_reads_everything(site):
    assert len(site.home.found("otter")) == 7


def test_the_group_flag_gives_the_owner_exactly_that_view(site):
    for command in (
        ["search", "otter"],
        ["collection", "list"],
        ["get", "memory/a.md"],
        ["cleanup"],
    ):
        flagged = site.home.run("--json", *command, "--group", "family", check=False)
        inside = site.home.run("--json", *command, check=False, **site.inside("family"))
        assert (flagged.stdout, flagged.stderr) == (inside.stdout, inside.stderr)
    assert site.home.fails("ls", "--group", "nobody") == "Group not found: nobody\n"


def test_a_group_names_its_files_as_its_container_does(site):
    inside = site.inside("family")
    assert site.home.search("otter", "-c", "group-family", **inside)[0]["path"] == "CLAUDE.md"
    for path in ("CLAUDE.md", "/workspace/group/CLAUDE.md", "/workspace/agent/CLAUDE.md"):
        assert "of family" in site.home.json("get", path, **inside)["text"]
        assert site.home.json("touch", path, **inside)[0]["indexed"]


def test_a_groups_update_runs_no_update_command(site):
    site.home.run("collection", "update-cmd", "recipes", "touch ran")
    site.home.run("update", **site.inside("family"))
    assert (
        "touch"
        not in site.home.run("collection", "show", "recipes", **site.inside("family")).stdout
    )
    assert not (site.home.path / "recipes/ran").exists()
    site.home.run("update")
    assert (site.home.path / "recipes/ran").exists()


def test_a_group_cannot_leave_a_message_in_anothers_status(site):
    ask(site.socket("family"), {"op": "touch", "paths": [f"qmd://global/{'hello' * 60}.md"]})
    assert ask(site.socket("main"), {"op": "status"})["problems"] == []


def test_groups_add_refuses_what_it_cannot_use(site):
    home = site.home
    assert "does not exist" in home.fails("groups", "add", "nowhere")
    assert "Already watching" in home.fails("groups", "add", "recipes")
    assert "Group not found: chief" in home.fails("groups", "add", site.groups, "--main", "chief")


def test_groups_that_appear_are_renamed_or_vanish_are_followed(nanoclaw):
    home, groups = nanoclaw.home, nanoclaw.groups
    for name in ("not a group", ".hidden"):
        nanoclaw.write(f"{name}/a.md", "An otter.\n")
    assert nanoclaw.add()["groups"] == []
    nanoclaw.write("club/a.md", "An otter.\n")
    os.symlink(groups / "club", groups / "alias")
    assert home.found("otter") == nanoclaw.found("club", "otter") == ["group-club/a.md"]

    (groups / "club").rename(groups / "team")
    assert home.found("otter") == ["group-team/a.md"]
    assert home.fails("search", "otter", **nanoclaw.inside("club")) == "Group not found: club\n"
    shutil.rmtree(groups / "team")
    assert home.found("otter") == []
    assert home.json("groups", "list")["groups"] == []


def test_main_comes_from_the_flag_else_from_nanoclaws_database(nanoclaw):
    for name in ("main", "whatsapp_me", "other"):
        nanoclaw.write(f"{name}/CLAUDE.md", "Hello.\n")
    nanoclaw.home.write("memory/a.md", "An otter.\n")

    def mains():
        return [g["name"] for g in nanoclaw.home.json("groups", "list")["groups"] if g["main"]]

    def in_database(script):
        with closing(sqlite3.connect(nanoclaw.checkout / "store/messages.db")) as database:
            database.executescript(script)

    nanoclaw.add()
    assert mains() == []
    (nanoclaw.checkout / "store").mkdir()
    in_database("""
        CREATE TABLE registered_groups (jid TEXT, folder TEXT, is_main INTEGER);
        INSERT INTO registered_groups VALUES ('1', 'main', 0), ('2', 'whatsapp_me', 1)
    """)
    assert mains() == ["whatsapp_me"]
    assert nanoclaw.found("whatsapp_me", "otter") == ["memory/a.md"]
    in_database("UPDATE registered_groups SET is_main = 0")
    wait_until(lambda: nanoclaw.found("whatsapp_me", "otter") == [])
    in_database("UPDATE registered_groups SET is_main = 1")
    nanoclaw.add("--main", "other")
    assert mains() == ["other"]


def test_all_three_layouts_without_generated_files_or_logs(nanoclaw):
    generated = "<!-- Composed at spawn - do not edit -->\nThe otter rules.\n"
    memory = ["one/CLAUDE.md", "three/memory/index.md", "two/CLAUDE.local.md"]
    for path in (
        *memory,
        "one/logs/run.md",
        "one/logs/container-1.log",
        "two/.claude-fragments/a.md",
    ):
        nanoclaw.write(path, "An otter.\n")
    for group in ("two", "three"):
        nanoclaw.write(f"{group}/CLAUDE.md", generated)
    os.symlink("/app/CLAUDE.md", nanoclaw.groups / "two/.claude-shared.md")
    nanoclaw.home.write(nanoclaw.checkout / "package.json", '{"name": "nanoclaw"}')
    nanoclaw.home.run("groups", "add", nanoclaw.checkout)
    assert sorted(nanoclaw.home.found("otter")) == [f"group-{path}" for path in memory]
    assert nanoclaw.home.status()["problems"] == []


def test_a_collection_that_holds_the_groups_folder_opens_no_way_in(nanoclaw):
    home = nanoclaw.home
    nanoclaw.write("dev/a.md", "The secret otter.\n")
    nanoclaw.write("family/a.md", "Hello.\n")
    home.write(nanoclaw.checkout / "README.md", "The public otter.\n")
    home.memory.symlink_to(nanoclaw.groups)
    (home.path / "links").mkdir()
    for name, target in (("file.md", "dev/a.md"), ("folder", "dev"), ("above", "..")):
        (home.path / "links" / name).symlink_to(nanoclaw.groups / target)
    home.configure("""
        collections.checkout.path = "~/nanoclaw"
        collections.dev.path = "~/nanoclaw/groups/dev"
        collections.links = { path = "~/links", follow_symlinks = true }
        groups.share.family = ["checkout", "dev", "links", "group-dev"]
    """)
    nanoclaw.add("--main", "family")
    assert nanoclaw.found("family", "otter") == ["checkout/README.md"]
    assert "dev is not shared with family" in home.run("status").stdout
