import os

import pytest

from sync_simulation import by_hand_only, holders

BASE = "# Memory\n\n- Lives in Leeds.\n- Drinks tea.\n- Has a cat.\n- Cycles to work.\n"
COPIES = [
    "MEMORY.sync-conflict-20260301-101500-ABCDEF1.md",
    "MEMORY (Ada's conflicted copy 2026-03-01).md",
    "MEMORY 2.md",
]


@pytest.fixture
def memory(openclaw):
    openclaw.write("MEMORY.md", BASE)
    openclaw.run("history")
    return openclaw


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_heard_until_it_is_folded_in_as_one_change(memory, name):
    memory.run("remember", "Lives in York.", "--replaces", "Lives in Leeds.")
    own = memory.read("MEMORY.md")
    memory.write(name, BASE.replace("- Drinks tea.\n", "") + "- Is allergic to walnuts.\n")
    assert "walnuts" in memory.run("wake").stdout
    assert memory.json("sync")["folded"] == [name]
    wanted = own.replace("- Drinks tea.\n", "") + "- Is allergic to walnuts.\n"
    assert memory.read("MEMORY.md") == wanted
    assert not (memory.root / name).exists()
    memory.run("history", "--undo", memory.json("history")[0]["id"])
    assert memory.read("MEMORY.md") == own


def test_the_machine_whose_file_became_the_copy_loses_nothing(memory):
    memory.run("remember", "Is allergic to walnuts.")
    memory.run("forget", "MEMORY.md", "Drinks tea.")
    memory.write(COPIES[0], memory.read("MEMORY.md").replace("\n", "\r\n").encode("utf-16"))
    memory.write("MEMORY.md", BASE.replace("Leeds", "York"))
    memory.run("history")
    memory.run("sync")
    merged = memory.read("MEMORY.md")
    assert all(word in merged for word in ("York", "walnuts", "cat"))
    assert not any(word in merged for word in ("Leeds", "tea"))


def test_a_fact_that_both_replaced_becomes_a_pair(memory):
    memory.run("remember", "Lives in York.", "--replaces", "Lives in Leeds.")
    memory.write(COPIES[0], BASE.replace("Leeds", "Hull"))
    assert memory.json("sync")["unsettled"] == 1


def test_an_erased_fact_does_not_come_back_from_a_copy(home, open_memory):
    by_hand_only(home)  # Its own, since an erasure reaches every memory in a home.
    memory = open_memory(home, "openclaw")
    memory.write("MEMORY.md", BASE)
    memory.run("remember", "The shed code is loganberry.")
    stale = memory.read("MEMORY.md")
    memory.run("forget", "MEMORY.md", "The shed code is loganberry.", "--erase")
    memory.write(COPIES[0], f"{stale}- Rows.\n")
    assert memory.json("search", "--mode", "keyword", "Rows")
    home.settle()  # The index of the copy is on the disk.
    memory.run("sync")
    assert not holders(home, "loganberr")
    assert "Rows" in memory.read("MEMORY.md") and "loganberry" not in memory.read("MEMORY.md")


def test_nor_does_the_wording_that_it_had_replaced(home, open_memory):
    by_hand_only(home)
    memory = open_memory(home, "openclaw")
    memory.write("MEMORY.md", BASE)
    memory.run("remember", "The shed code is loganberry.")
    stale = memory.read("MEMORY.md")
    memory.run("remember", "It opens with quince.", "--replaces", "The shed code is loganberry.")
    memory.run("forget", "MEMORY.md", "It opens with quince.", "--erase")
    memory.write(COPIES[0], f"{stale}- Rows.\n")
    memory.run("sync")
    assert memory.read("MEMORY.md") == f"{BASE}- Rows.\n"


def test_erasing_what_a_tool_took_back_leaves_the_newer_fact(home, open_memory):
    by_hand_only(home)
    memory = open_memory(home, "openclaw")
    memory.write("MEMORY.md", BASE)
    memory.run("remember", "Lives in York.", "--replaces", "Lives in Leeds.")
    memory.write(COPIES[0], memory.read("MEMORY.md"))
    memory.write("MEMORY.md", f"{BASE}- Rows.\n")
    memory.run("forget", "MEMORY.md", "Lives in Leeds.", "--erase")
    memory.run("sync")
    assert "York" in memory.read("MEMORY.md") and "Leeds" not in memory.read("MEMORY.md")


def test_a_second_note_is_no_copy_and_a_copy_that_is_no_text_stays(memory):
    kept = [memory.write(name, "- One.\n") for name in ("memory/plan.md", "memory/plan 2.md")]
    kept.append(memory.write(COPIES[0], b"\x89PNG\0\0\0\x01"))
    done = memory.run("sync", check=False)
    assert done.returncode == 1 and "was left as it is" in done.stderr
    assert all(file.exists() for file in kept)


def test_a_log_that_was_archived_elsewhere_is_there_once(memory):
    log = "# 2020-03-01\n\n- 09:00 - Sowed.\n"
    memory.write("memory/archive/2020-03-01.md", log)
    hot = memory.write("memory/2020-03-01.md", log)
    os.utime(hot, (1e9, 1e9))  # As a tool brings it.
    assert not memory.json("sync")["folded"]  # The tool may be about to delete either.
    hot.write_text(f"{log}- 10:00 - Watered.\n")
    memory.run("sync")
    assert not hot.exists() and memory.read("memory/archive/2020-03-01.md").endswith("Watered.\n")


@pytest.mark.parametrize("second", ["archive/2020-03-01_2.md", "2020-03-01.md"])
@pytest.mark.parametrize("more", ["", "- 11:00 - Weeded.\n"])
def test_so_is_one_that_was_archived_under_another_number(memory, second, more):
    other = memory.write("memory/archive/2020-03-01.md", "# 2020-03-01\n\n- 08:00 - Dug.\n")
    log = "# 2020-03-01\n\n- 09:00 - Sowed.\n"
    first = memory.write("memory/archive/2020-03-01_1.md", log)
    memory.write(f"memory/{second}", log + more)
    memory.run("sync")
    assert sorted(memory.root.rglob("2020-03-01*")) == [other, first]
    assert first.read_text() == log + more and "Sowed" not in other.read_text()


def test_logs_for_different_audiences_stay_apart(memory):
    log = "# 2020-03-01\n\n- Heartbeat OK.\n"
    private = memory.write("memory/archive/2020-03-01.md", f"{log}- Saw the doctor.\n")
    shared = memory.write(
        "memory/archive/2020-03-01_1.md", f'---\naudience: "chat:pub"\n---\n{log}'
    )
    assert not memory.json("sync")["folded"]
    assert "audience" not in private.read_text() and "doctor" not in shared.read_text()


def test_markers_are_never_facts_and_sync_settles_them(memory):
    memory.run("remember", "Walks to work.", "--replaces", "Cycles to work.")
    sides = "<<<<<<< HEAD\n- Walks to work.\n=======\n"
    sides += "- Cycles to work.\n- Keeps ferrets.\n>>>>>>> 1a2b\n"
    memory.write("MEMORY.md", BASE.replace("- Cycles to work.\n", sides))
    memory.run("remember", "Plays the oboe.")
    assert memory.read("MEMORY.md").index("oboe") > memory.read("MEMORY.md").index(">>>>>>>")
    for command in (["wake"], ["history"], ["search", "ferrets"], ["search", "ferrets", "--json"]):
        printed = memory.run(*command).stdout
        assert "ferrets" in printed and not any(m * 7 in printed for m in "<=>"), command
    assert "recall sync" in memory.run("doctor", check=False).stdout
    assert memory.json("sync")["settled"] == ["MEMORY.md"]
    merged = memory.read("MEMORY.md")
    assert all(word in merged for word in ("Walks", "ferrets", "oboe"))
    assert not any(text in merged for text in ("Cycles", "<<<", "===", ">>>"))
