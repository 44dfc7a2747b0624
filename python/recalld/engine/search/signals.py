"""What ranking weighs, made from what the core measured (docs/internals/ranking.md#signals)."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.base import _core
from recalld.engine.models.calibration import Scale
from recalld.engine.search.date_signals import DateSignals, Floats
from recalld.engine.search.wording import KEYWORD_QUERY_WORDS, Wording, only_asks

Blend = Literal["hybrid", "keyword", "vector"]
Indices = NDArray[np.intp]

RELATIVE = ("coverage", "passage", "words", "around", "file", "related", "cosine")
"""As shares of the best candidate's, since a hard question's candidates all match little."""
AS_MEASURED = (
    *("name", "proximity", "label", "number", "alike", "speaker"),
    *("record", "long_term", "cold"),
)
RULES = ("restated", "not_prose", "exact_name")
"""These are in points already."""
NAMES = (
    *RELATIVE,
    *AS_MEASURED,
    *("answer", "length", "assistant", "date", "recent", "newer", "later", "late"),
    *("agreement", "deep", "unread", "few_terms", "context", "intent"),
    *RULES,
)
ROW = {name: row for row, name in enumerate(NAMES)}
_COPIED = [_core.SIGNALS.index(name) for name in (*RELATIVE, *AS_MEASURED)]

LEAST_BEST = 0.1
"""Added to the best candidate's value, so that noise is not scaled up to a match."""
MOST_COSINE = 2.0
"""A paraphrase has 1. Far above that, a passage only repeats the query."""
USUAL_WORDS, SHORT_MESSAGE_WORDS = 60, 25
LEADERS = 12
FULL_ANSWER = 2 / 3
"""Of the leaders' best match. An update seldom repeats all the words of what it updates."""
AGREEMENT_CAP = 0.3


class Question(NamedTuple):
    """What ranking needs to know besides the candidates."""

    text: str
    blend: Blend
    words: int
    wording: Wording
    date_signals: DateSignals
    cosine_scale: Scale | None


class Signals:
    def __init__(self, candidates: _core.Candidates, question: Question) -> None:
        self.candidates, self.question = candidates, question
        rows = np.frombuffer(candidates.signals(), np.float32).reshape(-1, len(candidates)).copy()
        self.measured = measured = dict(zip(_core.SIGNALS, rows, strict=True))
        if question.cosine_scale:
            cosines = question.cosine_scale.apply(measured["cosine"])
            np.minimum(cosines, MOST_COSINE, out=measured["cosine"])
        self.has_answer = measured["answer"] > measured["line"] / 2
        trust = min(1.0, 1.5 * candidates.familiar_share)
        self.meaning: Floats = (measured["cosine"] + measured["related"]) * np.float32(trust / 2)
        """1 for a paraphrase. The vectors of words that the model lacks are only noise."""

        self.values = values = np.zeros((len(NAMES), len(candidates)), np.float32)
        """A row for each of `NAMES`. Those that depend on the order are for `Ranking` to fill."""
        values[: len(_COPIED)] = rows[_COPIED]
        relative = values[: len(RELATIVE)]
        best = relative.max(axis=1, initial=0, keepdims=True)
        relative /= best + LEAST_BEST
        if (in_other_words := best[ROW["related"]]) > (in_words := best[ROW["coverage"]]):
            # Beside a paraphrase of the whole query, one stray word of it is no good match.
            relative[: ROW["related"]] *= in_words / in_other_words
        values[ROW["cosine"]] *= trust
        # Among good matches, the fullest is seldom the one that answers.
        values[ROW["passage"]] *= 2 - values[ROW["passage"]]
        values[ROW["answer"]] = (2 * measured["answer"] + self.has_answer) / 3
        values[ROW["length"]] = np.log((np.maximum(measured["length"], 10) + 5) / USUAL_WORDS)
        values[ROW["assistant"]] = self._unwanted_voice()
        dates, terms = question.date_signals, measured["terms"]
        # With a few keywords, each one is meant. In a sentence, many are incidental.
        is_few = 1 < question.words <= KEYWORD_QUERY_WORDS and question.blend != "vector"
        if is_few and not dates.spans and terms.max() == 1:
            values[ROW["few_terms"]] = (terms > 0) & (terms <= 0.5)
        if dates.spans:
            values[ROW["date"]] = dates.fit(measured["day"], measured["dated"])
        elif dates.wants_recent:
            values[ROW["recent"]] = dates.freshness(measured["day"], measured["dated"])

    def newness(self, points: Floats) -> Floats:
        """From -1 to 1: whether it is newer than the leaders, as far as both answer."""
        measured = self.measured
        if not measured["dated"].any():
            return np.zeros_like(points)
        leaders, votes = _leaders(points)
        answers = measured["answer" if self.question.wording.answer else "line"] * measured["dated"]
        answers = np.minimum(answers / (FULL_ANSWER * answers[leaders].max() + 1e-6), 1)
        is_later = np.sign(measured["sequence"][:, None] - measured["sequence"][leaders])
        return np.asarray(is_later * np.minimum(answers[:, None], answers[leaders]) @ votes)

    def lateness(self) -> Floats:
        """From -0.5 to 0.5, by its day's place among those of an agent's dated candidates."""
        counts = self.measured["dated"] * self.measured["in_memory"]
        if not counts.any():
            return counts
        order = np.sign(self.measured["day"][:, None] - self.measured["day"]) @ counts
        return np.asarray(counts * order / (2 * counts.sum()))

    def agreement(self, points: Floats) -> Floats:
        """Up to 0: its likeness to the leaders. The cap keeps a leader ahead of its like."""
        leaders, votes = _leaders(points)
        found = self.candidates.centred_cosines(leaders.tolist())
        if found is None:
            return np.zeros_like(points)
        cosines = np.frombuffer(found, np.float32).reshape(len(leaders), -1)
        return np.asarray(votes @ np.minimum(cosines - AGREEMENT_CAP, 0))

    def _unwanted_voice(self) -> Floats:
        """In a chat the facts are mostly the user's, and the many words the assistant's."""
        replies, messages = self.measured["assistant"], self.measured["user"]
        if not replies.any():
            return replies
        if self.question.wording.asks_for_reply:
            return messages / np.float32(2)
        # A message that only asks states nothing, and its reply may.
        values = replies.copy()
        for index in np.flatnonzero(messages * (self.measured["length"] <= SHORT_MESSAGE_WORDS)):
            values[index] = 1.5 * only_asks(self.candidates.prose(int(index)))
        return values


def _leaders(points: Floats) -> tuple[Indices, Floats]:
    """With the chance of each to be the answer."""
    leaders = (-points).argsort(kind="stable")[:LEADERS]
    votes = np.exp(points[leaders] - points[leaders[0]])
    return leaders, votes / votes.sum()
