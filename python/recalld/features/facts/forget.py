"""Removing lines that still say what the caller thinks they say."""

from recalld.base import _core
from recalld.base.errors import Conflict, InvalidRequest
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.features.facts import references, renames
from recalld.features.facts.inputs import checked_text
from recalld.features.history import splicing
from recalld.features.history.changes import StoredChange
from recalld.features.history.eraser import Eraser
from recalld.features.history.recording import Edit, History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.find import Search
from recalld.protocol.memory import LONGEST_LOG_ENTRY, Forget, Forgotten, Line
from recalld.text.outline import Outline, comparable, without_marker

MOST_COPIES = 20
MOST_LINES = 200


def forget(places: Places, history: History, request: Forget) -> Forgotten:
    text = text_to_forget(request)
    name, within = references.split_lines(request.ref)
    place, relative = references.locate(places, request.dir, name)
    reply = remove(history, place, relative, text, within)
    places.keep(place)
    reply.copies = copies(places.index.with_scope(place.scope), text)
    return reply


def text_to_forget(request: Forget) -> str:
    text = checked_text(request.text, "text to forget", LONGEST_LOG_ENTRY).strip()
    if text.count("\n") >= MOST_LINES:
        raise InvalidRequest(f"forget takes at most {MOST_LINES} lines at once; edit the file")
    return text


def remove(
    history: History,
    place: Place,
    relative: str,
    text: str,
    within: range | None,
) -> Forgotten:
    def change(old: str) -> Edit:
        outline = Outline(old)
        span = splicing.only_span(outline, text, within, place.shown(relative), "removed")
        return removing(place, relative, outline, span)._replace(is_forget=True)

    (stored,) = history.edit(place, relative, change)
    lines = stored.entry.removal.lines if stored.entry.removal else []
    named = place.uri(relative), place.shown(relative)
    return Forgotten(*named, stored.entry.line, stored.id, "\n".join(lines))


def removing(place: Place, relative: str, outline: Outline, span: splicing.Span) -> Edit:
    if splicing.would_move_items(outline, *span):
        raise Conflict(
            f"Nothing removed: the items nested in {place.shown(relative)}:{span[0] + 1} would then"
            " belong to the item above; give their lines as well, or remove them first"
        )
    said = splicing.text_of(outline, *span)
    text, removal = splicing.removed(outline, *span)
    removal.file = renames.fingerprint(place, relative, text, removal.start - len(removal.before))
    removal.copies = sum(
        fact.text == said and fact.start != removal.start for fact in outline.facts
    )
    return Edit(text, StoredChange(said, None, removal.start + 1, removal))


def copies(index: ScopedIndex, text: str) -> list[Line]:
    """Lines that hold every word of it, or on which it starts, in all that the caller can read."""
    wanted = comparable(text)[:2000]
    terms = set(_core.terms(wanted))
    if not terms:
        return []
    everywhere = list(index.scope.readable)
    request = Search(wanted, "keyword", limit=100, collections=everywhere, passages=True)
    request.literal = True
    copies, wrapped = {}, Eraser(text[:2000]).pattern
    for hit in search(index, request).hits:
        starts = {hit.text.count("\n", 0, found.start()) for found in wrapped.finditer(hit.text)}
        for offset, line in enumerate(hit.text.split("\n")):
            if offset in starts or terms <= set(_core.terms(line)):
                number = hit.start_line + offset
                copies[hit.file, number] = Line(without_marker(line), hit.file, hit.path, number)
    return list(copies.values())[:MOST_COPIES]
