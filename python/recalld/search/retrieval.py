"""One query, from its text to ranked matches."""

import time
from datetime import date
from typing import NamedTuple

import numpy as np

from recalld import _core
from recalld.api.call import Call
from recalld.days import iso_day
from recalld.errors import Unavailable
from recalld.protocol.find import MOST_RESULTS, Hit, Mode, Search
from recalld.scope import Right
from recalld.search.filters import build_filter
from recalld.search.ranking import Blend, Question, Ranking
from recalld.search.steering import weigh_contexts, weigh_intent
from recalld.search.target import Target, context_of, fresh_targets
from recalld.search.timing import Timing

PASSAGES, FILES, VECTORS = 60, 20, 30
"""How many candidates each route supplies, at least."""
RESCORED = 10
RESCORING_SECONDS = 2.0
"""After this long, a request starts on no further passages beyond its first ten."""
COPY_SCORE = 0.5
"""What a passage's first near copy keeps of its score. The nth keeps an nth of that."""


class Match(NamedTuple):
    hit: Hit
    target: Target
    file: _core.File


class Retrieval:
    """What the queries of one request share."""

    def __init__(self, call: Call, request: Search) -> None:
        self._call, self._request = call, request
        self._deadline = time.monotonic() + RESCORING_SECONDS
        self._today = date.today()
        self.limit = min(request.limit, MOST_RESULTS)
        excluded = () if request.collections else call.service.config.excluded
        collections = [c for c in call.scope.select(request.collections) if c.name not in excluded]
        self._targets, self.warnings = fresh_targets(call, collections)
        self._filter = build_filter(call, request, self._targets, self._today)
        self._is_current = not self.warnings

    def find(self, text: str, mode: Mode) -> list[Match]:
        request, service = self._request, self._call.service
        query = _core.Query(text, request.literal)
        model = None if mode == "keyword" else service.models.current
        if model is None and mode != "keyword":
            self._warn_of_no_model(mode)
        blend: Blend = "keyword" if model is None else "vector" if mode == "vector" else "hybrid"
        if not query.words or not self._targets:
            return self._no_matches()
        timing = Timing.of(text, self._today)
        candidates = _core.search(
            [target.tracked.shard for target in self._targets],
            query,
            self._filter,
            self._quotas(blend),
            model.read(query) if model else None,
            None,
            timing.days_to_search(),
            forgive_typos=mode != "keyword",
            exact_vectors="graph" in request.without,
        )
        if not len(candidates):
            return self._no_matches()
        scale = model.cosine_scale if model else None
        ranking = Ranking(
            candidates, Question(blend, len(query.words), timing, scale, request.without)
        )
        if service.config.contexts:
            weigh_contexts(ranking, candidates, query.text, self._targets, service.config.contexts)
        if request.intent:
            weigh_intent(ranking, candidates, request.intent, model)
        if mode == "deep" and model and request.rerank and service.config.query.rerank:
            self._rescore(query.text, candidates, ranking)
        return self._pick(candidates, ranking)

    def _no_matches(self) -> list[Match]:
        """Over an empty memory, a bare "no results" would blame the query."""
        shards = (target.tracked.shard for target in self._targets)
        if self._is_current and not any(shard.counts("").documents for shard in shards):
            if names := ", ".join(self._request.collections):
                self.warnings.append(f"Nothing is indexed in {names}; `recall status` has details")
            else:
                advice = 'Nothing is indexed yet. Save a first fact with `recall remember "…"`'
                folder = ", or add a folder of notes with `recall collection add DIR`"
                self.warnings.append(advice + folder * (Right.ADMIN in self._call.scope.rights))
        return []

    def _quotas(self, blend: Blend) -> tuple[int, int, int, int]:
        more = 2 * self.limit
        if blend == "vector":
            return 0, 0, max(2 * PASSAGES, 2 * more), 0
        vectors = max(VECTORS, self.limit) if blend == "hybrid" else 0
        return max(PASSAGES, more), max(FILES, self.limit + 5), vectors, 0

    def _warn_of_no_model(self, mode: Mode) -> None:
        state = self._call.service.models.info().state
        if state == "preparing":
            self.warnings.append("The embedding model is not ready yet; searching by keyword only")
        elif state == "unavailable" or mode != "hybrid":
            self.warnings.append(
                "No embedding model (see `recall model`); searching by keyword only"
            )

    def _rescore(self, text: str, candidates: _core.Candidates, ranking: Ranking) -> None:
        try:
            reranker = self._call.service.reranker.get()
        except Unavailable as error:
            self.warnings.append(f"Not rescored: {error}")
            return
        limit = self._request.candidate_limit
        shortlist = ranking.shortlist(RESCORED if limit is None else limit)
        logits: list[float] = []
        for start in range(0, len(shortlist), RESCORED):
            if start and time.monotonic() > self._deadline:
                self.warnings.append(f"Only {start} passages were rescored in time")
                break
            batch = shortlist[start : start + RESCORED].tolist()
            logits += reranker.score(text, [candidates.prose(i)[2] for i in batch]).tolist()
        if logits:
            ranking.add_reading(shortlist[: len(logits)], np.array(logits, np.float32))

    def _pick(self, candidates: _core.Candidates, ranking: Ranking) -> list[Match]:
        request, scope = self._request, self._call.scope
        scores = ranking.scores()
        matches: dict[tuple[str, int], Match] = {}
        picks = candidates.pick(scores, 0.0, self.limit, one_per_file=not request.passages)
        indices = [pick[0] for pick in picks]
        facts = (column[indices].tolist() for column in (scores, ranking.days, ranking.cold))
        config = self._call.service.config
        has_contexts = bool(config.contexts or config.global_context)
        for pick, score, day, is_cold in zip(picks, *facts, strict=True):
            index, shard, file, text, heading, first, last, best, copies = pick
            target, path = self._targets[shard], file.path
            collection, source, tracked = target
            score *= COPY_SCORE / copies if copies else 1
            hit = Hit(
                docid=f"#{file.docid}",
                score=score,
                file=scope.uri(collection, source, path),
                line=best,
                title=file.title,
                context=context_of(self._call, target, path) if has_contexts else None,
                text=text,
                collection=collection.name,
                path=scope.shown_path(collection, source, path),
                start_line=first,
                end_line=last,
                total_lines=file.lines,
                heading=heading,
                date=iso_day(int(day)),
                tier="cold" if is_cold else "hot",
                explain=ranking.explain(index, score) if request.explain else None,
            )
            # Collections may overlap, but a file is one file.
            place = f"{tracked.root}/{path}", hash((first, text)) if request.passages else 0
            matches.setdefault(place, Match(hit, target, file))
        return sorted(matches.values(), key=lambda match: -match.hit.score)
