"""Of the passages that answer one question, which holds now (docs/internals/ranking.md)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.engine.search.date_signals import Floats
from recalld.engine.search.wording import Time

POINTS: dict[Time, float] = {"now": 7.0, "value": 4.0, "present": 3.0, "first": -3.0}
CONTENDERS = 12
CONTENDER_POINTS = 1.5
"""A passage that is so far behind the best counts 1/e as much when dates are compared."""
FULL_ANSWER = 2 / 3
"""Of the best contender's match. An update seldom repeats all the words of what it updates."""
RESTATEMENT_COSINE = 0.3
"""From here to twice this, two passages turn from sharing a subject to saying the same."""


class Passages(NamedTuple):
    points: Floats
    sequence: Floats
    """The order in which they were written."""
    answers: Floats
    """How well each one's best line answers. 0 if it has no date: a day of saving says little."""
    cosines_with: Callable[[NDArray[np.intp]], Floats]
    """A row for each of the given passages."""


def newness(passages: Passages, time: Time) -> Floats:
    """Points for being newer than the contenders, and as many off for being older."""
    points, sequence, answers, cosines_with = passages
    contenders = np.argsort(-points, kind="stable")[:CONTENDERS]
    votes = np.exp((points[contenders] - points[contenders[0]]) / CONTENDER_POINTS)
    answers = np.minimum(answers / (FULL_ANSWER * answers[contenders].max() + 1e-6), 1)
    compete = np.minimum(answers[:, None], answers[contenders])
    if time == "present":
        # Most such questions have several true answers, and only a restatement replaces one.
        compete *= np.clip(cosines_with(contenders).T / RESTATEMENT_COSINE - 1, 0, 1)
    later: Floats = np.sign(sequence[:, None] - sequence[contenders]) * compete @ votes
    return later * np.float32(POINTS[time] / votes.sum())
