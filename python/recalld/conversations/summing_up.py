"""Summaries of archived conversations: in the ledger, in the catalog, and on top of the file."""

import time
from collections.abc import Iterable
from functools import partial

from recalld.conversations import catalog, document, naming
from recalld.conversations.background import SUMMARISING, detached
from recalld.conversations.ledger import Ledger, ThreadFile
from recalld.conversations.shelf import INDEX, Shelf
from recalld.errors import NotFound
from recalld.memory.place import Place
from recalld.protocol.conversations import Summary, Turn
from recalld.summaries.shape import to_markdown
from recalld.summaries.summariser import Summariser

SUMMARY_TOKENS = 800


def summarise_file(shelf: Shelf, file: ThreadFile, summariser: Summariser) -> Summary:
    """Masked again: a person may have added to it, or it was written when less was recognised."""
    spoken = document.spoken_turns(shelf.place.read(file.path))
    turns = [Turn(turn.role, shelf.masked(turn.content)) for turn in spoken]
    return summariser.summarise(lambda: turns, SUMMARY_TOKENS)


def sum_up(
    shelf: Shelf, files: Iterable[ThreadFile], summariser: Summariser, is_final: bool = True
) -> None:
    """Brings their summaries up to date. Unless `is_final`, a better summariser is yet to come."""
    done = [
        file
        for before in files
        if not before.is_summarised
        and (file := _keep(shelf, before, summarise_file(shelf, before, summariser), is_final))
    ]
    if not done:
        return

    def add_entries(text: str) -> str:
        for file in done:
            text = catalog.with_entry(text, file, file.summary or Summary())
        return text

    with shelf.ledger() as ledger:
        shelf.keep_out_of_git(INDEX)
        shelf.edit(INDEX, add_entries)
        for file in done:
            if now := _stored(ledger, file):
                ledger.mark_catalogued(now)
                now.is_summarised = file.is_summarised and now.modified_ns == file.modified_ns
                ledger.save(now)


def sum_up_later(
    place: Place, files: Iterable[ThreadFile], at_once: bool, skip_llm: bool = False
) -> None:
    """Unless `at_once`, not after every reply, but once the conversation pauses."""
    place, config = detached(place), place.call.service.config

    def work(session: str) -> None:
        # Also what an earlier daemon did not live to do, and what a person has edited since.
        shelf, idle = Shelf(place), config.conversations.idle_seconds
        due = [f for f in shelf.files() if f.session == session or _seconds_paused(f) > idle]
        sum_up(shelf, due, Summariser(place.call.service.config.summariser, skip_llm))

    for session in dict.fromkeys(file.session for file in files if not file.is_summarised):
        delay = 0 if at_once else config.conversations.idle_seconds
        SUMMARISING.submit((place.root, session), partial(work, session), delay)


def mark_ended(shelf: Shelf, files: Iterable[ThreadFile]) -> list[ThreadFile]:
    with shelf.ledger() as ledger:
        ended = [now for file in files if (now := _stored(ledger, file))]
        for file in ended:
            if not file.has_ended:
                file.has_ended = True
                file.is_summarised &= not naming.is_named_by_session(shelf.place.layout)
                ledger.save(file)
    return ended


def current_file(shelf: Shelf, session: str | None) -> ThreadFile:
    """The latest file of that session, or of the one that was active last."""
    files = [file for file in shelf.files() if session in (None, file.session, file.resume_id)]
    if not files:
        which = f"No session {session}" if session else "No conversation"
        raise NotFound(
            f"{which} is archived here; install the hooks with `recall setup`,"
            " or run `recall import TRANSCRIPT`"
        )
    latest = max(files, key=lambda file: (file.updated, _last_extended(file)))
    return max((file for file in files if file.session == latest.session), key=lambda f: f.part)


def close(shelf: Shelf, file: ThreadFile, topic: str | None) -> ThreadFile:
    with shelf.ledger() as ledger:
        now = _stored(ledger, file) or file
        shelf.rewrite(ledger, now, lambda text: document.closed(text, topic))
    return now


def _keep(shelf: Shelf, before: ThreadFile, summary: Summary, is_final: bool) -> ThreadFile | None:
    """It counts as summarised only once the catalog has it too."""
    with shelf.ledger() as ledger:
        files = shelf.files_of(ledger, before.session)
        file = next((each for each in files if each.part == before.part and each.path), None)
        if file is None:
            return None
        is_current = file.modified_ns == before.modified_ns
        if file.is_closed or (file.has_ended and naming.is_named_by_session(shelf.place.layout)):
            shelf.rewrite(
                ledger, file, partial(document.with_summary, summary=to_markdown(summary))
            )
        file.summary, file.title = summary, shelf.masked(file.title)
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
