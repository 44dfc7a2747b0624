"""Finding one conversation by topic or by date."""

import re
from contextlib import suppress
from datetime import date

from recalld.base import _core
from recalld.base.days import day_number, from_day_number
from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.archive.conversations import document
from recalld.features.archive.conversations.excerpt import excerpt
from recalld.features.archive.conversations.sessions import find_session
from recalld.features.archive.conversations.store import INDEX, PAGES, TYPED, ConversationStore
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.conversations import FindThread, Thread, ThreadMatch
from recalld.protocol.find import Hit, Search
from recalld.text.periods import Period, find_periods

MOST_RUNNERS_UP = 10
CLOSE = 0.7
"""The share of the best score that a runner-up needs."""
_ID = re.compile(r"(?!\d{4}(?:-\d\d){1,2}$)(?=.*\d)[\w-]{6,}", re.ASCII)
"""What may be a session's id, or its start, and is no word or date."""
_ASKING = "conversation thread chat session talk discuss discussion said show find"


def find_thread(places: Places, request: FindThread) -> Thread:
    searched = places.searched(request.dir)
    if not request.query.strip():
        raise InvalidRequest('Name a topic or a date, such as "skill wrappers" or "last week"')
    finders = [_Finder(places.index.with_scope(place.scope), place) for place in searched]
    period, topic = _split(request.query, searched[0].today())
    if found := [(each, path) for each in finders for path in each.by_id(request.query.strip())]:
        topic = ""
    elif period and not topic:
        found = _by_date(finders, period)
    else:
        found = _by_topic(finders, topic, period) if period else []
        if not found:
            topic = request.query
            found = _by_topic(finders, topic, None)
    warnings = list(dict.fromkeys(warning for each in finders for warning in each.warnings))
    if not found:
        return Thread(warnings=warnings)
    finder, path = found[0]
    hits = finder.search(topic, path, None, passages=True) if topic else []
    text, is_whole = excerpt(finder.place.read(path), hits, request.budget)
    best, *others = (each.match(path) for each, path in found[: MOST_RUNNERS_UP + 1])
    if (more := len(found) - 1 - len(others)) > 0:
        warnings.append(f"{more} more conversations match; add a topic or a date")
    return Thread(best, text, is_whole, others, warnings)


def _by_date(finders: list["_Finder"], period: Period) -> list[tuple["_Finder", str]]:
    """The latest first, and scheduled runs after all others."""
    ranks = {(each, path): rank for each in finders for path, rank in each.by_date(period).items()}
    return sorted(ranks, key=lambda key: (ranks[key], key[1]), reverse=True)


def _by_topic(
    finders: list["_Finder"], topic: str, period: Period | None
) -> list[tuple["_Finder", str]]:
    scores = {
        (f, path): score for f in finders for path, score in f.by_topic(topic, period).items()
    }
    ranked = sorted(scores, key=lambda key: -scores[key])
    return [key for key in ranked if scores[key] >= CLOSE * scores[ranked[0]]]


def _split(query: str, today: date) -> tuple[Period | None, str]:
    """The period that the query names, and what else it says."""
    topic = query.lower()
    periods = find_periods(topic, today)
    if not periods and len(topic.split()) == 1:  # A month or a year by itself.
        topic = f"in {topic.strip()}"
        periods = find_periods(topic, today)
    if not periods:
        return None, query
    for period in periods:
        topic = topic.replace(period.said, " ")
    whole = Period(min(p.first for p in periods), max(p.last for p in periods), "")
    return whole, topic if set(_core.terms(topic)) - set(_core.terms(_ASKING)) else ""


class _Finder:
    """Over every file in the conversations folder, those of other programs too."""

    def __init__(self, index: ScopedIndex, place: Place) -> None:
        self._index = index
        self.warnings: list[str] = []
        self.place, self._scoped = place, place.fresh_root(index)
        self._folder = place.prefix + place.layout.conversations
        self._shard = self._scoped.shard if self._scoped else None

    def match(self, path: str) -> ThreadMatch:
        place, file = self.place, self._indexed(path)
        if not (file and self._scoped):
            raise NotFound(f"{place.shown(path)} has just been removed")
        day, origin = from_day_number(file.day), self._index.origin_of(self._scoped, file)
        return ThreadMatch(place.uri(path), place.shown(path), file.title, day.isoformat(), origin)

    def _indexed(self, path: str) -> _core.File | None:
        """None for the catalog, and for what the caller may not see."""
        is_catalog = path.lower() in (INDEX, TYPED) or path.startswith(f"{PAGES}/")
        return None if is_catalog or not self._shard else self._shard.file(self.place.prefix + path)

    def by_id(self, query: str) -> list[str]:
        if not _ID.fullmatch(query):
            return []
        store = ConversationStore(self.place)
        with suppress(NotFound):
            session = find_session(store, query).session
            files = reversed(store.select(lambda cache: cache.files_of(session)))
            return [file.path for file in files if self._indexed(file.path)]
        return []

    def by_date(self, period: Period) -> dict[str, tuple[bool, str]]:
        """Whether a person took part, and when it began. It counts for each day with a turn."""
        first, last = period.first.isoformat(), period.last.isoformat()
        days = range(day_number(period.first), day_number(period.last) + 1)
        files = self._scoped.files(self._folder) if self._scoped else []
        dated = {f.path.removeprefix(self.place.prefix): f.day for f in files if f.day in days}
        ranks = {p: (True, str(from_day_number(n))) for p, n in dated.items() if self._indexed(p)}
        for file in ConversationStore(self.place).files(first):
            if file.path in ranks:
                ranks[file.path] = not file.is_scheduled, file.started
            elif file.started[:10] <= last and self._indexed(file.path):
                entries = document.parse_entries(self.place.read(file.path))
                if any(first <= entry.time[:10] <= last for entry in entries):
                    ranks[file.path] = not file.is_scheduled, file.started
        return ranks

    def by_topic(self, topic: str, period: Period | None) -> dict[str, float]:
        if not (self._scoped and self._scoped.files(self._folder)):
            return {}
        hits = self.search(topic, f"{self.place.layout.conversations}/", period)
        scores = {hit.file.removeprefix(self.place.uri("")): hit.score for hit in hits}
        return {path: score for path, score in scores.items() if self._indexed(path)}

    def search(
        self, topic: str, prefix: str, period: Period | None, passages: bool = False
    ) -> list[Hit]:
        request = Search(
            topic,
            limit=40 if passages else MOST_RUNNERS_UP + 1,
            collections=[self.place.collection.name],
            path=self.place.uri(prefix),
            since=period.first.isoformat() if period else None,
            until=period.last.isoformat() if period else None,
            passages=passages,
            without=["rivals"],
        )
        found = search(self._index, request)
        self.warnings += (warning for warning in found.warnings if warning not in self.warnings)
        return found.hits
