"""What a review reads: the startup facts, the entries of logs, and what the user said."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property, partial
from itertools import groupby
from typing import NamedTuple

from recalld.base import _core
from recalld.base.days import day_number, from_day_number
from recalld.features.archive.conversations import document
from recalld.features.facts import superseded
from recalld.features.history import ages, splicing
from recalld.features.history.recording import History, days_of
from recalld.features.places import daily
from recalld.features.places.conflict_copies import original_of
from recalld.features.places.layouts import OPENCLAW, is_generated
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, load, startup_files_of
from recalld.protocol.memory import Line
from recalld.text.outline import Fact, Outline, without_marker, without_stamp

LONGEST_TURN = 2000
"""A longer message is mostly pasted text."""

_OPENCLAW_LOADS = "USER.md", "TOOLS.md", "AGENTS.md", "SOUL.md", "IDENTITY.md", "HEARTBEAT.md"
_LONGEST_LEAD = 50
_TABLE_RULE = re.compile(r"\|? *:?-{2,}:? *\|")
_ONLY_LEADS = (":", ":**", ":__", "：", "：**")


@dataclass
class Statement:
    relative: str
    fact: Fact
    day: date | None
    """None for a startup fact that is older than the history."""
    topic: str = ""
    """The heading or the item that it stands under."""
    is_said: bool = False
    """By the user, in a conversation."""
    personal: Place | None = None
    """Where it stands, if it is a personal fact in a project's review."""

    @property
    def text(self) -> str:
        return without_stamp(self.fact.text)

    @cached_property
    def digest(self) -> str:
        return ages.digest_of(self.fact.text)

    @property
    def ref(self) -> str:
        name = self.personal.uri(self.relative) if self.personal else self.relative
        return f"{name}:{self.fact.start + 1}"

    def quoted(self, place: Place) -> Line:
        place = self.personal or place
        return place.quote(self.relative, self.fact.start + 1, self.fact.text, self.day)


def startup_files(place: Place, warnings: list[str] | None = None) -> list[StartupFile]:
    """Those that `wake` loads, and those that the place's agent loads by itself."""
    files = startup_files_of(place, warnings)
    names = _OPENCLAW_LOADS if place.layout is OPENCLAW else place.layout.loaded_by_agent
    for relative in map(place.spelled, names):
        try:
            file = load(place, relative)
        except OSError:
            continue
        is_new = relative not in (each.relative for each in files)
        if is_new and file.outline.lines and not is_generated(file.outline.text):
            files.append(file)
    return files


def startup_facts(history: History, file: StartupFile) -> list[Statement]:
    """The facts with which the history began share its first day, which says little of them."""
    days = days_of(history, file) if file.is_startup else []
    first = min((day for fact, day in days if fact.text == without_stamp(fact.text)), default=None)
    known = {fact.start: day for fact, day in days if day != first}
    topic_of = partial(splicing.topic_of, file.outline)
    return [
        Statement(file.relative, fact, _stamp(fact) or known.get(fact.start), topic_of(fact.start))
        for fact, _ in _with_topics(file.outline, file.facts)
    ]


def personal_facts(history: History, place: Place) -> list[Statement]:
    """What is said in a project can outdate them, and the personal review never reads that."""
    if (personal := place.personal) is None:
        return []
    facts = (fact for file in startup_files(personal) for fact in startup_facts(history, file))
    return [replace(fact, personal=personal) for fact in facts]


class Stretch(NamedTuple):
    """A log or a conversation, or one day of a running log."""

    day: int
    name: str
    """It changes with the text."""
    read: Callable[[], list[Statement]]


def stretches(
    place: Place, files: list[_core.File], startup: set[str], warnings: list[str]
) -> list[Stretch]:
    """The newest first. Superseded statements are left out."""
    endings: dict[str, list[superseded.Ending]] = {}
    for ending in superseded.endings_in(place.read(superseded.FILE)):
        endings.setdefault(superseded.key_of(ending.old), []).append(ending)

    def holds(each: Statement) -> bool:
        same = endings.get(superseded.key_of(each.text), ()) if endings else ()
        return not any(ending.covers(str(each.day)) for ending in same)

    @cache
    def read(relative: str, saved: int) -> list[Statement]:
        try:
            return list(filter(holds, _statements(place, relative, from_day_number(saved))))
        except OSError as error:
            warnings.append(f"{place.shown(relative)} cannot be read: {error.strerror}")
            return []

    found = []
    for file in files:
        relative = file.path.removeprefix(place.prefix)
        if original_of(place, relative):  # It repeats its file, and its lines go at the next sync.
            continue
        if relative.casefold() == place.layout.log.casefold():
            for day, group in groupby(read(relative, file.day), lambda each: each.day or date.min):
                entries = list(group)
                name = f"{day} {sum(len(each.fact.text) for each in entries)}"
                found.append(Stretch(day_number(day), name, entries.copy))
        elif relative not in startup and is_log_or_conversation(place, relative):
            name = f"{relative.rpartition('/')[2]} {file.docid}"
            found.append(Stretch(file.day, name, partial(read, relative, file.day)))
    return sorted(found, key=lambda each: each[:2], reverse=True)


def is_log_or_conversation(place: Place, relative: str) -> bool:
    layout = place.layout
    folders = (f"{name}/" for name in (layout.log_folder, layout.conversations, layout.archive))
    return relative.startswith(tuple(folders))


def day_of(file: StartupFile, line: int) -> date | None:
    """On which a line of a log or of a conversation was written."""
    outline = file.outline
    if document.parse_head(outline.text):
        times = [turn.time for turn in document.parse_entries(outline.text) if turn.line <= line]
        return daily.date_in(times[-1] if times else file.file_name)
    sections = (day for day, at, end in daily.dated_sections(outline) if at.start <= line < end)
    return daily.date_in(file.file_name) or next(sections, None)


def _statements(place: Place, relative: str, saved: date) -> Iterator[Statement]:
    text = place.read(relative)
    if document.parse_head(text):
        yield from _said_by_user(relative, text, saved)
        return
    outline, named = Outline(text), daily.date_in(relative.rpartition("/")[2])
    sections = [] if named else list(daily.dated_sections(outline))
    for fact, topic in _with_topics(outline, outline.facts) if named or sections else ():
        above = bisect_left(sections, fact.start, key=lambda section: section[1].start)
        day = sections[above - 1][0] if above and fact.start < sections[above - 1][2] else named
        if day:
            yield Statement(relative, fact, day, topic)


def _said_by_user(relative: str, text: str, saved: date) -> Iterator[Statement]:
    lines = text.split("\n")
    for turn in document.parse_entries(text):
        if not turn.is_by_person or not 0 < len(turn.text) <= LONGEST_TURN:
            continue
        first = next(number for number in range(turn.line, len(lines)) if lines[number])
        for fact in Outline(turn.text).facts:
            if not fact.text.endswith(("?", "？")) and without_marker(fact.text):
                moved = Fact(first + fact.start, first + fact.end, fact.text)
                yield Statement(relative, moved, daily.date_in(turn.time) or saved, is_said=True)


def _with_topics(outline: Outline, facts: list[Fact]) -> Iterator[tuple[Fact, str]]:
    """A table's header states nothing, nor does a line that only leads a list."""
    lines, headings = outline.lines, iter(outline.headings)
    coming, title, lead = next(headings, None), "", ""
    for fact in facts:
        while coming and coming.start < fact.start:
            is_day = coming.title[:1].isdigit() and daily.date_in(coming.title)
            title, lead = "" if coming.level == 1 or is_day else coming.title, ""
            coming = next(headings, None)
        if fact.text.endswith(_ONLY_LEADS) and len(fact.text.encode()) < _LONGEST_LEAD:
            lead = fact.text
        elif not (fact.end < len(lines) and _TABLE_RULE.match(lines[fact.end])):
            yield fact, f"{title} > {lead}" if title and lead else title or lead
            if fact.end < len(lines) and not lines[fact.end]:
                lead = ""


def _stamp(fact: Fact) -> date | None:
    return daily.date_in(fact.text.removesuffix(without_stamp(fact.text)))
