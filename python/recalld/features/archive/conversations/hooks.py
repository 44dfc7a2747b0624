"""What the agent hooks and `wake` ask of the archive. None of it waits for a language model."""

import os
from collections.abc import Iterable
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path

from recalld.base import _core
from recalld.engine.access.checkouts import branch_at
from recalld.features.archive.conversations import document, unread_transcripts
from recalld.features.archive.conversations.attribution import predates_removal, take_over
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.archive.conversations.import_cache import Conversation, ImportCache
from recalld.features.archive.conversations.importer import Importer
from recalld.features.archive.conversations.sources import OPENCLAW_DATABASE, CodexTitles
from recalld.features.archive.conversations.store import ConversationStore
from recalld.features.archive.conversations.summarise import (
    QUICK_BYTES,
    close,
    mark_ended,
    summarise_file,
    summarise_files,
    summarise_later,
)
from recalld.features.archive.summaries.summariser import Summariser
from recalld.features.archive.transcripts.jsonl import JsonLines
from recalld.features.archive.transcripts.openclaw_db import StoredSession
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.text.summary_format import to_markdown, within

HOST_SECONDS = 0.8
"""Claude Code gives its SessionEnd hooks 1.5 s. What is left is read in the background."""
CONTAINER_SECONDS = 2.0
"""Here only the next hook can go on."""
DATABASE_SECONDS = 20.0
"""OpenClaw gives its plugins 30 s."""
WAKE_TOKENS = 200
_MOST_COMPARED = 200


def on_hook(
    places: Places,
    place: Place,
    work: ConversationWork,
    event: str,
    transcript_path: str,
    last_assistant_message: str | None = None,
    session: str | None = None,
    is_reset: bool = False,
) -> None:
    """`event` is `pre-compact`, `stop` or `session-end`. A database needs `session`.

    After a reset, a session goes on under the same id, as a new conversation.
    """
    store, caller = ConversationStore(place), places.caller
    if not store.config.hooks:
        return
    place.require_writable()
    audience, project = place.scope.audience.stated, place.collection.project
    branch = branch_at(caller.cwd) if project and caller.cwd else ""
    host_path = str(caller.host_path(transcript_path)) if caller.scope.host_paths else ""
    path = host_path or transcript_path
    if host_path.endswith(OPENCLAW_DATABASE) and session:
        stored = StoredSession(Path(host_path), session)
        importer = Importer(store, stored, audience=audience, branch=branch)
        is_within_reach, seconds = False, DATABASE_SECONDS
    else:
        lines = JsonLines(path, partial(caller.peer.read, path))
        if project and predates_removal(places, place.scope.project, lines):
            return
        titles = CodexTitles().beside(host_path)
        importer = Importer(store, lines, (), host_path, titles, audience, branch)
        is_within_reach = bool(host_path) and os.path.isfile(host_path)
        seconds = HOST_SECONDS if is_within_reach else CONTAINER_SECONDS
    places.keep(place)
    if project and session:
        take_over(store, session)
    has_ended = event == "session-end"
    if not importer.run(seconds=seconds, last_reply=last_assistant_message) and is_within_reach:
        unread_transcripts.accept(place, work, host_path, has_ended)
        return
    if has_ended and importer.files:
        if is_reset and not importer.files[-1].is_closed:
            close(store, importer.files[-1])
        files = mark_ended(store, importer.files)
        if files and files[-1].size <= QUICK_BYTES:
            quick = Summariser(place.config.summariser, skip_llm=True)
            summarise_files(store, files[-1:], quick, place.config.summariser.kind == "extractive")
    summarise_later(place, work, importer.files, at_once=event != "stop")


def recent_summaries(
    place: Place, since: date, running: str | None = None, branch: str = ""
) -> list[tuple[str, str]]:
    """The path and a short summary of each conversation with turns since then, oldest first.

    If there is none, it is the last one. Scheduled runs are left out, and so is the open file of
    the session `running`. The last one on `branch` counts as the latest.
    """
    store = ConversationStore(place)

    def wanted(files: list[Conversation]) -> list[Conversation]:
        return [
            file
            for file in files
            if not file.is_scheduled
            and place.scope.audience.admits_stated(_core.audience_of(store.head_text(file.path)))
            and (file.is_closed or not running or running not in (file.session, file.resume_id))
        ]

    def last(files: Iterable[Conversation]) -> list[Conversation]:
        return next(filter(None, (wanted([file]) for file in files)), [])

    def last_on_branch(cache: ImportCache) -> list[Conversation]:
        return last(f for f in islice(cache.newest_first(), _MOST_COMPARED) if f.branch == branch)

    files = wanted(store.files(since.isoformat()))
    for latest in store.select(last_on_branch) if branch else ():
        files = [*(file for file in files if file.path != latest.path), latest]
    files = files or store.select(lambda cache: last(cache.newest_first()))
    summariser = Summariser(place.config.summariser, skip_llm=True)
    allowance = 2 * QUICK_BYTES
    found = []
    for file in reversed(files):
        summary = file.summary
        if not file.is_summarised and file.size <= allowance:
            summary, allowance = summarise_file(store, file, summariser), allowance - file.size
        text = to_markdown(within(summary, WAKE_TOKENS)) if summary else ""
        edited = document.own_summary(store.head_text(file.path))
        where = f" (on the branch {file.branch})" * bool(branch and file.branch)
        found.append(
            (file.path, f"{file.started} — {file.title}{where}\n\n{edited or text}".strip())
        )
    return found[::-1]
