"""What each conversation was told of the memory, so that a resumed one gets only the changes."""

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from recalld.base.atomic import write_atomically
from recalld.features.history.eraser import Eraser, Kept
from recalld.features.places.place import Place
from recalld.features.wake.quotes import Quote, Row

SENT_FOLDER = "sent"
MOST_KEPT = 200
"""A conversation whose record is gone gets the whole memory once more."""


class _Sent(msgspec.Struct, tag="sent/1", tag_field="format"):
    quotes: list[Quote] = msgspec.field(name="layers")


def record(place: Place, session: str, quotes: list[Quote]) -> None:
    file = _file(place, session)
    with suppress(OSError):  # A full disk must not cost the agent its memory.
        write_atomically(file, msgspec.json.encode(_Sent(quotes)))
        for old in sorted(file.parent.glob("*.json"), key=lambda f: f.stat().st_mtime)[:-MOST_KEPT]:
            old.unlink()


def forget(place: Place, session: str) -> None:
    with suppress(OSError):
        _file(place, session).unlink()


def forget_all(place: Place) -> None:
    for file in place.data_dir.glob(f"{SENT_FOLDER}/*"):
        file.unlink(missing_ok=True)


def last_sent(place: Place, session: str) -> list[Quote] | None:
    try:
        return msgspec.json.decode(_file(place, session).read_bytes(), type=_Sent).quotes
    except (OSError, msgspec.DecodeError):
        return None


def changes(before: list[Quote], now: list[Quote]) -> list[Quote]:
    old, new = _by_file(before), _by_file(now)
    added = [
        replace(quote, rows=_lacking(new[file], old.get(file, [])), contract="New lines.")
        for file, quote in {quote.file: quote for quote in now}.items()
    ]
    # Logs, summaries and reminders drop out as days pass, and are no less true for it.
    lasting = {quote.file: quote for quote in before if quote.is_whole_file}
    removed = [
        replace(
            quote,
            rows=[(0, text) for _, text in _lacking(_by_file([quote])[file], new.get(file, []))],
            contract="Removed lines. They no longer hold.",
        )
        for file, quote in lasting.items()
    ]
    return [quote for quote in (*removed, *added) if quote.rows]


def find(kept: Kept, eraser: Eraser) -> list[str]:
    return ["the record of what a session was told"] * bool(_holding(kept, eraser))


def erase(kept: Kept, eraser: Eraser) -> list[str]:
    for file in _holding(kept, eraser):
        file.unlink(missing_ok=True)
    return []


def _holding(kept: Kept, eraser: Eraser) -> list[Path]:
    found = []
    for file in kept.data_dir.glob(f"{SENT_FOLDER}/*.json"):
        with suppress(FileNotFoundError):
            if eraser.holds_in_json(file.read_bytes()):
                found.append(file)
    return found


def _by_file(quotes: list[Quote]) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {}
    for quote in quotes:
        rows.setdefault(quote.file, []).extend(row for row in quote.rows if row[1].strip())
    return rows


def _lacking(rows: list[Row], others: list[Row]) -> list[Row]:
    """Those of `rows` that `others` has no copy of."""
    copies, lacking = Counter(text for _, text in others), []
    for row in rows:
        copies[row[1]] -= 1
        if copies[row[1]] < 0:
            lacking.append(row)
    return lacking


def _file(place: Place, session: str) -> Path:
    name = hashlib.sha256(session.encode(errors="replace")).hexdigest()[:24]
    return place.data_dir / SENT_FOLDER / f"{name}.json"
