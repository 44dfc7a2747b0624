"""What the agent hooks and `wake` ask of the archive. None of it waits for a language model."""

import os
from datetime import date
from functools import partial

from recalld.conversations import document, unattended
from recalld.conversations.importer import Importer
from recalld.conversations.shelf import Shelf
from recalld.conversations.summing_up import mark_ended, sum_up, sum_up_later, summarise_file
from recalld.memory.place import Place
from recalld.summaries.shape import to_markdown, within
from recalld.summaries.summariser import Summariser
from recalld.transcripts.jsonl import JsonLines

HOST_SECONDS = 0.8
"""Claude Code gives its SessionEnd hooks 1.5 s. What is left is read in the background."""
CONTAINER_SECONDS = 2.0
"""Here only the next hook can go on."""
QUICK_BYTES = 128 << 10
"""How much can be summarised in passing."""
WAKE_TOKENS = 200


def on_hook(
    place: Place, event: str, transcript_path: str, last_assistant_message: str | None = None
) -> None:
    """`event` is `pre-compact`, `stop` or `session-end`."""
    shelf, call = Shelf(place), place.call
    if not shelf.config.hooks:
        return
    place.require_writable()
    host_path = str(call.host_path(transcript_path)) if call.scope.host_paths else ""
    path = host_path or transcript_path
    importer = Importer(shelf, JsonLines(path, partial(call.peer.read, path)), (), host_path)
    is_within_reach = bool(host_path) and os.path.isfile(host_path)
    seconds = HOST_SECONDS if is_within_reach else CONTAINER_SECONDS
    has_ended = event == "session-end"
    if not importer.run(seconds=seconds, last_reply=last_assistant_message) and is_within_reach:
        unattended.accept(place, host_path, has_ended)
        return
    if has_ended and importer.files:
        files = mark_ended(shelf, importer.files)
        if files and files[-1].size <= QUICK_BYTES:
            quick = Summariser(call.service.config.summariser, skip_llm=True)
            sum_up(shelf, files[-1:], quick, call.service.config.summariser.kind == "extractive")
    sum_up_later(place, importer.files, at_once=event != "stop")


def recent_summaries(place: Place, since: date) -> list[tuple[str, str]]:
    """The path and a short summary of each conversation with turns since then, oldest first."""
    shelf = Shelf(place)
    summariser = Summariser(place.call.service.config.summariser, skip_llm=True)
    allowance = 2 * QUICK_BYTES
    found = []
    for file in reversed(shelf.files(since.isoformat())):
        summary = file.summary
        if not file.is_summarised and file.size <= allowance:
            summary, allowance = summarise_file(shelf, file, summariser), allowance - file.size
        text = to_markdown(within(summary, WAKE_TOKENS)) if summary else ""
        edited = document.edited_summary(shelf.head_text(file.path))
        found.append((file.path, f"{file.started} — {file.title}\n\n{edited or text}".strip()))
    return found[::-1]
