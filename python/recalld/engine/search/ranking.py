"""Weighs each candidate's signals into points: its log odds, against the others, of answering."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from recalld.engine.search.date_signals import Floats
from recalld.engine.search.signals import NAMES, ROW, RULES, Indices, Signals
from recalld.engine.search.weights import CHOSEN, Table, Weights

LEAST_MEANING = 0.5
LEAST_DATE_FIT = 1 / 3
WHOLE = 0.99
LEAD = 1.0
"""In points, of one that a rule puts above another."""
_FIXED = CHOSEN | dict.fromkeys(RULES, 1.0)
_NEWNESS = {
    "now": ("newer", 2),
    "value": ("newer", 1),
    "first": ("newer", -1),
    "present": ("later", 1),
}


class Ranking:
    """It starts as an order of passages. `by_file` and `add_reading` refine that, in this order."""

    def __init__(self, signals: Signals, weights: Weights, without: Collection[str] = ()) -> None:
        self.signals, self.values = signals, signals.values.copy()
        self.stage: str = signals.question.blend
        self.logits: Floats | None = None
        self._tables, self._without, self._unit = weights, without, "passages"
        self._weights = self._vector(_FIXED | self.table("passages"))
        measured = signals.measured
        self._is_prose = measured["frontmatter"] + measured["bare"] + measured["data"] == 0
        self.is_shown = self._has_evidence()
        self._time = (
            "past" if signals.question.date_signals.spans else signals.question.wording.time
        )
        if self._time != "past":
            name, factor = _NEWNESS[self._time]
            self.values[ROW["late"]] = np.sign(factor) * signals.lateness()
            self.values[ROW[name]] = factor * signals.newness(self.points)

    @property
    def points(self) -> Floats:
        return self._weights @ self.values

    def leaders(self, count: int) -> Indices:
        order = (-self.points).argsort(kind="stable")
        return order[self.is_shown[order]][:count]

    def by_file(self) -> None:
        """Each file's best passage stands for it, and is weighed as the file."""
        self.values[ROW["agreement"]] = self.signals.agreement(self.points)
        self.apply_rules()
        order = self.leaders(len(self.is_shown))
        firsts = np.unique(self.signals.measured["file_number"][order], return_index=True)[1]
        self.is_shown = np.zeros_like(self.is_shown)
        self.is_shown[order[firsts]] = True
        self._unit = "files"
        self._weights = self._vector(_FIXED | self.table("files"))

    def shortlist(self, count: int) -> Indices:
        """The leaders that are worth a transformer's time."""
        leaders = self.leaders(len(self.is_shown))
        return leaders.compress(self._is_prose[leaders])[:count]

    def add_reading(self, read: Indices, logits: Floats) -> None:
        self.stage, self.logits = "read", np.full_like(self.values[0], logits.min())
        self.logits[read] = logits
        self.values[ROW["deep"], read] = logits - logits.mean()
        self.values[ROW["unread"]] = 1
        self.values[ROW["unread"], read] = 0
        self._weights = self._vector(_FIXED | self.table(self._unit))

    def apply_rules(self) -> None:
        """What holds whatever the weights are."""
        self.values[-len(RULES) :] = 0
        if self._time not in ("past", "first"):
            self._put_restatement_first()
        if not self._is_prose.all():
            self.values[ROW["not_prose"]] = self._fall_behind_prose()
        if self.signals.measured["exact_name"].any():
            self.values[ROW["exact_name"]] = self._rise_by_name()

    def table(self, name: str) -> Table:
        return self._tables[f"{self.stage} {name}"]

    def explain(self, index: int, score: float) -> dict[str, float]:
        """Each signal's share of the score. The shares add up to it."""
        points = dict(zip(NAMES, (self._weights * self.values[:, index]).tolist(), strict=True))
        gains = sum(value for value in points.values() if value > 0)
        losses = -sum(value for value in points.values() if value < 0)
        lost = min(losses / gains, 0.5) * score if gains else 0.0
        shares = {
            name: value * ((score + lost) / gains if value > 0 else lost / losses)
            for name, value in points.items()
            if value
        }
        return {name: round(share, 4) for name, share in shares.items() if round(share, 4)}

    def _vector(self, table: Table) -> Floats:
        return np.array([0 if n in self._without else table.get(n, 0) for n in NAMES], np.float32)

    def _has_evidence(self) -> NDArray[np.bool_]:
        signals, measured = self.signals, self.signals.measured
        is_shown: NDArray[np.bool_] = measured["occurrences"] + measured["name"] > 0
        is_shown |= signals.meaning >= LEAST_MEANING
        is_shown |= self.values[ROW["date"]] > LEAST_DATE_FIT
        if (is_bare := measured["bare"] > 0).any():
            # A note of headings alone must still be found by words that nothing else has.
            is_only = measured["coverage"] > measured["coverage"].max(where=~is_bare, initial=0)
            is_shown &= ~is_bare | is_only | (measured["exact_name"] > 1) | is_bare.all()
        return is_shown

    def _put_restatement_first(self) -> None:
        """If a later day says the whole query again, in one line, that is what holds now."""
        measured, points = self.signals.measured, np.where(self.is_shown, self.points, -np.inf)
        best, days, matches = points.argmax(), measured["day"], measured["occurrences"]
        if measured["dated"][best]:
            is_whole = (measured["line"] > WHOLE) & (matches >= matches[best]) & self.is_shown
            is_said = measured["dated"] * (1 - self.values[ROW["assistant"]]) > 0
            if (is_later := is_whole & is_said & (days > days[best])).any():
                latest = np.where(is_later, measured["sequence"], -1).argmax()
                self.values[ROW["restated"], latest] = points[best] - points[latest] + LEAD

    def _fall_behind_prose(self) -> Floats:
        """Frontmatter, data and bare headings go below all prose that holds as much."""
        points, coverage = self.points, self.signals.measured["coverage"]
        others, falls = np.flatnonzero(~self._is_prose), np.zeros_like(points)
        is_ahead = (coverage >= coverage[others, None]) & self._is_prose & self.is_shown
        ceilings = np.where(is_ahead, points, np.inf).min(axis=1) - LEAD
        falls[others] = np.minimum(ceilings - points[others], 0)
        return falls

    def _rise_by_name(self) -> Floats:
        """A note that the query names goes just above all that have a lesser claim to the name."""
        points, kinds = self.points, self.signals.measured["exact_name"]
        # A title, which is the least kind, is no claim for a note that holds nothing else.
        kinds = np.where(kinds > self.signals.measured["bare"], kinds, 0)
        gains = np.zeros_like(points)
        for kind in np.unique(kinds[kinds > 0]):
            rival = (points + gains)[kinds < kind].max(initial=0)
            gains[kinds == kind] = max(0, rival - points[kinds == kind].max()) + LEAD
        return gains
