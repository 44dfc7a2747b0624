"""From what a caller calls a file, perhaps with lines, to a file that a command may change."""

from contextlib import suppress
from pathlib import Path

from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.search.documents import split_span
from recalld.engine.search.lookup import Lookup
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.facts.inputs import existing_file, indexable, possible_files
from recalld.features.places.finder import Places
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place


def split_lines(ref: str) -> tuple[str, range | None]:
    """The file, and the numbers of the lines that are named, from 0."""
    name, start, count = split_span(ref)
    if start is None:
        return name, None
    if start == 0 or count == 0:
        raise InvalidRequest(f"No lines in {ref}; write FILE:LINE, FILE:LINE:COUNT or FILE:FROM-TO")
    return name, range(start - 1, start - 1 + (count or 1))


def locate(places: Places, directory: str | None, name: str) -> tuple[Place, str]:
    """A name within the current place comes first; else whatever `get` would find."""
    if directory is not None or not name.startswith(("/", "~", "qmd:", "#")):
        with suppress(*(() if directory else (NotFound,))):
            place = places.find(directory)
            places = places.with_scope(place.scope)
            with suppress(InvalidRequest):
                if relative := _file_within(places.index, place, name):
                    return place, relative
    lookup = Lookup(places.index)
    found = lookup.find(name)
    if found is None:
        raise lookup.not_found(name)
    return places.holding(found.scoped.collection, found.scoped.root, found.file.path)


def _file_within(index: ScopedIndex, place: Place, name: str) -> str | None:
    """A file that is being saved may be missing for a moment, and another place's would win."""
    relative = existing_file(place, name)
    if relative is None:
        for path in possible_files(place, name):
            place.read_when_saved(path)
        relative = existing_file(place, name)
    if relative is None or indexable(index, place, relative) != relative:
        return None
    return None if is_generated(place.read_when_saved(relative)) else relative


def writable_at(places: Places, path: Path) -> tuple[Place, str] | None:
    """A file that the history knows, if it belongs to memory that the caller may write."""
    scope = places.scope
    found = [
        (collection, root)
        for collection in scope.readable.values()
        if collection.name in scope.writable
        for root in collection.roots
        if path.is_relative_to(root.path)
        and places.plain(collection, root).is_indexed(str(path.relative_to(root.path)))
    ]
    if not found:
        return None
    collection, root = max(found, key=lambda pair: len(pair[1].path.parts))
    return places.holding(collection, root, str(path.relative_to(root.path)))
