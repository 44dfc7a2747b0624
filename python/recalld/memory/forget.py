"""Removing lines that still say what the caller thinks they say, and putting them back."""

import re
import secrets
from contextlib import suppress
from functools import partial

from msgspec import Struct

from recalld import _core
from recalld.api.call import Call
from recalld.errors import Conflict, InvalidRequest, NotFound
from recalld.memory import ages
from recalld.memory.inputs import existing_file, single_line
from recalld.memory.layouts import PLAIN
from recalld.memory.loaded import load
from recalld.memory.page import Page, comparable, without_marker
from recalld.memory.place import Place
from recalld.memory.places import find_place
from recalld.memory.records import Records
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
        removal.above = page.lines[start - 1] if start else None
        removal.was_unterminated = end == len(page.lines) and not old.endswith("\n")
        return page.spliced(start, end, [])

    place.edit(relative, change)
    _removals(call).update(lambda earlier: [*earlier, removal])
    reply = _reply(place, removal)
    reply.copies = _copies(place.call, text)
    return reply


def undo(call: Call, wanted: str | None) -> Forgotten:
    """Reads, edits and writes the list under one lock, so that two at once restore it once."""
    replies = []

    def restore(removals: list[_Removal]) -> list[_Removal]:
        for removal in reversed(removals):
            if wanted in (None, removal.id) and (place := _place_holding(call, removal)):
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
                relative = existing_file(place, name)
                target = place.fresh_target()
                if relative and target and target.tracked.shard.file(place.prefix + relative):
                    return place, relative
    lookup = Lookup(call)
    found = lookup.find(name)
    if found is None:
        raise lookup.not_found(name)
    return Place(call, PLAIN, found.target.collection, found.target.source), found.file.path


def _place_holding(call: Call, removal: _Removal) -> Place | None:
    for collection in call.scope.readable.values():
        for source in collection.sources:
            if str(source.root) == removal.root:
                return Place(call, PLAIN, collection, source, removal.prefix)
    return None


def _lines_saying(page: Page, text: str, within: range | None, shown: str) -> tuple[int, int]:
    """The whole of a line or item must match: one that has grown may hold other facts."""
    starts = (number for number, line in enumerate(page.lines) if line.strip())
    spans = [(start, end) for start in starts if (end := page.extent(start, text))]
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


def _restored(removal: _Removal, old: str) -> str:
    """Below the line that was above it, wherever that has moved."""
    page = Page(old)
    below = [n + 1 for n, line in enumerate(page.lines) if line == removal.above]
    usual = min(removal.start, len(page.lines))
    removal.start = min(below, key=lambda n: abs(n - usual), default=usual)
    text = page.spliced(removal.start, removal.start, removal.lines)
    is_last = removal.start == len(page.lines)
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
