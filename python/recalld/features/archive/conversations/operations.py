"""The requests that take several steps."""

from collections import deque
from contextlib import suppress

from msgspec.structs import replace

from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.access.caller import Caller
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.conversations import context
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.archive.conversations.importer import Importer
from recalld.features.archive.conversations.importing import import_transcripts
from recalld.features.archive.conversations.sessions import find_session, sessions_of
from recalld.features.archive.conversations.sources import GroupTranscripts, sent_by
from recalld.features.archive.conversations.store import ConversationStore
from recalld.features.archive.conversations.summarise import close, summarise_file, summarise_files
from recalld.features.archive.conversations.watched_transcripts import TranscriptWatch
from recalld.features.archive.summaries.health import SummariserHealth
from recalld.features.archive.summaries.summariser import summariser_for
from recalld.features.archive.transcripts.jsonl import Transcript
from recalld.features.places.finder import Places
from recalld.protocol import conversations as messages
from recalld.protocol.conversations import Checkpoint, Closed, Summary
from recalld.text.summary_format import overlaid


def list_sessions(places: Places, request: messages.ListSessions) -> messages.Sessions:
    listed = places.watched() if request.dir is None else [places.find(request.dir)]
    groups_dir = places.disk.groups_dir
    transcripts = GroupTranscripts(groups_dir) if groups_dir else None
    sessions: list[messages.Session] = []
    for place in listed:
        live = transcripts.of(place.group) if transcripts and place.group else ()
        sessions += sessions_of(place, live)
    return messages.Sessions(sorted(sessions, key=lambda each: each.updated or "", reverse=True))


def get_usage(index: ScopedIndex, request: messages.GetUsage) -> messages.Usage:
    transcript = _latest(index.caller, request.transcript)
    usual_window = index.config.conversations.context_window
    return context.measure(transcript, request.window, usual_window)


def compact(
    places: Places, work: ConversationWork, request: messages.Compact
) -> messages.Compacted:
    transcript = _latest(places.caller, request.transcript)
    # The catalog's entry is extractive here, so that the language model reads everything once.
    imported = import_transcripts(
        places, work, messages.Import([request.transcript], request.dir, skip_llm=True)
    )
    summariser = summariser_for(places.index, work.summariser_health, request.skip_llm)
    mask = places.index.config.conversations.mask_secrets
    reply = context.compact(transcript, request, summariser, imported.sessions[-1].path, mask)
    reply.warnings = imported.warnings + summariser.warnings
    return reply


def summarise(
    index: ScopedIndex, health: SummariserHealth, request: messages.Summarise
) -> messages.Summarised:
    summariser = summariser_for(index, health, request.skip_llm)
    summary = summariser.summarise(lambda: request.turns, request.budget, request.earlier)
    return messages.Summarised(summary, summariser.warnings)


def _latest(caller: Caller, path: str) -> Transcript:
    for sent in deque(sent_by(caller, path), maxlen=1):
        return sent.transcript
    raise InvalidRequest(f"{path} holds no session")


def checkpoint(
    places: Places, work: ConversationWork, watch: TranscriptWatch, request: Checkpoint
) -> Closed:
    place = places.find(request.dir, write=True)
    store = ConversationStore(place)
    if place.group:
        watch.poll(place.group)
    file = find_session(store, request.session)
    if file.transcript and places.caller.scope.host_paths:
        with suppress(NotFound, InvalidRequest):  # It has expired, or moved.
            for sent in sent_by(places.caller, file.transcript):
                Importer(store, sent.transcript, (), sent.host_path).run()
        file = find_session(store, file.session)
    warnings = ["Nothing was said since the last checkpoint"] if file.is_closed else []
    summariser = summariser_for(places.index, work.summariser_health, request.skip_llm)
    given = _given(store, request)
    if given and not given.text:
        given = overlaid(summarise_file(store, file, summariser), given)
    file = close(store, file, store.masked(request.topic or "").strip(), given)
    summarise_files(store, [file], summariser)
    store.reindex(places.index)
    file = next((each for each in store.files(file.updated) if each.path == file.path), file)
    summary = replace(file.summary or Summary(), title=file.title)
    return Closed(place.shown(file.path), file.title, summary, warnings + summariser.warnings)


def _given(store: ConversationStore, request: Checkpoint) -> Summary | None:
    def cleaned(texts: list[str]) -> list[str]:
        return [text for text in (store.masked(each).strip() for each in texts) if text]

    given = Summary(
        "".join(cleaned([request.summary or ""])),
        decisions=cleaned(request.decisions),
        action_items=cleaned(request.open_items),
    )
    return None if given == Summary() else given
