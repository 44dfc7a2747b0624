"""What ranking weighs (docs/internals/ranking.md#signals). The core measures most of it."""

from typing import Literal, NamedTuple

from recalld.base import _core
from recalld.engine.search.date_signals import DateSignals
from recalld.engine.search.wording import Wording

Blend = Literal["hybrid", "keyword", "vector"]

FEW_WORDS = 3


class Question(NamedTuple):
    """What ranking needs to know besides the candidates."""

    text: str
    blend: Blend
    words: int
    wording: Wording
    date_signals: DateSignals


class Signals:
    """By name, a value for each candidate.

    Plain lists, since a search meets NumPy's code in no cache, which costs more than it saves.
    """

    def __init__(self, candidates: _core.Candidates, question: Question) -> None:
        self.candidates, self.question = candidates, question
        self.added: dict[str, list[float]] = {}
        """Those that the core does not measure."""
        self._known: dict[str, list[float]] = {}
        dates, added = question.date_signals, self.added
        if about_user := question.wording.about_user:
            added["assistant"] = [about_user * is_reply for is_reply in self["reply"]]
            added["user_length"] = [about_user * length for length in self["message_length"]]
        # With a few keywords, each one is meant. In a sentence, many are incidental.
        is_few = 1 < question.words <= FEW_WORDS and question.blend != "vector"
        if is_few and not dates.spans and max(self["terms"]) == 1:
            added["few_terms"] = [0 < share <= 0.5 for share in self["terms"]]
        if dates.spans:
            added["date"] = dates.fit(self["day"], self["dated"])
        elif dates.wants_recent:
            added["recent"] = dates.freshness(self["day"], self["dated"])

    def __getitem__(self, name: str) -> list[float]:
        if name not in self._known:
            values = self.added.get(name) or self.candidates.signal(name)
            self._known[name] = values or [0.0] * len(self.candidates)
        return self._known[name]
