"""`forget --erase`."""

from datetime import datetime

from transcript_samples import Claude

PROFILE = "context/profile.md"


def files_holding(home, word):
    """Compression leaves the first use of a rare word as it is."""
    kept = (home.path / top for top in (".cache/recalld/index", ".local"))
    files = (file for top in kept for file in top.rglob("*") if file.is_file())
    return [file.name for file in files if word.encode() in file.read_bytes().lower()]


def test_an_erased_text_is_in_no_file_that_recalld_keeps(home, open_memory):
    home.env["RECALLD_MODEL"] = "none"
    memory, secret = open_memory(home, "plain"), "The safe opens with “zq7xk2wv”."
    memory.write(PROFILE, "# Me\n- The safe opens with a key.\n- Hums.\n")
    memory.run("remember", secret, "--replaces", "The safe opens with a key.")
    moment = datetime.now().isoformat()
    memory.run("forget", PROFILE, "Hums.")  # Its record names the line above.
    memory.run("lessons", "reject", memory.json("lessons", "add", secret)["id"])
    memory.write(PROFILE, "# Me\n- THE SAFE OPENS\n  WITH “ZQ7XK2WV”\n")
    memory.run("history")
    memory.write(PROFILE, f"# Me\n- {secret}\n")
    memory.run("import", Claude(home.path / "t.jsonl").talk(secret, "Noted.").path)
    memory.run("checkpoint", "Safe")
    assert "zq7xk2wv" in memory.context("session-start")  # What was sent is kept for a resume.
    (copy,) = memory.root.glob("conversations/2*.md")
    home.write(next(home.instance().data_dir.glob("places/*")) / "recovery/1-a.md", secret)
    with open(home.instance().log_file, "a") as log:
        print("WARNING", secret, file=log)
    home.settle()
    held = " ".join(files_holding(home, "zq7xk2wv"))
    for name in (".words", "history.db", "conversations.db", "lessons.json", ".log", "1-a.md"):
        assert name in held

    first = memory.json("forget", PROFILE, secret, "--erase")
    assert {line["path"] for line in first["copies"]} >= {str(copy)}
    assert first["erased"]["earlier_wordings"] == ["The safe opens with a key."]
    assert "transcripts" in str(first["erased"]["out_of_reach"])
    for file in memory.root.glob("conversations/*.md"):
        file.unlink()
    memory.run("forget", PROFILE, secret, "--erase", check=False)
    assert files_holding(home, "zq7xk2wv") == []
    assert memory.json("get", PROFILE, "--as-of", moment)["text"] == "# Me\n- Hums.\n"
    memory.run("forget", "--undo")
    assert memory.read(PROFILE) == "# Me\n- Hums.\n"


def test_a_text_that_is_only_in_the_history_can_be_erased(plain):
    plain.run("remember", "The door code is 48213, and the door is blue.")
    assert "whole text" in plain.fails("forget", PROFILE, "48213", "--erase")
    plain.run("forget", PROFILE, "The door code is 48213, and the door is blue.")
    assert "no words" in plain.fails("forget", PROFILE, ".", "--erase")
    assert "too short" in plain.fails("forget", PROFILE, "482", "--erase")
    assert "Nothing to erase" in plain.fails("forget", PROFILE, "4821", "--erase")
    assert plain.json("forget", PROFILE, "48213", "--erase")["erased"]["changes"] == 2
    change = plain.json("history", "door")[0]
    assert change["before"] == "The door code is [erased], and the door is blue."
    assert plain.json("history", "48213") == [] and not change["can_undo"]
