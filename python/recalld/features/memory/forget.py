"""Removing lines that still say what the caller thinks they say, and putting them back."""

import re
import secrets
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import Struct

from recalld.base import _core
from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.engine.search.lookup import Lookup
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.memory import ages, renames
from recalld.features.memory.fact_dates import has_dates_of
from recalld.features.memory.inputs import (
    checked_text,
    existing_file,
    indexable,
    possible_files,
    single_line,
)
from recalld.features.memory.records import Records
from recalld.features.memory.remember import FACTS_HEADING
from recalld.features.memory.startup_files import load
from recalld.features.places.finder import Places
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place
from recalld.protocol.find import Search
from recalld.protocol.memory import LONGEST_LOG_ENTRY, Forget, Forgotten, Line, UndoForget
from recalld.text.outline import Outline, comparable, without_marker

MOST_UNDOABLE = 100
MOST_COPIES = 20
MOST_LINES = 200

_LINES = re.compile(r"(.+?):(\d{1,9})(?:([:-])(\d{1,9}))?")


class _Removal(Struct):
    id: str
    root: str
    prefix: str
    relative: str
    start: int = 0
    lines: list[str] = []
    above: str | None = None
    was_unterminated: bool = False
    before: list[str] = []
    after: list[str] = []
    """With `before`, the heading and the blank lines of a section that went with its last fact."""
    file: renames.Fingerprint | None = None


def forget(places: Places, request: Forget) -> Forgotten:
    text = checked_text(request.text, "text to forget", LONGEST_LOG_ENTRY).strip()
    if text.count("\n") >= MOST_LINES:
        raise InvalidRequest(f"forget takes at most {MOST_LINES} lines at once; edit the file")
    name, within = _split_ref(request.ref)
    place, relative = _locate(places, request.dir, name)
    place.require_writable()
    ages.note_before_writing(load(place, relative))
    removal = _Removal(secrets.token_hex(3), str(place.source.root), place.prefix, relative)

    def change(old: str) -> str:
        outline = Outline(old)
        start, end = _lines_saying(outline, text, within, place.shown(relative))
        removal.start, removal.lines = start, outline.lines[start:end]
        first, last = _with_emptied_section(outline, start, end)
        removal.before, removal.after = outline.lines[first:start], outline.lines[end:last]
        removal.above = outline.lines[first - 1] if first else None
        removal.was_unterminated = last == len(outline.lines) and not old.endswith("\n")
        return outline.spliced(first, last, [])

    place.edit(relative, change)
    removal.file = renames.fingerprint(place, relative, removal.start - len(removal.before))
    _removals(places).update(lambda earlier: [*earlier, removal])
    places.keep(place)
    reply = _reply(place, removal)
    reply.copies = _copies(place.index, text)
    return reply


def undo(places: Places, request: UndoForget) -> Forgotten:
    """Reads, edits and writes the list under one lock, so that two at once restore it once."""
    wanted, replies = request.id, []

    def restore(removals: list[_Removal]) -> list[_Removal]:
        for removal in reversed(removals):
            if wanted in (None, removal.id) and (place := _place_holding(places, removal)):
                if removal.file:
                    removal.relative = renames.current_name(place, removal.relative, removal.file)
                place.edit(removal.relative, partial(_restored, removal))
                replies.append(_reply(place, removal))
                return [other for other in removals if other is not removal]
        raise NotFound(f"Nothing to undo under the id {wanted}" if wanted else "Nothing to undo")

    _removals(places).update(restore)
    return replies[0]


def _removals(places: Places) -> Records[_Removal]:
    name = "owner" if places.scope.group is None else f"group-{places.scope.group}"
    file = places.registry.instance.data_dir / "forgotten" / f"{name}.json"
    return Records(file, _Removal, MOST_UNDOABLE)


def _reply(place: Place, removal: _Removal) -> Forgotten:
    named = place.uri(removal.relative), place.shown(removal.relative)
    return Forgotten(*named, removal.start + 1, removal.id, "\n".join(removal.lines))


def _split_ref(ref: str) -> tuple[str, range | None]:
    found = _LINES.fullmatch(ref)
    if found is None:
        return ref, None
    start = int(found[2]) - 1
    end = start + 1 if not found[3] else int(found[4]) + (start if found[3] == ":" else 0)
    if start < 0 or end <= start:
        raise InvalidRequest(f"No lines in {ref}; write FILE:LINE, FILE:LINE:COUNT or FILE:FROM-TO")
    return found[1], range(start, end)


def _locate(places: Places, directory: str | None, name: str) -> tuple[Place, str]:
    """A name within the current place comes first; else whatever `get` would find."""
    if directory is not None or not name.startswith(("/", "~", "qmd:", "#")):
        with suppress(*(() if directory else (NotFound,))):
            place = places.find(directory)
            places = replace(places, index=place.index)
            with suppress(InvalidRequest):
                if relative := _file_within(place, name):
                    return place, relative
    lookup = Lookup(places.index)
    found = lookup.find(name)
    if found is None:
        raise lookup.not_found(name)
    return places.plain(found.target.collection, found.target.source), found.file.path


def _file_within(place: Place, name: str) -> str | None:
    """A file that is being saved may be missing for a moment, and another place's would win."""
    relative = existing_file(place, name)
    if relative is None:
        for path in possible_files(place, name):
            place.read_when_saved(path)
        relative = existing_file(place, name)
    if relative is None or indexable(place, relative) != relative:
        return None
    return None if is_generated(place.read_when_saved(relative)) else relative


def _place_holding(places: Places, removal: _Removal) -> Place | None:
    for collection in places.scope.readable.values():
        for source in collection.sources:
            if str(source.root) == removal.root:
                return places.plain(collection, source, removal.prefix)
    return None


def _lines_saying(outline: Outline, text: str, within: range | None, shown: str) -> tuple[int, int]:
    """The whole of a line or item must match: one that has grown may hold other facts."""
    starts = (number for number, line in enumerate(outline.lines) if line.strip())
    alike = [(start, end) for start in starts if (end := outline.extent(start, text))]
    spans = [span for span in alike if has_dates_of("\n".join(outline.lines[slice(*span)]), text)]
    chosen = [span for span in spans if within is None or span[0] in within]
    if len(chosen) == 1:
        return chosen[0]
    numbers = ", ".join(str(start + 1) for start, _ in (chosen or spans)[:10])
    if chosen:
        raise Conflict(f"{shown} says that on lines {numbers}; name one, as FILE:LINE")
    if spans:
        raise Conflict(f"Nothing removed: that is now on line {numbers} of {shown}")
    wanted = comparable(text)
    partly = (n for n, line in enumerate(outline.lines) if wanted in comparable(line))
    number = within.start if within else next(partly, len(outline.lines))
    if number >= len(outline.lines):
        raise Conflict(f"Nothing removed: {shown} does not say that")
    now = single_line(outline.lines[number])[:300]
    raise Conflict(f"Nothing removed: {shown}:{number + 1} says {now!r}; give its whole text")


def _with_emptied_section(outline: Outline, start: int, end: int) -> tuple[int, int]:
    """`remember` adds the Facts heading with the first fact, so it goes with the last."""
    heading = outline.heading(FACTS_HEADING)
    if heading is None or heading.level != 2:
        return start, end
    first, last = heading.start, outline.end_of(heading)
    others = (*outline.lines[heading.body : start], *outline.lines[end:last])
    if not first < start < end <= last or "".join(others).strip():
        return start, end
    is_last_and_apart = (
        last == len(outline.lines) and first and not outline.lines[first - 1].strip()
    )
    return first - 1 if is_last_and_apart else first, last


def _restored(removal: _Removal, old: str) -> str:
    """Below the line that was above it, wherever that has moved."""
    outline = Outline(old)
    if removal.before and (heading := outline.heading(FACTS_HEADING)):
        text, line = outline.with_item(
            outline.end_of(heading, with_subsections=False), removal.lines
        )
        removal.start = line - 1
        return text
    below = [n + 1 for n, line in enumerate(outline.lines) if line == removal.above]
    usual = max(0, min(removal.start - len(removal.before), len(outline.lines)))
    at = min(below, key=lambda n: abs(n - usual), default=usual)
    if removal.before:  # A heading must not take over the lines that follow it now.
        at = next((each.start for each in outline.headings if each.start >= at), len(outline.lines))
    removal.start = at + len(removal.before)
    text = outline.spliced(at, at, [*removal.before, *removal.lines, *removal.after])
    is_last = at == len(outline.lines)
    return text[:-1] if is_last and removal.was_unterminated else text


def _copies(index: ScopedIndex, text: str) -> list[Line]:
    """Lines that hold every word of it, in all that the caller can read."""
    wanted = comparable(text)[:2000]
    terms = set(_core.terms(wanted))
    if not terms:
        return []
    everywhere = list(index.scope.readable)
    request = Search(wanted, "keyword", limit=100, collections=everywhere, passages=True)
    request.literal = True
    copies = {
        (hit.file, number): Line(without_marker(line), hit.file, hit.path, number)
        for hit in search(index, request).hits
        for number, line in enumerate(hit.text.split("\n"), hit.start_line)
        if terms <= set(_core.terms(line))
    }
    return list(copies.values())[:MOST_COPIES]
