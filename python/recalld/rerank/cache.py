"""One shard's transformer vectors: in the shard for searches, and on disk for later."""

import threading
from collections import deque

from recalld.rerank.store import Row, VectorStore
from recalld.sync.tracked import Tracked


class ShardCache:
    def __init__(self, tracked: Tracked, store: VectorStore) -> None:
        self.tracked = tracked
        self._store = store
        self._lock = threading.Lock()
        self._unsaved: list[Row] = []
        self._missing: deque[int] = deque()
        self._planned_version = -1
        self._added_since_plan = 0
        self._is_open = True
        tracked.shard.put_deep(store.load(tracked.key))

    @property
    def pending(self) -> int:
        return len(self._missing) + len(self._unsaved) + self._is_outdated

    def add(self, content: int, row: bytes) -> None:
        with self._lock:
            if self._is_open:
                self.tracked.shard.put_deep([(content, row)])
                self._unsaved.append((content, row))
                self._added_since_plan += 1

    def plan(self, most: int) -> None:
        """Decides what to encode next, and drops what is gone or over the limit."""
        if self.tracked.is_unfinished:
            return
        if self._is_outdated or self._added_since_plan > most // 10:
            version = self.tracked.version
            missing, dropped = self.tracked.shard.plan_deep(most)
            self._missing, self._planned_version = deque(missing), version
            self._added_since_plan = 0
            self.save()
            self._store.remove(self.tracked.key, dropped)

    def first_missing(self) -> tuple[int, str] | None:
        """The hash and text of the newest passage that lacks a vector."""
        while self._missing:
            if found := self.tracked.shard.deep_text(self._missing[0]):
                return found
            self._missing.popleft()
        return None

    def save(self) -> None:
        rows = list(self._unsaved)
        self._store.add(self.tracked.key, rows)
        del self._unsaved[: len(rows)]

    def close(self) -> None:
        with self._lock:
            self._is_open = False
            self.tracked.shard.clear_deep()
        self.save()

    @property
    def _is_outdated(self) -> bool:
        return self._planned_version != self.tracked.version
