"""One query, from its text to ranked matches."""

import time
from typing import NamedTuple

import numpy as np

from recalld.base import _core
from recalld.base.days import iso_day
from recalld.base.errors import Unavailable
from recalld.engine.access.scope import Right
from recalld.engine.models.tensors import Floats
from recalld.engine.search import confidence, weights
from recalld.engine.search.date_signals import DateSignals
from recalld.engine.search.filters import build_filter, path_prefix
from recalld.engine.search.intent import weigh_contexts, weigh_intent
from recalld.engine.search.ranking import Ranking, Rescoring
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot
from recalld.engine.search.signals import Blend, Question, Signals
from recalld.engine.search.syntax import describe_exclusions, with_options_as_text
from recalld.engine.search.wording import Wording
from recalld.protocol.find import MOST_RESULTS, Hit, Mode, Search

PASSAGES, FILES, VECTORS = 60, 12, 20
"""How many candidates each route supplies, at least."""
READ_FOR_OPTIONS = 200
RESCORED = 20
WINDOW_BYTES = 400
"""Of a passage, the cross-encoder reads so much around the match."""
LIKELY = 0.5
RESCORING_SECONDS = 2.0
"""After this long, a request starts on no further passages beyond its first `RESCORED`."""
COPY_SCORE = 0.5
"""What a passage's first near copy keeps of its score. The nth keeps an nth of that."""


class Match(NamedTuple):
    hit: Hit
    scoped: ScopedRoot
    file: _core.File


class Retrieval:
    """What the queries of one request share."""

    def __init__(self, index: ScopedIndex, request: Search) -> None:
        self._index, self._request = index, request
        self._deadline = time.monotonic() + RESCORING_SECONDS
        self._today = index.today
        self.limit = min(request.limit, MOST_RESULTS)
        excluded = () if request.collections else index.searched_only_by_name()
        collections = [c for c in index.scope.select(request.collections) if c.name not in excluded]
        self._roots, self.warnings = index.fresh_roots(
            collections, lambda scoped: path_prefix(index, request.path, scoped)
        )
        self._filter = build_filter(index, request, self._roots, self._today)
        self._is_current = not self.warnings
        self.is_answered = False

    def settle_dashes(self, text: str) -> str:
        """`text`, in which only the dashed words that cannot be text are still exclusions."""
        return text if self._request.literal else with_options_as_text(text, self._passages_for)

    def find(self, text: str, mode: Mode) -> list[Match]:
        request, config, model = self._request, self._index.config, self._index.models.current
        signals = self.measure(text, mode)
        ranking = signals and Ranking(signals, weights.FITTED, request.without)
        if not ranking or not ranking.shown:
            return self._no_matches()
        has_model = ranking.signals.question.blend != "keyword"
        if config.contexts:
            weigh_contexts(ranking, self._roots, config.contexts)
        if request.intent:
            weigh_intent(ranking, request.intent, model if has_model else None)
        if not request.passages:
            ranking.by_file()
        if mode == "deep" and has_model and request.rerank and config.query.rerank:
            self.rescore(ranking)
        return self._pick(ranking)

    def measure(self, text: str, mode: Mode) -> Signals | None:
        """Finds the candidates, in one call to the core."""
        request = self._request
        wording = Wording.of(text)
        query = _core.Query(wording.subject, request.literal)
        model = None if mode == "keyword" else self._index.models.current
        if model is None and mode != "keyword":
            self._warn_of_no_model(mode)
        blend: Blend = "keyword" if model is None else "vector" if mode == "vector" else "hybrid"
        if query.exclusions:
            self.warnings.append(describe_exclusions(query.exclusions))
        if not query.words or not self._roots:
            return None
        date_signals = DateSignals.of(text, self._today)
        candidates = _core.search(
            [scoped.shard for scoped in self._roots],
            query,
            self._filter,
            self._quotas(blend),
            model.read(query) if model else None,
            date_signals.days_to_search(),
            wording.answer,
            forgive_typos=mode != "keyword",
            exact_vectors="graph" in request.without,
        )
        if not len(candidates):
            return None
        asked = (query if wording.subject == text else _core.Query(text, request.literal)).text
        return Signals(candidates, Question(asked, blend, len(query.words), wording, date_signals))

    def rescore(self, ranking: Ranking) -> None:
        """Has the cross-encoder read the leaders."""
        limit, text = self._request.candidate_limit, ranking.signals.question.text
        shortlist = ranking.shortlist(RESCORED if limit is None else limit)
        windows = [ranking.signals.candidates.prose(i, WINDOW_BYTES) for i in shortlist]
        try:
            reranker = self._index.reranker.get(text, windows[:RESCORED])
        except Unavailable as error:
            self.warnings.append(f"Not rescored: {error}")
            return
        rows: list[Floats] = []
        for start in range(0, len(windows), RESCORED):
            if start and time.monotonic() > self._deadline:
                self.warnings.append(f"Only {start} passages were rescored in time")
                break
            rows.extend(reranker.read(text, windows[start : start + RESCORED]))
        if rows:
            ranking.add_rescoring(
                Rescoring(reranker.fingerprint, shortlist[: len(rows)], np.array(rows))
            )

    def _passages_for(self, text: str) -> list[str]:
        shards = [scoped.shard for scoped in self._roots]
        query, quotas = _core.Query(text, True), (READ_FOR_OPTIONS, 0, 0)
        found = _core.search(shards, query, self._filter, quotas, None, [], None, False, False)
        return [found.prose(index) for index in range(len(found))]

    def _no_matches(self) -> list[Match]:
        """Over an empty memory, a bare "no results" would blame the query."""
        shards = (scoped.shard for scoped in self._roots)
        if self._is_current and not any(shard.counts("").documents for shard in shards):
            if names := ", ".join(self._request.collections):
                self.warnings.append(f"Nothing is indexed in {names}; `recall status` has details")
            else:
                advice = 'Nothing is indexed yet. Save a first fact with `recall remember "…"`'
                folder = ", or add a folder of notes with `recall collection add DIR`"
                self.warnings.append(advice + folder * (Right.ADMIN in self._index.scope.rights))
        return []

    def _quotas(self, blend: Blend) -> tuple[int, int, int]:
        more = 2 * self.limit
        if blend == "vector":
            return 0, 0, max(2 * PASSAGES, 2 * more)
        vectors = max(VECTORS, self.limit) if blend == "hybrid" else 0
        return max(PASSAGES, more), max(FILES, self.limit + 5), vectors

    def _warn_of_no_model(self, mode: Mode) -> None:
        state = self._index.models.info().state
        if state == "preparing":
            self.warnings.append("The embedding model is not ready yet; searching by keyword only")
        elif state == "unavailable" or mode != "hybrid":
            self.warnings.append(
                "No embedding model (see `recall model`); searching by keyword only"
            )

    def _pick(self, ranking: Ranking) -> list[Match]:
        request, scope, signals = self._request, self._index.scope, ranking.signals
        has_rivals = signals.question.wording.is_question and "rivals" not in request.without
        scores, relevance = confidence.chances(ranking, has_rivals)
        self.is_answered |= relevance >= LIKELY
        matches: dict[tuple[str, int], Match] = {}
        days, dated, cold = signals["day"], signals["dated"], signals["cold"]
        for pick in signals.candidates.pick(scores, self.limit):
            scoped, file, index = self._roots[pick.shard], pick.file, pick.index
            path, text, first = file.path, pick.text, pick.start_line
            collection, root, watched, _ = scoped
            score = scores[index] * (COPY_SCORE / pick.copies if pick.copies else 1)
            origin = self._index.origin_of(scoped, file, pick.heading)
            hit = Hit(
                docid=f"#{file.docid}",
                score=score,
                file=scope.uri(collection, root, path),
                line=pick.best_line,
                title=file.title,
                context=self._index.context_of(scoped, file, origin),
                text=text,
                collection=collection.name,
                path=scope.shown_path(collection, root, path),
                start_line=first,
                end_line=pick.end_line,
                total_lines=file.lines,
                heading=pick.heading,
                date=iso_day(int(days[index])),
                tier="cold" if cold[index] else "hot",
                explain=ranking.explain(index, score) if request.explain else None,
                table_header=pick.table_header,
                is_dated=bool(dated[index]),
                origin=origin,
            )
            # Collections may overlap, but a file is one file.
            place = f"{watched.path}/{path}", hash((first, text)) if request.passages else 0
            matches.setdefault(place, Match(hit, scoped, file))
        return sorted(matches.values(), key=lambda match: -match.hit.score)
