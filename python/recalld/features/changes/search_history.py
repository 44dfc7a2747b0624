"""What the history adds to a search: the day of each fact, and facts that were once true."""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from recalld.base import _core
from recalld.base.stamps import stamp_of
from recalld.engine.access.registry import Registry
from recalld.engine.search.filters import is_within
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, Succession
from recalld.engine.search.wording import former_subject
from recalld.features.changes.superseded_hits import SupersededHits
from recalld.features.facts.similarity import relatedness
from recalld.features.history import ages, changes, database, files, recording
from recalld.features.history.changes import Stored
from recalld.features.history.moments import local_time
from recalld.features.history.recording import History, days_of, history_for
from recalld.features.places.finder import Places
from recalld.features.places.layouts import LOADED_NAMES
from recalld.features.places.place import Place
from recalld.features.places.startup_files import load
from recalld.protocol.find import Hit, Search

MOST_FORMER = 3
MOST_COMPARED = 1000
"""Of the newest replacements. Older ones are found by their words."""
_MOST_CACHED = 256
_LEAST_MATCH = 0.45

Days = list[tuple[int, str]]
"""The last line of each fact, and its day."""


class _Former(NamedTuple):
    place: Place
    relative: str
    stored: Stored
    latest: Stored
    """The last of the replacements that followed from it."""


class SearchHistory:
    """It lasts as long as the daemon, so that a file's days are looked up once for each save."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._data_dir = registry, registry.instance.data_dir
        self._superseded = SupersededHits()
        self._days: dict[tuple[object, object], Days] = {}

    def day_of(self, index: ScopedIndex, scoped: ScopedRoot, path: str, line: int) -> str | None:
        folder, _, name = path.rpartition("/")
        is_in_context = f"{scoped.root.path}/{folder}".rstrip("/").endswith("/context")
        if name.lower() not in LOADED_NAMES and not is_in_context:
            return None
        key = scoped.root.path / path, stamp_of(scoped.root.path / path)
        if (days := self._days.get(key)) is None:
            places = Places(index, self._registry)
            file = load(*places.holding(scoped.collection, scoped.root, path))
            history = history_for(index, self._data_dir)
            dated = days_of(history, file) if file.is_startup else []
            days = [(fact.end, day.isoformat()) for fact, day in dated]
            if len(self._days) >= _MOST_CACHED:
                self._days.clear()
            self._days[key] = days
        return next((day for end, day in days if line <= end), None)

    def successions(self, index: ScopedIndex, request: Search, hits: list[Hit]) -> list[Succession]:
        return [
            *self._replaced(index, request),
            *self._superseded.successions(index, request, hits),
        ]

    def _replaced(self, index: ScopedIndex, request: Search) -> list[Succession]:
        if index.scope.audience.chat is not None:  # The history knows no audiences.
            return []
        is_filtered = request.path or request.tags or request.tier == "cold" or request.full
        query = request.query or " ".join(each.query for each in request.searches)
        subject = None if is_filtered or request.literal else former_subject(query)
        if subject is None or not (self._data_dir / database.NAME).exists():
            return []
        places, history = Places(index, self._registry), history_for(index, self._data_dir)
        return _former_facts(places, history, request, _core.Query(subject, False))


def _former_facts(
    places: Places, history: History, request: Search, subject: _core.Query
) -> list[Succession]:
    """Only from memory that the caller may write."""
    terms = set(_core.terms(subject.text))
    if not terms or subject.exclusions:
        return []
    found = [
        each
        for place in _places(places, history, request)
        for each in _replaced(history, place, terms)
    ]
    model = None if request.mode == "keyword" else places.index.models.current
    meanings = relatedness(model, subject.text, [each.stored.entry.before or "" for each in found])
    scored = []
    for former, meaning in zip(found, meanings, strict=True):
        entry = former.stored.entry
        before, after = _terms(entry.before or ""), _terms(entry.after or "")
        # "Before Bristol" names the fact that took its place.
        shared = (len(terms & before) + len(terms & after - before) * 0.75) / len(terms)
        match = min(max(shared, 0.8 * meaning), 1.0)
        day = local_time(entry.learnt or former.stored.time, former.place.zone()).date().isoformat()
        only_grew = before < after
        if match >= _LEAST_MATCH and not only_grew and is_within(request, day, places.index.today):
            scored.append((0.5 + 0.48 * float(match), day, former))
    best = sorted(scored, key=lambda each: -each[0])[:MOST_FORMER]
    pairs = (_succession(places.index, request, *each) for each in best)
    return [pair for pair in pairs if pair.old.score >= request.min_score]


def _places(places: Places, history: History, request: Search) -> list[Place]:
    excluded = () if request.collections else places.index.searched_only_by_name()
    names = {each.name for each in places.scope.select(request.collections)}.difference(excluded)
    with history.transaction() as db:
        roots = files.place_roots(db)
    known = filter(None, map(places.watched_at, roots))
    return [place for place in known if place.is_writable and place.collection.name in names]


def _replaced(history: History, place: Place, terms: set[str]) -> list[_Former]:
    """The newest first, without the facts that hold again."""
    history.catch_up(place, wait=False)
    with history.transaction() as db:
        own = {f: name for name, f in recording.files_of(db, place).items() if f.is_of(place.root)}
        names = {file.id: name for file, name in own.items()}
        found = list(islice(changes.replacements(db, own), MOST_COMPARED))
        if len(found) == MOST_COMPARED:
            older = found[-1].time, found[-1].number
            for term in sorted(terms)[:10]:
                found += islice(changes.newest(db, own, 0, older, [term]), MOST_COMPARED // 10)
        current = {digest for file in own for digest in ages.of_file(db, file)}
    former = []
    latest: dict[str, Stored] = {}
    for stored in found:
        entry = stored.entry
        if entry.kind != "replaced" or entry.undoes or stored.undone_by or entry.is_lesson:
            continue
        digest = ages.digest_of(entry.before or "")
        if digest not in current and digest not in latest:
            latest[digest] = latest.get(ages.digest_of(entry.after or ""), stored)
            former.append(_Former(place, names[stored.file], stored, latest[digest]))
    return former


@lru_cache(maxsize=4 * MOST_COMPARED)
def _terms(text: str) -> frozenset[str]:
    return frozenset(_core.terms(text))


def _succession(
    index: ScopedIndex, request: Search, score: float, day: str, former: _Former
) -> Succession:
    place, relative, stored, latest = former
    entry, ended = stored.entry, local_time(stored.time, place.zone()).date().isoformat()
    scoped = place.fresh_root(index)
    file = scoped.shard.file(place.prefix + relative) if scoped else None
    old = Hit(
        docid=f"#{file.docid if file else '000000'}",
        score=score,
        file=place.uri(relative),
        line=entry.line,
        title=file.title if file else relative,
        context=None,
        text=f"[No longer true; replaced on {ended}] {' '.join((entry.before or '').split())}",
        collection=place.collection.name,
        path=place.shown(relative),
        start_line=entry.line,
        end_line=entry.line,
        total_lines=max(entry.line, file.lines if file else 0),
        heading=(entry.removal and entry.removal.section) or "",
        date=day,
        tier="hot",
        explain={"history": round(score, 4)} if request.explain else None,
        ended=ended,
    )
    now, wanted = load(place, relative), ages.digest_of(latest.entry.after or "")
    fact = next((each for each in now.facts if ages.digest_of(each.text) == wanted), None)
    if fact is None:
        return Succession(old, None)
    new = replace(
        old,
        line=fact.start + 1,
        start_line=fact.start + 1,
        end_line=fact.end,
        text="\n".join(now.outline.lines[fact.start : fact.end]),
        date=local_time(latest.time, place.zone()).date().isoformat(),
        ended=None,
    )
    return Succession(old, new)
