"""Labelling the superseded statements among a search's hits, and finding what ended them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

import msgspec

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, Succession, split_uri
from recalld.engine.search.searching import search
from recalld.features.facts.superseded import (
    FILE,
    Ending,
    endings_in,
    key_of,
    line_saying,
    may_be_startup_file,
)
from recalld.protocol.find import Hit, Search
from recalld.text.outline import comparable, without_marker
from recalld.text.periods import find_periods

MOST_SUCCESSORS = 8
"""Each takes a keyword search."""
_MOST_CACHED = 64

Endings = dict[str, list[Ending]]
"""By the key of the old statement, in the order of their recording."""


class SupersededHits:
    """It lasts as long as the daemon, so that a list is parsed once for each save."""

    def __init__(self) -> None:
        self._parsed: dict[object, Endings] = {}

    def successions(self, index: ScopedIndex, request: Search, hits: list[Hit]) -> list[Succession]:
        lists: dict[str, Endings] = {}
        successors: dict[str, Hit | None] = {}
        found = []
        names = {hit.collection for hit in hits}
        roots = {name: index.roots_of([index.scope.collection(name)]) for name in names}
        if not any(scoped.shard.may_have_name(FILE) for each in roots.values() for scoped in each):
            return []
        for hit in hits:
            folder = hit.file.rpartition("/")[0]
            if folder not in lists:
                lists[folder] = self._nearest_list(roots[hit.collection], hit)
            if not lists[folder] or may_be_startup_file(hit):
                continue
            for ending in _label(hit, lists[folder], request):
                if ending.new not in successors and len(successors) < MOST_SUCCESSORS:
                    successors[ending.new] = _hit_saying(index, request, hit.collection, ending)
                new = successors.get(ending.new)
                if new and new.file == hit.file and hit.start_line <= new.line <= hit.end_line:
                    hit.line = new.line
                elif new:
                    found.append(Succession(hit, new))
        return found

    def _nearest_list(self, roots: list[ScopedRoot], hit: Hit) -> Endings:
        for scoped in roots:
            folder = scoped.inner(split_uri(hit.file)[1])
            while folder:
                folder = folder.rpartition("/")[0]
                if file := scoped.shard.file(f"{folder}/{FILE}".lstrip("/")):
                    return self._read(scoped, file)
        return {}

    def _read(self, scoped: ScopedRoot, file: _core.File) -> Endings:
        key = scoped.root.path, file.path, file.docid, file.modified
        if (endings := self._parsed.get(key)) is None:
            endings = {}
            with suppress(FileNotFoundError):
                for ending in endings_in(decode(scoped.read(file.path))):
                    endings.setdefault(key_of(ending.old), []).append(ending)
            if len(self._parsed) >= _MOST_CACHED:
                self._parsed.clear()
            self._parsed[key] = endings
        return endings


def _label(hit: Hit, endings: Endings, request: Search) -> list[Ending]:
    """Returns the latest ending of each labelled line that the query is about."""
    lines, flat = hit.text.split("\n"), comparable(hit.text)
    query = request.query or " ".join(each.query for each in request.searches)
    terms = set(_core.terms(query))
    shared = [len(terms.intersection(_core.terms(line))) for line in lines]
    asked = []
    for key in filter(flat.__contains__, endings):
        ending = next(
            (e for e in endings[key][::-1] if e.covers(hit.date) or not hit.is_dated), None
        )
        latest = ending and _latest(ending, endings)
        if ending is None or latest is None or (at := line_saying(lines, key)) is None:
            continue
        said = without_marker(lines[at].rstrip())
        marker = lines[at].rstrip().removesuffix(said)
        lines[at] = f"{marker}[No longer true; superseded on {ending.ended}] {said}"
        is_about_it = hit.start_line + at == hit.line or 2 * shared[at] > max(shared)
        if is_about_it and not _asks_for_before(query, ending):
            asked.append(latest)
    hit.text = "\n".join(lines)
    return asked


def _latest(first: Ending, endings: Endings) -> Ending | None:
    """None if the statement has come back."""
    for ending in _chain(first, endings):
        latest = ending
    return None if key_of(latest.new) == key_of(first.old) else latest


def _chain(ending: Ending, endings: Endings) -> Iterator[Ending]:
    seen = set()
    following: Ending | None = ending
    while following:
        yield (ending := following)
        seen.add(ending)
        later = endings.get(key_of(ending.new), ())
        following = next((e for e in later if e not in seen and e.ended >= ending.ended), None)


def _asks_for_before(query: str, ending: Ending) -> bool:
    periods = find_periods(query, date.today())
    return bool(periods) and all(period.last.isoformat() < ending.ended for period in periods)


def _hit_saying(index: ScopedIndex, request: Search, collection: str, ending: Ending) -> Hit | None:
    """Through the index, which knows where it is by now, and keeps to the scope and the filters."""
    key = key_of(ending.new)
    wanted = msgspec.structs.replace(
        request, query=key, mode="keyword", searches=[], intent=None, literal=True, passages=True
    )
    wanted.collections, wanted.limit, wanted.min_score = [collection], 10, 0.0
    saying = []
    for hit in search(replace(index, history=None), wanted).hits:
        if (at := line_saying(hit.text.split("\n"), key)) is not None:
            hit.line, hit.score = hit.start_line + at, 0.0
            hit.explain = {} if request.explain else None
            saying.append(hit)
    return next((hit for hit in saying if hit.date == ending.ended), next(iter(saying), None))
