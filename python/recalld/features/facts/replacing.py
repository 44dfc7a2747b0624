"""Swapping a fact for a new one, in its place and in one write."""

from functools import partial

from recalld.base.errors import Conflict
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.facts import forget, renames, superseded
from recalld.features.facts.inputs import generated_error
from recalld.features.facts.similarity import NEAR, similarity
from recalld.features.history import splicing
from recalld.features.history.changes import StoredChange
from recalld.features.history.recording import Edit, History, Step
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place
from recalld.features.places.startup_files import (
    StartupFile,
    settled_facts,
    startup_files_of,
)
from recalld.protocol.memory import Remembered
from recalld.text.outline import Outline, comparable

_QUOTED = 300
_WORTH_SUGGESTING = 0.7 * NEAR


def says(place: Place, fact: str) -> bool:
    return any(_facts_saying(file.outline, fact) for file in startup_files_of(place))


def file_saying(index: ScopedIndex, place: Place, old: str, done: str = "replaced") -> str:
    """The one loaded file that holds the fact."""
    files = startup_files_of(place)
    found = [(f, start) for f in files for start, _ in _facts_saying(f.outline, old)]
    if len(found) > 1:
        where = ", ".join(f"{place.shown(f.relative)}:{start + 1}" for f, start in found[:10])
        raise Conflict(f"Nothing {done}: that is in {where}; name one with --to FILE:LINE")
    if not found:
        raise _missing(index, place, files, old, done)
    return found[0][0].relative


def replace_fact(
    index: ScopedIndex,
    history: History,
    place: Place,
    relative: str,
    within: range | None,
    old: str,
    new: str,
) -> Remembered:
    shown = place.shown(relative)
    done = Remembered(place.uri(relative), shown, 0, added=False)

    def change(text: str) -> str | Edit:
        if is_generated(text):
            raise generated_error(place, relative)
        outline = Outline(text)
        spans = _facts_saying(outline, old)
        if not spans and within is None:
            raise _missing(index, place, [StartupFile(place, relative, outline)], old)
        if len(spans) != 1 or within is not None:
            spans = [splicing.only_span(outline, old, within, shown, "replaced")]
        ((start, end),) = spans
        lines = splicing.reworded(outline, start, end, new)
        done.line, done.added = start + 1, lines != outline.lines[start:end]
        if not done.added:
            return text
        made = swapped(place, relative, outline, (start, end), lines)
        done.replaced, done.line = made.entry.before, made.entry.line
        return made

    steps = [Step(relative, change)]
    change(place.read_when_saved(relative))
    for file in startup_files_of(place) if done.added else ():
        if file.relative != relative and _twin(file.outline, None, new):
            steps.append(Step(file.relative, partial(_without_twin, place, file.relative, new)))
    if done.replaced:
        steps += superseded.after_replacing(index, place, done.replaced, new)
    done.id = next((each.id for each in history.edit_together(place, steps)), None)
    return done


def _without_twin(place: Place, relative: str, fact: str, text: str) -> str | Edit:
    twin = _twin(outline := Outline(text), None, fact)
    return forget.removing(place, relative, outline, twin) if twin else text


def swapped(
    place: Place, relative: str, outline: Outline, span: splicing.Span, lines: list[str]
) -> Edit:
    """After a hint, the new fact is in the file already. It then moves to the old one's place."""
    start, end = span
    after = splicing.text_of(Outline("\n".join(lines)), 0, len(lines))
    removal = splicing.removal_of(outline, start, end)
    entry = StoredChange(splicing.text_of(outline, start, end), after, start + 1, removal)
    text = outline.spliced(start, end, lines)
    if twin := _twin(outline, start, after):
        shift = len(lines) - (end - start) if twin[0] > start else 0
        text, gone = splicing.removed(Outline(text), twin[0] + shift, twin[1] + shift)
        entry.twin = gone
        entry.line -= len([*gone.before, *gone.lines, *gone.after]) * (twin[0] < start)
    removal.file = renames.fingerprint(place, relative, text, start)
    return Edit(text, entry)


def _facts_saying(outline: Outline, text: str) -> list[splicing.Span]:
    starts = {fact.start for fact in settled_facts(outline)}
    return [span for span in splicing.spans_saying(outline, text) if span[0] in starts]


def _twin(outline: Outline, start: int | None, text: str) -> splicing.Span | None:
    """The same fact again, with nothing nested in it."""
    own = "" if start is None else splicing.topic_of(outline, start)
    leading = {lead.start for leads in outline.leads.values() for lead in leads}
    for span in _facts_saying(outline, text):
        if span[0] not in {start, *leading} and splicing.topic_of(outline, span[0]) in (own, ""):
            return span
    return None


def _missing(
    index: ScopedIndex, place: Place, files: list[StartupFile], old: str, done: str = "replaced"
) -> Conflict:
    known = [(file, fact) for file in files for fact in file.facts]
    (scores,) = similarity(index.models.current, [old], [fact.text for _, fact in known])
    wanted = comparable(old)
    scores = scores + [2 * NEAR * (wanted in comparable(fact.text)) for _, fact in known]
    problem = f"Nothing {done}: no fact says {old[:_QUOTED]!r}"
    if not known or scores.max() < _WORTH_SUGGESTING:
        return Conflict(f"{problem}; give its whole text, and --to FILE if that is not loaded")
    file, fact = known[scores.argmax()]
    where = f"{place.shown(file.relative)}:{fact.start + 1}"
    return Conflict(f"{problem}. The closest is {fact.text[:_QUOTED]!r} ({where})")
