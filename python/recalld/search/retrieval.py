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
from recalld.rerank.session import Session
from recalld.search.filters import build_filter
from recalld.search.ranking import Blend, Question, Ranking
from recalld.search.steering import weigh_contexts, weigh_intent
from recalld.search.target import Target, context_of, fresh_targets
from recalld.search.timing import Floats, Timing

PASSAGES, FILES, VECTORS = 60, 20, 30
"""How many candidates each route supplies, at least."""
DEEP_PASSAGES, DEEP_VECTORS = 100, 20
RESCORED = 30
DEEP_SECONDS = 0.8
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
        self._deadline = time.monotonic() + DEEP_SECONDS
        self._today = date.today()
        self.limit = min(request.limit, MOST_RESULTS)
        excluded = () if request.collections else call.service.config.excluded
        collections = [c for c in call.scope.select(request.collections) if c.name not in excluded]
        self._targets, self.warnings = fresh_targets(call, collections)
        self._filter = build_filter(call, request, self._targets, self._today)

    def find(self, text: str, mode: Mode) -> list[Match]:
        request, service = self._request, self._call.service
        query = _core.Query(text, request.literal)
        model = None if mode == "keyword" else service.models.current
        if model is None and mode != "keyword":
            self._warn_of_no_model(mode)
        blend: Blend = "keyword" if model is None else "vector" if mode == "vector" else "hybrid"
        if not query.words or not self._targets:
            return []
        session, deep_vector = self._begin_deep(query.text) if mode == "deep" else (None, None)
        timing = Timing.of(text, self._today)
        candidates = _core.search(
            [target.tracked.shard for target in self._targets],
            query,
            self._filter,
            self._quotas(blend, DEEP_PASSAGES if session else PASSAGES),
            model.read(query) if model else None,
            deep_vector,
            timing.days_to_search(),
            forgive_typos=mode != "keyword",
            exact_vectors="graph" in request.without,
        )
        if not len(candidates):
            return []
        scale = model.cosine_scale if model else None
        ranking = Ranking(
            candidates, Question(blend, len(query.words), timing, scale, request.without)
        )
        if service.config.contexts:
            weigh_contexts(ranking, candidates, query.text, self._targets, service.config.contexts)
        if request.intent:
            weigh_intent(ranking, candidates, request.intent, model)
        if session and deep_vector is not None:
            self._rescore(session, deep_vector, candidates, ranking)
        return self._pick(candidates, ranking)

    def _quotas(self, blend: Blend, passages: int) -> tuple[int, int, int, int]:
        more = 2 * self.limit
        if blend == "vector":
            return 0, 0, max(2 * PASSAGES, 2 * more), 0
        vectors = max(VECTORS, self.limit) if blend == "hybrid" else 0
        return max(passages, more), max(FILES, self.limit + 5), vectors, DEEP_VECTORS

    def _warn_of_no_model(self, mode: Mode) -> None:
        state = self._call.service.models.info().state
        if state == "preparing":
            self.warnings.append("The embedding model is not ready yet; searching by keyword only")
        elif state == "unavailable" or mode != "hybrid":
            self.warnings.append(
                "No embedding model (see `recall model`); searching by keyword only"
            )

    def _begin_deep(self, text: str) -> tuple[Session | None, Floats | None]:
        service = self._call.service
        if not (self._request.rerank and service.config.query.rerank and service.models.current):
            return None, None
        try:
            session = service.deep.session()
        except Unavailable as error:
            self.warnings.append(f"Not rescored: {error}")
            return None, None
        tracked = [target.tracked for target in self._targets]
        vector = session.encode_query(text, tracked, self._deadline)
        if vector is None:
            self.warnings.append("Not rescored: the transformer was not ready in time")
        return session, vector

    def _rescore(
        self, session: Session, vector: Floats, candidates: _core.Candidates, ranking: Ranking
    ) -> None:
        limit = self._request.candidate_limit
        shortlist = ranking.shortlist(RESCORED if limit is None else limit)
        missing = shortlist[np.isnan(ranking.deep[shortlist])].tolist()
        tracked = [target.tracked for target in self._targets]
        cosines = session.measure(vector, candidates, missing, tracked, self._deadline)
        ranking.deep[list(cosines)] = list(cosines.values())
        if scale := session.transformer.scale:
            ranking.add_deep(scale, shortlist)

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
