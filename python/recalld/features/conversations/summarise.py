"""Summaries of archived conversations: in the ledger, in the catalog, and on top of the file."""

import time
from collections.abc import Iterable
from functools import partial

from recalld.base.errors import NotFound
from recalld.features.conversations import document, index_page, naming
from recalld.features.conversations.background import ConversationWork
from recalld.features.conversations.read_positions import Ledger, ThreadFile
from recalld.features.conversations.store import INDEX, ConversationStore
from recalld.features.places.place import Place
from recalld.features.summaries.summariser import Summariser
from recalld.protocol.conversations import Summary, Turn
from recalld.text.summary_format import to_markdown

SUMMARY_TOKENS = 800


def summarise_file(store: ConversationStore, file: ThreadFile, summariser: Summariser) -> Summary:
    """Masked again: a person may have added to it, or it was written when less was recognised."""
    spoken = document.spoken_turns(store.place.read(file.path))
    turns = [Turn(turn.role, store.masked(turn.content)) for turn in spoken]
    return summariser.summarise(lambda: turns, SUMMARY_TOKENS)


def summarise_files(
    store: ConversationStore,
    files: Iterable[ThreadFile],
    summariser: Summariser,
    is_final: bool = True,
) -> None:
    """Brings their summaries up to date. Unless `is_final`, a better summariser is yet to come."""
    done = [
        file
        for before in files
        if not before.is_summarised
        and (file := _keep(store, before, summarise_file(store, before, summariser), is_final))
    ]
    if not done:
        return

    def add_entries(text: str) -> str:
        for file in done:
            text = index_page.with_entry(text, file, file.summary or Summary())
        return text

    with store.ledger() as ledger:
        store.keep_out_of_git(INDEX)
        store.edit(INDEX, add_entries)
        for file in done:
            if now := _stored(ledger, file):
                ledger.mark_catalogued(now)
                now.is_summarised = file.is_summarised and now.modified_ns == file.modified_ns
                ledger.save(now)


def summarise_later(
    place: Place,
    work: ConversationWork,
    files: Iterable[ThreadFile],
    at_once: bool,
    skip_llm: bool = False,
) -> None:
    """Unless `at_once`, not after every reply, but once the conversation pauses."""
    place, config = place.unattended(), place.config

    def summarise(session: str) -> None:
        # Also what an earlier daemon did not live to do, and what a person has edited since.
        store, idle = ConversationStore(place), config.conversations.idle_seconds
        due = [f for f in store.files() if f.session == session or _seconds_paused(f) > idle]
        summariser = Summariser(work.current_config().summariser, skip_llm, work.summariser_health)
        summarise_files(store, due, summariser)

    for session in dict.fromkeys(file.session for file in files if not file.is_summarised):
        delay = 0 if at_once else config.conversations.idle_seconds
        work.summarising.submit((place.root, session), partial(summarise, session), delay)


def mark_ended(store: ConversationStore, files: Iterable[ThreadFile]) -> list[ThreadFile]:
    with store.ledger() as ledger:
        ended = [now for file in files if (now := _stored(ledger, file))]
        for file in ended:
            if not file.has_ended:
                file.has_ended = True
                file.is_summarised &= not naming.is_named_by_session(store.place.layout)
                ledger.save(file)
    return ended


def current_file(store: ConversationStore, session: str | None) -> ThreadFile:
    """The latest file of that session, or of the one that was active last."""
    files = [file for file in store.files() if session in (None, file.session, file.resume_id)]
    if not files:
        which = f"No session {session}" if session else "No conversation"
        raise NotFound(
            f"{which} is archived here; install the hooks with `recall setup`,"
            " or run `recall import TRANSCRIPT`"
        )
    latest = max(files, key=lambda file: (file.updated, _last_extended(file)))
    return max((file for file in files if file.session == latest.session), key=lambda f: f.part)


def close(store: ConversationStore, file: ThreadFile, topic: str | None) -> ThreadFile:
    with store.ledger() as ledger:
        now = _stored(ledger, file) or file
        store.rewrite(ledger, now, lambda text: document.closed(text, topic))
    return now


def _keep(
    store: ConversationStore, before: ThreadFile, summary: Summary, is_final: bool
) -> ThreadFile | None:
    """It counts as summarised only once the catalog has it too."""
    with store.ledger() as ledger:
        files = store.files_of(ledger, before.session)
        file = next((each for each in files if each.part == before.part and each.path), None)
        if file is None:
            return None
        is_current = file.modified_ns == before.modified_ns
        if file.is_closed or (file.has_ended and naming.is_named_by_session(store.place.layout)):
            store.rewrite(
                ledger, file, partial(document.with_summary, summary=to_markdown(summary))
            )
        file.summary, file.title = summary, store.masked(file.title)
        ledger.save(file)
    file.is_summarised = is_current and is_final
    return file


def _last_extended(file: ThreadFile) -> float:
    """A time in the future comes from a clock that was wrong, and counts as long ago."""
    return file.extended_at if file.extended_at <= time.time() else 1.0


def _seconds_paused(file: ThreadFile) -> float:
    return time.time() - _last_extended(file) if file.extended_at else 0.0


def _stored(ledger: Ledger, file: ThreadFile) -> ThreadFile | None:
    return next((each for each in ledger.files_of(file.session) if each.part == file.part), None)
