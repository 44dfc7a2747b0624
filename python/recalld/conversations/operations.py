"""The requests that take several steps."""

from contextlib import suppress
from functools import partial

from recalld.api.call import Call
from recalld.conversations import context, summing_up
from recalld.conversations.importer import Importer
from recalld.conversations.ledger import ThreadFile
from recalld.conversations.sessions import sessions_of
from recalld.conversations.shelf import Shelf
from recalld.conversations.sources import GroupTranscripts, Sent, expand, sent_by
from recalld.conversations.watch import WATCH
from recalld.errors import InvalidRequest, NotFound, RecallError
from recalld.memory.places import all_places, find_place
from recalld.protocol import conversations as messages
from recalld.protocol.base import Progress
from recalld.summaries.summariser import Summariser
from recalld.transcripts.jsonl import LONGEST_LINE, Transcript
from recalld.transcripts.openclaw_db import UNVERIFIED, StoredSession

_CATALOG_BATCH = 50
_LARGEST_AWAITED = 1 << 20
"""Bytes. A larger file is summarised after `import` has returned."""


def summariser_for(call: Call, skip_llm: bool) -> Summariser:
    """Its reports of progress end the work once the caller has gone."""
    config = call.service.config.summariser
    progress = Progress(f"Summarising with {config.model}")
    return Summariser(config, skip_llm, lambda: call.peer.progress(progress))


def import_transcripts(call: Call, request: messages.Import) -> messages.Imported:
    shelf, reply = Shelf(find_place(call, request.dir, write=True)), messages.Imported()
    files: dict[str, ThreadFile] = {}
    failures: list[RecallError] = []
    for path in dict.fromkeys(p for named in request.transcripts for p in expand(call, named)):
        try:
            sent = sent_by(call, path)
            for transcript in sent.transcripts:
                importer = Importer(shelf, transcript, request.include, sent.host_path)
                progress = partial(call.peer.progress, Progress(f"Archiving {path}"))
                importer.run(restore=True, on_batch=progress)
                files |= {file.path: file for file in importer.files}
                reply.warnings += (w for w in _warnings(transcript) if w not in reply.warnings)
                latest = shelf.place.shown(importer.files[-1].path) if importer.files else None
                session = importer.cursor.resume_id or importer.cursor.session
                reply.sessions.append(
                    messages.ImportedSession(path, session, latest, importer.new_turns)
                )
        except (InvalidRequest, NotFound) as failure:
            failures.append(failure)
    if len(failures) == 1 and not reply.sessions:
        raise failures[0]
    reply.errors = [str(failure) for failure in failures]
    summariser = summariser_for(call, request.skip_llm)
    ended = summing_up.mark_ended(shelf, files.values())
    short = [file for file in ended if file.size <= _LARGEST_AWAITED]
    for start in range(0, len(short), _CATALOG_BATCH):
        summing_up.sum_up(shelf, short[start : start + _CATALOG_BATCH], summariser)
    if long := [f for f in ended if f.size > _LARGEST_AWAITED and not f.is_summarised]:
        summing_up.sum_up_later(shelf.place, long, True, request.skip_llm)
    shelf.index()
    reply.warnings += summariser.warnings
    return reply


def list_sessions(call: Call, request: messages.ListSessions) -> messages.Sessions:
    places = all_places(call) if request.dir is None else [find_place(call, request.dir)]
    groups_dir = call.service.world.facts.groups_dir
    transcripts = GroupTranscripts(groups_dir) if groups_dir else None
    sessions: list[messages.Session] = []
    for place in places:
        live = transcripts.of(place.group) if transcripts and place.group else ()
        sessions += sessions_of(place, live)
    return messages.Sessions(sorted(sessions, key=lambda each: each.updated or "", reverse=True))


def checkpoint(call: Call, request: messages.Checkpoint) -> messages.Closed:
    place = find_place(call, request.dir, write=True)
    shelf = Shelf(place)
    if place.group:
        WATCH.poll(call.service, place.group)
    file = summing_up.current_file(shelf, request.session)
    if file.transcript and call.scope.host_paths:
        with suppress(NotFound, InvalidRequest):  # It has expired, or moved.
            for transcript in sent_by(call, file.transcript).transcripts:
                Importer(shelf, transcript, (), file.transcript).run()
        file = summing_up.current_file(shelf, file.session)
    topic = shelf.masked(request.topic or "").strip() or None
    warnings = ["Nothing was said since the last checkpoint"] if file.is_closed else []
    file = summing_up.close(shelf, file, topic)
    summariser = summariser_for(call, request.skip_llm)
    summing_up.sum_up(shelf, [file], summariser)
    shelf.index()
    file = next((each for each in shelf.files(file.updated) if each.path == file.path), file)
    summary = file.summary or messages.Summary()
    return messages.Closed(
        place.shown(file.path), file.title, summary, warnings + summariser.warnings
    )


def get_usage(call: Call, request: messages.GetUsage) -> messages.Usage:
    transcript = _latest(sent_by(call, request.transcript), request.transcript)
    usual_window = call.service.config.conversations.context_window
    return context.measure(transcript, request.window, usual_window)


def compact(call: Call, request: messages.Compact) -> messages.Compacted:
    transcript = _latest(sent_by(call, request.transcript), request.transcript)
    # The catalog's entry is extractive here, so that the language model reads everything once.
    imported = call.run(messages.Import([request.transcript], request.dir, skip_llm=True))
    summariser = summariser_for(call, request.skip_llm)
    mask = call.service.config.conversations.mask_secrets
    reply = context.compact(transcript, request, summariser, imported.sessions[-1].path, mask)
    reply.warnings = imported.warnings + summariser.warnings
    return reply


def summarise(call: Call, request: messages.Summarise) -> messages.Summarised:
    summariser = summariser_for(call, request.skip_llm)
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
