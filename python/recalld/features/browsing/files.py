"""The files that were saved last, and whether any of a memory's has changed."""

import hashlib
from datetime import date

from recalld.base import _core
from recalld.engine.search.documents import file_entry
from recalld.engine.search.filters import Filter, build_filter
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.history import changes
from recalld.features.history.recording import History, files_of
from recalld.features.places.finder import Places
from recalld.features.places.startup_files import startup_places
from recalld.protocol.browsing import GetPlaceStamp, ListRecent, RecentFiles, Stamp
from recalld.protocol.find import Search


def list_recent(index: ScopedIndex, request: ListRecent) -> RecentFiles:
    excluded = () if request.collections else index.config.excluded
    collections = [c for c in index.scope.select(request.collections) if c.name not in excluded]
    roots, _ = index.fresh_roots(collections)
    asked = Search(path=request.path, since=request.since, until=request.until)
    asked.tags = [tag.removeprefix("#").lower() for tag in request.tags]
    wanted = build_filter(index, asked, roots, date.today())
    files = [
        (scoped, file)
        for scoped, prefix in zip(roots, wanted.prefixes, strict=True)
        if prefix is not None
        for file in scoped.files()
        if file.path.startswith(prefix) and _passes(file, wanted)
    ]
    files.sort(key=lambda pair: -pair[1].modified)
    page = files[request.offset : request.offset + request.limit]
    return RecentFiles([file_entry(index, *pair) for pair in page], len(files))


def _passes(file: _core.File, wanted: Filter) -> bool:
    return (wanted.days is None or wanted.days[0] <= file.day <= wanted.days[1]) and all(
        any(f"{t}/".startswith(f"{tag}/") for t in file.tags) for tag in wanted.tags
    )


def get_place_stamp(places: Places, history: History, request: GetPlaceStamp) -> Stamp:
    place = places.find(request.dir)
    state: list[object] = [date.today(), place.config.memory.budget]
    for each in startup_places(place):
        scoped = each.fresh_root(places.index)
        files = scoped.files(each.prefix.rstrip("/")) if scoped else []
        state += sorted((file.path, file.docid) for file in files)
    if place.is_writable:
        history.catch_up(place, wait=False)
        with history.transaction() as db:
            state += (changes.extent(db, file) for file in files_of(db, place).values())
    return Stamp(hashlib.sha256(repr(state).encode()).hexdigest()[:16])
