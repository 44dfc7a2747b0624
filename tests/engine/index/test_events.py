"""Watches and marks, in orders that are too narrow to hit through a running daemon."""

import os

import psutil
import pytest

from conditions import linux_only, watched_inodes
from recalld.engine.access.scope import Root
from recalld.engine.index.dirty_paths import ROOT
from recalld.engine.index.events import Events
from recalld.engine.index.manifest import Manifest
from recalld.engine.index.watched_root import WatchedRoot
from recalld.engine.models.loader import NO_MODEL, ModelLoader

pytestmark = linux_only


@pytest.fixture
def events():
    opened = Events()
    yield opened
    opened.cover({})


@pytest.fixture
def track(tmp_path, events):
    """Watched folders with these roots below `tmp_path`, each walked once."""
    models = ModelLoader(tmp_path / "models", lambda: None)
    models.want(NO_MODEL)

    def track_(*roots, most=100):
        manifest, sources = (
            Manifest(tmp_path / "index"),
            [Root(tmp_path / each) for each in roots],
        )
        all_watched = [WatchedRoot(s, manifest, events, models, lambda: None) for s in sources]
        events.cover({watched.dirty: most for watched in all_watched})
        for watched in all_watched:
            watched.most_watches = most
            watched.try_step()
        return all_watched

    return track_


def marked(events, watched):
    events.barrier()
    watched.dirty.ticket_for_now("")
    return sorted(watched.dirty.begin_walk().paths)


def test_only_what_changed_is_marked_and_a_new_folder_is_watched_by_its_walk(
    tmp_path, events, track
):
    (tmp_path / "notes/old").mkdir(parents=True)
    (watched,) = track("notes")
    assert marked(events, watched) == []
    (tmp_path / "notes/old/new/deep").mkdir(parents=True)
    events.barrier()
    watched.try_step()
    (tmp_path / "notes/old/new/deep/a.md").write_text("otter")
    assert marked(events, watched) == ["old/new/deep/a.md"]


def test_a_folder_moved_out_gives_back_its_own_watches_only(tmp_path, events, track):
    for folder in ("a/b", "ab"):
        (tmp_path / "notes" / folder).mkdir(parents=True)
    (watched,) = track("notes")
    (tmp_path / "notes/a").rename(tmp_path / "out")
    events.barrier()
    watched.try_step()
    expected = {os.stat(tmp_path / each).st_ino for each in ("notes", "notes/ab")}
    assert watched_inodes(psutil.Process()) == expected


def test_a_watch_that_two_trees_share_outlasts_one_of_them(tmp_path, events, track):
    (tmp_path / "notes/inner").mkdir(parents=True)
    outer, _ = track("notes", "notes/inner")
    events.cover({outer.dirty: 100})
    (tmp_path / "notes/inner/a.md").write_text("otter")
    assert marked(events, outer) == ["inner/a.md"]


def test_a_link_in_a_folders_place_gets_no_events_from_its_target(tmp_path, events, track):
    for name in ("victim", "swapper"):
        (tmp_path / name / "box").mkdir(parents=True)
    victim, swapper = track("victim", "swapper")
    (tmp_path / "swapper/box").rmdir()
    (tmp_path / "swapper/box").symlink_to(tmp_path / "victim/box")
    events.barrier()
    swapper.try_step()
    (tmp_path / "victim/box/new.md").write_text("new")
    assert (marked(events, victim), marked(events, swapper)) == (["box/new.md"], [])


def test_a_tree_that_outgrows_its_limit_is_swept_and_nobody_is_warned(tmp_path, events, track):
    (tmp_path / "notes").mkdir()
    (watched,) = track("notes", most=2)
    (tmp_path / "notes/a/b").mkdir(parents=True)
    events.barrier()
    watched.try_step()
    assert watched.has_too_many_folders and marked(events, watched) == [ROOT]
    assert (events.fault, watched_inodes(psutil.Process())) == (None, set())


def test_without_events_only_the_folder_that_was_asked_for_is_swept(track, tmp_path):
    (tmp_path / "notes/here").mkdir(parents=True)
    (tmp_path / "notes/here/a.md").write_text("A note.\n")
    (watched,) = track("notes")
    watched.dirty.use_watches(None)
    watched.try_step()
    for prefix, swept in (("here/a", ["here"]), ("HERE/", [""]), ("he", [""]), (None, [])):
        watched.ticket_for_now(prefix)
        assert watched.dirty.begin_walk().paths == swept
