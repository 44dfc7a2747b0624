"""The stored facts that are nearest to a new one. Whether it ends them is for the agent to say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recalld.base import _core
from recalld.engine.models.reranker import RerankerLoader
from recalld.engine.models.static import StaticModel
from recalld.features.facts.similarity import nearness, sentence_cosines
from recalld.text.outline import comparable

MOST_RELATED = 3
MOST_REREAD = 500
_UNRELATED_COSINE, _COSINE_WEIGHT = 0.15, 30
"""Of the transformer. Beside it, words only settle near ties, such as those of one label."""

_LABELLED = re.compile(r"([^:]{1,60}): (.{1,80})")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")
_MARKUP = str.maketrans("", "", "*`")


class RelatedFacts(NamedTuple):
    """Positions among the stored facts, the nearest first."""

    nearest: list[int]
    outdated: list[int]
    """Those of `nearest` to which the new fact gives another value."""


def related_facts(
    model: StaticModel | None,
    text: str,
    stored: Sequence[str],
    reranker: RerankerLoader | None = None,
) -> RelatedFacts:
    """Only a transformer knows that "Sold the Volvo" bears on "I drive to work"."""
    scores = nearness(model, text, stored)
    has_choice = model and len(stored) > MOST_RELATED and _core.is_english(text)
    if has_choice and (reader := reranker and reranker.for_sentences()):
        likely = np.argsort(-scores, kind="stable")[:MOST_REREAD].tolist()
        cosines = sentence_cosines(reader, text, [stored[number] for number in likely])
        scores[likely] += _COSINE_WEIGHT * np.maximum(cosines - _UNRELATED_COSINE, 0)
    ranked = np.argsort(-scores, kind="stable")[:MOST_RELATED].tolist()
    nearest = [number for number in ranked if scores[number] > 0]
    return RelatedFacts(nearest, [n for n in nearest if has_other_value(stored[n], text)])


def has_other_value(old: str, new: str) -> bool:
    """By form alone, so in any language: one number differs, or the value after a label.

    Another word proves nothing: "allergic to nuts" leaves "allergic to cats" true. Nor does a
    label of one word, such as "Hobby", which may be given many times.
    """
    old, new = (comparable(each.translate(_MARKUP).replace("：", ": ")) for each in (old, new))
    if _NUMBER.sub("0", old) == _NUMBER.sub("0", new):
        numbers = zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=True)
        # A number in front counts items or days, and is no value.
        return sum(a != b for a, b in numbers) == 1 and not _differ_in_front(old, new)
    before, after = _LABELLED.fullmatch(old), _LABELLED.fullmatch(new)
    if not before or not after or before[1] != after[1]:
        return False
    is_specific = len(before[1].split()) > 1 or len(_core.terms(before[1])) > 2
    return is_specific and before[2] not in after[2] and after[2] not in before[2]


def _differ_in_front(old: str, new: str) -> bool:
    first, second = _NUMBER.match(old), _NUMBER.match(new)
    return bool(first and second and first[0] != second[0])
