"""From points to the chance that a passage answers (docs/internals/ranking.md#scores)."""

import math
from typing import NamedTuple

import numpy as np

from recalld.engine.search.date_signals import Floats

EVEN_POINTS = 9.0
POINTS_PER_ODDS = 4.0
RIVAL_POINTS = 2.0
"""A passage that is so far behind the best counts as 1/e of a rival."""
COPY_COSINES = 0.8, 0.95
"""Between these, a passage turns from a rival of the best into the same answer."""
FITTED_WORDS = 3, 8


class Evidence(NamedTuple):
    """What speaks for and against the best passage for a question."""

    points: float
    words: float
    """The logarithm of the number of the query's words. More of them are harder to match."""
    unknown: float
    """The share of the query that no passage holds."""
    lacks_answer: float
    """It lacks the number, date or cause that was asked for."""
    reading: float
    """The cross-encoder's log odds."""


class _Fit(NamedTuple):
    """Fitted to whether the first passage was right, on large and small memories."""

    bias: float
    factors: Evidence
    rivalry: float

    def odds(self, evidence: Evidence) -> float:
        return self.bias + sum(a * b for a, b in zip(self.factors, evidence, strict=True))


_UNREAD = _Fit(-7.7, Evidence(0.45, 2.1, -0.8, -1.1, 0.0), rivalry=0.38)
_READ = _Fit(-0.4, Evidence(0.11, 0.25, -1.7, -1.1, 0.19), rivalry=0.7)


def log_words(count: int) -> float:
    return math.log(min(max(count, FITTED_WORDS[0]), FITTED_WORDS[1]))


def keyword_odds(points: float) -> float:
    return (points - EVEN_POINTS) / POINTS_PER_ODDS


def question_odds(evidence: Evidence, reading_trust: float) -> float:
    """`reading_trust` is from 0, if the cross-encoder did not or could not read it, to 1."""
    return (1 - reading_trust) * _UNREAD.odds(evidence) + reading_trust * _READ.odds(evidence)


def relevance(behind: Floats, best_odds: float) -> Floats:
    """The chance that each is on what was asked, from how many points it is `behind` the best."""
    chances: Floats = 1 / (1 + np.exp(behind / POINTS_PER_ODDS - best_odds))
    return chances


def share_beside_rivals(behind: Floats, cosines: Floats, reading_trust: float) -> Floats:
    """A question has one answer, so each passage is less likely it if others fit as well."""
    unlike, same = COPY_COSINES
    rivals = np.exp(behind / -RIVAL_POINTS) * ((same - cosines) / (same - unlike)).clip(0, 1)
    rivals[behind.argmin()] = 1
    rivalry = (1 - reading_trust) * _UNREAD.rivalry + reading_trust * _READ.rivalry
    shares: Floats = np.exp(behind / -POINTS_PER_ODDS) * rivals.sum() ** -rivalry
    return shares
