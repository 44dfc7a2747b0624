"""The requests that take several steps."""

from contextlib import suppress
from functools import partial

from recalld.base.errors import InvalidRequest, NotFound, RecallError
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.conversations import context
from recalld.features.conversations import summarise as summaries
from recalld.features.conversations.background import ConversationWork
from recalld.features.conversations.importer import Importer
from recalld.features.conversations.read_positions import ThreadFile
from recalld.features.conversations.sessions import sessions_of
from recalld.features.conversations.sources import GroupTranscripts, Sent, expand, sent_by
from recalld.features.conversations.store import ConversationStore
from recalld.features.conversations.watched_transcripts import TranscriptWatch
from recalld.features.places.finder import Places
from recalld.features.summaries.health import SummariserHealth
from recalld.features.summaries.summariser import summariser_for
from recalld.features.transcripts.jsonl import LONGEST_LINE, Transcript
from recalld.features.transcripts.openclaw_db import UNVERIFIED, StoredSession
from recalld.protocol import conversations as messages
from recalld.protocol.base import Progress

_CATALOG_BATCH = 50
_LARGEST_AWAITED = 1 << 20
"""Bytes. A larger file is summarised after `import` has returned."""


def import_transcripts(
    places: Places, work: ConversationWork, request: messages.Import
) -> messages.Imported:
    store, reply = ConversationStore(places.find(request.dir, write=True)), messages.Imported()
    files: dict[str, ThreadFile] = {}
    failures: list[RecallError] = []
    for path in dict.fromkeys(
        p for named in request.transcripts for p in expand(places.caller, named)
    ):
        try:
            sent = sent_by(places.caller, path)
            for transcript in sent.transcripts:
                importer = Importer(store, transcript, request.include, sent.host_path)
                progress = partial(places.caller.peer.progress, Progress(f"Archiving {path}"))
                importer.run(restore=True, on_batch=progress)
                files |= {file.path: file for file in importer.files}
                reply.warnings += (w for w in _warnings(transcript) if w not in reply.warnings)
                latest = store.place.shown(importer.files[-1].path) if importer.files else None
                session = importer.cursor.resume_id or importer.cursor.session
                reply.sessions.append(
                    messages.ImportedSession(path, session, latest, importer.new_turns)
                )
        except (InvalidRequest, NotFound) as failure:
            failures.append(failure)
    if len(failures) == 1 and not reply.sessions:
        raise failures[0]
    reply.errors = [str(failure) for failure in failures]
    summariser = summariser_for(places.index, work.summariser_health, request.skip_llm)
    ended = summaries.mark_ended(store, files.values())
    short = [file for file in ended if file.size <= _LARGEST_AWAITED]
    for start in range(0, len(short), _CATALOG_BATCH):
        summaries.summarise_files(store, short[start : start + _CATALOG_BATCH], summariser)
    if long := [f for f in ended if f.size > _LARGEST_AWAITED and not f.is_summarised]:
        summaries.summarise_later(store.place, work, long, True, request.skip_llm)
    store.reindex()
    reply.warnings += summariser.warnings
    return reply


def list_sessions(places: Places, request: messages.ListSessions) -> messages.Sessions:
    listed = places.watched() if request.dir is None else [places.find(request.dir)]
    groups_dir = places.disk.groups_dir
    transcripts = GroupTranscripts(groups_dir) if groups_dir else None
    sessions: list[messages.Session] = []
    for place in listed:
        live = transcripts.of(place.group) if transcripts and place.group else ()
        sessions += sessions_of(place, live)
    return messages.Sessions(sorted(sessions, key=lambda each: each.updated or "", reverse=True))


def checkpoint(
    places: Places, work: ConversationWork, watch: TranscriptWatch, request: messages.Checkpoint
) -> messages.Closed:
    place = places.find(request.dir, write=True)
    store = ConversationStore(place)
    if place.group:
        watch.poll(place.group)
    file = summaries.current_file(store, request.session)
    if file.transcript and places.caller.scope.host_paths:
        with suppress(NotFound, InvalidRequest):  # It has expired, or moved.
            for transcript in sent_by(places.caller, file.transcript).transcripts:
                Importer(store, transcript, (), file.transcript).run()
        file = summaries.current_file(store, file.session)
    topic = store.masked(request.topic or "").strip() or None
    warnings = ["Nothing was said since the last checkpoint"] if file.is_closed else []
    file = summaries.close(store, file, topic)
    summariser = summariser_for(places.index, work.summariser_health, request.skip_llm)
    summaries.summarise_files(store, [file], summariser)
    store.reindex()
    file = next((each for each in store.files(file.updated) if each.path == file.path), file)
    summary = file.summary or messages.Summary()
    return messages.Closed(
        place.shown(file.path), file.title, summary, warnings + summariser.warnings
    )


def get_usage(index: ScopedIndex, request: messages.GetUsage) -> messages.Usage:
    transcript = _latest(sent_by(index.caller, request.transcript), request.transcript)
    usual_window = index.config.conversations.context_window
    return context.measure(transcript, request.window, usual_window)


def compact(
    places: Places, work: ConversationWork, request: messages.Compact
) -> messages.Compacted:
    transcript = _latest(sent_by(places.caller, request.transcript), request.transcript)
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


def _latest(sent: Sent, path: str) -> Transcript:
    if not sent.transcripts:
        raise InvalidRequest(f"{path} holds no session")
    return sent.transcripts[-1]


def _warnings(transcript: Transcript) -> list[str]:
    warnings = [UNVERIFIED] if isinstance(transcript, StoredSession) else []
    if transcript.damaged:
        why = f"not JSON, or over {LONGEST_LINE >> 20} MiB"
        warnings.append(f"{transcript.name}: skipped {transcript.damaged} lines that are {why}")
    return warnings
