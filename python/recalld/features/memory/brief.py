"""The material for a check-in: who the user is, what they are doing, and what is coming."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.engine.search.searching import search
from recalld.features.memory.daily import date_in, dated_sections
from recalld.features.memory.deadlines import named_days, sounds_due
from recalld.features.memory.similarity import relatedness
from recalld.features.memory.startup_files import load, loaded_files, unfollowed_links
from recalld.features.places.place import Place
from recalld.protocol.find import Search
from recalld.protocol.memory import Briefing, Line
from recalld.text.outline import Fact, comparable, without_stamp

MOST_LINES = 30
MOST_RELATED = 5
MOST_FILES = 1000
MOST_BYTES = 8 << 20
DAYS_AHEAD = 30
DAYS_BACK = 400
"""How far back a log is searched for dates that are still to come."""

_TASK = re.compile(
    r"(?:\[(?P<mark>[ xX/-])\]|\**(?:TODO|To-?do|TO-DO)\b\**+:?\**+)\s+(?P<text>.+)", re.S
)
_TASK_HEADING = re.compile(r"(?i)(?:open )?(?:tasks|to-? ?dos?|action items|next steps):?")
_ON_TOPIC = 0.8
_RELATED_SCORE = 0.3


class _Item(NamedTuple):
    relative: str
    fact: Fact
    written: date
    is_dated: bool
    """It stands in a log, so `written` is exact."""
    under_tasks: bool

    @property
    def text(self) -> str:
        return without_stamp(self.fact.text)


def briefing(place: Place, topic: str | None, days: int) -> Briefing:
    today, warnings = date.today(), list[str]()
    loaded = loaded_files(place, warnings)
    warnings += unfollowed_links(place, [place.layout.log_of(today)])
    personal = [f for f in loaded if f.is_private and not f.is_long_term]
    about = personal if place.layout.private else [f for f in loaded if f.is_private]
    profile = [place.quote(f.relative, x.start + 1, x.text) for f in about for x in f.facts]
    files = _own_files(place, warnings)
    items = sorted(_items(place, files, warnings), key=lambda item: item.written)
    since = today - timedelta(days - 1)
    logged = [item for item in items if item.is_dated and since <= item.written <= today]
    recent = [_quote(place, item, item.fact.text, item.written) for item in reversed(logged)]
    skipped = {*(file.relative for file in loaded), *(i.relative for i in items if i.is_dated)}
    recent += [
        place.quote(path, 1, f"Edited: {file.title}", date.fromtimestamp(file.modified))
        for path, file in files.items()
        if since <= date.fromtimestamp(file.modified) <= today
        and path not in skipped
        and path != place.layout.log
    ]
    recent.sort(key=lambda line: line.date or "", reverse=True)
    tasks, closed = _tasks(items)
    deadlines = []
    for item in items:
        is_past = item.is_dated and item not in tasks and (today - item.written).days > DAYS_BACK
        if not is_past and item not in closed and (day := _deadline(item, item in tasks, today)):
            deadlines.append(_quote(place, item, tasks.get(item, item.text), day))
    deadlines = list({(comparable(line.text), line.date): line for line in deadlines}.values())
    deadlines.sort(key=lambda line: line.date or "")
    open_tasks = [_quote(place, item, text, None) for item, text in reversed(tasks.items())]

    def chosen(name: str, lines: list[Line], about: str | None) -> list[Line]:
        lines = _on_topic(place, about, lines) if about else lines
        if len(lines) > MOST_LINES:
            warnings.append(f"{name}: showing {MOST_LINES} of {len(lines)}")
        return lines[:MOST_LINES]

    return Briefing(
        chosen("Profile", profile, None),
        chosen("Lately", recent, topic),
        chosen("Open tasks", open_tasks, topic),
        chosen("Deadlines", deadlines, topic),
        _related(place, topic) if topic else [],
        warnings,
    )


def _own_files(place: Place, warnings: list[str]) -> dict[str, _core.File]:
    """Newest first. Conversations are left out: a task in one may be anybody's, or an example."""
    target = place.fresh_target()
    files = target.files(place.prefix.rstrip("/")) if target else []
    left_out = (f"{place.layout.conversations}/", f"{place.layout.archive}/")
    by_path = {file.path.removeprefix(place.prefix): file for file in files}
    paths = [path for path in by_path if not path.startswith(left_out)]
    paths.sort(key=lambda path: -by_path[path].modified)
    chosen: dict[str, _core.File] = {}
    room = MOST_BYTES
    for path in paths[:MOST_FILES]:
        if by_path[path].size <= room:
            chosen[path], room = by_path[path], room - by_path[path].size
    if len(chosen) < len(paths):
        warnings.append(f"Read the {len(chosen)} newest of {len(paths)} files that fit the limit")
    return chosen


def _items(place: Place, files: dict[str, _core.File], warnings: list[str]) -> Iterator[_Item]:
    for path, indexed in files.items():
        try:
            file = load(place, path)
        except OSError as error:
            warnings.append(f"{place.shown(path)} cannot be read: {error.strerror}")
            continue
        outline, named = file.outline, date_in(file.file_name)
        is_log = path.casefold() == place.layout.log.casefold()
        days = {
            number: day
            for day, heading, end in (dated_sections(outline) if is_log else ())
            for number in range(heading.start, end)
        }
        task_lines = {
            number
            for heading in outline.headings
            if _TASK_HEADING.fullmatch(heading.title)
            for number in range(heading.start, outline.end_of(heading))
        }
        for fact in file.facts:
            day = days.get(fact.start, named)
            is_listed = fact.start in task_lines and outline.lines[fact.start].strip() != fact.text
            yield _Item(path, fact, day or from_day_number(indexed.day), bool(day), is_listed)


def _tasks(items: list[_Item]) -> tuple[dict[_Item, str], set[_Item]]:
    """The open ones with their text, and the rest. Ticking a task later closes its older copies."""
    latest: dict[str, tuple[_Item, str] | None] = {}
    every = set()
    for item in items:
        found = _TASK.fullmatch(item.text)
        if found or item.under_tasks:
            text = found["text"] if found else item.text
            is_done = (found and found["mark"] in ("x", "X", "-")) or text.startswith("~~")
            latest[comparable(text.strip("~"))] = None if is_done else (item, text)
            every.add(item)
    still_open = dict(filter(None, latest.values()))
    return still_open, every - still_open.keys()


def _deadline(item: _Item, is_task: bool, today: date) -> date | None:
    """The next day that it names; for an open task, else the day that it has missed."""
    days = []
    with suppress(OverflowError):
        days = sorted(named_days(item.text, item.written, item.is_dated))
    is_due = is_task or sounds_due(item.text)
    last = today + timedelta(DAYS_AHEAD * (3 if is_due else 1))
    coming = [day for day in days if today <= day and (is_due or day > item.written)]
    if coming:
        return coming[0] if coming[0] <= last else None
    return days[-1] if days and is_task and sounds_due(item.text) else None


def _quote(place: Place, item: _Item, text: str, day: date | None) -> Line:
    return place.quote(item.relative, item.fact.start + 1, text, day)


def _on_topic(place: Place, topic: str, lines: list[Line]) -> list[Line]:
    terms = set(_core.terms(topic))
    texts = [without_stamp(line.text) for line in lines]
    meanings = relatedness(place.index.models.current, topic, texts)
    return [
        line
        for line, meaning in zip(lines, meanings, strict=True)
        if meaning >= _ON_TOPIC
        or terms.intersection(_core.terms(f"{line.text} {line.file.rpartition('/')[2][:-3]}"))
    ]


def _related(place: Place, topic: str) -> list[Line]:
    request = Search(
        topic,
        limit=MOST_RELATED,
        min_score=_RELATED_SCORE,
        collections=[place.collection.name],
        path=place.prefix or None,
        literal=True,
    )
    return [
        Line(h.text, h.file, h.path, h.start_line, h.date)
        for h in search(place.index, request).hits
    ]
