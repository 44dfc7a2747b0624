"""What a periodic clean-up should look at."""

from datetime import date, timedelta

import numpy as np

from recalld.features.memory import envelope, learnt, lessons
from recalld.features.memory.layers import file_layer
from recalld.features.memory.similarity import NEAR, similarity
from recalld.features.memory.startup_files import loaded_files, places_loaded_by
from recalld.features.places.place import Place
from recalld.protocol.memory import Line, Reviewed
from recalld.text.outline import without_stamp

OVERSIZED_TOKENS = 2500
MOST_COMPARED = 2000
MOST_LISTED = 200


def findings(place: Place, days: int) -> Reviewed:
    warnings: list[str] = []
    every = [file for each in places_loaded_by(place) for file in loaded_files(each, warnings)]
    own = [file for file in every if file.place == place]
    facts = [f.place.quote(f.relative, x.start + 1, x.text) for f in every for x in f.facts]
    if len(facts) > MOST_COMPARED:
        warnings.append(f"Compared the last {MOST_COMPARED} of {len(facts)} facts")
    pairs = _near_pairs(place, facts[-MOST_COMPARED:])
    limit = date.today() - timedelta(days)
    stale = [
        place.quote(file.relative, fact.start + 1, fact.text, day)
        for file in own
        for fact, day in learnt.days_of(file)
        if day <= limit
    ]
    stale.sort(key=lambda line: line.date or "")
    if max(len(pairs), len(stale)) > MOST_LISTED:
        warnings.append(f"Listing at most {MOST_LISTED} near-duplicates and old facts")
    layers = [envelope.describe(file_layer(file)) for file in own]
    return Reviewed(
        pairs[:MOST_LISTED],
        stale[:MOST_LISTED],
        [layer for layer in layers if layer.tokens > OVERSIZED_TOKENS],
        [layer for layer in layers if place.layout.loads_whole_context and not layer.contract],
        lessons.pending(place),
        warnings,
    )


def _near_pairs(place: Place, facts: list[Line]) -> list[tuple[Line, Line]]:
    """Each fact with the closest one before it, so that ten copies make nine pairs."""
    if not facts:
        return []
    texts = [without_stamp(line.text) for line in facts]
    scores = np.tril(similarity(place.index.models.current, texts, texts), -1)
    closest, best = scores.argmax(axis=1), scores.max(axis=1)
    return [
        (facts[closest[n]], facts[n]) for n in (-best).argsort(kind="stable") if best[n] >= NEAR
    ]
