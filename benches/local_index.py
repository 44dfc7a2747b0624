"""The daemon's index in this process, for benchmarks that look inside a search."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from recalld.base.instance import locate
from recalld.engine.access.caller import Caller
from recalld.engine.access.registry import Registry
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.loader import ModelLoader
from recalld.engine.models.reranker import RerankerLoader
from recalld.engine.search.scoped_index import ScopedIndex
from scratch import MODELS, benchmark_model, scratch_environment


@contextmanager
def local_index(home: Path, folders: Mapping[str, Path]) -> Iterator[ScopedIndex]:
    """Each folder is a collection. The index stays in `home`, so a second run starts at once."""
    with mock.patch.dict(os.environ, scratch_environment(home), clear=True):
        instance = locate()
    instance.config_file.parent.mkdir(parents=True, exist_ok=True)
    tables = (f"[collections.{n}]\npath = {json.dumps(str(f))}\n" for n, f in folders.items())
    instance.config_file.write_text("".join(tables))
    registry = Registry(instance, lambda changed: None)
    models = ModelLoader(MODELS, lambda: indexer.model_changed())
    indexer = Indexer(instance, models)
    indexer.start()
    try:
        models.want(benchmark_model())
        collections = [registry.current.collections[name] for name in folders]
        indexer.follow([each.roots[0] for each in collections], registry.config.sync)
        indexer.complete(indexer.all, lambda progress: None)
        caller = Caller(registry.current.owner)
        yield ScopedIndex(caller, registry.config, indexer, models, RerankerLoader(MODELS))
    finally:
        indexer.stop()
