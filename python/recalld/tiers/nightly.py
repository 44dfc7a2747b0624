"""Archiving every place once a day, by the wall clock, so that it catches up after sleep."""

import logging
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import msgspec

from recalld.api.call import Call, Nobody
from recalld.conversations.background import Worker
from recalld.errors import RecallError
from recalld.files.atomic import write_atomically
from recalld.service import Service

log = logging.getLogger(__name__)

RETRY = timedelta(minutes=30)

_WORKER = Worker("nightly archive")


class _State(msgspec.Struct):
    version: int = 1
    last_run: datetime = datetime.min


def latest_slot(now: datetime, at: str) -> datetime:
    hour, minute = map(int, at.split(":"))
    slot = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    return slot if slot <= now else slot - timedelta(days=1)


class Nightly:
    def __init__(self) -> None:
        self._tried = datetime.min

    def start_if_due(self, service: Service) -> None:
        now = datetime.now()
        slot = latest_slot(now, service.config.archive.at)
        if self._tried >= slot and abs(now - self._tried) < RETRY:
            return
        self._tried, file = now, service.instance.data_dir / "nightly.json"
        # A run in the future means that the clock was wrong, then or now.
        if not slot <= _last_run(file) <= now + timedelta(days=1):
            _WORKER.submit("all", partial(_run, service, file))


def _last_run(file: Path) -> datetime:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_State).last_run.replace(tzinfo=None)
    except (OSError, ValueError):
        return datetime.min


def _run(service: Service, file: Path) -> None:
    from recalld.memory.places import all_places
    from recalld.protocol.tiers import Archive
    from recalld.summaries.summariser import Summariser
    from recalld.tiers.operations import archive_place

    summariser, is_done = Summariser(service.config.summariser), True
    for place in all_places(Call(service, service.world.owner, Nobody())):
        try:
            result = archive_place(place, summariser, Archive())
        except (RecallError, OSError) as error:
            log.warning("cannot archive %s: %s", place.root, error)
            is_done = False
            continue
        if result.moved:
            log.info("archived %d daily logs of %s", len(result.moved), place.root)
        for kept in result.kept:
            log.info("did not archive %s: %s", kept.path, kept.reason)
    if is_done:
        write_atomically(file, msgspec.json.encode(_State(last_run=datetime.now())))


NIGHTLY = Nightly()
