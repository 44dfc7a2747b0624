"""Weighs the signals of each candidate into a score from 0 to 1 (docs/internals/ranking.md)."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.base import _core
from recalld.engine.models.calibration import Scale
from recalld.engine.search.date_signals import DateSignals, Floats, freshness

Blend = Literal["hybrid", "keyword", "vector"]
Indices = NDArray[np.intp]

WEIGHTS = {
    "coverage": 7.0,
    "file": 7.0,
    "passage": 1.5,
    "neighbour": 4.0,
    "name": 2.0,
    "exact_name": 1.0,
    "proximity": 2.0,
    "related": 2.7,
    "cosine": 1.4,
    "deep": 0.8,
    "agreement": 4.5,
    "speaker": 5.0,
    "date": 5.0,
    "recency": 0.3,
    "few_terms": 8.0,
    "frontmatter": 1.5,
    "cold": 0.2,
    "bare": 8.0,
    "assistant": 5.0,
    "context": 4.0,
    "intent": 6.0,
}
_MEASURED: dict[Blend, tuple[str, ...]] = {
    "keyword": ("coverage", "file", "passage", "neighbour", "name", "proximity"),
    "hybrid": (
        "coverage",
        "file",
        "passage",
        "neighbour",
        "name",
        "proximity",
        "related",
        "cosine",
    ),
    # To late interaction, a word that is there is the most related of all.
    "vector": ("coverage", "related", "cosine"),
}
_LENGTH_BOUND = ("file", "passage", "cosine")

WANTED_RECENCY = 8.0
"""The weight of recency when the question asks for what is recent."""
UNDATED_FRESHNESS = 0.6
KEYWORD_QUERY_WORDS = 4
LEADERS = 12
AGREEMENT_CAP = 0.3
CLOSE_READS = 24
EVEN_SCORE_POINTS = 8.0
POINTS_PER_ODDS = 4.0
LEAST_MEANING = 0.5
SURE_MEANING_POINTS = 10.0
CROWD = 10
NAME_LEAD = 1.0

_ROW = {name: row for row, name in enumerate(_core.SIGNALS)}


class Question(NamedTuple):
    """What ranking needs to know besides the candidates."""

    blend: Blend
    words: int
    date_signals: DateSignals
    cosine_scale: Scale | None
    without: Collection[str] = ()


class Ranking:
    """Each signal gives points, which mean the same from one query to the next."""

    def __init__(self, candidates: _core.Candidates, question: Question) -> None:
        self._candidates, self._question = candidates, question
        raw = np.frombuffer(candidates.signals(), np.float32).reshape(len(_ROW), -1)
        self._signals = signals = dict(zip(_ROW, np.where(raw == raw, raw, 0), strict=True))
        self.days, self.cold = signals["day"], signals["cold"]
        self._trust = min(1.0, 1.5 * candidates.familiar_share)
        self._ages = question.date_signals.ages(self.days, signals["dated"])
        self._points: dict[str, Floats] = {}
        self._total = np.zeros(len(candidates), np.float32)
        if question.cosine_scale:
            signals["cosine"] = question.cosine_scale.apply(signals["cosine"])
        self._meaning = self._trust * (signals["cosine"] + signals["related"]) / 2
        self._equals = self._find_equals()
        for name in _MEASURED[question.blend]:
            self.add(name, signals[name])
        self._weigh_time()
        self.add("frontmatter", -signals["frontmatter"])
        self.add("cold", -self.cold)
        self.add("bare", -signals["bare"])
        self.add("assistant", -signals["assistant"])
        if question.blend != "vector":
            self._weigh_terms()
            self._weigh_speakers()

    def add(self, name: str, values: Floats, weight: float | None = None) -> None:
        if name in self._question.without:
            return
        if self._equals and name in _LENGTH_BOUND:
            full, may_take = self._equals
            values = values.copy()
            values[full] = np.where(may_take, values[full], -np.inf).max(axis=1)
        self._points[name] = points = values * np.float32(weight or WEIGHTS[name])
        self._total += points

    def leaders(self, count: int) -> Indices:
        return np.argsort(-self._total, kind="stable")[:count]

    def shortlist(self, count: int) -> Indices:
        """The leaders that are worth a transformer's time."""
        leaders = self.leaders(count)
        return leaders.compress(self._signals["frontmatter"][leaders] == 0)

    def add_reading(self, read: Indices, logits: Floats) -> None:
        """The cross-encoder only reorders. What it did not read counts as the worst that it did."""
        values = np.full_like(self._total, logits.min())
        values[read] = logits
        values *= self._trust
        best = (self._total + WEIGHTS["deep"] * values).argmax()
        self.add("deep", values - values[best])

    def scores(self) -> Floats:
        """From 0 to 1, or -1 for one that has too little evidence to be shown. Call it once."""
        if self._question.cosine_scale:
            self._weigh_agreement()
        self._put_named_first()
        odds = (self._total + (self._lift() - EVEN_SCORE_POINTS)) / POINTS_PER_ODDS
        has_words = self._signals["occurrences"] + self._signals["name"] > 0
        is_shown = has_words | (self._meaning >= LEAST_MEANING)
        if "date" in self._points:
            is_shown |= self._points["date"] > WEIGHTS["date"] / 3
        return np.where(is_shown, 1 / (1 + np.exp(-odds)), -1).astype(np.float32)

    def explain(self, index: int, score: float) -> dict[str, float]:
        """Each signal's share of the score. The shares add up to it."""
        points = {name: float(each[index]) for name, each in self._points.items()}
        gains = sum(value for value in points.values() if value > 0)
        losses = -sum(value for value in points.values() if value < 0)
        lost = min(losses / gains, 0.5) * score if gains else 0.0
        shares = {
            name: value * ((score + lost) / gains if value > 0 else lost / losses)
            for name, value in points.items()
            if value
        }
        return {name: round(share, 4) for name, share in shares.items() if round(share, 4)}

    def _put_named_first(self) -> None:
        """A note that the query names goes just above all that have a lesser claim to the name."""
        kinds = self._signals["exact_name"]
        if not kinds.any():
            return
        # A title, which is the least kind, is no claim for a note that holds nothing else.
        kinds = np.where(kinds > self._signals["bare"], kinds, 0)
        gains = np.zeros_like(self._total)
        for kind in np.unique(kinds[kinds > 0]):
            rival = (self._total + gains)[kinds < kind].max(initial=0)
            gains[kinds == kind] = max(0, rival - self._total[kinds == kind].max()) + NAME_LEAD
        self.add("exact_name", gains)

    def _lift(self) -> float:
        """Other words can be as sure an answer as the query's own, but earn far fewer points.

        So all rise until the best has the points that its meaning deserves. In a large corpus
        something is always near, so it counts for less the less it stands out.
        """
        best = self._total.argmax()
        meaning = float(self._meaning[best])
        if self._question.blend == "vector":
            meaning += float(self._signals["coverage"][best])
        if len(self._meaning) > CROWD:
            meaning -= max(0.0, float(np.partition(self._meaning, -CROWD)[-CROWD]) - 0.2) / 2
        return max(0.0, SURE_MEANING_POINTS * min(meaning, 1.3) - float(self._total[best]))

    def _find_equals(self) -> tuple[Indices, NDArray[np.bool_]] | None:
        """A sentence in a long, new log is as good as the same one alone in an older note.

        Among passages with all the words that any has, a dated one takes the length-bound signals
        of any that is no newer and matches no more often.
        """
        signals = self._signals
        if not signals["dated"].any() or "recency" in self._question.without:
            return None
        coverage = signals["coverage"]
        full = np.flatnonzero((coverage == coverage.max()) & (signals["terms"] == 1))[:500]
        if len(full) < 2:
            return None
        ages, matches = self._ages[full], signals["occurrences"][full]
        may_take = ages[:, None] <= ages
        if not self._question.date_signals.wants_recent:
            may_take &= matches[:, None] >= matches
        may_take &= signals["dated"][full, None] > 0
        return full, may_take | np.eye(len(full), dtype=bool)

    def _weigh_time(self) -> None:
        date_signals, dated = self._question.date_signals, self._signals["dated"]
        if date_signals.spans:
            self.add("date", date_signals.fit(self.days, dated))
        if date_signals.wants_recent:
            self.add("recency", (freshness(self._ages) - UNDATED_FRESHNESS) * dated, WANTED_RECENCY)
        else:
            self.add("recency", freshness(self._ages) - 1)

    def _weigh_terms(self) -> None:
        """With a few keywords, each one is meant. In a sentence, many are incidental."""
        terms, question = self._signals["terms"], self._question
        if (
            1 < question.words <= KEYWORD_QUERY_WORDS
            and not question.date_signals.spans
            and terms.max() == 1
        ):
            self.add("few_terms", -((terms > 0) & (terms <= 0.5)).astype(np.float32))

    def _weigh_speakers(self) -> None:
        leaders = self.leaders(CLOSE_READS)
        if any(shares := self._candidates.said_by_others(leaders.tolist())):
            values = np.full_like(self._total, -sum(shares) / len(shares))
            values[leaders] = np.negative(shares)
            self.add("speaker", values)

    def _weigh_agreement(self) -> None:
        """Passages on the leaders' subject gain. The cap keeps a leader ahead of its like."""
        count = len(self._total)
        vectors = (
            np.frombuffer(self._candidates.vectors(), np.int8).reshape(count, -1).astype(np.float32)
        )
        # What all candidates share says nothing, but few candidates say little about what that is.
        vectors -= vectors.sum(axis=0) / (count + 10)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + 1e-6
        leaders = self.leaders(LEADERS)
        votes = np.exp(0.8 * (self._total[leaders] - self._total[leaders[0]]))
        similarity = vectors @ vectors[leaders].T / lengths[:, None] / lengths[leaders]
        self.add("agreement", np.minimum(similarity - AGREEMENT_CAP, 0) @ (votes / votes.sum()))
