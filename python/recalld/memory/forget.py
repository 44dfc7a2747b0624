"""Removing lines that still say what the caller thinks they say, and putting them back."""

import re
import secrets
from contextlib import suppress
from functools import partial

from msgspec import Struct

from recalld import _core
from recalld.api.call import Call
from recalld.errors import Conflict, InvalidRequest, NotFound
from recalld.memory import ages, renames
from recalld.memory.fact_dates import has_dates_of
from recalld.memory.inputs import existing_file, indexable, possible_files, single_line
from recalld.memory.layouts import PLAIN, is_generated
from recalld.memory.loaded import load
from recalld.memory.page import Page, comparable, without_marker
from recalld.memory.place import Place
from recalld.memory.places import find_place, keep
from recalld.memory.records import Records
from recalld.memory.remember import FACTS_HEADING
from recalld.protocol.find import Search
from recalld.protocol.memory import Forgotten, Line
from recalld.search.lookup import Lookup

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


def forget(call: Call, directory: str | None, ref: str, text: str) -> Forgotten:
    if text.count("\n") >= MOST_LINES:
        raise InvalidRequest(f"forget takes at most {MOST_LINES} lines at once; edit the file")
    name, within = _split_ref(ref)
    place, relative = _locate(call, directory, name)
    place.require_writable()
    ages.note_before_writing(load(place, relative))
    removal = _Removal(secrets.token_hex(3), str(place.source.root), place.prefix, relative)

    def change(old: str) -> str:
        page = Page(old)
        start, end = _lines_saying(page, text, within, place.shown(relative))
        removal.start, removal.lines = start, page.lines[start:end]
        first, last = _with_emptied_section(page, start, end)
        removal.before, removal.after = page.lines[first:start], page.lines[end:last]
        removal.above = page.lines[first - 1] if first else None
        removal.was_unterminated = last == len(page.lines) and not old.endswith("\n")
        return page.spliced(first, last, [])

    place.edit(relative, change)
    removal.file = renames.fingerprint(place, relative, removal.start - len(removal.before))
    _removals(call).update(lambda earlier: [*earlier, removal])
    keep(place)
    reply = _reply(place, removal)
    reply.copies = _copies(place.call, text)
    return reply


def undo(call: Call, wanted: str | None) -> Forgotten:
    """Reads, edits and writes the list under one lock, so that two at once restore it once."""
    replies = []

    def restore(removals: list[_Removal]) -> list[_Removal]:
        for removal in reversed(removals):
            if wanted in (None, removal.id) and (place := _place_holding(call, removal)):
                if removal.file:
                    removal.relative = renames.current_name(place, removal.relative, removal.file)
                place.edit(removal.relative, partial(_restored, removal))
                replies.append(_reply(place, removal))
                return [other for other in removals if other is not removal]
        raise NotFound(f"Nothing to undo under the id {wanted}" if wanted else "Nothing to undo")

    _removals(call).update(restore)
    return replies[0]


def _removals(call: Call) -> Records[_Removal]:
    name = "owner" if call.scope.group is None else f"group-{call.scope.group}"
    file = call.service.instance.data_dir / "forgotten" / f"{name}.json"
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


def _locate(call: Call, directory: str | None, name: str) -> tuple[Place, str]:
    """A name within the current place comes first; else whatever `get` would find."""
    if directory is not None or not name.startswith(("/", "~", "qmd:", "#")):
        with suppress(*(() if directory else (NotFound,))):
            place = find_place(call, directory)
            call = place.call
            with suppress(InvalidRequest):
                if relative := _file_within(place, name):
                    return place, relative
    lookup = Lookup(call)
    found = lookup.find(name)
    if found is None:
        raise lookup.not_found(name)
    return Place(call, PLAIN, found.target.collection, found.target.source), found.file.path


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


def _place_holding(call: Call, removal: _Removal) -> Place | None:
    for collection in call.scope.readable.values():
        for source in collection.sources:
            if str(source.root) == removal.root:
                return Place(call, PLAIN, collection, source, removal.prefix)
    return None


def _lines_saying(page: Page, text: str, within: range | None, shown: str) -> tuple[int, int]:
    """The whole of a line or item must match: one that has grown may hold other facts."""
    starts = (number for number, line in enumerate(page.lines) if line.strip())
    alike = [(start, end) for start in starts if (end := page.extent(start, text))]
    spans = [span for span in alike if has_dates_of("\n".join(page.lines[slice(*span)]), text)]
    chosen = [span for span in spans if within is None or span[0] in within]
    if len(chosen) == 1:
        return chosen[0]
    numbers = ", ".join(str(start + 1) for start, _ in (chosen or spans)[:10])
    if chosen:
        raise Conflict(f"{shown} says that on lines {numbers}; name one, as FILE:LINE")
    if spans:
        raise Conflict(f"Nothing removed: that is now on line {numbers} of {shown}")
    wanted = comparable(text)
    partly = (n for n, line in enumerate(page.lines) if wanted in comparable(line))
    number = within.start if within else next(partly, len(page.lines))
    if number >= len(page.lines):
        raise Conflict(f"Nothing removed: {shown} does not say that")
    now = single_line(page.lines[number])[:300]
    raise Conflict(f"Nothing removed: {shown}:{number + 1} says {now!r}; give its whole text")


def _with_emptied_section(page: Page, start: int, end: int) -> tuple[int, int]:
    """`remember` adds the Facts heading with the first fact, so it goes with the last."""
    heading = page.heading(FACTS_HEADING)
    if heading is None or heading.level != 2:
        return start, end
    first, last = heading.start, page.end_of(heading)
    others = (*page.lines[heading.body : start], *page.lines[end:last])
    if not first < start < end <= last or "".join(others).strip():
        return start, end
    is_last_and_apart = last == len(page.lines) and first and not page.lines[first - 1].strip()
    return first - 1 if is_last_and_apart else first, last


def _restored(removal: _Removal, old: str) -> str:
    """Below the line that was above it, wherever that has moved."""
    page = Page(old)
    if removal.before and (heading := page.heading(FACTS_HEADING)):
        text, line = page.with_item(page.end_of(heading, with_subsections=False), removal.lines)
        removal.start = line - 1
        return text
    below = [n + 1 for n, line in enumerate(page.lines) if line == removal.above]
    usual = max(0, min(removal.start - len(removal.before), len(page.lines)))
    at = min(below, key=lambda n: abs(n - usual), default=usual)
    if removal.before:  # A heading must not take over the lines that follow it now.
        at = next((each.start for each in page.headings if each.start >= at), len(page.lines))
    removal.start = at + len(removal.before)
    text = page.spliced(at, at, [*removal.before, *removal.lines, *removal.after])
    is_last = at == len(page.lines)
    return text[:-1] if is_last and removal.was_unterminated else text


def _copies(call: Call, text: str) -> list[Line]:
    """Lines that hold every word of it, in all that the caller can read."""
    wanted = comparable(text)[:2000]
    terms = set(_core.terms(wanted))
    if not terms:
        return []
    everywhere = list(call.scope.readable)
    search = Search(wanted, "keyword", limit=100, collections=everywhere, passages=True)
    search.literal = True
    copies = {
        (hit.file, number): Line(without_marker(line), hit.file, hit.path, number)
        for hit in call.run(search).hits
        for number, line in enumerate(hit.text.split("\n"), hit.start_line)
        if terms <= set(_core.terms(line))
    }
    return list(copies.values())[:MOST_COPIES]
