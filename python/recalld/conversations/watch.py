"""Archiving the transcripts in watched folders, for agents that have no hooks."""

import logging
import time
from collections.abc import Callable, Iterable
from functools import cache, partial

from recalld.api.call import Call, Nobody
from recalld.conversations.background import READING
from recalld.conversations.sources import GroupTranscripts, OnDisk, transcripts_in
from recalld.conversations.unattended import RETRY_SECONDS, archive_file
from recalld.errors import RecallError, describe
from recalld.files.folder import Folder
from recalld.memory.place import Place
from recalld.memory.places import find_place
from recalld.service import Service
from recalld.world import resolve

log = logging.getLogger(__name__)


class Watch:
    """Compares sizes and times. File events would wake the daemon for every line an agent adds."""

    def __init__(self) -> None:
        self._read: dict[tuple[str, str], dict[str, tuple[int, int, float]]] = {}
        self._next = 0.0

    def poll_if_due(self, service: Service) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + service.config.conversations.watch_seconds
            READING.submit("watch", partial(self.poll, service))

    def poll(self, service: Service, only_group: str | None = None) -> None:
        world = service.world
        config, owner = world.config.conversations, Call(service, world.owner, Nobody())
        if config.watch_groups and world.facts.groups_dir:
            transcripts = GroupTranscripts(world.facts.groups_dir)
            for group in [only_group] if only_group else world.facts.groups:
                call = Call(service, world.group_scope(group), Nobody())
                self._archive(("group", group), transcripts.of(group), partial(find_place, call))
        for folder, directory in () if only_group else config.watch.items():
            found = transcripts_in(Folder(resolve(folder)))
            self._archive((folder, directory), found, partial(find_place, owner, directory))

    def _archive(
        self, key: tuple[str, str], transcripts: Iterable[OnDisk], find: Callable[[], Place]
    ) -> None:
        place, before, now = cache(find), self._read.get(key, {}), {}
        for transcript in sorted(transcripts, key=lambda each: each.modified_ns):
            stamp = transcript.size, transcript.modified_ns
            *known, retry_at = before.get(transcript.relative, (0, 0, 0.0))
            if tuple(known) != stamp or retry_at <= time.monotonic():
                try:
                    archive_file(place(), transcript.folder, transcript.relative)
                    retry_at = float("inf")
                except (RecallError, OSError) as error:
                    if tuple(known) != stamp:
                        log.warning("cannot archive %s: %s", transcript.relative, describe(error))
                    retry_at = time.monotonic() + RETRY_SECONDS
            now[transcript.relative] = *stamp, retry_at
        self._read[key] = now


WATCH = Watch()
