"""The material for a check-in: what is due, what is open, what happened, and what was learnt."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import groupby, islice

from recalld.base import _core
from recalld.base.errors import Unavailable, describe
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.facts.similarity import relatedness
from recalld.features.history import changes, recording
from recalld.features.history.moments import local_time
from recalld.features.history.recording import History
from recalld.features.places.daily import date_in
from recalld.features.places.place import Place
from recalld.features.places.startup_files import (
    StartupFile,
    startup_files_of,
    startup_places,
    unfollowed_links,
)
from recalld.features.review import notes
from recalld.features.review.notes import Item, Limits
from recalld.features.review.tasks import Tasks, find_tasks
from recalld.protocol.find import Search
from recalld.protocol.memory import Briefing, Line
from recalld.text.outline import Heading, comparable, without_stamp

MOST_LINES = 30
MOST_RELATED = 5
COPIED_TOGETHER = 10
"""So many files with times in one minute were copied or synced, and not edited."""
DAYS_AHEAD = 30
DAYS_BACK = 400
"""How far back a log is searched for dates that are still to come."""
LIMITS = Limits(1000, 8 << 20, date.min)

_ON_TOPIC = 0.8
_RELATED_SCORE = 0.3


def briefing(
    index: ScopedIndex, history: History, place: Place, topic: str | None, days: int
) -> Briefing:
    today, warnings = place.today(), list[str]()
    since = today - timedelta(days - 1)
    loaded = startup_files_of(place, warnings)
    warnings += unfollowed_links(place, [place.layout.log_of(today)])
    personal = startup_files_of(startup_places(place)[0], warnings) if place.personal else []
    about = list(filter(_is_profile, (*personal, *loaded)))
    scoped = place.fresh_root(index)
    listed = scoped.files(place.prefix.rstrip("/")) if scoped else []
    files = notes.newest_files(place, listed, LIMITS, warnings)
    items = notes.read_items(place, files, LIMITS, warnings)
    tasks = find_tasks(items, today)
    skipped = {*(f.relative for f in loaded), *(i.relative for i in items if i.is_dated)}
    saves = Counter(int(file.modified // 60) for file in files.values())
    edited = [
        place.quote(path, 1, f"Edited: {file.title}", date.fromtimestamp(file.modified))
        for path, file in files.items()
        if since <= date.fromtimestamp(file.modified) <= today
        and path not in skipped
        and path != place.layout.log
        and (topic or saves[int(file.modified // 60)] < COPIED_TOGETHER)
    ]
    recent = [*_logged(place, items, days, bool(topic)), *edited]
    lists = {
        "profile": [f.place.quote(f.relative, x.start + 1, x.text) for f in about for x in f.facts],
        "recent": sorted(recent, key=lambda line: line.date or "", reverse=True),
        "tasks": [
            item.quoted(place, text, item.written if item.is_dated else None)
            for item, text in tasks.open.items()
        ],
        "deadlines": _deadlines(place, items, tasks),
        "learnt": _learnt(history, place, loaded, since, warnings),
    }
    for name in lists.keys() - {"profile"} if topic else ():
        lists[name] = _on_topic(index, place, topic or "", lists[name])
    return Briefing(
        **{name: lines[:MOST_LINES] for name, lines in lists.items()},
        related=_related(index, place, topic) if topic else [],
        warnings=warnings,
        more={name: len(lines) - MOST_LINES for name, lines in lists.items() if lines[MOST_LINES:]},
    )


def _is_profile(file: StartupFile) -> bool:
    names = file.place.layout.private or [file.place.layout.long_term]
    return file.relative.casefold() in map(str.casefold, names) or file.outline.is_private


def _logged(place: Place, items: list[Item], days: int, in_full: bool) -> list[Line]:
    """The newest first. After a time away, the last days that have entries."""
    logged = [item for item in items if item.is_dated and item.written <= place.today()]
    since = place.today() - timedelta(days - 1)
    if logged and logged[-1].written < since:
        since = logged[-1].written - timedelta(min(days, logged[-1].written.toordinal()) - 1)
    chosen = [item for item in logged if item.written >= since]
    lines = [(item, item.fact.text) for item in chosen] if in_full else _by_section(chosen)
    return [item.quoted(place, text, item.written) for item, text in reversed(lines)]


def _by_section(logged: list[Item]) -> list[tuple[Item, str]]:
    """Each entry; or where a day has sections, each one's title and first statement."""
    lines = []
    for (_, section), group in groupby(logged, lambda item: (item.relative, _section(item))):
        items = list(group)
        if section is None:
            lines += [(item, item.fact.text) for item in items]
        else:
            first = next((i for i in items if not i.text.rstrip("*_").endswith(":")), items[0])
            lines.append((first, f"{section.title.strip('*_: ')}: {first.text}"))
    return lines


def _section(item: Item) -> Heading | None:
    """The outermost heading that is not the day's own, or the log's."""
    headings = (each for each in item.headings if each.level > 1)
    return next((h for h in headings if not date_in(h.title) or len(h.title.split()) > 4), None)


def _learnt(
    history: History, place: Place, loaded: list[StartupFile], since: date, warnings: list[str]
) -> list[Line]:
    """The facts that still stand, the newest first."""
    lines = {(f.relative, fact.text): fact.start + 1 for f in loaded for fact in f.facts}
    found = []
    try:
        history.catch_up(place, wait=False)
        with history.transaction() as db:
            known = recording.files_of(db, place)
            names = {file.id: name for name, file in known.items()}
            first = int(datetime.combine(since, time.min).timestamp()) * 1_000_000
            for stored in islice(changes.newest(db, known.values(), first), 10 * MOST_LINES):
                entry, name = stored.entry, names[stored.file]
                line = lines.pop((name, entry.after or ""), None)
                if line and entry.after and entry.author.kind != "unknown" and not entry.undoes:
                    found.append(
                        place.quote(
                            name, line, entry.after, local_time(stored.time, place.zone()).date()
                        )
                    )
    except (Unavailable, OSError) as error:
        warnings.append(
            f"What was learnt lately is left out: {describe(error, place.scope.host_paths)}"
        )
    return found


def _deadlines(place: Place, items: list[Item], tasks: Tasks) -> list[Line]:
    today, found = place.today(), {}
    for item in items:
        is_task = item in tasks.open
        is_past = item.is_dated and not is_task and (today - item.written).days > DAYS_BACK
        if not is_past and item not in tasks.closed and (day := _deadline(item, is_task, today)):
            text = tasks.open.get(item, item.text)
            found[comparable(text), day] = item.quoted(place, text, day)
    # What is long overdue must not push today's off the screen.
    long_ago = (today - timedelta(DAYS_AHEAD)).isoformat()
    return sorted(found.values(), key=lambda line: ((line.date or "") < long_ago, line.date))


def _deadline(item: Item, is_task: bool, today: date) -> date | None:
    """The next day that it names; for an open task, else the day that it has missed."""
    days = sorted(_named_days(item, is_task))
    if coming := [day for day in days if today <= day and (is_task or day > item.written)]:
        return coming[0] if (coming[0] - today).days <= DAYS_AHEAD * (3 if is_task else 1) else None
    is_missed = days and is_task and (days[-1] > item.written or not item.is_dated)
    return days[-1] if is_missed else None


def _named_days(item: Item, is_task: bool) -> Iterator[date]:
    """A date without a year is the nearest to the day of writing, which only a log states."""
    for mention in _core.date_mentions(item.text):
        if not (mention.month and mention.day and (mention.year or item.is_dated or is_task)):
            continue
        days = []
        for year in (
            [mention.year] if mention.year else range(item.written.year - 1, item.written.year + 2)
        ):
            with suppress(ValueError):
                days.append(date(year, mention.month, mention.day))
        yield from sorted(days, key=lambda day: abs(day - item.written))[:1]


def _on_topic(index: ScopedIndex, place: Place, topic: str, lines: list[Line]) -> list[Line]:
    terms = set(_core.terms(topic))
    texts = [without_stamp(line.text) for line in lines]
    meanings = relatedness(index.models.current, topic, texts)
    return [
        line
        for line, meaning in zip(lines, meanings, strict=True)
        if meaning >= _ON_TOPIC
        or terms.intersection(_core.terms(f"{line.text} {line.file.rpartition('/')[2][:-3]}"))
    ]


def _related(index: ScopedIndex, place: Place, topic: str) -> list[Line]:
    request = Search(
        topic,
        limit=MOST_RELATED,
        min_score=_RELATED_SCORE,
        collections=[place.collection.name],
        path=place.prefix or None,
        literal=True,
        without=["rivals"],
    )
    return [
        Line(h.text, h.file, h.path, h.start_line, h.date)
        for h in search(index.with_scope(place.scope), request).hits
    ]
