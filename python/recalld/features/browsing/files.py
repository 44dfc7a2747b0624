"""The files that were saved last."""

from recalld.engine.search.documents import file_entry
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.protocol.browsing import ListRecent, RecentFiles


def list_recent(index: ScopedIndex, request: ListRecent) -> RecentFiles:
    excluded = () if request.collections else index.config.excluded
    collections = [c for c in index.scope.select(request.collections) if c.name not in excluded]
    targets, _ = index.fresh_targets(collections)
    files = [(target, file) for target in targets for file in target.files()]
    files.sort(key=lambda pair: -pair[1].modified)
    wanted = files[request.offset : request.offset + request.limit]
    return RecentFiles([file_entry(index, *pair) for pair in wanted], len(files))
