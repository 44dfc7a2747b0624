"""The daily log: one running file with a heading a day, or a file a day."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import islice, pairwise
from stat import S_ISREG
from typing import NamedTuple

import numpy as np

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.base.decoding import decode
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.places.layouts import Layout
from recalld.features.places.place import Place
from recalld.features.places.starter_files import LOG_TITLE
from recalld.features.places.startup_files import is_markdown
from recalld.protocol.memory import Written
from recalld.text.files import edit
from recalld.text.files.folder import LARGEST_FILE, Folder
from recalld.text.outline import Heading, Outline, as_item

CHATS_FOLDER = "chats"
SHORT_LOG = 64 << 10
"""Characters. Of a longer one, only the days in question are parsed."""
_WINDOW, _PIECE = 16 << 10, 96 << 10


class DayLines(NamedTuple):
    """Some lines of a log, all of one day."""

    day: date
    relative: str
    outline: Outline
    start: int
    end: int
    skipped: int = 0
    """The file's lines before those of the outline."""

    @property
    def numbered(self) -> list[tuple[int, str]]:
        said = (n for n in range(self.start, self.end) if n not in self.outline.marker_lines)
        return [(self.skipped + n + 1, self.outline.lines[n]) for n in said]


class _Ending(NamedTuple):
    """The last days of a long log."""

    text: str
    file: "_Version"

    @property
    def skipped(self) -> int:
        """The lines before them."""
        return _line_feeds(self.file) - self.text.count("\n")


class _Version(NamedTuple):
    folder: Folder
    relative: str
    size: int
    changed_ns: int


def date_in(text: str) -> date | None:
    number = _core.find_date(text)
    return None if number is None else from_day_number(number)


def add_entry(index: ScopedIndex, place: Place, text: str) -> Written:
    now, layout, audience = place.now(), _own_log(place), place.scope.audience
    head = "" if audience.chat is None else f"---\naudience: {_quoted(audience.stated)}\n---\n\n"
    today, item = now.date(), as_item(f"{now:%H:%M} - {text}")
    relative = place.spelled(layout.log_of(today))
    line = 0

    def change(old: str) -> str:
        nonlocal line
        if layout.has_running_log:
            start, end = _days_from(old, today)
            new, line = _under_heading(Outline(old[start:end] or LOG_TITLE), today, item)
            line += old.count("\n", 0, start)
            return old[:start] + new + old[end:]
        outline = Outline(old or f"{head}# {today}\n")
        new, line = outline.with_item(len(outline.lines), item)
        return new

    with edit.locked(place.folder, relative):
        ending = _ending(place, relative, today) if layout.has_running_log else None
        if ending and (line := _append(index, place, ending, today, item)):
            return place.written(relative, line)
    place.edit(relative, change)
    place.reindex(index, relative)
    return place.written(relative, line)


def _append(index: ScopedIndex, place: Place, ending: _Ending, today: date, item: list[str]) -> int:
    """Returns the entry's line, or 0 if the log needs more than an addition to its end."""
    relative, old = ending.file.relative, ending.text
    new, line = _under_heading(Outline(old), today, item)
    # Only a character outside ASCII shows that the file is in UTF-8.
    if not new.startswith(old) or (old.isascii() and not new.isascii()):
        return 0
    added = new[len(old) :]
    place.append(relative, added if old.endswith("\n") else added[1:])  # It ends an open line.
    place.reindex(index, relative)
    # The index has counted the lines already, if it holds just what was read and what was added.
    for scoped in index.roots_of([place.collection]):
        file = scoped.shard.file(place.prefix + relative) if scoped.root == place.in_root else None
        if file and file.size == ending.file.size + len(added.encode()):
            return file.lines - 1 - new.count("\n") + line
    return ending.skipped + line


def logged_days(place: Place, first: date, last: date) -> list[DayLines]:
    """Oldest first. Dated files count in every layout, since people mix the two habits."""
    days = []
    if place.layout.has_running_log:
        relative = place.spelled(place.layout.log)
        outline, skipped = outline_from(place, relative, first)
        days = [
            DayLines(day, relative, outline, at.start, end, skipped)
            for day, at, end in dated_sections(outline)
        ]
    for day, relative in _dated_files(place):
        if first <= day <= last:
            outline = Outline(place.read(relative))
            days.append(DayLines(day, relative, outline, outline.body, len(outline.lines)))
    return sorted((each for each in days if first <= each.day <= last), key=lambda each: each.day)


def last_logged_day(place: Place, before: date) -> date | None:
    earlier = sorted((each for each in _dated_files(place) if each[0] < before), reverse=True)
    days = list(islice((day for day, relative in earlier if place.read(relative)), 1))
    if place.layout.has_running_log:
        outline, _ = outline_from(place, place.spelled(place.layout.log), before)
        days += [day for day, _, _ in dated_sections(outline)]
    return max((day for day in days if day < before), default=None)


def _dated_files(place: Place) -> Iterator[tuple[date, str]]:
    for folder in dict.fromkeys((place.layout.log_folder, _own_log(place).log_folder)):
        for name in place.folder.files(folder):
            if name[0].isdigit() and is_markdown(name) and (day := date_in(name)):
                yield day, f"{folder}/{name}"


def _own_log(place: Place) -> Layout:
    """A file has one audience, so each shared chat has a folder of logs to itself."""
    layout, chat = place.layout, place.scope.audience.chat
    if chat is None:
        return layout
    name = re.sub(r"\W+", "-", chat, flags=re.ASCII)[:40].strip("-") or "chat"
    digest = hashlib.sha256(chat.encode()).hexdigest()[:12]
    return replace(layout, log=f"{layout.log_folder}/{CHATS_FOLDER}/{name}-{digest}/{{date}}.md")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def outline_from(place: Place, relative: str, first: date) -> tuple[Outline, int]:
    """A running log's days from `first` on, at least, and how many lines come before them."""
    if ending := _ending(place, relative, first):
        return Outline(ending.text), ending.skipped
    start, end = _days_from(log := place.read(relative), first)
    return Outline(log[start:end]), log.count("\n", 0, start)


def dated_sections(outline: Outline) -> Iterator[tuple[date, Heading, int]]:
    """Each day's heading and end. A date in a heading within a day is just a topic."""
    opened: tuple[date, Heading] | None = None
    for heading in outline.headings:
        day = date_in(heading.title)
        # A title such as "Log since 2026-01-01" must not swallow every day below it.
        ends_title = day is not None and opened is not None and opened[1] is outline.headings[0]
        if opened and (heading.level <= opened[1].level or (ends_title and opened[1].level == 1)):
            yield *opened, heading.start
            opened = None
        if day and not opened:
            opened = day, heading
    if opened:
        yield *opened, len(outline.lines)


def _ending(place: Place, relative: str, first: date) -> _Ending | None:
    """As `_days_from`, but it reads no more. None unless the newest days are last, in UTF-8."""
    found = None if place.is_fenced_off(relative) else place.folder.stat(relative)
    if not found or not SHORT_LOG < found.st_size <= LARGEST_FILE or not S_ISREG(found.st_mode):
        return None
    with open(place.folder.open(relative), "rb", buffering=0) as file:
        head = decode(file.read(_WINDOW).rpartition(b"\n")[0])
        if not place.admits(relative, head) or any(day >= first for _, day in _days_in(head)):
            return None
        found, window = os.fstat(file.fileno()), _WINDOW
        size = found.st_size
        while window < size:
            data = os.pread(file.fileno(), window, size - window).partition(b"\n")[2]
            text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
            days = [day for _, day in _days_in(text)]
            if days != sorted(days) or text != decode(data):
                return None
            if len(set(days)) > 2 and days[0] < first:
                text = text[_days_from(text, first, 0)[0] :]
                return _Ending(text, _Version(place.folder, relative, size, found.st_ctime_ns))
            window *= 4
    return None


@lru_cache(maxsize=16)
def _line_feeds(version: _Version) -> int:
    """NumPy counts many times faster than `bytes.count`."""
    with open(version.folder.open(version.relative), "rb", buffering=0) as file:
        starts = range(0, version.size, _PIECE)
        pieces = (file.read(min(_PIECE, version.size - start)) for start in starts)
        return sum(int(np.count_nonzero(np.frombuffer(each, np.uint8) == 10)) for each in pieces)


def _days_in(log: str) -> list[tuple[int, date]]:
    """Where each day begins."""
    found = re.finditer(r"\n(#{1,6}) ([^\n]{6,200})", f"\n{log}")
    dated = [(each.start(), len(each[1]), day) for each in found if (day := date_in(each[2]))]
    usual = Counter(level for _, level, _ in dated).most_common(1)
    return [(offset, day) for offset, level, day in dated if level <= usual[0][0]]


def _days_from(log: str, first: date, shortest: int = SHORT_LOG) -> tuple[int, int]:
    """The part of a long log that holds the days from `first` on, and at least its newest two."""
    days = _days_in(log) if len(log) > shortest else []
    if len(days) < 3:
        return 0, len(log)
    first = min(first, *sorted({day for _, day in days})[-2:])
    wanted = [number for number, (_, day) in enumerate(days) if day >= first]
    offsets = [*(offset for offset, _ in days), len(log)]
    return offsets[wanted[0]], offsets[wanted[-1] + 1]


def _under_heading(outline: Outline, today: date, item: list[str]) -> tuple[str, int]:
    sections = list(dated_sections(outline))
    if ends := [end for day, _, end in sections if day == today]:
        return outline.with_item(ends[-1], item)
    # By most neighbours, so that one day written under a wrong clock does not turn the log around.
    steps = list(pairwise(day for day, _, _ in sections))
    is_newest_first = sum(a > b for a, b in steps) > sum(a < b for a, b in steps)
    at = sections[0][1].start if is_newest_first else len(outline.lines)
    level = sections[-1][1].level if sections else 2
    text, line = outline.with_lines(at, [f"{'#' * level} {today}", "", *item])
    return text, line + 2
