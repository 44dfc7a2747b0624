"""watchfiles works on every system, so what a Mac does is tested everywhere."""

import itertools

from harness import clean_environment, wait_until
from recalld.base.instance import locate
from recalld.config.schema import SyncConfig
from recalld.engine.access.scope import Root
from recalld.engine.index import indexer as indexer_module
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.loader import NO_MODEL, ModelLoader


def test_without_inotify_a_save_is_indexed_unasked_and_a_search_still_sweeps(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", clean_environment() | {"HOME": str(tmp_path)})
    monkeypatch.setattr(indexer_module, "HAS_INOTIFY", False)
    (tmp_path / "notes/sub").mkdir(parents=True)
    models = ModelLoader(tmp_path / "models", lambda: None)
    models.want(NO_MODEL)
    indexer = Indexer(locate(), models)
    indexer.follow([Root(tmp_path / "notes")], SyncConfig(sweep_seconds=3600))
    (watched,) = indexer.all
    indexer.freshen([watched])
    indexer.start()
    swept, numbers = watched.last_sweep, itertools.count()

    def saves_are_noticed():
        # Again and again, since nothing says when the watch has begun.
        (tmp_path / "notes/sub/a.md").write_text(f"Otter number {next(numbers)}.\n")
        return watched.shard.file("sub/a.md")

    try:
        wait_until(saves_are_noticed)
        assert watched.last_sweep == swept and not indexer.uses_events(watched)
        (tmp_path / "notes/b.md").write_text("A beaver.\n")
        assert indexer.freshen([watched]) == [] and watched.shard.file("b.md")
        assert watched.last_sweep > swept
    finally:
        indexer.follow([], SyncConfig())
        indexer.stop()
