"""Weighs the signals of each candidate into a score from 0 to 1 (docs/ranking.md)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recalld import _core
from recalld.models.calibration import Scale

Floats = NDArray[np.float32]
Blend = Literal["hybrid", "keyword", "vector"]

ROW = {name: row for row, name in enumerate(_core.SIGNALS)}
WEIGHTS = {"passage": 1.0, "file": 1.2, "cosine": 0.3, "late": 0.3}


@dataclass(frozen=True)
class Question:
    """What ranking needs to know besides the candidates."""

    blend: Blend
    terms: int
    today: int
    periods: Sequence[tuple[int, int]]
    wants_recent: bool
    scales: dict[str, Scale]
    """For each semantic signal that can be measured."""
    without: Collection[str]


class Ranking:
    def __init__(self, candidates: _core.Candidates, question: Question) -> None:
        self.signals = np.frombuffer(candidates.signals(), np.float32).reshape(len(ROW), -1).copy()
        self.question = question

    def scores(self) -> Floats:
        s = np.nan_to_num(self.signals)
        blend = self.question.blend
        used = {
            k: w
            for k, w in WEIGHTS.items()
            if blend == "hybrid" or (k in ("cosine", "late")) == (blend == "vector")
        }
        return (sum(s[ROW[k]] * w for k, w in used.items()) / sum(used.values())).astype(np.float32)

    def explain(self, index: int) -> dict[str, float]:
        return {}
