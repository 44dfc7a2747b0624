"""Answers `GetLinks`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from recalld.base import _core
from recalld.base.decoding import decode
from recalld.engine.search.documents import locate, read_bytes
from recalld.engine.search.lookup import Found, Lookup
from recalld.engine.search.note_names import NoteNames, names_of
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot
from recalld.protocol.find import MOST_RESULTS, GetLinks, Link, Links

LONGEST_TEXT = 300

_NOT_A_NOTE = re.compile(r"/$|\.(?!md$|markdown$)[a-z][a-z0-9]{1,5}$", re.IGNORECASE)


def get_links(index: ScopedIndex, request: GetLinks) -> Links:
    note = locate(Lookup(index), request.ref).found
    # As in a vault, a link never leaves its collection.
    roots, warnings = index.complete_roots([note.scoped.collection])
    both = _outgoing(note, roots), _incoming(note, roots)
    outgoing, incoming = (list(islice(links, MOST_RESULTS + 1)) for links in both)
    if max(len(outgoing), len(incoming)) > MOST_RESULTS:
        warnings.append(f"Only the first {MOST_RESULTS} links in each direction are listed")
    title = note.file.title
    return Links(note.uri, title, outgoing[:MOST_RESULTS], incoming[:MOST_RESULTS], warnings)


def _outgoing(note: Found, roots: list[ScopedRoot]) -> Iterator[Link]:
    text = decode(read_bytes(note))
    links, lines = _core.links(text), text.split("\n")
    names = NoteNames(roots, list({link.target for link in links}))
    for link in links:
        other = names.linked(note, link)
        # A picture or a folder is not indexed, which does not make it missing.
        if other or not _NOT_A_NOTE.search(link.target):
            yield _describe(link, lines, other)


def _incoming(note: Found, roots: list[ScopedRoot]) -> Iterator[Link]:
    """The index knows which files link to such a name. Each is read to see which note it means."""
    own_names = names_of(note.file)
    names = NoteNames(roots, own_names)
    for scoped in roots:
        for file in scoped.shard.files_linking_to(own_names):
            origin, text = Found(scoped, file), ""
            if origin.name != note.name:
                with suppress(FileNotFoundError):
                    text = decode(scoped.read(file.path))
            lines = text.split("\n")
            for link in _core.links(text):
                if (other := names.linked(origin, link)) and other.name == note.name:
                    yield _describe(link, lines, origin)


def _describe(link: _core.Link, lines: list[str], other: Found | None) -> Link:
    return Link(
        target=link.target,
        section=link.section,
        file=other.uri if other else None,
        title=other.file.title if other else None,
        line=link.line,
        text=lines[link.line - 1][: 2 * LONGEST_TEXT].strip()[:LONGEST_TEXT],
    )
