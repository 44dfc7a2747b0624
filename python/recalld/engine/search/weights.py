"""The weights that `benches/fit.py` fitted, and the few that no labelled set can tell."""

from pathlib import Path

import msgspec

Table = dict[str, float]


class Weights(msgspec.Struct):
    tables: dict[str, Table]
    """By how the hits were found and what the table decides, as in "hybrid passages"."""
    heads: dict[str, list[float]]
    """By a cross-encoder's fingerprint, a last layer that was fitted to memory."""


FILE = Path(__file__).with_name("weights.json")
FITTED = msgspec.json.decode(FILE.read_bytes(), type=Weights)

CHOSEN: Table = {
    "cold": -0.1,
    "speaker": -2.5,
    "recent": 5.0,
    "few_terms": -5.0,
    "context": 3.0,
    "intent": 4.0,
}
RULES = ("restated", "not_prose", "exact_name")
"""These are in points already."""
_ORDERS = (table for name, table in FITTED.tables.items() if name.endswith(("passages", "files")))
NAMES = sorted({*CHOSEN, *RULES}.union(*_ORDERS))
