"""`files.edit` and `Page` on their own, where a test can act between two steps."""

import codecs
import os
import resource
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import wait_until
from recalld.errors import InvalidRequest
from recalld.files import edit
from recalld.files.folder import Folder
from recalld.files.splice import Original
from recalld.files.text import decode
from recalld.memory.page import Page, as_item


@pytest.fixture
def change(tmp_path):
    (tmp_path / "root/notes").mkdir(parents=True)
    (tmp_path / "root/notes/a.md").write_text("old\n")
    return lambda how: edit.edit(Folder(tmp_path / "root"), "notes/a.md", how, tmp_path / "copies")


lines = st.lists(
    st.tuples(st.binary(max_size=6), st.sampled_from([b"\n", b"\r\n", b"\r"])).map(
        lambda pair: "é".encode() + pair[0].translate(None, b"\0\r\n") + pair[1]
    ),
    min_size=1,
    max_size=8,
)


@given(lines, st.sampled_from([b"", codecs.BOM_UTF8]), st.data())
def test_other_lines_keep_their_bytes(lines, mark, data):
    at = data.draw(st.integers(0, len(lines)))
    original = Original(mark + b"".join(lines), "a.md")
    text = original.text.split("\n")
    new = original.rewritten("\n".join([*text[:at], "new", *text[at:]]))
    before, after = mark + b"".join(lines[:at]), b"".join(lines[at:])
    assert new in [before + b"new" + end + after for end in (b"\n", b"\r\n", b"\r")]


markdown = st.lists(
    st.sampled_from(["# A", "## B", "- x", "  y", "", "```", "<!--", "-->", "z", "---", "==="]),
    max_size=10,
).map("\n".join)


@given(markdown, markdown)
def test_an_added_item_is_found_and_adds_no_heading(existing, text):
    page = Page(existing)
    new, line = page.with_item(len(page.lines), as_item(f"fact\n{text}".strip()))
    assert new.startswith(existing)
    assert new.split("\n")[line - 1] == "- fact"
    assert {h.start for h in Page(new).headings} <= set(range(len(page.lines)))


def test_a_change_in_between_is_not_overwritten(change, tmp_path):
    file, seen = tmp_path / "root/notes/a.md", []

    def prepend(text):
        if not seen:
            (tmp_path / "saved").write_text("saved\n")
            (tmp_path / "saved").rename(file)
        elif len(seen) == 1:
            file.write_text("again\n")
        seen.append(text)
        return f"ours\n{text}"

    change(prepend)
    assert (seen, file.read_text()) == (["old\n", "saved\n", "again\n"], "ours\nagain\n")


def test_a_writer_that_holds_the_old_file_loses_nothing(change, tmp_path):
    file = tmp_path / "root/notes/a.md"
    with open(file, "a") as other:
        change(lambda text: f"ours\n{text}")
        other.write("late\n")
    wait_until(lambda: file.read_text() == "ours\nold\nlate\n", 10)


@pytest.mark.parametrize("swapped", ["notes", "notes/a.md"])
@pytest.mark.parametrize("template", ["new\n{}", "{}new\n"])
def test_a_link_swapped_in_mid_way_is_not_followed(change, tmp_path, swapped, template):
    (tmp_path / "outside/notes").mkdir(parents=True)
    (tmp_path / "outside/notes/a.md").write_text("old\n")

    def swap(text):
        if not (tmp_path / "moved").exists():
            (tmp_path / "root" / swapped).rename(tmp_path / "moved")
            (tmp_path / "root" / swapped).symlink_to(tmp_path / "outside" / swapped)
        return template.format(text)

    with pytest.raises(InvalidRequest, match="is a link"):
        change(swap)
    assert [file.read_text() for file in (tmp_path / "outside/notes").iterdir()] == ["old\n"]


def test_a_link_that_may_be_followed_stays_a_link(tmp_path):
    (tmp_path / "real.md").write_text("old\n")
    (tmp_path / "a.md").symlink_to("real.md")
    edit.edit(Folder(tmp_path, follow_links=True), "a.md", lambda _: "new\n", tmp_path / "copies")
    assert (tmp_path / "a.md").is_symlink() and (tmp_path / "real.md").read_text() == "new\n"


@pytest.mark.parametrize("template", ["{1}{0}", "{0}{1}"])
def test_a_write_that_does_not_fit_leaves_the_file_as_it_was(change, tmp_path, template):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            change(lambda text: template.format(text, "x" * 200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in (tmp_path / "root/notes").iterdir()] == ["old\n"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_an_append_to_a_large_file_keeps_its_encoding(tmp_path, codec):
    text = "ab" + "漢字\r\n" * 50_000 + "漢"
    (tmp_path / "a.md").write_bytes(text.encode(codec))
    edit.append(Folder(tmp_path), "a.md", "字\n")
    assert (tmp_path / "a.md").read_bytes() == f"{text}\r\n字\r\n".encode(codec)
    assert decode((tmp_path / "a.md").read_bytes()).endswith("漢\n字\n")


def test_recovery_copies_are_bounded(change, tmp_path, monkeypatch):
    monkeypatch.setattr(edit, "RECOVERY_COPIES", 2)
    for number in range(4):
        change(lambda _, number=number: f"version {number}\n")
    copies = [
        (tmp_path / "copies" / n).read_text() for n in sorted(os.listdir(tmp_path / "copies"))
    ]
    assert copies == ["version 1\n", "version 2\n"]
