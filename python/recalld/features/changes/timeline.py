"""Listing a place's changes."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice

from recalld.base import _core
from recalld.base.errors import Forbidden, InvalidRequest, NotFound, RecallError
from recalld.engine.access.nanoclaw import without_container_folder
from recalld.engine.search.scoped_index import split_uri
from recalld.features.changes.reverting import FilesNow, can_undo
from recalld.features.facts import references
from recalld.features.facts.inputs import checked_text, possible_files
from recalld.features.history import changes, database, recording
from recalld.features.history.changes import LAST_MOMENT, Stored
from recalld.features.history.moments import local_time, parse_span
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import is_markdown
from recalld.protocol.history import (
    Author,
    Change,
    Changes,
    CountChanges,
    DayOfChanges,
    DaysOfChanges,
    ListChanges,
)
from recalld.protocol.memory import LONGEST_FACT

MOST_TERMS = 50

_WHO = {
    "command": "the command line",
    "mcp": "an MCP client",
    "hook": "a hook",
    "program": "a program",
    "edit": "an edit to the file",
    "unknown": "someone, before the history began",
}
_NAMED = {"mcp": "{} (MCP)", "hook": "the {} hook", "program": "{} (a program)"}


def list_changes(places: Places, history: History, request: ListChanges) -> Changes:
    about = request.about and checked_text(request.about, "query", LONGEST_FACT).strip()
    since, before = _period(request.since, request.until)
    named = known_file(places, history, request.dir, about) if about else None
    place = named[0] if named else places.find(request.dir)
    warnings = up_to_date(history, place)
    words = "" if named or not about else about
    terms = _core.terms(words)[:MOST_TERMS]
    with history.transaction() as db:
        known = recording.files_of(db, place)
        names = {f.id: name for name, f in known.items() if not named or name == named[1]}
        position = before, 0
        if request.older_than is not None:
            last = changes.by_id(db, request.older_than)
            if last is None or last.file not in names:
                raise NotFound(f"No change has the id {request.older_than[:100]}")
            position = min(position, (last.time, last.number))
        found = changes.newest(db, map(known.__getitem__, names.values()), since, position, terms)
        if words and not terms:  # Only stop words or signs, which have no entry of their own.
            found = (each for each in found if _holds(each, words.casefold()))
        page = list(islice(found, request.limit + 1))
        wholes = {each.entry.part_of for each in page if each.entry.part_of}
        parts = {whole: changes.parts_of(db, whole) for whole in wholes}
    now = FilesNow(place, {file.id: name for name, file in known.items()})
    listed = [as_change(place, names[each.file], each) for each in page[: request.limit]]
    possible = {whole: all(map(now.can_undo, own)) for whole, own in parts.items()}
    for change, stored in zip(listed, page, strict=False):
        change.can_undo = possible[change.part_of] if change.part_of else now.can_undo(stored)
        change.line_now = now.line_of(stored)
    return Changes(listed, listed[-1].id if page[request.limit :] else None, warnings)


def count_changes(places: Places, history: History, request: CountChanges) -> DaysOfChanges:
    since, before = _period(request.since, request.until)
    place = places.find(request.dir)
    up_to_date(history, place)
    days: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    with history.transaction() as db:
        for file in recording.files_of(db, place).values():
            for day, kind, count in changes.count_by_day(db, file, since, before):
                days[day][kind] += count
    return DaysOfChanges([DayOfChanges(day, **days[day]) for day in sorted(days, reverse=True)])


def up_to_date(history: History, place: Place) -> list[str]:
    """For a request that reads the history: checks the right, catches up, and gives warnings."""
    if not place.is_writable:
        raise Forbidden("Not allowed here: the history is only for memory that you may write")
    behind = history.catch_up(place)
    return [
        *database.damage_reports(place.instance.data_dir, place.scope.host_paths),
        *(
            f"{place.shown(name)} cannot be read now; its last save may be missing"
            for name in behind
        ),
    ]


def known_file(
    places: Places, history: History, directory: str | None, name: str
) -> tuple[Place, str] | None:
    """The file that `name` means, which may have been deleted since. None if it reads as words."""
    is_address = name.startswith(("/", "~/", "qmd://"))
    with suppress(*(() if directory else (NotFound,))):
        place = places.find(directory)
        places = places.with_scope(place.scope)
        if not is_address and (relative := _known_within(history, place, name)):
            return place, relative
    if not is_markdown(name):
        return None
    with suppress(RecallError):
        return references.locate(places, directory, name)
    paths = []
    if name.startswith("qmd://"):
        collection, path = split_uri(name)
        roots = places.scope.collection(collection).roots
        paths = [s.path / path.removeprefix(s.prefix) for s in roots if path.startswith(s.prefix)]
    elif is_address and places.scope.host_paths:
        paths = [places.caller.host_path(name).resolve()]
    for found in filter(None, (references.writable_at(places, path) for path in paths)):
        if _known_within(history, *found):
            return found
    return None


def as_change(place: Place, relative: str, stored: Stored) -> Change:
    entry = stored.entry
    return Change(
        id=stored.id,
        time=local_time(stored.time).isoformat(timespec="microseconds"),
        kind=entry.kind,
        before=entry.before,
        after=entry.after,
        by=_in_words(entry.author),
        author=entry.author,
        file=place.uri(relative),
        path=place.shown(relative),
        line=entry.line,
        is_lesson=entry.is_lesson,
        undoes=entry.undoes,
        undone_by=stored.undone_by,
        can_undo=can_undo(stored),
        part_of=entry.part_of,
        source=entry.source,
    )


def _known_within(history: History, place: Place, name: str) -> str | None:
    """A bare word such as `tools` is taken for a word, even where there is a `TOOLS.md`."""
    if not place.is_writable or not (is_markdown(name) or "/" in name):
        return None
    history.catch_up(place)
    with history.transaction() as db:
        known = {each.casefold(): each for each in recording.files_of(db, place)}
    with suppress(InvalidRequest):
        for path in possible_files(place, without_container_folder(name) if place.group else name):
            if path.casefold() in known:
                return known[path.casefold()]
    return None


def _period(since: str | None, until: str | None) -> tuple[int, int]:
    """The first moment, and the one after the last."""
    first = 0 if since is None else parse_span(since)[0]
    return first, LAST_MOMENT if until is None else parse_span(until)[1] + 1


def _holds(stored: Stored, text: str) -> bool:
    return any(
        text in (each or "").casefold() for each in (stored.entry.before, stored.entry.after)
    )


def _in_words(author: Author) -> str:
    named = author.name and _NAMED.get(author.kind)
    who = named.format(author.name) if named else _WHO[author.kind]
    who = f"{who}, in the group {author.group}" if author.group else who
    return f"{who}, on {author.machine}" if author.machine else who
