"""A file in pages that can each be rendered alone, its pictures, and a conversation in turns."""

import os
import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import accumulate, islice
from pathlib import Path
from urllib.parse import unquote

from recalld.base import _core
from recalld.base.days import iso_day
from recalld.base.decoding import decode
from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.access.projects import read_project
from recalld.engine.search.documents import read_bytes
from recalld.engine.search.lookup import Found, Lookup, loose
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, split_uri
from recalld.features.archive.conversations import document
from recalld.protocol.browsing import (
    PICTURE_TYPES,
    GetPage,
    GetPicture,
    GetStamp,
    Page,
    PageHeading,
    PageSection,
    Picture,
    Stamp,
    anchor_of,
)
from recalld.text.files.folder import split_relative
from recalld.text.sentences import next_fence

PAGE_CHARACTERS = 32_000
"""A page has from one to two times as many, unless it is the last or has a very long line."""
LONGEST_LINE = 64_000
SHORTEST_SPLIT_LINE = 500

_TABLE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)*\|?\s*")
_OUR_COMMENT = re.compile(r"^<!-- /?recalld\b[^\n]{0,100}-->[ \t]*$", re.MULTILINE)

MOST_FOLDERS = 5000
"""That are looked through for a picture which is named without its folder."""


def get_page(index: ScopedIndex, request: GetPage) -> Page:
    try:
        found = find_file(index, request.ref)
    except NotFound:
        if page := _empty_page(index, request.ref):
            return page
        raise
    named = found.scoped.collection, found.scoped.root, found.file.path
    uri = index.scope.uri(*named)
    # Before the read, so that a save in between is seen as a change.
    stamp = _stamp_of(index, uri)
    text = read_file(found)
    lines, outline = text.split("\n"), _core.outline(text)
    starts = _page_starts(lines, outline)
    line = _line_now(lines, request.line, request.anchor)
    anchor = anchor_of(lines[line - 1]) if line else ""
    number = max(bisect_right(starts, (request.from_line or line or request.line) - 1), 1)
    start, end = starts[number - 1], [*starts, len(lines)][number]
    clipped = [n for n in range(start, end) if len(lines[n]) > LONGEST_LINE]
    for n in clipped:
        lines[n] = f"{lines[n][:LONGEST_LINE]}…"
    is_conversation = document.parse_head(text) is not None
    turns = list(document.parse_entries(text)) if is_conversation else []
    before_turns = range(start, min(end, turns[0].line - 1) if turns else end)
    return Page(
        file=uri,
        path=index.scope.shown_path(*named),
        title=found.file.title,
        date=iso_day(found.file.day),
        stamp=stamp,
        fields=outline.fields,
        is_conversation=is_conversation,
        sections=list(_sections(lines, turns, start, end)),
        headings=[
            PageHeading(at + 1, level, title)
            for at, _, level, title in outline.headings
            if at in before_turns
        ],
        number=number,
        starts=[each + 1 for each in starts],
        clipped_lines=[n + 1 for n in clipped],
        line=line,
        anchor=anchor,
        is_writable=found.scoped.collection.name in index.scope.writable,
    )


def _line_now(lines: list[str], line: int, anchor: str) -> int | None:
    """The nearest that says the same. Of a very long line, a hit may have had only a part."""
    there = lines[line - 1] if 0 < line <= len(lines) else None
    if there is not None and (not anchor or anchor_of(there) == anchor):
        return line
    same = (n for n, text in enumerate(lines, 1) if anchor and anchor_of(text) == anchor)
    is_long = there is not None and len(there) > SHORTEST_SPLIT_LINE
    return min(same, key=lambda n: abs(n - line), default=line if is_long else None)


def _empty_page(index: ScopedIndex, uri: str) -> Page | None:
    """The index has nothing of a note that has no text."""
    name, path = split_uri(uri)
    readable = index.scope.readable
    for scoped in index.roots_of([readable[name]] if name in readable else []):
        inner = scoped.inner(path)
        if inner and _core.Globs(scoped.root.patterns).matches(inner):
            with suppress(OSError, InvalidRequest):
                if is_in_sight(scoped, inner) and not decode(scoped.read(inner)).strip():
                    named = scoped.collection, scoped.root, inner
                    shown = index.scope.uri(*named), index.scope.shown_path(*named)
                    title, stamp = Path(inner).stem, _stamp_of(index, uri)
                    return Page(*shown, title, "", stamp, {}, False, [], [], 1, [1])
    return None


def is_in_sight(scoped: ScopedRoot, path: str) -> bool:
    """For a file that the index does not hold: whether a note in its place would be shown."""
    root, (*folders, name) = scoped.root, split_relative(path) or [""]
    file = (root.path / path).resolve() if root.follow_symlinks else root.path / path
    fence = None if root.is_in_groups else root.fenced_off
    above = (root.path.joinpath(*folders[:depth]) for depth in range(1, len(folders) + 1))
    return not (
        scoped.scope.audience.chat is not None
        or name.startswith(".")
        or any(map(_core.is_never_entered, folders))
        or (fence and f"{file}/".casefold().startswith(f"{fence}/".casefold()))
        or _core.Globs(root.ignore).matches(path)
        or any(map(read_project, above))
    )


def get_stamp(index: ScopedIndex, request: GetStamp) -> Stamp:
    """It asks the disk and never sweeps. A forbidden file is as absent as a missing one."""
    return Stamp(_stamp_of(index, request.file))


def find_file(index: ScopedIndex, ref: str) -> Found:
    lookup = Lookup(index)
    if found := lookup.find(ref):
        return found
    raise lookup.not_found(ref)


def read_file(found: Found) -> str:
    return decode(read_bytes(found))


def _stamp_of(index: ScopedIndex, uri: str) -> str:
    name, path = split_uri(uri)
    readable = index.scope.readable
    for scoped in index.roots_of([readable[name]] if name in readable else []):
        inner = scoped.inner(path)
        is_indexed = inner and scoped.shard.file(inner)
        if inner and is_indexed and (found := scoped.root.folder.stat(inner)):
            return f"{found.st_size}-{found.st_ctime_ns}"
    return "none"


def _page_starts(lines: list[str], outline: _core.Outline) -> list[int]:
    """At a heading if there is one within reach, else at an item or a paragraph, else anywhere."""
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    starts = [min(outline.body, len(lines) - 1)]
    if offsets[-1] < 2 * PAGE_CHARACTERS:
        return starts
    headings = [heading[0] for heading in outline.headings]
    facts = [start for start, _ in outline.facts if not lines[start][:1].isspace()]
    while offsets[-1] - offsets[starts[-1]] >= 2 * PAGE_CHARACTERS:
        first, last = (
            bisect_left(offsets, offsets[starts[-1]] + n * PAGE_CHARACTERS) for n in (1, 2)
        )
        within = (
            each[bisect_left(each, first) : bisect_left(each, last)] for each in (headings, facts)
        )
        start = next((found[0] for found in within if found), first)
        if start >= len(lines) - 1:
            break
        starts.append(start)
    return starts


def _sections(
    lines: list[str], turns: list[document.ArchivedTurn], start: int, end: int
) -> Iterator[PageSection]:
    """What stands before the first turn, and each turn, as far as they lie on the page."""
    ends = [*(turn.line - 1 for turn in turns), len(lines)]
    for turn, stop in zip([None, *turns], ends, strict=True):
        opening = turn.line if turn else 0
        first, last = max(opening, start), min(stop, end)
        text = _OUR_COMMENT.sub("", "\n".join(lines[first:last]))
        if not text.strip():
            continue
        if fence := reduce(lambda fence, line: next_fence(line, fence), lines[opening:first], ""):
            first, text = first - 1, f"{fence}\n{text}"  # The page begins inside of code.
        elif header := _table_header(lines, opening, first):
            first, text = first - len(header), "\n".join([*header, text])
        said = (turn.label, turn.name, turn.time) if turn else ()
        yield PageSection(first + 1, text, *said)


def _table_header(lines: list[str], opening: int, first: int) -> list[str]:
    """Its lines above `first`, if that line is within a table."""
    for number in range(first, opening, -1):
        if "|" not in lines[number]:
            break
        if _TABLE_RULE.fullmatch(lines[number]):
            return lines[number - 1 : min(number + 1, first)]
    return []


def get_picture(index: ScopedIndex, request: GetPicture) -> Picture:
    """Pictures are not indexed, so the note's own scope decides."""
    note, name = find_file(index, request.ref), request.name
    kind = PICTURE_TYPES.get(name.rpartition(".")[2].lower())
    if kind and name in unquote(read_file(note)):
        for path in _candidates(note.scoped, posixpath.dirname(note.file.path), name):
            with suppress(FileNotFoundError, InvalidRequest):
                if is_in_sight(note.scoped, path):
                    return Picture(kind, note.scoped.root.folder.read(path))
    raise NotFound(f"The note has no picture {name[:200]}")


def _candidates(scoped: ScopedRoot, folder: str, name: str) -> Iterator[str]:
    """Beside the note, from the top, and then anywhere, as in Obsidian."""
    yield posixpath.normpath(posixpath.join(folder, name))
    yield posixpath.normpath(name)
    root, wanted = scoped.root.path, f"/{loose(name)}"
    for top, folders, files in islice(os.walk(root), MOST_FOLDERS):
        folders[:] = sorted(each for each in folders if not _core.is_never_entered(each))
        paths = (
            os.path.relpath(f"{top}/{file}", root) for file in files if not file.endswith(".md")
        )
        yield from (path for path in paths if f"/{loose(path)}".endswith(wanted))
