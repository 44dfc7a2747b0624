"""What a memory folder holds for each day: logs, conversations and notes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate
from typing import NamedTuple

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.engine.search.documents import file_entry
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.archive.cold_tier.logs import log_folders
from recalld.features.archive.conversations import document
from recalld.features.archive.conversations.import_cache import Conversation
from recalld.features.archive.conversations.store import INDEX, ConversationStore
from recalld.features.places.daily import date_in, dated_sections
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import startup_files_of
from recalld.protocol.browsing import (
    Activity,
    ConversationOfDay,
    Day,
    DayCounts,
    GetActivity,
    GetDay,
    LogOfDay,
)
from recalld.text.outline import Outline

LONGEST_UNBROKEN = 3
"""Days."""
LONGEST_LOG = 12_000
"""Characters of one day's log."""


class _LogPart(NamedTuple):
    relative: str
    start: int = 0
    lines: list[str] | None = None
    """None for a whole file, which has not been read."""


@dataclass
class _Holdings:
    logs: list[_LogPart] = field(default_factory=list)
    conversations: list[ConversationOfDay] = field(default_factory=list)
    notes: list[_core.File] = field(default_factory=list)


def get_activity(places: Places, request: GetActivity) -> Activity:
    days = _by_day(places.index, places.find(request.dir))
    return Activity(
        [
            DayCounts(day, len(held.logs), len(held.conversations), len(held.notes))
            for day, held in sorted(days.items())
        ]
    )


def get_day(places: Places, request: GetDay) -> Day:
    place = places.find(request.dir)
    held, scoped = _by_day(places.index, place)[request.date], place.fresh_root(places.index)
    return Day(
        [_log(place, part) for part in held.logs],
        sorted(held.conversations, key=lambda each: each.started),
        [file_entry(places.index, scoped, file) for file in held.notes] if scoped else [],
    )


def _by_day(index: ScopedIndex, place: Place) -> defaultdict[date, _Holdings]:
    days: defaultdict[date, _Holdings] = defaultdict(_Holdings)
    layout = place.layout
    known = {INDEX, *(file.relative for file in startup_files_of(place))}
    if layout.has_running_log:
        known.add(running := place.spelled(layout.log))
        outline = Outline(place.read(running))
        for day, heading, end in dated_sections(outline):
            days[day].logs.append(
                _LogPart(running, heading.body, outline.lines[heading.body : end])
            )
    for conversation in ConversationStore(place).files():
        known.add(conversation.path)
        for day in _days_of(place, conversation):
            days[day].conversations.append(_conversation(place, conversation))
    for relative, file in _indexed_files(index, place):
        if relative in known:
            continue
        held, (folder, _, name) = days[from_day_number(file.day)], relative.rpartition("/")
        is_among_logs = folder in log_folders(layout) or f"{folder}/".startswith(
            f"{layout.archive}/"
        )
        if folder == layout.conversations:
            held.conversations.append(ConversationOfDay(place.uri(relative), file.title))
        elif is_among_logs and date_in(name):
            held.logs.append(_LogPart(relative))
        else:
            held.notes.append(file)
    return days


def _days_of(place: Place, conversation: Conversation) -> set[date]:
    """One that was taken up again much later is not of every day in between."""
    ends = set(filter(None, map(date_in, (conversation.started, conversation.updated))))
    if ends and (length := (max(ends) - min(ends)).days) <= LONGEST_UNBROKEN:
        return {min(ends) + timedelta(days) for days in range(length + 1)}
    turns = document.parse_entries(place.read(conversation.path))
    return ends.union(filter(None, (date_in(turn.time) for turn in turns)))


def _indexed_files(index: ScopedIndex, place: Place) -> Iterator[tuple[str, _core.File]]:
    if scoped := place.fresh_root(index):
        for file in scoped.files(place.prefix.rstrip("/")):
            yield file.path.removeprefix(place.prefix), file


def _conversation(place: Place, conversation: Conversation) -> ConversationOfDay:
    summary = conversation.summary.text if conversation.summary else ""
    return ConversationOfDay(
        place.uri(conversation.path),
        conversation.title,
        conversation.agent,
        conversation.started,
        conversation.turns,
        summary,
    )


def _log(place: Place, part: _LogPart) -> LogOfDay:
    relative, start, lines = part
    if lines is None:
        outline = Outline(place.read(relative))
        title = outline.headings[0] if outline.headings else None
        is_on_top = title and not "".join(outline.lines[outline.body : title.start]).strip()
        start = title.body if title and is_on_top and date_in(title.title) else outline.body
        lines = outline.lines[start:]
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in lines)), LONGEST_LOG)
    rest = start + fitting + 1 if fitting < len(lines) else None
    return LogOfDay(place.uri(relative), start + 1, "\n".join(lines[:fitting]), rest)
