"""Answers a `Search`."""

from datetime import date

from recalld import _core
from recalld.api.call import Call
from recalld.days import from_day_number
from recalld.errors import InvalidRequest
from recalld.files.text import decode
from recalld.protocol.find import Hit, Hits, Search
from recalld.search.filters import build_filter
from recalld.search.ranking import ROW, Question, Ranking
from recalld.search.target import context_of, fresh_targets

FLOOR = 0.1


def search(call: Call, request: Search) -> Hits:
    text = request.query
    if not text.strip():
        raise InvalidRequest("The query is empty")
    excluded = () if request.collections else call.service.config.excluded
    collections = [c for c in call.scope.select(request.collections) if c.name not in excluded]
    targets, warnings = fresh_targets(call, collections)
    today = date.today()
    model = call.service.models.current if request.mode != "keyword" else None
    query = _core.Query(text, request.literal)
    meaning = model and (model.table, model.encode([query.text])[0], *model.tokenize(query.words))
    blend = "vector" if request.mode == "vector" else "hybrid" if model else "keyword"
    limit = request.limit
    candidates = _core.search(
        [t.tracked.shard for t in targets],
        query,
        build_filter(call, request, targets, today),
        (0, 0, 100, 0) if blend == "vector" else (100, limit + 10, 30, 0),
        meaning,
        None,
        [],
        True,
        False,
    )
    ranking = Ranking(candidates, Question(blend, 0, 0, [], False, {}, ()))
    scores = ranking.scores()
    hits = []
    for index, shard, file, passage, heading, first, last, best, copies in candidates.pick(
        scores, max(FLOOR, request.min_score), limit, not request.passages
    )[:limit]:
        target = targets[shard]
        named = target.collection, target.source, file.path
        hits.append(
            Hit(
                f"#{file.docid}",
                float(scores[index]),
                call.scope.uri(*named),
                best,
                file.title,
                context_of(call, target, file.path),
                passage,
                target.collection.name,
                call.scope.shown_path(*named),
                first,
                last,
                file.lines,
                heading,
                from_day_number(int(ranking.signals[ROW["day"], index])).isoformat(),
                "cold" if ranking.signals[ROW["cold"], index] else "hot",
                decode(target.source.folder.read(file.path)) if request.full else None,
            )
        )
    return Hits(hits, warnings)
