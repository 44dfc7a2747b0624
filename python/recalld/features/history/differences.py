"""Which facts one save added, replaced and removed. A fact that only moved has not changed."""

from collections import Counter, defaultdict
from difflib import SequenceMatcher
from typing import NamedTuple

from recalld.base import _core
from recalld.text.outline import comparable

_ALIKE_IN_PLACE = 0.25
_ALIKE_NEARBY = 0.5
_ALIKE_ANYWHERE = 0.65
_MOST_PAIRS = 40_000
_LONGEST_SPELT = 60


class FactLines(NamedTuple):
    """A fact, or a lesson that waits. `start` and `end` slice the file's lines."""

    start: int
    end: int
    text: str
    is_lesson: bool = False


Pair = tuple[FactLines | None, FactLines | None]
"""Before and after."""


def compare(old: list[FactLines], new: list[FactLines]) -> list[Pair]:
    """In the order of the file."""
    shortest = min(len(old), len(new))
    # Of two copies of a fact, the one that stands where it stood has not changed.
    same = next((n for n in range(shortest) if old[-1 - n][2:] != new[-1 - n][2:]), shortest)
    first = next((n for n in range(shortest - same) if old[n] != new[n]), shortest - same)
    old, new = old[first : len(old) - same], new[first : len(new) - same]
    gone, come = _missing(old, new), _missing(new, old)
    partners = _partners(gone, come)
    taken = set(partners.values())
    pairs: list[Pair] = [(item, partners.get(item)) for item in gone]
    pairs += [(None, item) for item in come if item not in taken]
    return sorted(pairs, key=lambda pair: next(filter(None, pair[::-1])).start)


def _missing(items: list[FactLines], others: list[FactLines]) -> dict[FactLines, int]:
    """Those that `others` lacks, each with the number of unchanged ones above it."""
    left = Counter((each.text, each.is_lesson) for each in others)
    missing: dict[FactLines, int] = {}
    for number, item in enumerate(items):
        left[item.text, item.is_lesson] -= 1
        if left[item.text, item.is_lesson] < 0:
            missing[item] = number - len(missing)
    return missing


def _partners(gone: dict[FactLines, int], come: dict[FactLines, int]) -> dict[FactLines, FactLines]:
    """The nearer a new fact stands to where an old one stood, the less alike they need be."""
    if not gone or not come:
        return {}
    terms = {item: set(_core.terms(item.text)) for item in (*gone, *come)}
    gaps, by_gap = Counter(gone.values()), defaultdict(list)
    for item, gap in come.items():
        by_gap[gap].append(item)
    is_small = len(gone) * len(come) <= _MOST_PAIRS
    scored = []
    seen: Counter[int] = Counter()
    for old, gap in gone.items():
        # Where as many lines came as went, each stands in the place of one.
        in_place = by_gap[gap][seen[gap]] if gaps[gap] == len(by_gap[gap]) else None
        seen[gap] += 1
        nearby = by_gap[gap] if gaps[gap] * len(by_gap[gap]) <= _MOST_PAIRS else []
        for new in come if is_small else nearby:
            shared = 2 * len(terms[old] & terms[new]) / max(len(terms[old]) + len(terms[new]), 1)
            bar = _ALIKE_ANYWHERE if come[new] != gap else _ALIKE_NEARBY
            if new == in_place:
                bar, shared = _ALIKE_IN_PLACE, shared or _is_respelt(old.text, new.text)
            if shared >= bar and old.is_lesson == new.is_lesson:
                scored.append((-shared, come[new] != gap, new != in_place, old, new))
    partners: dict[FactLines, FactLines] = {}
    taken = set()
    for *_, old, new in sorted(scored):
        if old not in partners and new not in taken:
            partners[old] = new
            taken.add(new)
    return partners


def _is_respelt(old: str, new: str) -> bool:
    old, new = comparable(old)[:_LONGEST_SPELT], comparable(new)[:_LONGEST_SPELT]
    return SequenceMatcher(None, old, new).ratio() >= _ALIKE_ANYWHERE
