"""The time that the transformer is loaded: from a `query` until it has been idle for a while."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recalld import _core
from recalld.config.schema import QueryConfig
from recalld.rerank.cache import ShardCache
from recalld.rerank.messages import Encoded
from recalld.rerank.store import VectorStore
from recalld.rerank.transformer import Transformer
from recalld.sync.tracked import Tracked

Floats = NDArray[np.float32]

ROUND_SECONDS = 1.0


class Session:
    def __init__(self, folder: Path, store: VectorStore) -> None:
        self.transformer = Transformer(folder)
        self.last_used = time.monotonic()
        self._store = store
        self._lock = threading.Lock()
        self._caches: dict[Tracked, ShardCache] = {}

    def encode_query(self, text: str, tracked: Sequence[Tracked], deadline: float) -> Floats | None:
        """None if the model was not ready in time. Also loads what is cached for `tracked`."""
        future = self.transformer.encode(text, -1, deadline)
        with self._lock:
            for each in tracked:
                if each not in self._caches and not self.transformer.has_ended:
                    self._caches[each] = ShardCache(each, self._store)
        wait([future], deadline - time.monotonic())
        return _vector(future)

    def measure(
        self,
        query: Floats,
        candidates: _core.Candidates,
        indices: Sequence[int],
        tracked: Sequence[Tracked],
        deadline: float,
    ) -> dict[int, float]:
        """The cosines of those candidates that could be encoded in time, the first ones first."""
        futures = {}
        for rank, index in enumerate(indices):
            shard, content, text = candidates.prose(index)
            futures[index] = self.transformer.encode(text, rank, deadline)
            if cache := self._caches.get(tracked[shard]):
                futures[index].add_done_callback(partial(_keep, cache, content))
        wait(futures.values(), deadline - time.monotonic())
        vectors = ((index, _vector(future)) for index, future in futures.items())
        return {index: float(query @ vector) for index, vector in vectors if vector is not None}

    def pending(self, tracked: Tracked) -> int:
        cache = self._caches.get(tracked)
        return cache.pending if cache else 0

    def fill(
        self, config: QueryConfig, wanted: Sequence[Tracked], rest: Callable[[float], object]
    ) -> bool:
        """About a second of background work, shared between the shards. False if there is none."""
        with self._lock:
            for gone in self._caches.keys() - set(wanted):
                self._caches.pop(gone).close()
            caches = list(self._caches.values())
        for cache in caches:
            cache.plan(config.cached_passages)
        worked, end = False, time.monotonic() + ROUND_SECONDS
        busy = caches if config.cpu_share else []
        while busy and time.monotonic() < end and not self.transformer.has_ended:
            turns = [(cache, found) for cache in busy if (found := cache.first_missing())]
            for cache, (content, text) in turns:
                future = self.transformer.encode(text)
                rest(future.result().cpu_seconds * (1 / config.cpu_share - 1))
                _keep(cache, content, future)
            busy, worked = [cache for cache, _ in turns], worked or bool(turns)
        for cache in caches:
            cache.save()
        return worked

    def close(self) -> None:
        self.transformer.end()
        with self._lock:
            while self._caches:
                self._caches.popitem()[1].close()


def _keep(cache: ShardCache, content: int, future: Future[Encoded]) -> None:
    if row := future.result().row:
        cache.add(content, row)


def _vector(future: Future[Encoded]) -> Floats | None:
    row = future.result().row if future.done() else None
    return None if row is None else (np.frombuffer(row, np.int8) / 127).astype(np.float32)
