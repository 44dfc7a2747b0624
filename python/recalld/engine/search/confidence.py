"""From points to the chance that a passage answers (docs/internals/ranking.md#scores)."""

import math

from recalld.engine.search.ranking import Ranking
from recalld.engine.search.weights import Table

POINTS_PER_ODDS = 2.5
FITTED_WORDS = 2, 8
CROWD = 10
EVEN_MEANING, ODDS_PER_MEANING = 0.8, 3.0
"""A paraphrase, which the labelled questions seldom are, counts at least by its meaning alone."""


def evidence(ranking: Ranking, best: int) -> Table:
    """Whether the best is on what was asked. Points cannot tell: they only compare candidates."""
    signals, question = ranking.signals, ranking.signals.question
    crowd = sorted(signals["meaning"])[-CROWD] if len(signals.candidates) > CROWD else 0.0
    return {
        "bias": 1.0,
        "coverage": signals["held"][best],
        "terms": signals["terms"][best],
        "meaning": signals["meaning"][best],
        # In a large corpus, something is always near.
        "crowd": max(crowd, 0.0),
        "date": signals["date"][best],
        "words": math.log(min(max(question.words, FITTED_WORDS[0]), FITTED_WORDS[1])),
        "unknown": signals.candidates.unknown_share,
        "lacks_answer": question.wording.answer is not None and not signals["has_answer"][best],
        "deep": ranking.rescoring.logit_of(best) if ranking.rescoring else 0.0,
    }


def odds(table: Table, values: Table) -> float:
    return sum(weight * values[name] for name, weight in table.items())


def _relevance(ranking: Ranking, best: int) -> float:
    values = evidence(ranking, best)
    meaning = values["meaning"] - max(values["crowd"] - 0.2, 0) / 2
    if ranking.stage == "vector":
        meaning += values["coverage"]  # A word that is there is the most related of all.
    least = ODDS_PER_MEANING * (min(meaning, 1.3) - EVEN_MEANING) if meaning > 0.6 else -math.inf
    return max(odds(ranking.table("relevance"), values), least)


def lead(ranking: Ranking, best: int) -> float:
    """The log odds of the best against all the others together."""
    points = ranking.points
    return -math.log(max(sum(math.exp(points[i] - points[best]) for i in ranking.shown) - 1, 1e-3))


def chances(ranking: Ranking, has_rivals: bool) -> tuple[list[float], float]:
    """Each candidate's score, or -1 if it is not shown; and the best one's relevance.

    A question has one answer, so with `has_rivals` a passage loses if others fit as well.
    """
    ranking.apply_rules()
    points, best = ranking.points, ranking.best()
    best_odds = relevance = _relevance(ranking, best)
    if has_rivals:
        first = {"bias": 1.0, "relevance": relevance, "lead": lead(ranking, best)}
        best_odds = min(relevance, odds(ranking.table("first"), first))
    scores = [-1.0] * len(points)
    for index in ranking.shown:
        scores[index] = _chance(best_odds - (points[best] - points[index]) / POINTS_PER_ODDS)
    return scores, _chance(relevance)


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 50)))
