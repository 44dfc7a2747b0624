"""What needs tidying, by likeness, dates and sizes. What it means is for the agent to say."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.engine.models.static import StaticModel
from recalld.features.facts.related_facts import has_other_value
from recalld.features.places.startup_files import StartupFile
from recalld.features.review.likeness import Floats, Likeness
from recalld.features.review.progress import key_of
from recalld.features.review.statements import Statement
from recalld.protocol.memory import FindingKind, Lesson
from recalld.text.outline import Fact
from recalld.text.tokens import estimate_tokens

BESIDE_A_FACT = 10
MOST_IN_A_GROUP = 6

_MAY_CHANGE = 0.3
_WORTH_A_LOOK = 0.2
_COVERS = 0.5
_SAME_MATTER = 0.6
_SAME_IN_A_LIST = 0.8
_RECURS = 0.55
_CANDIDATES = 40
"""All of these are settled with a fact, or its next best lines would come up batch after batch."""
_FEWEST_TERMS = 3
_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"\d+")


@dataclass
class Found:
    kind: FindingKind
    reason: str
    statements: list[Statement]
    keys: list[str]
    """It is settled once all of these are."""
    worth: float
    lesson: Lesson | None = None


class _Near(NamedTuple):
    """A dated statement that resembles a fact."""

    number: int
    likeness: float
    terms: set[int]


@dataclass
class Comparison:
    """Of a place's startup facts with each other and with its dated statements."""

    model: StaticModel | None
    facts: list[Statement]
    dated: list[Statement]
    settled: set[str]
    written: dict[str, date]
    """By the digest of a fact that a review wrote, the first day that is news to it."""
    alike: list[tuple[Statement, Statement]] = field(default_factory=list)
    """The pairs of facts, settled or not."""

    def findings(self, since: date) -> Iterator[Found]:
        """`since` bounds only the statements that were made once and resemble no fact."""
        count = len(self.facts)
        likeness = Likeness(self.model, [*self.facts, *self.dated])
        days = np.array([(each.day or date.min).toordinal() for each in self.dated], np.int64)
        is_open = np.array([len(terms) >= _FEWEST_TERMS for terms in likeness.terms[count:]], bool)
        for number, scores in enumerate(likeness.to_all(range(count))):
            fact, of_dated = self.facts[number], scores[count:]
            if not fact.personal:  # They come first, and their own review pairs them.
                yield from self._pair(number, scores[:number])
            is_open &= of_dated < _COVERS
            first_day = self.written.get(fact.digest, fact.day)
            later = np.searchsorted(days, first_day.toordinal()) if first_day else 0
            near = later + np.flatnonzero(of_dated[later:] >= _WORTH_A_LOOK)
            near = near[np.argsort(-of_dated[near], kind="stable")[:_CANDIDATES]]
            news = [
                _Near(at, score, likeness.terms[count + at])
                for at, score in zip(near.tolist(), of_dated[near].tolist(), strict=True)
                if not likeness.terms[count + at] <= likeness.terms[number]
                or not _words(self.dated[at]) <= _words(fact)
            ]
            yield from self._changed(fact, news, is_open)
        for group in likeness.recurring(count, _RECURS):
            members = [n - count for n in group]
            if len({days[n] for n in members}) > 1:
                yield from self._recurring(
                    [self.dated[n] for n in members], bool(is_open[members].any())
                )
                is_open[members] = False
        is_open &= days >= since.toordinal()
        yield from self._single([self.dated[n] for n in np.flatnonzero(is_open)[::-1]])

    def _pair(self, number: int, scores: Floats) -> Iterator[Found]:
        """With the likest of the facts before it."""
        for other in np.argsort(-scores)[:3].tolist():
            if scores[other] < _WORTH_A_LOOK:
                return
            pair = self.facts[other], self.facts[number]
            first, second = sorted(pair, key=lambda each: each.day or date.min)
            is_apart = first.topic != second.topic and bool(first.topic and second.topic)
            # "Port: 3000" means something else under each heading, and rows are alike by design.
            is_label = (
                min(len(_WORD.findall(each.text)) for each in pair) < 5 and first.text.isascii()
            )
            is_row = first.relative == second.relative and first.text[:1] == second.text[:1] == "|"
            is_nested = pair[0].fact.text in pair[1].topic.split(" > ")
            if is_row or is_nested or (is_apart and is_label):
                continue
            differs = not is_apart and has_other_value(first.text, second.text)
            # The steps and cases of one list share their words.
            is_one_list = bool(first.topic) and (first.relative, first.topic) == (
                second.relative,
                second.topic,
            )
            if not differs and scores[other] < (_SAME_IN_A_LIST if is_one_list else _SAME_MATTER):
                continue
            self.alike.append((first, second))
            keys = [key_of(*sorted(each.digest for each in pair))]
            if first.digest == second.digest:
                yield Found("repeat", "These say the same", [first, second], keys, 0.5)
            else:
                worth = 1.0 if differs else 0.45
                reason = "These may repeat or contradict each other"
                yield Found("contradiction", reason, [first, second], keys, worth)
            return

    def _changed(
        self, fact: Statement, near: list[_Near], is_open: NDArray[np.bool_]
    ) -> Iterator[Found]:
        """A line that stands beside a fact, now or in an earlier batch, is open no longer."""
        if not near or near[0].likeness < _MAY_CHANGE:
            return
        news = {key_of(fact.digest, self.dated[each.number].digest): each for each in near}
        shown = _varied(list(news.values()), len(self.dated))
        is_open[shown] = False
        unseen = [each for key, each in news.items() if key not in self.settled]
        likest = sorted((each.likeness for each in unseen), reverse=True)[:2]
        if likest and likest[0] >= _MAY_CHANGE:
            shown = shown if len(unseen) == len(news) else _varied(unseen, len(self.dated))
            lines = [self.dated[number] for number in sorted(shown)]
            reason = "A startup fact, and lines that may change it or that it may have ended"
            # The likest line is often the one that the fact was copied from, and says no more.
            yield Found("changed", reason, [fact, *lines], list(news), 0.3 + min(likest[-1], 0.6))

    def _recurring(self, group: list[Statement], is_open: bool) -> Iterator[Found]:
        """Each wording once, on its first day. The newest stays in view for the older ones.

        What a startup fact covers is shown only if its numbers changed, for superseding.
        """
        wordings = {each.digest: each for each in reversed(group)}
        newest, days = group[-1], len({each.day for each in group})
        unseen = [each for digest, each in wordings.items() if digest not in self.settled]
        earlier = [
            each for each in unseen if each.digest != newest.digest and each.day != newest.day
        ]
        earlier.sort(key=lambda each: (each.day, each.relative, each.fact.start))
        shown = [*earlier[:: math.ceil(len(earlier) / (MOST_IN_A_GROUP - 1)) or 1], newest]
        has_new_values = len({tuple(_NUMBER.findall(each.text)) for each in shown}) > 1
        if not unseen or not (is_open or has_new_values):
            return
        if earlier:
            reason = (
                f"Said on {days} days: does the last line end the others, or should it be saved?"
            )
            worth = 0.4 + 0.03 * min(days, 5) + 0.1 * has_new_values
        else:  # As a template's lines are.
            reason, worth = f"Said in these words on {days} days", 0.2
        yield Found("uncovered", reason, shown, list(wordings), worth)

    def _single(self, newest_first: list[Statement]) -> Iterator[Found]:
        unseen = (
            each for each in newest_first if not self.settled or each.digest not in self.settled
        )
        for (_, _, is_said), group in groupby(unseen, lambda s: (s.relative, s.day, s.is_said)):
            lines = list(group)[::-1]
            reason = f"{'The user said' if is_said else 'Logged'}, and like no startup fact"
            for start in range(0, len(lines), MOST_IN_A_GROUP):
                shown = lines[start : start + MOST_IN_A_GROUP]
                yield Found("uncovered", reason, shown, [each.digest for each in shown], 0.1)


def _varied(near: list[_Near], count: int) -> list[int]:
    """The likest lines mostly repeat the old value. So later ones gain, and repeats lose."""
    left = [(x.likeness * math.exp(x.number / count), 0.0, x) for x in near]
    chosen: list[int] = []
    while left and len(chosen) < BESIDE_A_FACT:
        left.sort(key=lambda each: each[0] * (1 - each[1]))
        number, _, terms = left.pop()[2]
        chosen.append(number)
        left = [(gain, max(same, _overlap(x.terms, terms)), x) for gain, same, x in left]
    return chosen


def _overlap(one: set[int], other: set[int]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


def _words(statement: Statement) -> set[str]:
    return set(_WORD.findall(statement.text.casefold()))


def oversized(file: StartupFile, tokens: int) -> Found:
    outline = file.outline
    sizes = {
        heading: estimate_tokens("\n".join(outline.lines[heading.start : outline.end_of(heading)]))
        for heading in outline.headings
        if heading.level > 1
    }
    largest = sorted(sizes, key=lambda each: -sizes[each])[:MOST_IN_A_GROUP]
    lines = [
        Statement(
            file.relative, Fact(h.start, h.body, outline.lines[h.start]), None, f"{sizes[h]} tokens"
        )
        for h in largest
    ]
    reason = (
        f"{file.file_name} costs about {tokens} tokens at every start. Move what is seldom "
        "needed to a note, where a search still finds it"
    )
    # Once it is left as it is, it comes up again when it has grown by a thousand tokens.
    keys = [key_of("oversized", file.relative, str(tokens // 1000))]
    return Found("oversized", reason, lines or [_top(file)], keys, 0.4)


def without_contract(file: StartupFile) -> Found:
    reason = f"{file.name} has no `contract:` in its frontmatter, so it is given no new facts"
    return Found("no_contract", reason, [_top(file)], [key_of("contract", file.relative)], 0.35)


def waiting(file: StartupFile, lesson: Lesson) -> Found:
    start = lesson.at.line - 1 if lesson.at else 0
    line = Statement(file.relative, Fact(start, start + 1, lesson.text), None)
    return Found("lesson", "This lesson is waiting", [line], [key_of(lesson.id)], 0.95, lesson)


def _top(file: StartupFile) -> Statement:
    return Statement(file.relative, Fact(0, 1, ""), None)
