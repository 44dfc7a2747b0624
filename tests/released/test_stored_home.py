"""What a release stored opens whole. Only the public surface is used, so storage may change."""

import json
import re

import pytest

from released.stored_home import TOKEN, go_on
from wire import ask


def hook(home, event, transcript):
    given = {"transcript_path": str(transcript), "cwd": str(home.memory)}
    assert home.run("hook", event, input=json.dumps(given), cwd=home.memory).stderr == ""


def test_the_fixture_names_no_machine(release):
    for file in release.iterdir():
        assert not re.search(r"/(?:tmp|home|root|Users|work)/", file.read_text())


def test_config(old_home):
    config = old_home.path / ".config/recalld/config.toml"
    assert old_home.run("status").stderr == ""
    (hit,) = old_home.search("walnut", "-c", "recipes")
    assert hit["file"] == "qmd://recipes/cake.md"
    assert "What we bake" in hit["context"] and "The notes of a gardener" in hit["context"]
    assert old_home.found("press") == [] and old_home.found("press", "-c", "attic")
    assert old_home.json("collection", "show", "recipes")["update"] == "true"
    assert old_home.json("usage", "transcripts/valve.jsonl")["window"] == 100_000
    assert old_home.json("wake", "--dir", "claw")["layout"] == "openclaw"
    assert config.read_text().startswith("# Written by hand")


def test_conversations_and_their_catalog(old_home):
    titles = {each["id"]: each["title"] for each in old_home.json("sessions")}
    assert titles["valve"] == "Irrigation plan"
    found = old_home.json("thread", "irrigation valve")
    assert "We decided on the brass one." in found["text"]
    closed = old_home.path / found["match"]["path"]
    before = closed.read_bytes()
    (added,) = old_home.json("import", go_on(old_home, "valve", "And the hose?"))["sessions"]
    assert added["new_turns"] == 1 and closed.read_bytes() == before
    assert (old_home.memory / "conversations/index.md").read_text().count(f"({closed.name})") == 1


def test_deleted_turns_stay_deleted(old_home):
    (file,) = old_home.memory.glob("conversations/*pump*.md")
    (added,) = old_home.json("import", go_on(old_home, "pump", "Order a bearing."))["sessions"]
    assert (added["path"], added["new_turns"]) == (str(file), 1)
    assert "Order a bearing." in file.read_text() and "regrettable" not in file.read_text()

    hook(old_home, "stop", go_on(old_home, "gossip", "Let us talk of roses."))
    (file,) = (f for f in old_home.memory.glob("conversations/*--*.md") if "roses" in f.read_text())
    assert "Nothing kind" not in file.read_text()


def test_the_archive_database(old_home):
    logs = {log["date"]: log for log in old_home.json("archive", "--dir", "claw", "--list")["logs"]}
    assert logs["2025-03-02"]["summary"] == "We decided to prune the quince in winter."
    assert "compost" in logs["2025-03-01"]["topics"]
    old_home.run("archive", "--dir", "claw", "--restore", "2025-03-01")
    assert "compost" in (old_home.path / "claw/memory/2025-03-01.md").read_text()


def test_fact_ages(old_home):
    stale = {each["text"]: each["date"] for each in old_home.json("review")["stale"]}
    assert stale["Dana keeps bees on the roof."] == "2025-01-15"
    assert stale.get("Dana is allergic to wasps.") != "2025-01-15"


def test_lessons(old_home):
    lessons = {each["text"]: each for each in old_home.json("lessons", "list", "--all")}
    assert lessons["Water at noon."]["state"] == "rejected"
    old_home.run("lessons", "promote", lessons["Check the frost forecast."]["id"])
    assert "Check the frost forecast." in old_home.run("wake").stdout


def test_the_history_with_its_ids_authors_and_versions(old_home, release):
    recorded = re.findall(r"changes\\\" VALUES\(\d+,'(\w+)'", (release / "home.json").read_text())
    if not recorded:
        pytest.skip("this release kept no history")
    places = [], ["--dir", "claw"], *(["--group", name] for name in ("family", "main"))
    if "dana-orchard" in old_home.run("project", "list").stdout:
        places += (["--project", "dana-orchard"],)
    listed = [c for place in places for c in old_home.json("history", "-n", 1000, *place)]
    assert {change["id"] for change in listed} >= set(recorded)
    replaced, added = old_home.json("history", "vet")
    assert (replaced["before"], replaced["by"]) == ("Dana's vet is Dr Amin.", "the command line")
    assert "Dr Amin" in old_home.run("get", "profile.md", "--as-of", added["time"]).stdout
    undoing, undone = old_home.json("history", "goat")
    assert (undoing["undoes"], undone["undone_by"]) == (undone["id"], undoing["id"])
    old_home.run("history", "--undo", replaced["id"])
    assert "Dr Amin" in old_home.run("wake").stdout


def test_what_was_forgotten_can_be_put_back(old_home, release):
    profile = old_home.memory / "context/profile.md"
    recorded = (release / "home.json").read_text()
    in_list, in_history = r'"id\\":\\"', r"changes\\\" VALUES\(\d+,'(?=.*'removed')"
    earlier = re.search(rf"(?:{in_list}|{in_history})(\w+).*green bicycle", recorded)[1]
    assert "green bicycle" in old_home.json("forget", "--undo", earlier)["text"]
    assert "cellar floods" in old_home.json("forget", "--undo")["text"]
    assert "- Dana rides a green bicycle.\n" in profile.read_text()
    assert "- The cellar floods in March.\n" in profile.read_text()
    old_home.run("forget", "--undo", "--group", "family")
    group = old_home.path / "nanoclaw/groups/family/CLAUDE.md"
    assert group.read_text() == "# Family\n\n- Ben hates walnut.\n- Ben is six.\n"


def test_text_that_only_recovery_copies_held_is_still_kept(old_home):
    """In the data folder in whatever form, or in the history where there is such a command."""
    line = "The shed code is on the calendar."
    old_home.run("remember", "Dana owns a ladder.")
    old_home.run("forget", "context/profile.md", "Dana owns a ladder.")
    old_home.run("forget", "--undo")
    history = old_home.run("history", "shed", check=False).stdout
    files = (file for file in (old_home.path / ".local/share/recalld").rglob("*") if file.is_file())
    assert line in history or any(line.encode() in file.read_bytes() for file in files)


def test_groups_endpoints_and_tokens(old_home):
    old_home.run("daemon", "start")
    search = {"op": "search", "query": "walnut", "mode": "keyword"}
    owner = old_home.instance().socket
    endpoint = old_home.path / ".local/share/recalld/endpoints/family/recall.sock"
    for reply in (ask(owner, search, token=TOKEN), ask(endpoint, search)):
        assert sorted(hit["title"] for hit in reply["hits"]) == ["Family", "Walnut cake"]
    assert ask(owner, search, token=TOKEN[::-1])["code"] == "forbidden"


def test_setup_receipts(old_home):
    old_home.run("setup", "claude-code", "--undo")
    old_home.run("setup", "completions", "bash", "--undo")
    claude = old_home.path / ".claude"
    assert [file.name for file in claude.rglob("*") if file.is_file()] == ["settings.json"]
    assert (claude / "settings.json").read_text() == '{ "theme" :   "dark" }\n'
    completions = old_home.path / ".local/share/bash-completion/completions/recall"
    assert completions.read_text() == "# My own completions\n"


@pytest.fixture
def since_0_2(release):
    if release.name.startswith("0.1"):
        pytest.skip("this release had no projects, reviews or sync")


def test_a_project_is_still_known_by_its_origin(old_home, since_0_2):
    clone = old_home.repository("elsewhere", "git@example.com:dana/orchard.git")
    assert "The tractor runs on diesel." in old_home.run("wake", cwd=clone).stdout
    assert "tractor" not in old_home.run("wake").stdout


def test_a_superseded_line_stays_ended(old_home, since_0_2):
    new, old = old_home.search("seed supplier", "-c", "claw", "-n", 2)
    assert "Tamar" in new["snippet"] and "Kings" in old["snippet"]
    assert "superseded on 2025-07-01" in json.dumps(old)


def test_what_a_review_settled_is_not_shown_again(old_home, since_0_2):
    assert "The mower is red too." not in old_home.run("review", "--dir", "claw").stdout


def test_sync_goes_on_under_the_same_name_and_doubles_no_change(old_home, since_0_2):
    (records,) = old_home.memory.glob(".recalld-sync/history/laptop*")
    before = records.read_text()
    old_home.run("remember", "Dana buys a kettle.")
    old_home.run("sync")
    # Each month has a file of its own.
    months = sorted(records.parent.glob(f"{records.name.partition('.')[0]}.*"))
    after = "".join(file.read_text() for file in months)
    assert after.startswith(before) and "kettle" in after
    assert len(old_home.json("history", "wasps")) == 1
