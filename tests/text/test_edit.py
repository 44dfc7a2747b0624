"""`files.edit` and `Page` on their own, where a test can act between two steps."""

import codecs
import fcntl
import itertools
import os
import resource
import signal
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditions import linux_only
from editors import SAVES, by_rename
from harness import wait_until
from recalld.base.atomic import write_atomically
from recalld.base.decoding import decode
from recalld.base.errors import Conflict, InvalidRequest
from recalld.base.splice import Original
from recalld.text.files import edit, other_writers, shared_file
from recalld.text.files.folder import Folder
from recalld.text.files.pending_edit import pending_edit_files
from recalld.text.outline import Outline, as_item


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
    page = Outline(existing)
    new, line = page.with_item(len(page.lines), as_item(f"fact\n{text}".strip()))
    assert new.startswith(existing)
    assert new.split("\n")[line - 1] == "- fact"
    assert {h.start for h in Outline(new).headings} <= set(range(len(page.lines)))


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


@linux_only
def test_a_program_that_holds_the_file_to_append_loses_nothing(change, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_file, "WAIT_SECONDS", 0.1)
    file = tmp_path / "root/notes/a.md"
    with open(file, "ab", buffering=0) as other:
        change(lambda text: other.write(b"meanwhile\n") and f"ours\n{text}")
        change(lambda text: f"{text}end\n")
        with pytest.raises(Conflict, match="open for writing"):
            change(lambda text: text.replace("old\n", ""))
        other.write(b"late\n")
    assert file.read_text() == "ours\nold\nmeanwhile\nend\nlate\n"


@linux_only
@pytest.mark.parametrize("template", ["new\n{}", "{}new\n"])
def test_a_file_held_for_writing_is_refused_and_a_reader_is_no_obstacle(
    change, tmp_path, monkeypatch, template
):
    monkeypatch.setattr(shared_file, "WAIT_SECONDS", 0.1)
    file = tmp_path / "root/notes/a.md"
    with open(file, "r+"), pytest.raises(Conflict, match="open for writing"):
        change(template.format)
    with open(file):
        change(template.format)
    assert file.read_text() == template.format("old\n")


@linux_only
@pytest.mark.parametrize("has_leases", [True, False])
@pytest.mark.parametrize("template", ["ours\n{}", "{}ours\n"])
@pytest.mark.parametrize("save", SAVES)
def test_a_save_that_has_begun_is_waited_for(
    change, tmp_path, monkeypatch, save, template, has_leases
):
    if not has_leases:
        monkeypatch.setattr(other_writers, "_take_lease", lambda *_: None)
    file, is_waiting = tmp_path / "root/notes/a.md", threading.Event()
    pause = shared_file.SharedFile._pause
    monkeypatch.setattr(shared_file.SharedFile, "_pause", lambda f: is_waiting.set() or pause(f))
    steps = save(file, b"old\nsaved by an editor\n")
    next(steps)
    with ThreadPoolExecutor() as pool:
        editing = pool.submit(change, template.format)
        wait_until(lambda: is_waiting.is_set() or editing.done())
        list(steps)
        assert editing.result()
    assert file.read_text() == template.format("old\nsaved by an editor\n")


@pytest.mark.parametrize("template", ["ours\n{}", "{}ours\n"])
def test_a_write_that_a_save_undoes_at_once_is_made_again(change, tmp_path, monkeypatch, template):
    file, fsync, saves = tmp_path / "root/notes/a.md", os.fsync, [b"old\nsaved\n"]

    def save_after_our_write(descriptor):
        if saves and os.path.samestat(os.fstat(descriptor), file.stat()):
            list(by_rename(file, saves.pop()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", save_after_our_write)
    change(template.format)
    assert file.read_text() == template.format("old\nsaved\n")


@linux_only
@pytest.mark.parametrize("has_link", [False, True])
@pytest.mark.parametrize("is_settings", [False, True])
def test_attributes_and_hard_links_are_kept(change, tmp_path, is_settings, has_link):
    file, other = tmp_path / "root/notes/a.md", tmp_path / "other.md"
    # The owner, user 1234, the group, the mask and others, as the kernel stores an ACL.
    rights = (1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in rights)
    attributes = {"user.colour": b"green", "system.posix_acl_access": acl}
    for name, value in attributes.items():
        os.setxattr(file, name, value)
    (os.link if has_link else os.symlink)(file, other)
    write_atomically(file, b"n\n") if is_settings else change(lambda _: "n\n")
    assert {name: os.getxattr(file, name) for name in attributes} == attributes
    assert other.read_text() == "n\n"


def is_killed(work, step):
    """Runs `work` in a process that is killed at its `step`th write, or half way through it."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    counter, pwrite = itertools.count(), os.pwrite

    def watch(frame, event, function):
        names = "write", "pwrite", "ftruncate", "fsync", "link", "rename", "unlink"
        if event == "c_call" and function.__name__ in names and next(counter) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        os.pwrite = lambda descriptor, data, offset: pwrite(descriptor, data[:9], offset)
        sys.setprofile(watch)
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("new", ["zero\none\ntwo\nthree\nfour\nfive\n", "three\nfour\nfive\n"])
@pytest.mark.parametrize("meanwhile", ["nothing", "append", "edit"])
def test_an_edit_that_a_kill_cut_short_is_finished(tmp_path, new, meanwhile):
    old, was_torn = "one\ntwo\nthree\nfour\nfive\n", False
    for step in itertools.count():
        root, data_dir = tmp_path / f"root{step}", tmp_path / f"data{step}"
        root.mkdir()
        file, recovery = root / "a.md", data_dir / "places/a/recovery"
        file.write_text(old)
        if not is_killed(partial(edit.edit, Folder(root), "a.md", lambda _: new, recovery), step):
            break
        left = file.read_text()
        was_torn |= left.split() not in (old.split(), new.split())
        late = "late\n" if meanwhile == "append" else ""
        file.write_text(f"edited\n{left}" if meanwhile == "edit" else left + late)
        edit.finish_interrupted_edits(data_dir)
        assert not list(pending_edit_files(data_dir))
        if meanwhile == "edit":
            assert file.read_text() == f"edited\n{left}"
            words = {word for each in root.iterdir() for word in each.read_text().split()}
            assert words >= set(old.split()) & set(new.split())
        else:
            assert file.read_text() in (old + late, new + late) and os.listdir(root) == ["a.md"]
    assert was_torn


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("write", [edit.create, edit.append])
def test_a_new_file_is_whole_or_missing_after_a_kill(tmp_path, write):
    for step in itertools.count():
        if not is_killed(partial(write, Folder(tmp_path), "a.md", "new\n"), step):
            break
        assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] in ([], [("a.md", "new\n")])
        (tmp_path / "a.md").unlink(missing_ok=True)
    assert step > 1


def test_without_nameless_files_an_abandoned_temporary_one_is_removed(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    for name in (".recalld-0123456789abcdef.tmp", ".theirs.tmp"):
        (tmp_path / name).write_text("half")
        os.utime(tmp_path / name, (0, 0))
    monkeypatch.setattr(other_writers, "SAVE_SECONDS", 0)
    assert edit.create(Folder(tmp_path), "a.md", "new\n")
    assert sorted(os.listdir(tmp_path)) == [".theirs.tmp", "a.md"]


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
        with pytest.raises(OSError, match="File too large"):
            edit.append(Folder(tmp_path / "root"), "notes/b.md", "x" * 200)
        with pytest.raises(OSError, match="File too large"):
            edit.edit(Folder(tmp_path / "root"), "notes/c.md", lambda _: "x" * 200, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in (tmp_path / "root/notes").iterdir()] == ["old\n"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "cp932"])
def test_an_append_to_a_large_file_keeps_its_encoding(tmp_path, codec):
    added = "Plain.\n" if codec == "cp932" else "字\n"
    text = "abc" + "漢字です\r\n" * 50_000 + "漢"
    (tmp_path / "a.md").write_bytes(text.encode(codec))
    edit.append(Folder(tmp_path), "a.md", added)
    assert (tmp_path / "a.md").read_bytes() == f"{text}\r\n{added[:-1]}\r\n".encode(codec)
    assert decode((tmp_path / "a.md").read_bytes()).endswith(f"漢\n{added}")


def test_only_an_editors_own_files_look_like_a_save(tmp_path):
    def is_being_saved():
        with Folder(tmp_path).directory() as folder:
            return other_writers.is_being_saved(folder, "a.md")

    (tmp_path / "tmp").mkdir()
    for name in ("a.md", "data.md", ".a.md.swp", "#a.md#", "temperature.csv"):
        (tmp_path / name).write_text("text")
    assert not is_being_saved()
    for name in ("a.md~", "a.md.tmp.17", "tmpx8f2", "sedQ1w2E3", "a.md___jb_tmp___"):
        (tmp_path / name).write_text("text")
        assert is_being_saved()
        (tmp_path / name).unlink()


def test_an_append_never_takes_a_file_past_the_limit(tmp_path):
    file = tmp_path / "log.md"
    file.write_bytes(b"a line.\n" * (4 << 20))
    with pytest.raises(InvalidRequest, match="32 MiB"):
        edit.append(Folder(tmp_path), file.name, "More.\n")
    assert file.stat().st_size == 32 << 20


def test_on_macos_every_write_is_flushed_in_full(tmp_path, monkeypatch):
    # A command that any system accepts stands in for macOS's own.
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", fcntl.F_GETFD, raising=False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: pytest.fail("fsync orders nothing there"))
    for text in ("One.\n", "Two.\n"):
        edit.edit(Folder(tmp_path), "a.md", lambda _, text=text: text, tmp_path / "recovery")
    assert (tmp_path / "a.md").read_text() == "Two.\n"
