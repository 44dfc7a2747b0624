"""What a new conversation should know, file by file, before any budget."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, NamedTuple

from recalld.engine.access.checkouts import branch_at
from recalld.engine.access.scope import GLOBAL
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.changes.as_of import Past
from recalld.features.history.moments import local_time
from recalld.features.places import daily, lesson_entries
from recalld.features.places.conflict_copies import facts_only_in_copies
from recalld.features.places.place import Place
from recalld.features.places.startup_files import (
    StartupFile,
    is_markdown,
    names_in,
    startup_files_of,
    startup_places,
    unfollowed_links,
)
from recalld.features.places.unsettled import unsettled_pairs
from recalld.features.wake import left_off
from recalld.text.outline import single_line

# Over budget, a quote's share of the room is in proportion to its weight.
LESSONS, RULES, CORE, USUAL, PAST, EMPTY = 64, 16, 12, 6, 2, 1

_WEIGHTS = {"AGENTS": RULES, "IDENTITY": CORE, "SOUL": CORE, "USER": CORE}
_LEFT_OFF = ("today", "yesterday", "last-log", "conversation")

Row = tuple[int, str]
"""A line with its number in the file; 0 for text that is not quoted by line."""

MOST_PAIRS = 10


@dataclass(frozen=True)
class Quote:
    """Lines of one file, which `wake` prints as a `<layer>`."""

    name: str
    file: str
    path: str
    contract: str | None
    rows: list[Row]
    weight: int
    keeps: Literal["start", "end", "both"]
    """What of it survives a cut."""
    as_of: str | None = None
    is_whole_file: bool = False
    memory: str = ""
    """In a project, whose it is: `personal` or `project NAME`."""
    part: int = 0
    """Over budget, each part has an equal share, which its quotes divide by weight."""


def gather(
    index: ScopedIndex,
    place: Place,
    *,
    beside_agent: bool = False,
    running: str | None = None,
) -> tuple[list[Quote], list[str]]:
    """The quotes, and what could not be read. `beside_agent` leaves out what that loads itself.

    `running` is a session whose turns the agent has, so that it needs no summary of them.
    """
    problems: list[str] = []
    place, today = place.unasked(), place.today()
    files = [file for each in startup_places(place) for file in startup_files_of(each, problems)]
    quotes = [quote for file in files if (quote := _waiting_lessons(file, place))]
    quotes += [quote_of(f) for f in files if not (beside_agent and _agent_loads(f, place))]
    for name, day, weight in (("today", today, CORE), ("yesterday", today - timedelta(1), PAST)):
        try:
            links = unfollowed_links(place, _log_paths(place, day))
            problems += [link for link in links if link not in problems]
            quotes += _log_quotes(place, name, day, weight)
        except OSError as error:
            problems.append(f"The log of {name} cannot be read: {error.strerror}")
    with suppress(OSError):  # The loop above has said so.
        is_away = not any(quote.name in ("today", "yesterday") for quote in quotes)
        if is_away and (last := daily.last_logged_day(place, today - timedelta(1))):
            quotes += _log_quotes(place, "last-log", last, USUAL)
    branch = branch_at(index.caller.cwd) if place.collection.project and index.caller.cwd else ""
    quotes += _conversation_quotes(place, today - timedelta(1), running, branch)
    quotes += _unsettled_quotes(place, files)
    quotes += _open_quotes(index.with_scope(place.scope), place, files, quotes)
    if place.personal:
        quotes = _in_parts(place, quotes + _personal_logs(startup_places(place)[0], today))
    return quotes, problems if place.scope.audience.chat is None else []


def gather_past(place: Place, past: Past) -> list[Quote]:
    """Logs have no history, so they are what the files say now of that day and the one before."""
    then, place = local_time(past.moment), place.unasked()
    files = list(filter(_was_and_is_admitted, past.files))
    quotes = [quote for file in files if (quote := _waiting_lessons(file, place))]
    quotes = [replace(each, as_of=then.isoformat()) for each in (*quotes, *map(quote_of, files))]
    for quote in _log_quotes(place, "today", then.date(), CORE):
        quotes.append(replace(quote, rows=_logged_by(quote.rows, f"{then:%H:%M}")))
    return quotes + _log_quotes(place, "yesterday", then.date() - timedelta(1), PAST)


def quote_of(file: StartupFile) -> Quote:
    outline, place = file.outline, file.place
    is_global = place.collection.name == GLOBAL
    waiting = {n for entry in lesson_entries.entries(file) for n in range(entry.start, entry.end)}
    rows = [
        (n + 1, outline.lines[n])
        for n in range(outline.body, len(outline.lines))
        if n not in waiting and n not in outline.marker_lines
    ]
    weight = _WEIGHTS.get(file.name.upper(), CORE if file.is_long_term else USUAL)
    weight = RULES if outline.fields.get("type", "").lower() == "procedural" else weight
    return Quote(
        "global" if is_global else file.name,
        place.uri(file.relative),
        place.shown(file.relative),
        outline.contract,
        _trimmed(rows),
        weight if file.facts else EMPTY,
        "both",
        is_whole_file=True,
    )


def _personal_logs(personal: Place, today: date) -> list[Quote]:
    try:
        yesterday = _log_quotes(personal, "yesterday", today - timedelta(1), PAST)
        return _log_quotes(personal, "today", today, USUAL) + yesterday
    except OSError:
        return []


def _in_parts(project: Place, quotes: list[Quote]) -> list[Quote]:
    """Personal memory, the project's facts, and where it left off."""
    top, label = project.uri(""), f"project {project.collection.project}"
    return [
        replace(quote, memory=label, part=2 if quote.name in _LEFT_OFF else 1)
        if quote.file.startswith(top)
        else replace(quote, memory="personal")
        for quote in quotes
    ]


def _was_and_is_admitted(file: StartupFile) -> bool:
    place, relative = file.place.unasked(), file.relative
    is_withheld = place.scope.audience.chat is not None and not place.read(relative)
    return place.admits(relative, file.outline.text) and not is_withheld


def _logged_by(rows: list[Row], minute: str) -> list[Row]:
    times = ((n, re.match(r"- (\d\d:\d\d) - ", text)) for n, (_, text) in enumerate(rows))
    return rows[: next((n for n, time in times if time and time[1] > minute), None)]


def _waiting_lessons(file: StartupFile, current: Place) -> Quote | None:
    waiting = lesson_entries.entries(file) if file.place == current else []
    if not waiting:
        return None
    rows = [(n + 1, file.outline.lines[n]) for e in waiting for n in range(e.start, e.end)]
    return Quote(
        "pending-lessons",
        current.uri(file.relative),
        current.shown(file.relative),
        "Proposed, not yet accepted. Settle each with `recall lessons promote ID` or "
        "`recall lessons reject ID`.",
        _trimmed(rows),
        LESSONS,
        "start",
    )


def _log_paths(place: Place, day: date) -> list[str]:
    folder = place.layout.log_folder
    paths = (f"{folder}/{name}" for name in names_in(place, folder) if is_markdown(name))
    usual = place.layout.log_of(day)
    return [
        usual,
        *(p for p in paths if p.casefold() == usual.casefold() or daily.date_in(p) == day),
    ]


def _log_quotes(place: Place, name: str, day: date, weight: int) -> list[Quote]:
    by_file: dict[str, list[Row]] = {}
    for part in daily.logged_days(place, day, day):
        by_file.setdefault(part.relative, []).extend(part.numbered)
    contract = f"The log of {day}."
    return [
        Quote(name, place.uri(path), place.shown(path), contract, _trimmed(rows), weight, "end")
        for path, rows in by_file.items()
        if _trimmed(rows)
    ]


def _unsettled_quotes(place: Place, files: list[StartupFile]) -> list[Quote]:
    return [
        Quote(name, each.uri(path), each.shown(path), contract, rows, CORE, "start")
        for each in startup_places(place)
        for name, path, contract, rows in unsettled_in(each, files)
    ]


def _conversation_quotes(
    place: Place, since: date, running: str | None, branch: str
) -> list[Quote]:
    return [
        Quote(
            "conversation",
            place.uri(path),
            place.shown(path),
            f"A summary{'' if number else ' of the latest conversation'}; the file has every turn.",
            [(0, line) for line in summary.split("\n")],
            PAST if number else CORE,
            "start" if number else "both",
        )
        for number, (path, summary) in enumerate(
            left_off.conversations(place, since, running, branch)
        )
    ]


def _open_quotes(
    index: ScopedIndex, place: Place, loaded: list[StartupFile], quotes: list[Quote]
) -> list[Quote]:
    """The open tasks that no other quote shows."""
    shown = {(quote.file, number) for quote in quotes for number, _ in quote.rows}
    whole = {file.relative for file in loaded if file.place == place}
    tasks = [
        (item, text)
        for item, text in left_off.open_tasks(index, place)
        if item.relative not in whole
        and (place.uri(item.relative), item.fact.start + 1) not in shown
    ]
    if not tasks:
        return []
    lines = [
        f"- {left_off.shortened(text)} ({item.relative}:{item.fact.start + 1})"
        for item, text in tasks[: left_off.MOST_OPEN]
    ]
    first, more = tasks[0][0].relative, len(tasks) - len(lines)
    contract = "What the notes and logs leave open." + f" `recall brief` has {more} more." * (
        more > 0
    )
    rows = [(0, line) for line in lines]
    return [Quote("open", place.uri(first), place.shown(first), contract, rows, USUAL, "start")]


def _agent_loads(file: StartupFile, current: Place) -> bool:
    if file.place.collection.name != GLOBAL:
        return file.relative in file.place.layout.loaded_by_agent
    is_inside = current.scope.group is not None
    return current.is_given_global and is_inside and not file.place.in_root.prefix


def _trimmed(rows: list[Row]) -> list[Row]:
    filled = [index for index, (_, text) in enumerate(rows) if text.strip()]
    return rows[filled[0] : filled[-1] + 1] if filled else []


class Unsettled(NamedTuple):
    name: str
    relative: str
    contract: str
    rows: list[tuple[int, str]]


def unsettled_in(place: Place, loaded: list[StartupFile]) -> list[Unsettled]:
    """Conflict copies, and facts that two machines changed. A read error is reported elsewhere."""
    found: list[Unsettled] = []
    with suppress(OSError):
        found.extend(_unsettled(place, [f.relative for f in loaded if f.place.root == place.root]))
    return found


def _unsettled(place: Place, loaded: list[str]) -> Iterator[Unsettled]:
    # The copy of a log that has a file a day is loaded as a log of that day.
    for relative in (*loaded, *[place.layout.log] * place.layout.has_running_log):
        for copy, facts in facts_only_in_copies(place, relative).items():
            contract = f"Only a conflict copy of {relative} has these; `recall sync` merges it."
            rows = [(fact.start + 1, f"- {single_line(fact.text)}") for fact in facts]
            yield Unsettled("conflict-copy", copy, contract, rows)
    if pairs := unsettled_pairs(place)[:MOST_PAIRS]:
        contract = (
            "Two machines changed each of these facts in different ways. Ask which holds, and "
            "`recall forget` the other."
        )
        rows = [
            (0, f"{lead} {single_line(fact.text)} ({pair.relative}:{fact.start + 1})")
            for pair in pairs
            for lead, fact in (("- Either:", pair.first), ("  or:", pair.second))
        ]
        yield Unsettled("unsettled", pairs[0].relative, contract, rows)
