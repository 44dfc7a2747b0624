"""Weighs the signals of each candidate into a score from 0 to 1 (docs/internals/ranking.md)."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.base import _core
from recalld.engine.models.calibration import Scale
from recalld.engine.search import confidence
from recalld.engine.search.date_signals import DateSignals, Floats, freshness
from recalld.engine.search.newness import Passages, newness
from recalld.engine.search.wording import KEYWORD_QUERY_WORDS, Wording, only_asks

Blend = Literal["hybrid", "keyword", "vector"]
Indices = NDArray[np.intp]

WEIGHTS = {
    "coverage": 7.0,
    "file": 7.0,
    "passage": 2.5,
    "neighbour": 2.0,
    "name": 2.0,
    "exact_name": 1.0,
    "proximity": 1.5,
    "related": 3.2,
    "cosine": 1.9,
    "line": 1.5,
    "label": 3.0,
    "answer": 3.0,
    "length": 0.3,
    "deep": 0.8,
    "agreement": 4.5,
    "speaker": 4.0,
    "assistant": 7.0,
    "date": 5.0,
    "newer": 1.0,
    "recency": 0.3,
    "few_terms": 8.0,
    "frontmatter": 1.5,
    "cold": 0.2,
    "bare": 8.0,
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
_LENGTH_BOUND = ("file", "passage", "cosine", "length")

WANTED_RECENCY = 8.0
"""The weight of recency when the question asks for what is recent."""
UNDATED_FRESHNESS = 0.6
LEADERS = 12
AGREEMENT_CAP = 0.3
CLOSE_READS = 24
LINE_READS = 20
USUAL_LENGTH = 60
SHORT_MESSAGE = 25
"""Both in words."""
DEFINITION_LABELS = 5
"""For "what is X", a line labelled X outweighs any number of mentions."""
DATED_ANSWER = 0.7
"""How far the date of a note answers "when", beside a date in the line."""
READ_SPREAD = 2.0
"""How much further apart the leaders lie once the cross-encoder has read them."""
LEAST_MEANING = 0.5
PARAPHRASE_POINTS = {False: 11.0, True: 16.0}
"""What a clear paraphrase of keywords, and of a question, counts as at least."""
MOST_COSINE = 2.0
"""A paraphrase has 1. Far above that, a passage only repeats the query."""
CROWD = 10
LIKELY = 0.5
NAME_LEAD = 1.0


class Question(NamedTuple):
    """What ranking needs to know besides the candidates."""

    blend: Blend
    words: int
    wording: Wording
    date_signals: DateSignals
    cosine_scale: Scale | None
    without: Collection[str] = ()


class Ranking:
    """Each signal gives points, which mean the same from one query to the next."""

    def __init__(self, candidates: _core.Candidates, question: Question) -> None:
        self._candidates, self._question = candidates, question
        rows = np.frombuffer(candidates.signals(), np.float32).reshape(-1, len(candidates))
        self._signals = signals = dict(zip(_core.SIGNALS, rows, strict=True))
        self.days, self.dated, self.cold = signals["day"], signals["dated"], signals["cold"]
        self._trust = min(1.0, 1.5 * candidates.familiar_share)
        self._ages = question.date_signals.ages(self.days, signals["dated"])
        self._points: dict[str, Floats] = {}
        self._total = np.zeros(len(candidates), np.float32)
        self._logits: Floats | None = None
        self.is_answered = False
        """Whether the best is likely on what was asked. `scores` sets it."""
        if question.cosine_scale:
            signals["cosine"] = np.minimum(
                question.cosine_scale.apply(signals["cosine"]), MOST_COSINE
            )
        # In a chat with an assistant, the passage before is mostly someone else's.
        signals["neighbour"] = signals["neighbour"] * (1 - signals["user"] - signals["assistant"])
        self._meaning = self._trust * (signals["cosine"] + signals["related"]) / 2
        self._equals = self._find_equals()
        for name in _MEASURED[question.blend]:
            self.add(name, signals[name])
        self.add("length", np.log(USUAL_LENGTH / (signals["length"].clip(10) + 5)))
        self._weigh_time()
        self.add("frontmatter", -signals["frontmatter"])
        self.add("cold", -self.cold)
        self.add("bare", -signals["bare"])
        self._weigh_voices()
        self._read_lines()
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
        return (-self._total).argsort(kind="stable")[:count]

    def shortlist(self, count: int, one_per_file: bool) -> Indices:
        """The leaders that are worth a transformer's time."""
        points = self._total + self._newness()
        leaders = np.argsort(-points, kind="stable")[:count].tolist()
        if one_per_file:
            # A few choose the first file's passage, and the rest order the files.
            files = self._candidates.pick(points, -np.inf, count, one_per_file=True)
            leaders = [*dict.fromkeys(leaders[: count // 3] + [pick.index for pick in files])]
        chosen = np.array(leaders[:count], np.intp)
        return chosen.compress(self._signals["frontmatter"][chosen] == 0)

    def add_reading(self, read: Indices, logits: Floats) -> None:
        """What the cross-encoder did not read counts as the worst that it did."""
        self._logits = np.full_like(self._total, logits.min())
        self._logits[read] = logits
        self._reorder("deep", self._logits * self._reading_trust)

    def scores(self) -> Floats:
        """From 0 to 1, or -1 for one that has too little evidence to be shown. Call it once."""
        self._reorder("newer", self._newness())
        self._put_named_first()
        behind = self._total.max() - self._total
        scores = confidence.relevance(behind, self._best_odds())
        self.is_answered = bool(scores.max() >= LIKELY)
        if self._question.wording.is_question and "rivals" not in self._question.without:
            cosines = self._cosines_with(int(behind.argmin()))
            scores *= confidence.share_beside_rivals(behind, cosines, self._reading_trust)
        return np.where(self._is_shown(), scores, np.float32(-1))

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

    @property
    def _reading_trust(self) -> float:
        """The cross-encoder knows one language, and misjudges others."""
        return 0.0 if self._logits is None else self._trust

    def _is_shown(self) -> NDArray[np.bool_]:
        signals = self._signals
        has_words = signals["occurrences"] + signals["name"] > 0
        is_shown: NDArray[np.bool_] = has_words | (self._meaning >= LEAST_MEANING)
        if "date" in self._points:
            is_shown |= self._points["date"] > WEIGHTS["date"] / 3
        if (is_bare := signals["bare"] > 0).any():
            # A note of headings alone must still be found by words that nothing else has.
            is_only = signals["coverage"] > signals["coverage"].max(where=~is_bare, initial=0)
            is_shown &= ~is_bare | is_only | (signals["exact_name"] > 1) | is_bare.all()
        return is_shown

    def _reorder(self, name: str, values: Floats) -> None:
        """Adds a signal that chooses among passages: the winner's points stay as they are."""
        if values.any():
            self.add(name, values - values[(self._total + WEIGHTS[name] * values).argmax()])

    def _best_odds(self) -> float:
        best, wording = int(self._total.argmax()), self._question.wording
        points = float(self._total[best])
        if "assistant" in self._points:
            # That a reply comes first all the same speaks less against it than its rank did.
            points -= float(self._points["assistant"][best]) / 2
        points = max(points, PARAPHRASE_POINTS[wording.is_question] * self._likeness(best))
        if not wording.is_question:
            return confidence.keyword_odds(points)
        evidence = confidence.Evidence(
            points,
            confidence.log_words(self._question.words),
            self._candidates.unknown_share,
            wording.answer is not None and not self._has_answer[best],
            0.0 if self._logits is None else float(self._logits[best]),
        )
        return confidence.question_odds(evidence, self._reading_trust)

    def _cosines_with(self, index: int) -> Floats:
        """Zeros without a model."""
        found = self._candidates.cosines(index)
        return np.frombuffer(found, np.float32) if found else np.zeros_like(self._total)

    def _centred_cosines(self, indices: Indices) -> Floats:
        """A row for each of `indices`. What all candidates share says nothing, and is left out."""
        found = self._candidates.centred_cosines(indices.tolist())
        shape = len(indices), len(self._total)
        return np.ndarray(shape, np.float32, found) if found else np.zeros(shape, np.float32)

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

    def _likeness(self, best: int) -> float:
        """Other words can be as sure an answer as the query's own, but earn far fewer points.

        This is 1 for a clear paraphrase. In a large corpus something is always near, so it
        counts for less the less it stands out.
        """
        meaning = float(self._meaning[best])
        if self._question.blend == "vector":
            meaning += float(self._signals["coverage"][best])
        if len(self._meaning) > CROWD:
            meaning -= max(0.0, float(np.partition(self._meaning, -CROWD)[-CROWD]) - 0.2) / 2
        return min(meaning, 1.3)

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
            # A memory that has lain idle still has its most recent days.
            ages = np.maximum(self._ages - self._ages.min(where=dated > 0, initial=1e6), 0)
            self.add("recency", (freshness(ages) - UNDATED_FRESHNESS) * dated, WANTED_RECENCY)
        else:
            self.add("recency", freshness(self._ages) - 1)

    def _newness(self) -> Floats:
        time = self._question.wording.time
        if time == "past" or self._question.date_signals.spans or not self.dated.any():
            return np.zeros_like(self._total)
        spread = 1 + (READ_SPREAD - 1) * self._reading_trust
        sequence = np.frombuffer(self._candidates.sequence(), np.float32)
        passages = Passages(
            self._total / spread, sequence, self._answers * self.dated, self._centred_cosines
        )
        return newness(passages, time) * np.float32(spread)

    def _read_lines(self) -> None:
        """A passage of notes is many statements, and the answer is one of them."""
        wording = self._question.wording
        # A name is in many passages, and those that dwell on it seldom say what it is.
        read = self.leaders(len(self._total) if wording.asks_for_definition else LINE_READS)
        rows = self._candidates.read_lines(read.tolist(), wording.answer)
        line, label, answer = np.frombuffer(rows, np.float32).reshape(3, -1)
        if wording.asks_for_date:
            answer = np.maximum(answer, line * self._signals["dated"] * DATED_ANSWER)
        self._answers = line if wording.answer is None else answer
        self._has_answer = answer > line / 2
        if self._question.blend == "vector":
            return
        self.add("line", line)
        self.add("label", DEFINITION_LABELS * label**2 if wording.asks_for_definition else label)
        if wording.answer is not None:
            self.add("answer", answer * (2 / 3) + self._has_answer / np.float32(3))

    def _weigh_voices(self) -> None:
        """In a chat the facts are mostly the user's, and the many words the assistant's."""
        replies, messages = self._signals["assistant"], self._signals["user"]
        if not replies.any():
            return
        if self._question.wording.asks_for_reply:
            self.add("assistant", messages * np.float32(-0.5))
            return
        # A message that only asks states nothing, and its reply may.
        values = -replies
        for index in np.flatnonzero(messages * (self._signals["length"] <= SHORT_MESSAGE)).tolist():
            values[index] = -1.5 * only_asks(self._candidates.prose(index))
        self.add("assistant", values)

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

    def weigh_agreement(self) -> None:
        """Passages on the leaders' subject gain. The cap keeps a leader ahead of its like."""
        leaders = self.leaders(LEADERS)
        votes = np.exp(0.8 * (self._total[leaders] - self._total[leaders[0]]))
        similarity = self._centred_cosines(leaders).T
        shortfall: Floats = np.minimum(similarity - AGREEMENT_CAP, 0) @ (votes / votes.sum())
        self.add("agreement", shortfall)
