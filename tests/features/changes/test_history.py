"""Replacing, listing, undoing, and reading memory as it was."""

import os
import shlex
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from harness import wait_until
from recalld.protocol.agents import SearchMemory

PROFILE = "context/profile.md"


def listed(memory, *args):
    return [(c["kind"], c["before"], c["after"]) for c in memory.json("history", *args)]


def test_a_replacement_keeps_its_place_and_can_be_undone_and_redone(plain, day):
    text = "# Me\n## Home\n1. Rents a flat.\n   - 2020-01-02: Lives in Tartu,\n     by the river.\n"
    plain.write(PROFILE, text)
    done = plain.json("remember", "Lives in Riga.", "--replaces", "lives in Tartu, by the river")
    replaced = f"# Me\n## Home\n1. Rents a flat.\n   - {day()}: Lives in Riga.\n"
    assert (plain.read(PROFILE), done["line"]) == (replaced, 4)
    undoing = plain.json("history", "--undo", done["id"])
    assert (plain.read(PROFILE), undoing["undoes"]) == (text, done["id"])
    assert "undone already" in plain.fails("history", "--undo", done["id"])
    plain.run("history", "--undo", undoing["id"])
    assert plain.read(PROFILE) == replaced


def test_a_missing_changed_or_ambiguous_fact_replaces_nothing(plain):
    text = "- Drives a red Saab.\n## Ann\n- Rows.\n## Bo\n- Rows.\n"
    plain.write(PROFILE, text)
    assert "closest is 'Drives a red Saab.'" in plain.fails("remember", "x", "--replaces", "Drives")
    assert "no fact says" in plain.fails("remember", "x", "--replaces", "Ann")
    assert "FILE:LINE" in plain.fails("remember", "x", "--replaces", "Rows.")
    assert "empty" in plain.fails("remember", "x", "--replaces", " ")
    assert plain.read(PROFILE) == text
    plain.run("remember", "Sails.", "--replaces", "Rows.", "--to", f"{PROFILE}:5")
    assert plain.read(PROFILE).endswith("- Rows.\n## Bo\n- Sails.\n")


def test_the_hint_changes_nothing_and_its_command_does(plain):
    plain.write(PROFILE, "# Me\n\n## Health\n- Dana's GP: Dr. Amin.\n- Grafana port: 3000\n")
    assert plain.json("remember", "Prometheus port: 9090")["outdated"] == []
    printed = plain.run("remember", "Dana's GP: Dr. $Weiss.").stdout
    both = plain.read(PROFILE)
    assert "Amin" in both and "Weiss" in both
    plain.home.run(*shlex.split(printed.partition("replace it:")[2].split("\n")[1])[1:])
    assert plain.read(PROFILE) == both.replace("- Dana's GP: Dr. $Weiss.\n", "").replace(
        "Amin", "$Weiss"
    )
    plain.run("history", "--undo", plain.json("history")[0]["id"])
    assert plain.read(PROFILE) == both


def test_edits_by_hand_are_listed_found_and_undone(plain):
    first = "# Me\n- Port: 3000\n- Hums.\n- Keeps bees.\n## Work\n- Nurse.\n"
    plain.write(PROFILE, first)
    assert {c["by"] for c in plain.json("history")} == {"an edit to the file"}
    since = datetime.now().isoformat()
    plain.write(PROFILE, "# Me\n- Port: 3001\n- Keeps bees.\n## Work\n- Nurse.\n- Owns a kayak.\n")
    assert sorted(listed(plain, "--since", since), key=str) == [
        ("added", None, "Owns a kayak."),
        ("removed", "Hums.", None),
        ("replaced", "Port: 3000", "Port: 3001"),
    ]
    assert listed(plain, "KAYAKS") == [("added", None, "Owns a kayak.")]
    assert listed(plain, "port", "3001") == [("replaced", "Port: 3000", "Port: 3001")]
    assert listed(plain, "profile.md") == listed(plain) and listed(plain, "other.md") == []
    pages = [plain.json("history", "-n", 3)]
    pages.append(plain.json("history", "--from", pages[0][-1]["id"]))
    assert [*pages[0], *pages[1]] == plain.json("history")
    for change in plain.json("history", "--since", since):
        plain.run("history", "--undo", change["id"])
    assert plain.read(PROFILE) == first
    assert sorted(os.listdir(plain.root)) == ["context", "notes", "projects"]


def test_each_save_is_seen_without_a_request(plain):
    def is_recorded(text):
        with closing(sqlite3.connect(plain.home.instance().data_dir / "history.db")) as db:
            return db.execute("SELECT 1 FROM texts WHERE text = ?", (text,)).fetchone()

    for text in ("- Here for a moment.\n", "# Me\n"):
        plain.write(PROFILE, text)
        wait_until(lambda text=text: is_recorded(text))
    assert [kind for kind, *_ in listed(plain, "moment")] == ["removed", "added"]


def test_a_deleted_file_and_a_rejected_lesson_come_back(clawlike):
    file = clawlike.write("context/BEES.md", "# Bees\n- Two hives.\n")
    lesson = clawlike.json("lessons", "add", "Check the frost.")
    before = clawlike.read("context/MEMORY.md")
    clawlike.run("lessons", "reject", lesson["id"])
    clawlike.run("history")
    moment = datetime.now().isoformat()
    file.unlink()
    assert clawlike.json("get", "BEES.md", "--as-of", moment)["text"] == "# Bees\n- Two hives.\n"
    for change in clawlike.json("history", "-n", 2):
        clawlike.run("history", "--undo", change["id"])
    assert (file.read_text(), clawlike.read("context/MEMORY.md")) == ("- Two hives.\n", before)


def test_as_of_and_the_dates_of_hits(shared_home, open_memory, day):
    profile = shared_home.write(
        "older/context/profile.md", "- I live in Leeds.\n- I keep ferrets.\n"
    )
    os.utime(profile, (time.time() - 100 * 86400,) * 2)
    memory = open_memory(shared_home, "plain", profile.parent.parent)
    memory.run("remember", "I live in Bristol.", "--replaces", "I live in Leeds.")
    then = memory.run("wake", "--as-of", "yesterday").stdout
    assert "Leeds" in then and "Bristol" not in then and "Leeds" not in memory.run("wake").stdout
    assert "Leeds" in memory.run("get", f"{PROFILE}:1:1", "--as-of", "7d").stdout
    for command in (["wake"], ["get", PROFILE]):
        assert f"begins on {day(-100)}" in memory.fails(*command, "--as-of", "2020-01-01")
        assert "Not a date" in memory.fails(*command, "--as-of", "soonish")
    assert "only the files" in memory.fails("get", "notes/daily-log.md", "--as-of", "today")

    def hits(*args):
        return memory.json("search", "-c", "older", *args)

    assert [hits(word)[0]["date"] for word in ("ferrets", "Bristol")] == [
        str(day(-100)),
        str(day()),
    ]
    assert hits("ferrets", "--until", "30d") and not hits("ferrets", "--since", "30d")
    for question in ("where do I live?", "Leeds", "where do I live before winter starts?"):
        assert "Leeds" not in str(hits(question))
    current, former = hits("where did I live before?")
    assert "Bristol" in current["snippet"] and current["score"] > former["score"]
    assert former["ended"] == str(day()) and "[No longer true" in former["snippet"]
    assert "Leeds" in former["snippet"]


def test_what_is_private_now_is_not_shared_as_it_was(clawlike):
    clawlike.write("context/HEALTH.md", "---\nshared: true\n---\n- Sees a therapist.\n")
    assert "therapist" in clawlike.run("wake", "--shared", "--as-of", "today").stdout
    moment = datetime.now().isoformat()
    clawlike.write("context/HEALTH.md", "---\nprivate: true\n---\n- Sees a therapist.\n")
    assert "therapist" not in clawlike.run("wake", "--shared", "--as-of", moment).stdout


@pytest.mark.parametrize("damage", [b"", b"not a database" * 400], ids=["emptied", "overwritten"])
def test_a_damaged_history_is_set_aside_and_reported(plain, damage):
    plain.run("remember", "Hums.")
    before, data = plain.read(PROFILE), plain.home.instance().data_dir
    with closing(sqlite3.connect(data / "history.db")) as db:
        db.execute("BEGIN EXCLUSIVE")  # A transaction under way would write over the damage.
        (data / "history.db").write_bytes(damage)
    assert "damaged" in plain.run("history", check=False).stderr
    assert "damaged" in plain.run("history").stderr
    assert "history" in [problem["kind"] for problem in plain.home.status()["problems"]]
    (aside,) = data.glob("history-damaged-*")
    assert (aside.read_bytes(), plain.read(PROFILE)) == (damage, before)
    aside.unlink()
    plain.run("forget", PROFILE, "Hums.")
    assert plain.run("forget", "--undo").stderr == "" and plain.read(PROFILE) == before


@pytest.mark.parametrize(
    "text",
    [
        "- Tom\n  - school: Oakwood\n- Mia\n  - school: Hillside\n",
        "**Tom**\n- school: Oakwood\n\n**Mia**\n- school: Hillside\n",
        "Tom:\n- school: Oakwood\n\nMia:\n- school: Hillside\n",
        "- school: Oakwood\n- school: Hillside\n\t- since May\n",
    ],
)
def test_a_replacement_keeps_the_same_words_that_stand_under_something_else(plain, text):
    plain.write(PROFILE, text)
    plain.run("remember", "school: Hillside", "--replaces", "school: Oakwood")
    assert plain.read(PROFILE) == text.replace("Oakwood", "Hillside")


def test_the_values_under_two_labels_do_not_contradict_each_other(plain):
    plain.write(PROFILE, "**Staging**\n- Database port: 5433\n\n**Prod**\n- Database port: 5432\n")
    assert "contradiction" not in [each["kind"] for each in plain.json("review")["findings"]]
    plain.write(PROFILE, "**Staging**\n- Database port: 5433\n- Database port: 5432\n")
    assert "contradiction" in [each["kind"] for each in plain.json("review")["findings"]]


def test_forgetting_an_item_never_gives_what_is_nested_in_it_to_another(plain):
    text = "- Tom\n  - Rows.\n- Mia\n  - Allergic to nuts.\n"
    plain.write(PROFILE, text)
    assert "would then belong to the item above" in plain.fails("forget", PROFILE, "Mia")
    assert plain.read(PROFILE) == text
    plain.run("forget", PROFILE, "Mia\n  - Allergic to nuts.")
    assert plain.read(PROFILE) == "- Tom\n  - Rows.\n"


def test_a_fact_that_is_appended_after_a_waiting_lesson_is_a_fact(clawlike):
    clawlike.run("lessons", "add", "Test the pump.")
    file = "context/MEMORY.md"
    clawlike.write(file, clawlike.read(file) + "- The van is blue.\n")
    assert listed(clawlike, "van") == [("added", None, "The van is blue.")]
    clawlike.run("remember", "The van is red.", "--replaces", "The van is blue.")
    assert clawlike.read(file).endswith("- The van is red.\n")
    assert [each["text"] for each in clawlike.json("lessons", "list")] == ["Test the pump."]


def test_neighbours_that_are_edited_in_one_save_are_each_replaced(plain):
    plain.write(PROFILE, "- Dentist: Dr. Amin Okafor\n- Car: red Saab estate\n")
    plain.run("history")
    plain.write(PROFILE, "- Dentist: Lund\n- Car: blue Fiat\n")
    assert sorted(listed(plain)[:2]) == [
        ("replaced", "Car: red Saab estate", "Car: blue Fiat"),
        ("replaced", "Dentist: Dr. Amin Okafor", "Dentist: Lund"),
    ]


def test_a_replacement_that_changes_two_files_is_undone_as_one(clawlike):
    memory, user = "context/MEMORY.md", "context/USER.md"
    texts = {memory: "- Lives in Leeds.\n", user: "- Hums.\n- Lives in Bristol.\n"}
    for name, text in texts.items():
        clawlike.write(name, text)
    done = clawlike.json("remember", "Lives in Bristol.", "--replaces", "Lives in Leeds.")
    replaced = list(map(clawlike.read, texts))
    assert replaced == ["- Lives in Bristol.\n", "- Hums.\n"]
    assert [each["part_of"] for each in clawlike.json("history", "-n", 2)] == [done["id"]] * 2
    undoing = clawlike.json("history", "--undo", done["id"])
    assert list(map(clawlike.read, texts)) == list(texts.values())
    clawlike.write(memory, "- Lives in York.\n")
    assert "Nothing undone" in clawlike.fails("history", "--undo", undoing["id"])
    assert clawlike.read(user) == texts[user]
    clawlike.write(memory, texts[memory])
    clawlike.run("history", "--undo", undoing["id"])
    assert list(map(clawlike.read, texts)) == replaced


@pytest.mark.parametrize(
    ("question", "finds_former"),
    [
        ("Which tool is used to deploy?", False),
        ("Which tool do we use to deploy?", False),
        ("What is the tool used to deploy?", True),
        ("What was the previous deploy tool?", True),
        ("old Jenkins", True),
    ],
)
def test_a_former_fact_never_stands_above_the_one_that_holds_now(plain, question, finds_former):
    old, between, new = "The deploy tool is Jenkins.", "Deploy tool: Drone", "Buildkite ships it."
    plain.run("remember", old)
    plain.run("remember", between, "--replaces", old)
    plain.run("remember", new, "--replaces", between)
    plain.write("notes/tools.md", "Any tool can be used to deploy.\n")
    hits = plain.json("search", "-c", plain.root.name, question)
    texts = [hit["snippet"] for hit in hits if "profile" in hit["file"]]
    assert any("Jenkins" in text for text in texts) == finds_former
    assert not finds_former or new in texts[0]


def test_every_route_gives_a_fact_the_same_date(shared_home, open_memory, day):
    profile = shared_home.write("dated/context/profile.md", "- I keep axolotls.\n")
    os.utime(profile, (time.time() - 100 * 86400,) * 2)
    open_memory(shared_home, "plain", profile.parent.parent).run("remember", "Hums.")
    asked = SearchMemory("axolotls", dir=str(profile.parent.parent))
    hit = shared_home.client().call(asked).hits[0]
    assert hit.date == shared_home.search("axolotls")[0]["date"] == str(day(-100))
