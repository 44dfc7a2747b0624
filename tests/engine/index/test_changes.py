"""Whatever happens to the files, the very next search agrees with the disk."""

import os
import shutil
import time

import pytest

from conditions import await_watches, word
from harness import wait_until
from recalld.protocol.find import Search

pytestmark = pytest.mark.on_disk


@pytest.fixture(scope="module", params=["auto", "sweep"])
def shared_home(request, open_home):
    with open_home() as home:
        home.configure(f'sync.mode = "{request.param}"\nsync.wait_seconds = 60')
        home.mode = request.param
        yield home


@pytest.fixture
def home(shared_home):
    """With one note, `a.md`, in a memory folder that is being watched."""
    shutil.rmtree(shared_home.memory, ignore_errors=True)
    shared_home.write("memory/a.md", "The old text is about walruses.\n")
    assert shared_home.found("walruses") == ["memory/a.md"]
    watch(shared_home, shared_home.memory)
    return shared_home


def watch(home, *folders):
    if home.mode == "auto":
        await_watches(home, *folders)


def listed(home):
    return sorted(each["file"].removeprefix("qmd://memory/") for each in home.json("ls", "memory"))


NEW = "The new text is about penguins.\n"
SAVES = {
    "in place": [("write", "a.md", ""), ("write", "a.md", NEW)],
    "Claude Code": [
        ("write", "a.md.tmp.41.left", NEW),
        ("write", "a.md.tmp.42.k3", NEW),
        ("rename", "a.md.tmp.42.k3", "a.md"),
    ],
    "NanoClaw": [("write", "a.md.tmp-42", NEW), ("rename", "a.md.tmp-42", "a.md")],
    "Vim": [
        ("write", ".a.md.swp", NEW),
        ("write", "4913", ""),
        ("remove", "4913"),
        ("rename", "a.md", "a.md~"),
        ("write", "a.md", NEW),
    ],
    "Helix": [("rename", "a.md", "a.mdXy12.bck"), ("write", "a.md", NEW)],
    "Emacs": [
        ("link", ".#a.md", "me@host.42"),
        ("write", "#a.md#", NEW),
        ("rename", "a.md", "a.md~"),
        ("write", "a.md", NEW),
    ],
    "JetBrains": [
        ("write", "a.md___jb_tmp___", NEW),
        ("rename", "a.md", "a.md___jb_old___"),
        ("rename", "a.md___jb_tmp___", "a.md"),
    ],
    "Obsidian": [
        ("write", ".obsidian/notes.md", NEW),
        ("write", ".trash/b.md", NEW),
        ("write", "a.md", NEW),
    ],
    "Syncthing": [
        ("write", "~syncthing~a.md.tmp", NEW),
        ("write", ".syncthing.a.md.tmp", NEW),
        ("write", ".stversions/a~20260101-101010.md", NEW),
        ("rename", ".syncthing.a.md.tmp", "a.md"),
    ],
    "Dropbox": [("write", ".dropbox.cache/x.md", NEW), ("rename", ".dropbox.cache/x.md", "a.md")],
    "macOS": [("write", "._a.md", NEW), ("write", ".b.md.icloud", NEW), ("write", "a.md", NEW)],
    "GNOME": [("write", ".goutputstream-AB12", NEW), ("rename", ".goutputstream-AB12", "a.md")],
}


@pytest.mark.parametrize("editor", SAVES)
def test_an_editors_save_gives_one_file_with_the_new_text(home, editor):
    actions = {
        "write": lambda file, text: home.write(file, text),
        "rename": lambda file, name: file.rename(home.memory / name),
        "link": lambda file, target: file.symlink_to(target),
        "remove": lambda file: file.unlink(),
    }
    for look_between_steps in (False, True):
        for action, name, *arguments in SAVES[editor]:
            actions[action](home.memory / name, *arguments)
            if look_between_steps:
                assert listed(home) in (["a.md"], [])
        assert home.found("penguins") == ["memory/a.md"]
        assert home.found("walruses") == []
        assert home.status()["problems"] == []
        (home.memory / ".#a.md").unlink(missing_ok=True)
        home.write("memory/a.md", "The old text is about walruses.\n")


def test_conflict_copies_are_searched(home):
    names = "a.sync-conflict-20260101-101010-ABCDEFG.md", "a (Kim's conflicted copy 2026-01-01).md"
    for name in names:
        home.write(f"memory/{name}", NEW)
        assert home.found("penguins") == [f"memory/{name}"]
        (home.memory / name).unlink()


def test_a_deleted_note_is_gone_at_once_even_if_it_was_the_last(home):
    (home.memory / "a.md").unlink()
    assert home.found("walruses") == []
    assert "not found" in home.fails("get", "qmd://memory/a.md")
    assert home.status()["documents"] == 0


def test_an_edit_that_keeps_size_and_time_is_seen(home):
    note = home.memory / "a.md"
    before = note.stat()
    note.write_text(note.read_text().replace("walruses", "penguins"))
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert home.found("penguins") == ["memory/a.md"]


def test_renames_and_folder_moves_embed_nothing(home):
    home.write("memory/trips/2025/oslo.md", "We saw the fjords.\n")
    watch(home, home.memory / "trips/2025")
    embedded = home.status()["embedded"]
    (home.memory / "a.md").rename(home.memory / "trips/b.md")
    (home.memory / "trips").rename(home.memory / "travel")
    assert listed(home) == ["travel/2025/oslo.md", "travel/b.md"]
    assert home.status()["embedded"] == embedded
    watch(home, home.memory / "travel/2025")
    home.write("memory/travel/2025/oslo.md", NEW)
    assert home.found("penguins") == ["memory/travel/2025/oslo.md"]


def test_a_tree_moved_in_out_or_over_another(home):
    home.write("outside/deep/er/b.md", NEW)
    (home.path / "outside").rename(home.memory / "tree")
    assert home.found("penguins") == ["memory/tree/deep/er/b.md"]
    watch(home, home.memory / "tree/deep/er")
    (home.memory / "tree").rename(home.path / "outside")
    home.write("memory/tree/deep/er/c.md", "Puffins now.\n")
    assert listed(home) == ["a.md", "tree/deep/er/c.md"]
    home.write("memory/tree/deep/er/d.md", "And gannets.\n")
    assert home.found("gannets") == ["memory/tree/deep/er/d.md"]
    shutil.rmtree(home.path / "outside")


def test_a_file_becomes_a_folder_and_back(home):
    (home.memory / "a.md").unlink()
    home.write("memory/a.md/inner.md", NEW)
    assert listed(home) == ["a.md/inner.md"]
    shutil.rmtree(home.memory / "a.md")
    home.write("memory/a.md", NEW)
    assert listed(home) == ["a.md"]


def test_a_folder_that_was_listed_before_shows_every_change(home):
    def once_listed(change):
        """A listing is kept only of a folder that has been still for a tick of the clock."""
        wait_until(lambda: time.time() - (home.memory / "old").stat().st_ctime > 0.05)
        listed(home)
        change()
        return listed(home)[1:]

    first, second = home.write("memory/old/b.md", NEW), home.memory / "old/c.md"
    assert once_listed(lambda: first.rename(second)) == ["old/c.md"]
    assert once_listed(lambda: first.write_text(NEW)) == ["old/b.md", "old/c.md"]
    assert once_listed(second.unlink) == ["old/b.md"]
    assert once_listed(lambda: first.write_text("")) == []
    assert once_listed(lambda: first.write_text(NEW)) == ["old/b.md"]


def test_a_search_of_one_folder_sees_its_writes(home):
    for path in ("here/a.md", "there/a.md"):
        home.write(f"memory/{path}", "Walruses.\n")
    listed(home)
    for path in ("here/a.md", "here/deep/b.md", "there/a.md"):
        home.write(f"memory/{path}", NEW)
    assert sorted(home.found("penguins", "--path", "here/")) == [
        "memory/here/a.md",
        "memory/here/deep/b.md",
    ]
    home.write("memory/new/a.md", NEW)
    assert home.found("penguins", "--path", "new/") == ["memory/new/a.md"]
    assert len(home.found("penguins")) == 4


def test_new_nested_trees_are_whole(home):
    expected = [f"t{number:02}/x/y/z/note.md" for number in range(20)]
    for path in expected:
        home.write(f"memory/{path}", NEW)
    assert listed(home) == ["a.md", *expected]


def test_500_rounds_of_write_then_search_never_miss(home):
    client = home.client()
    for number in range(500):
        folder = f"d{number // 25}/e{number // 5}/" if number % 2 else ""
        path = f"memory/{folder}n{number % 3}.md"
        file, line = home.path / path, f"Round {word(number)}.\n"
        if number % 3 == 0:
            home.write(path, line)
        elif number % 3 == 1:
            home.write(f"{path}.tmp", line).rename(file)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a") as log:
                log.write(line)
        found = client.call(Search(word(number), mode="keyword"))
        assert ([hit.file for hit in found.hits], found.warnings) == ([f"qmd://{path}"], [])
    status = home.status()
    assert status["vectors"] == status["passages"]
    assert status["sync"] == (
        "events" if home.mode == "auto" and os.path.isdir("/proc") else "sweep"
    )


def test_an_append_embeds_only_the_end_of_that_note(home):
    log = "".join(f"## Entry {n}\n\n{' '.join([word(n)] * 60)}\n\n" for n in range(200))
    home.write("memory/log.md", log)
    embedded = home.status()["embedded"]
    for number in range(5):
        with (home.memory / "log.md").open("a") as file:
            file.write(f"Late line {number}.\n")
        home.write("memory/state.json", f"[{number}]")
        home.status()
    assert 5 <= home.status()["embedded"] - embedded <= 10


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_long_log_that_grew_is_indexed_like_a_fresh_copy(home, encoding, end):
    def entries(first, last):
        return "".join(
            f"- Entry {n}: déjà vu, and {word(n)} again.{end}" for n in range(first, last)
        )

    def passages(name):
        hits = home.search("entry", "--all", "--passages", "--mode", "keyword", "--path", name)
        keys = "start_line", "end_line", "docid", "title", "heading", "snippet"
        return sorted([hit[key] for key in keys] for hit in hits)

    log = home.write("memory/log.md", f"# Log{end}{entries(0, 2500)}".encode(encoding))
    changes = [
        lambda data: data + entries(2500, 2501).encode(),
        lambda data: data + f"## Later{end}{entries(2501, 3200)}".encode(),
        lambda data: data + b"- Entry with no end",
        lambda data: data.replace(b"Entry 7:", b"Entry 8:") + entries(3200, 3201).encode(),
        lambda data: data[: data.index(b"- Entry 3190:")],
        lambda data: data + b"\r- Entry after a lone return.\n",
        lambda data: data + entries(3190, 3191).encode(),
    ]
    for number, change in enumerate(changes):
        home.status()
        log.write_bytes(change(log.read_bytes()))
        if number in (2, 4, 6):
            home.write(f"memory/copy{number}.md", log.read_bytes())
            assert passages("log") == passages(f"copy{number}") != []


def test_files_that_are_never_indexed_leave_no_work_pending(home):
    home.write("memory/blob.md", bytes(1000))
    home.write("memory/CLAUDE.md", "<!-- Composed at spawn -->\n@./other.md\n")
    assert home.settle()["documents"] == 1


def test_touch_reads_a_file_that_sent_no_event_and_says_why_not(home):
    elsewhere = home.path / "hard-link.txt"
    elsewhere.unlink(missing_ok=True)
    os.link(home.memory / "a.md", elsewhere)
    home.status()
    elsewhere.write_text(NEW)
    assert home.run("touch", "a.md", cwd=home.memory).stdout == ""
    assert home.found("penguins") == ["memory/a.md"]
    home.write("memory/.hidden.md", NEW)
    home.write("memory/b.txt", NEW)
    paths = "memory", "memory/.hidden.md", "memory/b.txt", "memory/no.md", "hard-link.txt"
    states = home.json("touch", *paths)
    assert [state["indexed"] for state in states] == [True, False, False, False, False]
    reasons = "qmd://memory/", "hidden", "pattern", "does not exist", "no collection"
    for state, reason in zip(states, reasons, strict=True):
        assert reason in state["reason"]
