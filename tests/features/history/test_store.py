"""The history's store on its own."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalld.base.errors import Unavailable
from recalld.features.history import changes, database, erasing, files
from recalld.features.history.changes import StoredChange
from recalld.features.history.differences import FactLines, compare
from recalld.features.history.eraser import Eraser
from recalld.features.history.files import prune

SECRET = "The key is under the fern."
LINES = st.lists(st.sampled_from(["", "# Me", "- Hums.", "- Rows.", f"- {SECRET}"]), max_size=6)


def followed(db, root="/memory"):
    files.see_place(db, root, Path(root), 1)
    return files.keep_versions(db, files.add(db, Path(root, "a.md"), Path(root)))


def save(db, file, text, time):
    files.add_version(db, file, files.latest_text(db, file), text, time)


@settings(max_examples=40)
@given(st.lists(LINES, max_size=6))
def test_every_version_comes_back_and_erasing_takes_only_its_line(tmp_path_factory, versions):
    with database.transaction(tmp_path_factory.mktemp("data")) as db:
        file = followed(db)
        for time, lines in enumerate([*versions, []], 1):
            save(db, file, "\n".join(["Top", *lines]), time)

        def texts():
            return [files.text_at(db, file, n + 1).split("\n")[1:] for n in range(len(versions))]

        assert texts() == versions
        erasing.erase(db, [file], [], Eraser(SECRET.upper()))
        assert texts() == [[line for line in lines if SECRET not in line] for lines in versions]


def test_a_place_over_its_size_loses_only_its_own_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_PLACE", 10_000)
    with database.transaction(tmp_path) as db:
        quiet, busy = followed(db, "/quiet"), followed(db, "/busy")
        changes.add(db, quiet, StoredChange(None, "Hums.", 1), 1)
        for time in range(2, 300):
            changes.add(db, busy, StoredChange(None, f"Fact {time}.", 1), time)
            save(db, busy, f"Fact {time}.", time)
            prune(db, busy.place)
        kept = [each.time for each in changes.newest(db, [busy], terms=["fact"])]
        began = files.by_id(db, busy.id).began
        assert kept == list(range(299, began, -1)) and 10 < len(kept) < 50
        assert files.text_at(db, busy, began) == f"Fact {began}."
        assert len(list(changes.newest(db, [quiet]))) == 1


def test_a_newer_format_is_left_alone(tmp_path):
    with database.transaction(tmp_path) as db:
        db.execute(f"PRAGMA user_version = {database.FORMAT_VERSION + 1}")
    with pytest.raises(Unavailable, match="newer recalld"), database.transaction(tmp_path):
        pass
    assert database.set_aside(tmp_path) == []


def test_a_bad_query_or_row_sets_nothing_aside(tmp_path):
    with database.transaction(tmp_path) as db:
        file = followed(db)
        for time, text in enumerate(("Hums.", "Rows."), 1):
            changes.add(db, file, StoredChange(None, text, 1), time)
        db.execute("UPDATE changes SET body = '{' WHERE time = 2")
    with pytest.raises(Unavailable, match="no such table"), database.transaction(tmp_path) as db:
        db.execute("SELECT * FROM missing")
    assert database.set_aside(tmp_path) == []
    with database.transaction(tmp_path) as db:
        assert [each.entry.after for each in changes.newest(db, [file])] == ["Hums."]


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("Hums|Rows", "Rows|Hums", []),
        ("Hums|Hums", "Hums", [("Hums", None)]),
        ("Hums|Keeps bees", "Hums|Owns a kayak", [("Keeps bees", None), (None, "Owns a kayak")]),
        ("Vegitarian|Hums", "Vegetarian|Hums", [("Vegitarian", "Vegetarian")]),
        (
            "Rent is 9|Age is 4",
            "Age is 5|Rent is 8",
            [("Age is 4", "Age is 5"), ("Rent is 9", "Rent is 8")],
        ),
    ],
)
def test_what_a_save_changed(old, new, pairs):
    items = ([FactLines(n, n + 1, text) for n, text in enumerate(t.split("|"))] for t in (old, new))
    assert [tuple(item and item.text for item in pair) for pair in compare(*items)] == pairs
