"""Weighs each candidate's signals into points: its log odds, against the others, of answering."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from recalld.engine.models.tensors import Floats
from recalld.engine.search.signals import Signals
from recalld.engine.search.weights import CHOSEN, RULES, Table, Weights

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


class Rescoring(NamedTuple):
    """What a cross-encoder made of some candidates."""

    fingerprint: str
    indices: list[int]
    rows: Floats

    def spread(self, candidates: int) -> Floats:
        """A row for each candidate, less their mean. Those that were not read get zeros."""
        rows = np.zeros((candidates, self.rows.shape[1]), np.float32)
        rows[self.indices] = self.rows - self.rows.mean(axis=0)
        return rows

    def logit_of(self, index: int) -> float:
        logits = self.rows[:, 0]
        return float(logits[self.indices.index(index)] if index in self.indices else logits.min())


class Ranking:
    """It starts as an order of passages. `by_file` and then `add_rescoring` refine that."""

    def __init__(self, signals: Signals, weights: Weights, without: Collection[str] = ()) -> None:
        self.signals, self._added = signals, dict(signals.added)
        self.stage: str = signals.question.blend
        self.rescoring: Rescoring | None = None
        self._fitted, self._without = weights, without
        self.shown = self._with_evidence()
        self._weigh("passages")
        wording = signals.question.wording
        self._time = "past" if signals.question.date_signals.spans else wording.time
        if self._time != "past" and any(signals["dated"]):
            name, factor = _NEWNESS[self._time]
            by = "answer_line" if wording.answer else "line"
            newness = [factor * value for value in signals.candidates.newness(self.points, by)]
            late = signals["lateness"] if factor > 0 else [-v for v in signals["lateness"]]
            self.add(late=late, **{name: newness})

    def add(self, **signals: list[float]) -> None:
        self._added |= signals
        self.points = self.signals.candidates.points(self._weights, self._added)

    def values(self, name: str) -> list[float]:
        return self._added.get(name) or self.signals[name]

    def best(self) -> int:
        return max(self.shown, key=self.points.__getitem__)

    def leaders(self, count: int | None = None) -> list[int]:
        return sorted(self.shown, key=self.points.__getitem__, reverse=True)[:count]

    def by_file(self) -> None:
        """Each file's best passage stands for it, and is weighed as the file."""
        self._added["agreement"] = self.signals.candidates.agreement(self.points)
        self.apply_rules()
        files = self.signals["file_number"]
        self.shown = sorted({files[index]: index for index in reversed(self.leaders())}.values())
        self._weigh("files")

    def shortlist(self, count: int) -> list[int]:
        """The leaders that are worth a transformer's time."""
        return [index for index in self.leaders() if self.signals["prose"][index]][:count]

    def add_rescoring(self, rescoring: Rescoring) -> None:
        self.stage, self.rescoring = "read", rescoring
        rows = rescoring.spread(len(self.points))
        unread = [float(index not in rescoring.indices) for index in range(len(rows))]
        self._added |= {"deep": rows[:, 0].tolist(), "unread": unread}
        if head := self._fitted.heads.get(rescoring.fingerprint):
            self._added["tuned"] = (rows @ head).tolist()
        self._weigh(self._unit)

    def apply_rules(self) -> None:
        """What holds whatever the weights are."""
        if not self._added.keys().isdisjoint(RULES):
            self._added = {name: row for name, row in self._added.items() if name not in RULES}
            self.add()
        if self._time not in ("past", "first"):
            self._put_restatement_first()
        if not all(self.signals["prose"]):
            self.add(not_prose=self._fall_behind_prose())
        if any(self.signals["name_kind"]):
            self.add(exact_name=self._rise_by_name())

    def table(self, name: str) -> Table:
        return self._fitted.tables[f"{self.stage} {name}"]

    def explain(self, index: int, score: float) -> dict[str, float]:
        """Each signal's share of the score. The shares add up to it."""
        points = {name: weight * self.values(name)[index] for name, weight in self._weights.items()}
        gains = sum(value for value in points.values() if value > 0)
        losses = -sum(value for value in points.values() if value < 0)
        lost = min(losses / gains, 0.5) * score if gains else 0.0
        shares = {
            name: value * ((score + lost) / gains if value > 0 else lost / losses)
            for name, value in points.items()
            if value
        }
        return {name: round(share, 4) for name, share in shares.items() if round(share, 4)}

    def _weigh(self, unit: str) -> None:
        self._unit, self._weights = unit, self.table(unit) | _FIXED
        self._weights |= dict.fromkeys(self._without, 0.0)
        self.add()

    def _with_evidence(self) -> list[int]:
        signals, bare, held = self.signals, self.signals["bare"], self.signals["held"]
        rows = (signals[name] for name in ("occurrences", "name", "meaning", "date"))
        shown = [
            index
            for index, (words, name, meaning, date) in enumerate(zip(*rows, strict=True))
            if words or name or meaning >= LEAST_MEANING or date > LEAST_DATE_FIT
        ]
        if all(bare) or not any(bare):
            return shown
        # A note of headings alone must still be found by words that nothing else has.
        most = max(share for share, is_bare in zip(held, bare, strict=True) if not is_bare)
        return [i for i in shown if not bare[i] or held[i] > most or signals["name_kind"][i] > 1]

    def _put_restatement_first(self) -> None:
        """If a later day says the whole query again, in one line, that is what holds now."""
        signals, best = self.signals, self.best()
        if not signals["dated"][best]:
            return
        days, matches, lines = signals["day"], signals["occurrences"], signals["line"]
        whole = (index for index in self.shown if lines[index] > WHOLE)
        # A passing mention is not enough, unless it has the kind of value that is asked for.
        full = (i for i in whole if matches[i] >= matches[best] or signals["has_answer"][i])
        said = (i for i in full if signals["dated"][i] and not signals["reply"][i])
        if later := [index for index in said if days[index] > days[best]]:
            latest, rises = max(later, key=signals["sequence"].__getitem__), [0.0] * len(days)
            rises[latest] = self.points[best] - self.points[latest] + LEAD
            self.add(restated=rises)

    def _fall_behind_prose(self) -> list[float]:
        """Frontmatter, data, headings and mere questions go below all prose that holds as much."""
        points, held, is_prose = self.points, self.signals["held"], self.signals["prose"]
        falls, least = [0.0] * len(points), math.inf
        for index in sorted(self.shown, key=lambda i: (held[i], is_prose[i]), reverse=True):
            if is_prose[index]:
                least = min(least, points[index])
            else:
                falls[index] = min(least - LEAD - points[index], 0)
        return falls

    def _rise_by_name(self) -> list[float]:
        """A note that the query names goes just above all that have a lesser claim to the name."""
        pairs = zip(self.signals["name_kind"], self.signals["bare"], strict=True)
        # A title, which is the least kind, is no claim for a note that holds nothing else.
        kinds = [kind * (kind > is_bare) for kind, is_bare in pairs]
        gains, rival = {0.0: 0.0}, 0.0
        for kind in sorted(set(kinds)):
            best = max(p for p, own in zip(self.points, kinds, strict=True) if own == kind)
            gains[kind] = kind and max(0, rival - best) + LEAD
            rival = max(rival, best + gains[kind])
        return [gains[kind] for kind in kinds]
