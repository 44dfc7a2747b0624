"""Answers a `Search`."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.base.errors import InvalidRequest, RecallError, describe
from recalld.engine.search.filters import is_within
from recalld.engine.search.retrieval import Match, Retrieval
from recalld.engine.search.scoped_index import ScopedIndex, Succession
from recalld.engine.search.syntax import check_searches, parse_typed_lines
from recalld.engine.search.weights import NAMES
from recalld.protocol.find import LONGEST_QUERY, MOST_RESULTS, Hit, Hits, Search, SubQuery

LARGEST_ANSWER = 48 << 20
SECOND_OPINION = 0.25
"""How much of the way to 1 a hit rises, at most, for each further typed line that finds it."""

BELOW_SUCCESSOR = 0.98
"""The most that a former statement scores, as a share of the one that replaced it."""


def search(index: ScopedIndex, request: Search) -> Hits:
    _check(request)
    if request.mode == "deep" and not request.searches and not request.literal:
        query, searches, intent = parse_typed_lines(request.query)
        request = replace(request, query=query, searches=searches, intent=request.intent or intent)
    check_searches(request.searches)
    retrieval = Retrieval(index, request)
    matches, successions = _matches(retrieval, request), []
    warnings = retrieval.warnings
    try:
        matches = _dated(index, request, matches)[: retrieval.limit]
        if index.history:
            successions = index.history().successions(index, request, [m.hit for m in matches])
    except (RecallError, OSError) as error:
        warnings = [*warnings, describe(error, index.scope.host_paths)]
    if request.full:
        _read_bodies(matches)
    hits = with_successions([match.hit for match in matches], successions)[: retrieval.limit]
    is_doubtful = bool(hits) and not (retrieval.is_answered or successions)
    return Hits(hits, list(dict.fromkeys(warnings)), is_doubtful=is_doubtful)


def _matches(retrieval: Retrieval, request: Search) -> list[Match]:
    if request.searches:
        matches = _fuse(retrieval, request.searches, request.passages)
    else:
        matches = retrieval.find(retrieval.settle_dashes(request.query), request.mode)
    return [match for match in matches if match.hit.score >= request.min_score][: retrieval.limit]


def _dated(index: ScopedIndex, request: Search, matches: list[Match]) -> list[Match]:
    """`since` and `until` go by the day on which a fact was learnt."""

    def key(match: Match) -> tuple[str, int]:
        return match.hit.file, match.hit.start_line * request.passages

    older = date_facts(index, matches)
    if request.since is None and request.until is None:
        return matches
    if request.until is not None and index.history:
        listed, unbounded = set(map(key, matches)), replace(request, until=None)
        later = _matches(Retrieval(index, unbounded), unbounded)
        later = date_facts(index, (match for match in later if key(match) not in listed))
        matches, older = [*matches, *later], [*older, *later]
    outside = {key(match) for match in older if not is_within(request, match.hit.date, index.today)}
    return sorted((m for m in matches if key(m) not in outside), key=lambda m: -m.hit.score)


def _check(request: Search) -> None:
    texts = [request.query, request.intent or "", *(each.query for each in request.searches)]
    if sum(map(len, texts)) > LONGEST_QUERY:
        raise InvalidRequest(f"A query has at most {LONGEST_QUERY} characters")
    if not all(text.strip() for text in texts[2:] or texts[:1]):
        raise InvalidRequest("The query is empty")
    if not request.limit >= 1:
        raise InvalidRequest(f"The number of hits must be from 1 to {MOST_RESULTS}")
    if request.candidate_limit is not None and request.candidate_limit < 0:
        raise InvalidRequest("The candidate limit cannot be negative")
    for name in request.without:
        if name not in (*NAMES, "graph", "rivals"):
            raise InvalidRequest(f"Unknown signal {name!r}; there are {', '.join(NAMES)}")


def _fuse(retrieval: Retrieval, searches: list[SubQuery], by_passage: bool) -> list[Match]:
    """Each typed line is a search of its own. What one line excludes, all exclude."""
    lines = [(each.type, retrieval.settle_dashes(each.query)) for each in searches]
    excluded: list[str] = []
    for kind, text in lines:
        exclusions = _core.Query(text, False).exclusions
        if exclusions and kind != "lex":
            raise InvalidRequest(f"-term is not supported in {kind}:; exclude in a lex: line")
        excluded += exclusions
    found = []
    for kind, text in lines:
        found += retrieval.find(" ".join([*excluded, text]), "keyword" if kind == "lex" else "deep")
    best: dict[tuple[str, int], Match] = {}
    for match in sorted(found, key=lambda match: -match.hit.score):
        first = best.setdefault((match.hit.file, match.hit.start_line * by_passage), match)
        if first is not match:
            _raise(first.hit, (1 - first.hit.score) * SECOND_OPINION * match.hit.score)
    return sorted(best.values(), key=lambda match: -match.hit.score)


def _raise(hit: Hit, gain: float) -> None:
    hit.score += gain
    if hit.explain is not None:
        hit.explain["other_lines"] = round(hit.explain.get("other_lines", 0) + gain, 4)


def _read_bodies(matches: list[Match]) -> None:
    if sum(match.file.size for match in matches) > LARGEST_ANSWER:
        raise InvalidRequest(
            f"The whole files come to over {LARGEST_ANSWER >> 20} MiB; ask for fewer"
        )
    for hit, scoped, file in matches:
        hit.body = hit.text  # If the file went away just now.
        with suppress(FileNotFoundError):
            hit.body = decode(scoped.read(file.path))


def date_facts(index: ScopedIndex, matches: Iterable[Match]) -> list[Match]:
    """The index knows only a file's last save. Returns the matches that are older than that."""
    older = []
    for match in matches if index.history else ():
        assert index.history
        day = index.history().day_of(index, match.scoped, match.file.path, match.hit.line)
        if day and day < match.hit.date:
            match.hit.date = day
            older.append(match)
    return older


def with_successions(hits: list[Hit], successions: Iterable[Succession]) -> list[Hit]:
    """The best first. What holds now stands above what it replaced, whatever words it has."""
    hits, pairs = list(hits), []
    for old, new in successions:
        if not any(hit is old for hit in hits):
            hits.append(old)
        if new is not None:
            found = next((hit for hit in hits if hit is not old and _covers(hit, new)), None)
            if found is None:
                hits.append(found := new)
            elif found.score < old.score:
                found.line, found.date = new.line, new.date
            _set_score(found, max(found.score, old.score))
            pairs.append((old, found))
    for old, new in pairs:
        _set_score(old, min(old.score, new.score * BELOW_SUCCESSOR))
    return sorted(hits, key=lambda hit: -hit.score)


def _covers(hit: Hit, other: Hit) -> bool:
    return hit.file == other.file and not hit.ended and hit.start_line <= other.line <= hit.end_line


def _set_score(hit: Hit, score: float) -> None:
    if hit.explain is not None and score != hit.score:
        change = hit.explain.get("history", 0) + score - hit.score
        hit.explain = hit.explain | {"history": round(change, 4)}
    hit.score = score
