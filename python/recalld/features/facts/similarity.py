"""Which short texts say nearly the same: by their words, and by meaning if there is a model."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recalld.base import _core
from recalld.engine.models.static import StaticModel
from recalld.text.outline import without_stamp

if TYPE_CHECKING:
    from recalld.engine.models.bert import SentenceModel

NEAR = 1.0
"""The likeness from which two texts count as versions of each other."""

_SHARED_WORDS = 0.65
_LEAST_WORDS = 0.15
_IN_ANY_FACT = frozenset({"user"})
_BEYOND_PARAPHRASE = 0.35
"""How far from the model's typical paraphrase towards identical text a near repeat lies."""
_LONGEST_READ = 1000
_MOST_KEPT = 6000


def similarity(
    model: StaticModel | None, left: Sequence[str], right: Sequence[str]
) -> NDArray[np.float32]:
    """A row for each of `left`, a column for each of `right`; `NEAR` is the bar."""
    scores = _shared_words(left, right) / np.float32(_SHARED_WORDS)
    if model is None or not scores.size:
        return scores
    noise, match = model.cosine_scale
    near = match + (1 - match) * _BEYOND_PARAPHRASE
    meaning = (model.encode(left) @ model.encode(right).T - noise) / (near - noise)
    # A model finds any two texts alike in a script that it hardly knows.
    rows, columns = (np.array([not _is_latin(t) for t in texts]) for texts in (left, right))
    meaning[(rows[:, None] | columns) & (scores < _LEAST_WORDS / _SHARED_WORDS)] = 0
    np.maximum(scores, meaning, out=scores)
    return scores


def nearness(model: StaticModel | None, text: str, others: Sequence[str]) -> NDArray[np.float32]:
    """For putting `others` in order, however little they share with `text`. 0 is unrelated."""
    new, *read = (_reading(model, each[:_LONGEST_READ]) for each in (text, *others))
    shared = [2 * len(new.terms & x.terms) / max(len(new.terms) + len(x.terms), 1) for x in read]
    scores = np.array(shared, np.float32)
    if model is None or not read:
        return scores
    noise, match = model.cosine_scale
    cosines = _cosines([each.vector for each in (new, *read)])
    meanings = np.maximum((cosines - noise) / (match - noise), 0)
    is_known = np.array([new.is_latin and each.is_latin for each in read], bool)
    scores += meanings * (is_known | (scores > 0))
    return scores


def sentence_cosines(
    model: "SentenceModel", text: str, others: Sequence[str]
) -> NDArray[np.float32]:
    texts = [each[:_LONGEST_READ] for each in (text, *others)]
    known = {each: _sentences.get(each) for each in texts}
    if new := [each for each, vector in known.items() if vector is None]:
        if len(_sentences) >= _MOST_KEPT:
            _sentences.clear()
        read = model.encode(list(map(without_stamp, new)))
        encoded = {each: vector.tobytes() for each, vector in zip(new, read, strict=True)}
        known |= encoded
        _sentences.update(encoded)
    return _cosines([known[each] or b"" for each in texts])


def relatedness(model: StaticModel | None, text: str, others: Sequence[str]) -> list[float]:
    """By meaning alone: 0 for unrelated text, 1 for a typical paraphrase."""
    if model is None or not others:
        return [0.0] * len(others)
    noise, match = model.cosine_scale
    cosines = model.encode(others) @ model.encode([text])[0]
    return [max(0.0, (float(cosine) - noise) / (match - noise)) for cosine in cosines]


def is_covered(text: str, others: Sequence[str]) -> bool:
    """Whether one of `others` holds all the words of `text`."""
    terms = set(_core.terms(text))
    return any(terms <= set(_core.terms(other)) for other in others)


class _Reading(NamedTuple):
    terms: set[str]
    vector: bytes
    is_latin: bool


_readings: dict[tuple[str, str], _Reading] = {}
"""By model and fact, since each `remember` compares the same stored facts."""
_sentences: dict[str, bytes] = {}


def _cosines(vectors: list[bytes]) -> NDArray[np.float32]:
    """Of the first with each other one. Bytes are joined far sooner than arrays."""
    rows = np.frombuffer(b"".join(vectors), np.float32).reshape(len(vectors), -1)
    return np.asarray(rows[1:] @ rows[0])


def _reading(model: StaticModel | None, text: str) -> _Reading:
    key = model.fingerprint if model else "", text
    if (reading := _readings.get(key)) is None:
        # With "I am" and "the user" left in, any two facts would be alike.
        words = " ".join(_core.Query(without_stamp(text), True).words)
        vector = model.encode([words]).tobytes() if model else b""
        if len(_readings) >= _MOST_KEPT:
            _readings.clear()
        terms = set(_core.terms(words)) - _IN_ANY_FACT
        reading = _readings[key] = _Reading(terms, vector, _is_latin(words))
    return reading


def _is_latin(text: str) -> bool:
    return text.isascii() or 2 * len(text.encode("ascii", errors="ignore")) > len(text)


def _shared_words(left: Sequence[str], right: Sequence[str]) -> NDArray[np.float32]:
    """Dice's coefficient."""
    left_terms, right_terms = (
        [set(_core.terms(text)) - _IN_ANY_FACT for text in texts] for texts in (left, right)
    )
    holders = defaultdict(list)
    for column, terms in enumerate(right_terms):
        for term in terms:
            holders[term].append(column)
    shared = np.zeros((len(left), len(right)), np.float32)
    for row, terms in enumerate(left_terms):
        for term in terms & holders.keys():
            shared[row, holders[term]] += 2
    rows, columns = (np.array([len(t) for t in s], np.float32) for s in (left_terms, right_terms))
    shared /= np.maximum(rows[:, None] + columns, 1)
    return shared
