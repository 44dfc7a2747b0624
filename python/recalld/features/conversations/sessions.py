"""A place's sessions, archived or not."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from recalld.features.conversations.document import minute
from recalld.features.conversations.read_positions import ThreadFile
from recalld.features.conversations.sources import OnDisk
from recalld.features.conversations.store import ConversationStore
from recalld.features.places.place import Place
from recalld.protocol.conversations import Session


def sessions_of(place: Place, live: Iterable[OnDisk]) -> Iterator[Session]:
    by_session: dict[str, list[ThreadFile]] = {}
    for file in sorted(ConversationStore(place).files(), key=lambda file: file.part):
        by_session.setdefault(file.session, []).append(file)
    known = set(by_session)
    for session, files in by_session.items():
        latest, paths = files[-1], [place.shown(file.path) for file in files]
        known.add(latest.resume_id)
        yield Session(
            id=latest.resume_id or session,
            agent=latest.agent,
            title=latest.title,
            started=files[0].started or None,
            updated=latest.updated or None,
            turns=sum(file.turns for file in files),
            path=paths[-1],
            paths=paths,
            group=place.group,
            cwd=latest.cwd if latest.cwd and place.scope.host_paths else None,
        )
    for transcript in live:
        if transcript.session not in known and transcript.relative.endswith(".jsonl"):
            updated = minute(datetime.fromtimestamp(transcript.modified_ns / 1e9))
            yield Session(
                transcript.session, "nanoclaw", "", None, updated, 0, None, [], place.group
            )
