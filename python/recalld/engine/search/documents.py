"""`get`, `multi-get` and `ls`."""

import hashlib
import re
from typing import NamedTuple

from recalld.base import _core
from recalld.base.days import iso_day
from recalld.base.decoding import decode
from recalld.base.errors import InvalidRequest, NotFound, Unavailable
from recalld.engine.search.lookup import LONGEST_REFERENCE, Found, Lookup, is_list
from recalld.engine.search.note_names import NoteNames
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, split_uri
from recalld.protocol.find import (
    MOST_RESULTS,
    Document,
    Documents,
    FileEntry,
    Files,
    Get,
    ListFiles,
    MultiGet,
)
from recalld.text.sections import find_section

MOST_BYTES_AT_ONCE = 48 << 20
MOST_NAMES = 200
LONGEST_PATTERN = 65536

_LINES = re.compile(r"(.+?):(\d{1,9})(?:([:-])(\d{1,9}))?")
_WIKILINK = re.compile(r"!?\[\[(.+)\]\]")


class Location(NamedTuple):
    found: Found
    section: str | None = None
    start: int | None = None
    count_of_lines: int | None = None


def split_span(reference: str) -> tuple[str, int | None, int | None]:
    """The name, first line and count of `FILE:LINE`, `FILE:LINE:COUNT` or `FILE:FROM-TO`."""
    found = _LINES.fullmatch(reference)
    if found is None:
        return reference, None, None
    name, start, sign, last = found.groups()
    count = None if sign is None else int(last) - (int(start) - 1) * (sign == "-")
    return name, int(start), count and max(count, 0)


def locate(lookup: Lookup, reference: str) -> Location:
    """A file's own name wins over any other reading, since it may hold `:` or `#`."""
    if found := lookup.find_exactly(reference):
        return Location(found)
    name, start, count = split_span(reference)
    wikilink = _WIKILINK.fullmatch(name.strip())
    if not wikilink and (found := lookup.find(name)):
        return Location(found, None, start, count)
    link = _core.wikilink(wikilink[1] if wikilink else name)
    note, section = (link.target, link.section) if link else ("", None)
    names = NoteNames(lookup.roots, [reference, name, note])
    if found := names.only(reference):
        return Location(found)
    if found := names.only(name):
        return Location(found, None, start, count)
    if note and (found := lookup.find_exactly(note) or names.only(note) or lookup.find(note)):
        return Location(found, section, start, count)
    if excuse := lookup.why_left_out(name):
        raise NotFound(excuse)
    raise lookup.not_found(note if wikilink and note else reference)


def get(index: ScopedIndex, request: Get) -> Document:
    found, section, start, count = locate(Lookup(index), request.ref)
    start = start if request.from_line is None else request.from_line
    count = count if request.max_lines is None else request.max_lines
    return _read(index, found, max(start or 1, 1), count, section)


def multi_get(index: ScopedIndex, request: MultiGet) -> Documents:
    lookup = Lookup(index)
    if len(request.pattern) > LONGEST_PATTERN or request.pattern.count(",") >= MOST_NAMES:
        limits = f"{MOST_NAMES} names or globs, in {LONGEST_PATTERN} characters"
        raise InvalidRequest(f"multi-get takes at most {limits}")
    items = list(filter(None, map(str.strip, re.split(r",(?![^{]*\})", request.pattern))))
    if (
        len(items) > 1
        and len(request.pattern) <= LONGEST_REFERENCE
        and lookup.find(request.pattern)
    ):
        items = [request.pattern]  # One file, with a comma in its name.
    wanted: dict[str, Found] = {}
    errors, has_excuse = [], False
    for item in items:
        is_glob = any(special in item for special in "*?[{")
        exact = lookup.find(item)
        matches = [exact] if exact else lookup.glob(item) if is_glob else []
        wanted |= {found.name: found for found in matches}
        if not matches and (excuse := lookup.why_left_out(item)):
            errors.append(excuse)
            has_excuse = True
        elif not matches:
            errors.append(
                f"No files matched pattern: {item}" if is_glob else f"File not found: {item}"
            )
    if not wanted and not (len(items) > 1 and is_list(request.pattern)):
        raise NotFound(
            errors[0]
            if errors and (has_excuse or is_list(request.pattern))
            else f"No files matched pattern: {request.pattern}"
        )
    read = [found.file.size for found in wanted.values() if found.file.size <= request.max_bytes]
    if len(wanted) > MOST_RESULTS or sum(read) > MOST_BYTES_AT_ONCE:
        limits = f"{MOST_RESULTS} files or {MOST_BYTES_AT_ONCE >> 20} MiB"
        raise InvalidRequest(f"{request.pattern} matches more than {limits}; narrow it")
    documents = []
    for found in wanted.values():
        if found.file.size <= request.max_bytes:
            documents.append(_read(index, found, 1, request.max_lines))
            continue
        document = _describe(index, found)
        sizes = f"{found.file.size / 1024:.0f}KB > {request.max_bytes / 1024:.0f}KB"
        name = document.file if is_list(request.pattern) else found.path
        document.skipped = f"File too large ({sizes}). Use 'qmd get {name}' to retrieve."
        document.title = found.path.rpartition("/")[2]
        documents.append(document)
    return Documents(documents, errors)


def list_files(index: ScopedIndex, request: ListFiles) -> Files:
    name, prefix = split_uri(request.prefix)
    collection = index.scope.collection(name)
    roots, _ = index.complete_roots([collection])
    for scoped in index.roots_of([collection]):
        if scoped.watched.fault:
            raise Unavailable(f"{name} cannot be read; see `recall status`")
    entries = []
    for scoped in roots:
        for file in scoped.files():
            if (scoped.root.prefix + file.path).startswith(prefix):
                entries.append(file_entry(index, scoped, file))
    return Files(entries)


def file_entry(index: ScopedIndex, scoped: ScopedRoot, file: _core.File) -> FileEntry:
    named = scoped.collection, scoped.root, file.path
    return FileEntry(
        index.scope.uri(*named),
        f"#{file.docid}",
        scoped.collection.name,
        index.scope.shown_path(*named),
        file.title,
        file.size,
        file.modified,
        iso_day(file.day),
        file.tags,
        file.aliases,
    )


def _describe(index: ScopedIndex, found: Found) -> Document:
    scoped, file = found
    named = scoped.collection, scoped.root, file.path
    return Document(
        file=index.scope.uri(*named),
        docid=f"#{file.docid}",
        collection=scoped.collection.name,
        path=index.scope.shown_path(*named),
        title=file.title,
        context=index.context_of(scoped, file, index.origin_of(scoped, file)),
        text="",
        total_lines=file.lines,
    )


def read_bytes(found: Found) -> bytes:
    try:
        return found.scoped.read(found.file.path)
    except FileNotFoundError:
        raise NotFound(f"Document not found: {found.uri}") from None


def _read(
    index: ScopedIndex, found: Found, start: int, count: int | None, section: str | None = None
) -> Document:
    if count is not None and count < 0:
        raise InvalidRequest("The number of lines cannot be negative")
    data = read_bytes(found)
    text = decode(data)
    lines = text.split("\n")
    within = find_section(text, section) if section else range(len(lines))
    start = max(start, within.start + 1)
    document = _describe(index, found)
    document.docid = f"#{hashlib.sha256(data).hexdigest()[:6]}"
    document.text = "\n".join(lines[start - 1 : within.stop][:count])
    document.start_line, document.total_lines = start, len(lines)
    return document
