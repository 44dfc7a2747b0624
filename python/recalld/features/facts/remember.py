"""Adding a fact to the right file and section, once."""

from typing import NamedTuple

from recalld.engine.access.nanoclaw import MEMORY_PLACEHOLDER
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.facts import contracts, settlements
from recalld.features.facts.inputs import generated_error
from recalld.features.facts.related_facts import related_facts
from recalld.features.history import splicing
from recalld.features.history.recording import History
from recalld.features.places.layouts import KEY_HEADING, NANOCLAW_2_LATER, is_generated
from recalld.features.places.place import Place
from recalld.features.places.starter_files import long_term_starter
from recalld.features.places.startup_files import (
    FACTS_HEADING,
    PENDING_HEADING,
    StartupFile,
    load,
    long_term_file,
    settled_facts,
    startup_files_of,
    startup_places,
)
from recalld.protocol.memory import Line, Remembered
from recalld.text.outline import Fact, Outline, as_item, has_dates_of, parsed, without_stamp

MOST_COMPARED = 5000


class Added(NamedTuple):
    line: int
    is_new: bool
    id: str | None = None
    """Of the change in the history."""


def remember_fact(
    index: ScopedIndex,
    history: History,
    place: Place,
    text: str,
    relative: str | None,
    section: str | None,
) -> Remembered:
    own = startup_files_of(place)
    others = [f for each in startup_places(place) if each != place for f in startup_files_of(each)]
    reason = None
    if relative is None:
        if section is None and (repeat := _find_repeat(text, own)):
            return Remembered(repeat.file, repeat.path, repeat.line, added=False)
        relative, reason = choose_file(index, place, text, own, section)
    line, is_new, change = add_fact(history, place, relative, text, section)
    done = Remembered(place.uri(relative), place.shown(relative), line, is_new, reason, id=change)
    target = load(place, relative)
    files = [*others, *(file for file in own if file.relative != relative), target]
    known = [(f, x) for f in files for x in f.facts if f is not target or x.start + 1 != line]
    _add_hints(index, done, place, text, section, known[-MOST_COMPARED:])
    return done


def choose_file(
    index: ScopedIndex,
    place: Place,
    text: str,
    files: list[StartupFile],
    section: str | None = None,
) -> tuple[str, str | None]:
    """The file for a fact, and the reason if there was a choice."""
    if not any(file.outline.contract and not file.is_long_term for file in files):
        return long_term_file(place), None
    holders = [file for file in files if section and file.outline.heading(section)]
    if len(holders) == 1:
        return holders[0].relative, "it has that section"
    if choice := contracts.choose(index.models.current, text, holders or files):
        return choice.file.relative, choice.reason
    return long_term_file(place), "no contract clearly fits"


def add_fact(
    history: History, place: Place, relative: str, text: str, section: str | None = None
) -> Added:
    added = Added(0, False)

    def change(old: str) -> str:
        nonlocal added
        new, added = with_fact(place, relative, text, section, old)
        return new

    stored = history.edit(place, relative, change)
    return added._replace(id=stored[-1].id if stored else None)


def with_fact(
    place: Place, relative: str, text: str, section: str | None, old: str
) -> tuple[str, Added]:
    """The file's text `old`, with the fact unless it has that already."""
    if is_generated(old):
        raise generated_error(place, relative)
    is_long_term = relative.casefold() == place.layout.long_term.casefold()
    current = old or (long_term_starter(place.layout) if is_long_term else "")
    if place.layout is NANOCLAW_2_LATER and is_long_term and section is None:
        current = MEMORY_PLACEHOLDER.sub("", current, count=1)
    outline = parsed(current)
    if repeat := _repeat_in(outline, text, section):
        return old, Added(repeat.start + 1, False)
    heading = section or _usual_section(StartupFile(place, relative, outline))
    is_episodic = heading == KEY_HEADING or outline.fields.get("type", "").lower() == "episodic"
    is_dated = is_episodic and text == without_stamp(text)
    new, line = _inserted(
        outline, as_item(f"{place.today()}: {text}" if is_dated else text), heading
    )
    return new, Added(line, True)


def _add_hints(
    index: ScopedIndex,
    done: Remembered,
    place: Place,
    text: str,
    section: str | None,
    known: list[tuple[StartupFile, Fact]],
) -> None:
    stored = [fact.text for _, fact in known]
    related = related_facts(index.models.current, text, stored, index.reranker)
    for number in related.nearest:
        file, fact = known[number]
        quoted = file.place.quote(file.relative, fact.start + 1, fact.text)
        under = splicing.own_section(file.outline, fact.start)
        is_elsewhere = (
            section and under and file.outline.heading(section) != file.outline.heading(under)
        )
        if number in related.outdated and file.place.is_writable and not is_elsewhere:
            done.outdated.append(quoted)
            done.settlements.append(settlements.replacing(file, fact, text))
        done.similar.append(quoted)


def _find_repeat(text: str, files: list[StartupFile]) -> Line | None:
    for file in files:
        if fact := _repeat_in(file.outline, text, None):
            return file.place.quote(file.relative, fact.start + 1, fact.text)
    return None


def _repeat_in(outline: Outline, text: str, section: str | None) -> Fact | None:
    """Under another heading than the one asked for, the same words may mean something else."""
    within = range(len(outline.lines))
    if section is not None:
        heading = outline.heading(section)
        within = range(heading.start, outline.end_of(heading)) if heading else range(0)
    # The same event on another day is news.
    starts = {start for start in outline.starts_of(text) if start in within}
    for fact in settled_facts(outline) if starts else ():
        end = outline.extent(fact.start, text) if fact.start in starts else None
        if end and has_dates_of("\n".join(outline.lines[fact.start : end]), text):
            return fact
    return None


def _usual_section(file: StartupFile) -> str | None:
    """At the very end of a file with sections, a fact would seem to belong to the last one."""
    outline, usual = file.outline, file.place.layout.facts_heading
    if usual and file.is_long_term and outline.heading(usual):
        return usual
    return FACTS_HEADING if any(heading.level > 1 for heading in outline.headings) else None


def _inserted(outline: Outline, item: list[str], section: str | None) -> tuple[str, int]:
    if section is None:
        return outline.with_item(len(outline.lines), item)
    if heading := outline.heading(section):
        return outline.with_item(outline.end_of(heading, with_subsections=False), item)
    pending = outline.heading(PENDING_HEADING)
    at = pending.start if pending else len(outline.lines)
    text, line = outline.with_lines(at, [f"## {section.lstrip('# ')}", "", *item])
    return text, line + 2
