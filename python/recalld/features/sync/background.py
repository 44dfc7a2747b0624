"""Syncing soon after a write and at intervals, on threads for which nothing waits."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recalld.base.errors import RecallError, describe
from recalld.base.stamps import stamp_of
from recalld.features.history.eraser import Store
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.sync import SETTINGS_FOLDER, settings
from recalld.features.sync.syncing import run_round

log = logging.getLogger(__name__)

QUIET_SECONDS = 2.0
"""Writes in a row go into one commit."""
LONGEST_DELAY_SECONDS = 15.0


@dataclass
class _Watch:
    root: Path
    last_round: float
    version: object = None
    first_write: float | None = None
    last_write: float = 0.0
    thread: threading.Thread | None = None
    fault: str = ""


class Background:
    def __init__(
        self, owners_places: Callable[[], Places], history: History, stores: Sequence[Store]
    ) -> None:
        self._owners_places, self._history, self._stores = owners_places, history, stores
        self._watches: dict[Path, _Watch] = {}
        self._listed_at: object = None

    def poll(self) -> None:
        places, now = self._owners_places(), time.monotonic()
        if not (interval := places.registry.config.memory.sync_seconds):
            return
        self._list()
        for watch in self._watches.values():
            version = [
                each.version
                for each in places.index.indexer.all
                if watch.root.is_relative_to(each.path) or each.root.path.is_relative_to(watch.root)
            ]
            if version != watch.version:
                watch.version, watch.last_write = version, now
                watch.first_write = watch.first_write or now
            is_written = watch.first_write is not None and (
                now - watch.last_write >= min(QUIET_SECONDS, interval)
                or now - watch.first_write >= LONGEST_DELAY_SECONDS
            )
            is_busy = watch.thread is not None and watch.thread.is_alive()
            if not is_busy and (is_written or now - watch.last_round >= interval):
                watch.first_write, watch.last_round = None, now
                watch.thread = threading.Thread(
                    target=self._sync, args=(places, watch), name="sync", daemon=True
                )
                watch.thread.start()

    def _list(self) -> None:
        data_dir = self._history.data_dir
        if (stamp := stamp_of(data_dir / SETTINGS_FOLDER)) != self._listed_at:
            roots = (Path(state.dir) for state in settings.states(data_dir))
            known, self._listed_at = self._watches, stamp
            self._watches = {r: known.get(r) or _Watch(r, time.monotonic()) for r in roots}

    def _sync(self, places: Places, watch: _Watch) -> None:
        try:
            if place := places.watched_at(watch.root):
                run_round(places, self._history, self._stores, place, is_unattended=True)
            watch.fault = ""
        except (RecallError, OSError) as error:
            if describe(error) != watch.fault:
                log.warning("cannot sync %s: %s", watch.root, describe(error))
            watch.fault = describe(error)
        except BaseException:  # A panic in the extension is not an Exception.
            log.exception("syncing %s failed", watch.root)
