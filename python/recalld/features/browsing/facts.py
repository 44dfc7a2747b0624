"""The memory folders, and the facts in them, one by one."""

import re
from bisect import bisect_right
from contextlib import suppress
from itertools import islice

from recalld.base.errors import NotFound
from recalld.features.browsing.pages import find_file
from recalld.features.facts.references import split_lines
from recalld.features.history import changes
from recalld.features.history.recording import History, files_of
from recalld.features.history.splicing import topic_of
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, startup_files_of, startup_places
from recalld.protocol.browsing import (
    ClosestFact,
    FactFile,
    FactFiles,
    FindFact,
    ListFacts,
    ListPlaces,
    PlaceInfo,
    PlaceList,
    StoredFact,
)
from recalld.text.outline import Fact, Outline, is_item

MOST_CHANGES_READ = 1000

_LABELLED = re.compile(r"[*_]*[^\W\d]\w*(?: \w+){0,2}[*_]*:[*_]* ")
"""Such a line stands alone, as in `Name: Dana` above `Town: Leeds`."""


def list_places(places: Places, request: ListPlaces) -> PlaceList:
    found = []
    with suppress(NotFound):
        found.append(places.find())
    found += [*places.renewed().watched(), *places.shared_by_groups()[:1]]
    return PlaceList(list({each.dir: each for each in map(_describe, found)}.values()))


def list_facts(places: Places, request: ListFacts) -> FactFiles:
    warnings: list[str] = []
    loading = startup_places(places.find(request.dir))
    files = [_with_facts(file) for place in loading for file in startup_files_of(place, warnings)]
    return FactFiles(files, warnings)


def find_fact(places: Places, history: History, request: FindFact) -> ClosestFact:
    """Only the history says what a fact became: a neighbour that looks like it is another fact."""
    ref, lines = split_lines(request.ref)
    found = find_file(places.index, ref)
    place, relative = places.holding(found.scoped.collection, found.scoped.root, found.file.path)
    file = StartupFile(place, relative, Outline(place.read_when_saved(relative)))
    facts = sorted(_stored_facts(file), key=lambda f: abs(f.line - 1 - (lines or [0])[0]))
    alike = [fact for fact in facts if request.topic in (None, fact.topic)]
    now = next((fact for fact in alike if fact.text == request.text), None)
    if now is None and place.is_writable:
        # With no fact left under its topic, a heading may have been renamed.
        among = alike or facts
        wordings = _later_wordings(history, file, request.text, _lines_of(alike))
        now = next((fact for fact in among if wordings & _lines_of([fact])), None)
    if now is None:
        return ClosestFact(place.uri(relative), None)
    line = place.quote(relative, now.line, now.text)
    return ClosestFact(line.file, line, now.nested, now.topic)


def _later_wordings(history: History, file: StartupFile, text: str, current: set[str]) -> set[str]:
    """Of the fact or, for a paragraph, of each of its lines. One that was removed has none."""
    history.catch_up_file(file.place, file.relative, wait=True)
    with history.transaction() as db:
        known = files_of(db, file.place).get(file.relative)
        latest = list(islice(changes.newest(db, [known] if known else []), MOST_CHANGES_READ))
    found: set[str] = set()
    for part in {text, *text.split("\n")}:
        wording: str | None = part
        ends = (n for n, e in enumerate(latest) if part in (e.entry.before, e.entry.after))
        for later in reversed(latest[: next(ends, -1) + 1]):
            if wording and wording not in current and later.entry.before == wording:
                wording = later.entry.after
        found.update([wording] if wording else [])
    return found


def _lines_of(facts: list[StoredFact]) -> set[str]:
    return {line for fact in facts for line in (fact.text, *fact.text.split("\n"))}


def _describe(place: Place) -> PlaceInfo:
    name = place.collection.name
    # A URI names a collection's root, and only the owner has places below one.
    is_inside = bool(place.prefix) and place.scope.host_paths
    return PlaceInfo(
        f"{name}/{place.prefix}".rstrip("/"),
        str(place.root) if is_inside else f"qmd://{name}",
        place.layout.name,
        place.group,
        place.is_writable,
        place.collection.project,
    )


def _with_facts(file: StartupFile) -> FactFile:
    place = file.place
    named = place.uri(file.relative), place.shown(file.relative)
    facts = _stored_facts(file)
    return FactFile(*named, file.outline.contract, place.is_writable, file.is_private, facts)


def _stored_facts(file: StartupFile) -> list[StoredFact]:
    outline, headings = file.outline, file.outline.headings
    starts = [heading.start for heading in headings]
    titles = ["", *("" if h.level == 1 and h is headings[0] else h.title for h in headings)]
    ends = {lead.start: f.end for f in outline.facts for lead in outline.leads[f.start]}
    return [
        StoredFact(
            fact.text,
            fact.start + 1,
            titles[bisect_right(starts, fact.start)],
            topic_of(outline, fact.start),
            "\n".join(outline.lines[fact.end : ends.get(fact.start, 0)])
            * is_item(outline.lines[fact.start]),
        )
        for fact in _unwrapped(outline, file.facts)
    ]


def _unwrapped(outline: Outline, facts: list[Fact]) -> list[Fact]:
    """Each line of a paragraph is a fact to the history, but nobody wants half a sentence."""
    whole: list[Fact] = []
    for fact in facts:
        last = whole[-1] if whole and whole[-1].end == fact.start else None
        lines = (outline.lines[each.start] for each in (last or fact, fact))
        is_prose = not any(is_item(line) or line.lstrip().startswith("|") for line in lines)
        if last and is_prose and not _LABELLED.match(fact.text):
            whole[-1] = Fact(last.start, fact.end, f"{last.text}\n{fact.text}")
        else:
            whole.append(fact)
    return whole
