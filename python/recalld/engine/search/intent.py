"""Signals that come from outside the query: the caller's intent, and folders' descriptions."""

from collections.abc import Mapping, Sequence

import numpy as np

from recalld.base import _core
from recalld.engine.models.static import StaticModel
from recalld.engine.search.ranking import Ranking
from recalld.engine.search.scoped_index import ScopedRoot

STEERED = 30


def weigh_intent(ranking: Ranking, intent: str, model: StaticModel | None) -> None:
    """It only reorders: the passage that fits it best keeps its score, and the others lose."""
    candidates, leaders = ranking.signals.candidates, ranking.leaders(STEERED)
    texts = [candidates.prose(index) for index in leaders]
    wanted = set(_core.terms(intent))
    fits = np.array([len(wanted.intersection(_core.terms(text))) for text in texts], np.float32)
    fits /= max(len(wanted), 1)
    if model:
        vectors = model.encode([intent, *texts])
        fits += model.cosine_scale.apply(vectors[1:] @ vectors[0]) / 2
    values = np.full(len(candidates), fits.min(), np.float32)
    values[leaders] = fits
    ranking.add(intent=(values - fits.max()).tolist())


def weigh_contexts(
    ranking: Ranking,
    roots: Sequence[ScopedRoot],
    contexts: Mapping[str, Mapping[str, str]],
) -> None:
    """A file gains by the share of the query's words that its folder's description holds."""
    candidates, wanted = ranking.signals.candidates, set(_core.terms(ranking.signals.question.text))
    values = np.zeros(len(candidates), np.float32)
    for shard, scoped in enumerate(roots):
        for prefix, description in contexts.get(scoped.collection.name, {}).items():
            inner = scoped.inner(f"{prefix.strip('/')}/") if prefix.strip("/") else ""
            if inner is not None and (shared := wanted.intersection(_core.terms(description))):
                below = np.array(candidates.below(shard, inner), np.float32)
                values = np.maximum(values, below * (len(shared) / len(wanted)))
    ranking.add(context=values.tolist())
