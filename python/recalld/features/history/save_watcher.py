"""Noticing saves of the startup files as they happen, at the cost of a `stat` of each."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from recalld.base.errors import RecallError
from recalld.base.stamps import stamp_of
from recalld.features.history import database, files
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import possible_startup_files

log = logging.getLogger(__name__)

LISTING_SECONDS = 30.0
"""A folder can become a place by its files alone, with no change to the config."""
RETRY_SECONDS = 5.0


class _Seen(NamedTuple):
    paths: list[Path]
    stamps: list[object]


class SaveWatcher:
    def __init__(self, owners_places: Callable[[], Places], history: History) -> None:
        self._owners_places, self._history = owners_places, history
        self._seen: dict[Path, _Seen | None] = {}
        self._listed_for: object = None
        self._next_listing = self._next_try = 0.0
        self._fault = ""

    def poll(self) -> None:
        if time.monotonic() < self._next_try:
            return
        try:
            self._poll(self._owners_places())
        except (RecallError, OSError) as error:
            if str(error) != self._fault:
                log.warning("cannot keep the history: %s", error)
            self._fault, self._next_try = str(error), time.monotonic() + RETRY_SECONDS
            self._seen, self._listed_for = {}, None

    def _poll(self, places: Places) -> None:
        current = places.registry.current
        if current is not self._listed_for or time.monotonic() >= self._next_listing:
            self._seen = {root: self._seen.get(root) for root in _roots(places, self._history)}
            self._listed_for, self._next_listing = current, time.monotonic() + LISTING_SECONDS
        for root, seen in self._seen.items():
            if seen is None or seen.stamps != list(map(stamp_of, seen.paths)):
                self._seen[root] = _catch_up(self._history, root, places.watched_at(root))


def _roots(places: Places, history: History) -> set[Path]:
    roots = {place.root for place in (*places.watched(), *places.shared_by_groups())}
    if (history.data_dir / database.NAME).exists():
        with history.transaction() as db:
            roots.update(root for root in files.place_roots(db) if places.watched_at(root))
    return roots


def _catch_up(history: History, root: Path, place: Place | None) -> _Seen | None:
    """None if it has to be tried again."""
    try:
        startup = [root / name for name in possible_startup_files(place)] if place else []
    except OSError:
        return None
    paths = list({root, *startup, *(file.parent for file in startup)})
    seen = _Seen(paths, list(map(stamp_of, paths)))
    return None if place and history.catch_up(place, wait=False) else seen
