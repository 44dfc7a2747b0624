"""The parts that last as long as the daemon, and how one caller's arguments are made of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from recalld.engine.access.caller import Caller
from recalld.engine.access.registry import Registry
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.loader import ModelLoader
from recalld.engine.models.reranker import RerankerLoader
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.folders.endpoints import Endpoints
from recalld.features.hooks.deliveries import Deliveries

if TYPE_CHECKING:
    from recalld.features.archive.conversations.watched_transcripts import TranscriptWatch
    from recalld.features.changes.search_history import SearchHistory
    from recalld.features.history.recording import History
    from recalld.features.history.save_watcher import SaveWatcher
    from recalld.features.places.finder import Places


@dataclass
class Parts:
    """Only the tables of operations and of jobs see this. A feature gets what it uses."""

    registry: Registry
    indexer: Indexer
    models: ModelLoader
    reranker: RerankerLoader
    endpoints: Endpoints
    work: ConversationWork
    stop_daemon: Callable[[], None]
    deliveries: Deliveries = field(default_factory=Deliveries)

    def index(self, caller: Caller) -> ScopedIndex:
        parts = self.indexer, self.models, self.reranker
        return ScopedIndex(caller, self.registry.config, *parts, lambda: self.search_history)

    def places(self, caller: Caller) -> Places:
        from recalld.features.places.finder import Places

        return Places(self.index(caller), self.registry)

    def history(self, caller: Caller) -> History:
        from recalld.features.history.recording import history_for

        return history_for(self.index(caller), self.registry.instance.data_dir)

    def unattended_places(self, group: str | None = None) -> Places:
        """The owner's or a group's, for work with no client."""
        return self.places(Caller(self.registry.current.scope_of(group)))

    @cached_property
    def search_history(self) -> SearchHistory:
        from recalld.features.changes.search_history import SearchHistory

        return SearchHistory(self.registry)

    @cached_property
    def save_watcher(self) -> SaveWatcher:
        from recalld.features.history.save_watcher import SaveWatcher

        return SaveWatcher(
            self.unattended_places, self.history(Caller(self.registry.current.owner))
        )

    @cached_property
    def transcript_watch(self) -> TranscriptWatch:
        from recalld.features.archive.conversations.watched_transcripts import TranscriptWatch

        return TranscriptWatch(self.registry, self.unattended_places, self.work)
