"""The catalog of conversations repeats their words, and must not stand in front of them."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from recalld.base import _core

CATALOG_SCORE = 0.5
"""What a catalog's best passage keeps of its score. Its others are not shown."""

_PAGE = re.compile(r"((?:.*/)?conversations/index)(?:\.md|/\d{4}-\d\d\.md)")


def pick_before_catalogs(
    candidates: _core.Candidates,
    scores: NDArray[np.float32],
    pick: Callable[[], list[_core.Pick]],
) -> list[_core.Pick]:
    """Lowers `scores`, which `pick` goes by. A search of a catalog alone is left as it is."""
    lowered: set[tuple[int, str]] = set()
    while True:
        picks = pick()
        pages = ((each.shard, _PAGE.fullmatch(each.file.path)) for each in picks)
        catalogs = {(shard, page[1]) for shard, page in pages if page} - lowered
        if not catalogs:
            return picks
        for shard, stem in catalogs:
            inside = np.any([candidates.below(shard, stem + end) for end in (".md", "/")], axis=0)
            if not inside.all():
                best = int(np.argmax(np.where(inside, scores, -1)))
                kept = scores[best] * CATALOG_SCORE
                scores[inside], scores[best] = -1, kept
        lowered |= catalogs
