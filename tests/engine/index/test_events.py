import sys

import pytest

from recalld.engine.index import events
from recalld.engine.index.dirty_paths import ROOT, DirtyPaths


class Walked:
    """A source that has just been walked, with one folder below its root."""

    def __init__(self, root):
        (root / "box").mkdir(parents=True)
        self.root, self.dirty = str(root), DirtyPaths()
        self.dirty.end_walk(self.dirty.begin_walk()[1], [ROOT, "box"])


@pytest.mark.skipif(sys.platform != "linux", reason="only inotify's events are trusted")
def test_a_link_swapped_in_while_watches_are_set_cannot_take_anothers_watch(tmp_path, monkeypatch):
    victim, swapper = sources = [Walked(tmp_path / name) for name in ("victim", "swapper")]
    box, aside, real_watcher = tmp_path / "swapper/box", tmp_path / "aside", events.Watcher

    def swapping_watcher(folders, cookies):
        def with_a_swap():
            for folder in folders:
                if folder == str(box):
                    box.rename(aside)
                    box.symlink_to(tmp_path / "victim/box")
                yield folder

        watcher = real_watcher(with_a_swap(), cookies)
        if box.is_symlink():
            box.unlink()
            aside.rename(box)
        return watcher

    monkeypatch.setattr(events, "Watcher", swapping_watcher)
    watching = events.Events(tmp_path / "cookies", lambda: sources)
    watching.cover(sources)
    assert (victim.dirty.has_unwatched, swapper.dirty.has_unwatched) == (False, True)
    victim.dirty.begin_walk()
    (tmp_path / "victim/box/new.md").write_text("new")
    watching.barrier()
    assert victim.dirty.begin_walk()[1] == ["box/new.md"]
    watching.stop()
