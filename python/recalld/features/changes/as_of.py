"""Memory as it was at an earlier moment."""

import hashlib
import sqlite3
from typing import NamedTuple

from recalld.base import _core
from recalld.base.errors import InvalidRequest, NotFound
from recalld.engine.search.documents import split_span
from recalld.features.changes.timeline import known_file, up_to_date
from recalld.features.facts import references
from recalld.features.history import changes, files, recording, saves, splicing
from recalld.features.history.changes import StoredChange
from recalld.features.history.files import File
from recalld.features.history.moments import local_time, parse_span
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.features.places.startup_files import StartupFile, startup_places
from recalld.protocol.find import Document
from recalld.protocol.history import GetAsOf
from recalld.text.outline import Outline


class Past(NamedTuple):
    moment: int
    files: list[StartupFile]
    """The startup files of that time."""
    problems: list[str]


def past_of(history: History, place: Place, when: str) -> Past:
    """A day means its end."""
    moment, problems = parse_span(when)[1], up_to_date(history, place)
    with history.transaction() as db:
        began = recording.see(db, place).began
    if moment < began:
        raise _too_early("this memory", began, when)
    found = []
    for each in startup_places(place):
        if not each.is_writable:
            problems.append(f"{each.uri('')} is left out, since its history is not yours to see")
            continue
        if each != place:
            history.catch_up(each)
        with history.transaction() as db:
            for name, file in sorted(recording.files_of(db, each).items()):
                if file.has_versions and moment < file.began:
                    problems.append(str(_too_early(each.shown(name), file.began, when)))
                elif file.has_versions:
                    found.append(StartupFile(each, name, Outline(text_at(db, file, moment))))
    loaded = [file for file in found if file.is_startup]
    return Past(min(moment, saves.now()), loaded, list(dict.fromkeys(problems)))


def get(places: Places, history: History, request: GetAsOf) -> Document:
    moment = parse_span(request.as_of)[1]
    name, start, count = split_span(request.ref)
    start = max(request.from_line or start or 1, 1)
    count = count if request.max_lines is None else request.max_lines
    if count is not None and count < 0:
        raise InvalidRequest("The number of lines cannot be negative")
    place, relative = known_file(places, history, request.dir, name) or references.locate(
        places, request.dir, name
    )
    up_to_date(history, place)
    shown = place.shown(relative)
    with history.transaction() as db:
        file = files.find(db, place.root / relative)
        if file is None or not file.has_versions:
            raise NotFound(f"The history keeps only the files that `wake` loads, and not {shown}")
        began = max(file.began, recording.see(db, place).began)
        if moment < began:
            raise _too_early(shown, began, request.as_of)
        text = text_at(db, file, moment)
    if not text:
        raise NotFound(f"{shown} was missing, empty or not loaded as of {request.as_of}")
    lines = text.split("\n")
    return Document(
        file=place.uri(relative),
        docid=f"#{hashlib.sha256(text.encode()).hexdigest()[:6]}",
        collection=place.collection.name,
        path=shown,
        title=_core.chunk(text).title or relative.rpartition("/")[2].rpartition(".")[0],
        context=None,
        text="\n".join(lines[start - 1 :][:count]),
        start_line=start,
        total_lines=len(lines),
    )


def _too_early(what: str, began: int, when: str) -> InvalidRequest:
    start = f"{local_time(began):%Y-%m-%d %H:%M:%S}"
    return InvalidRequest(f"The history of {what} begins on {start}, which is after {when}")


def text_at(db: sqlite3.Connection, file: File, moment: int) -> str:
    """Where other machines took part, only facts go back in time, and headings and code do not."""
    if not changes.has_other_machines(db, file):
        return files.text_at(db, file, moment)
    every = sorted(changes.newest(db, [file]), key=lambda each: (each.time, each.id))
    # Two machines can make the same change. Taking back the second does not take back the first.
    was_held: dict[str | None, bool] = {}
    for entry in (each.entry for each in every if each.time <= moment):
        was_held |= {entry.before: False, entry.after: True}
    text = files.latest_text(db, file)
    for entry in (each.entry for each in reversed(every) if each.time > moment):
        text = _taken_back(Outline(text), entry, was_held)
    return text


def _taken_back(outline: Outline, entry: StoredChange, was_held: dict[str | None, bool]) -> str:
    removal, spans = entry.removal, []
    is_there = any(fact.text == entry.before for fact in outline.facts)
    if entry.before is None or is_there or not was_held.get(entry.before, True):
        removal = None
    if entry.after and not was_held.get(entry.after):
        spans = [fact[:2] for fact in outline.facts if fact.text == entry.after]
    if spans:
        start, end = min(spans, key=lambda span: abs(span[0] + 1 - entry.line))
        return outline.spliced(start, end, removal.lines if removal else [])
    return splicing.restored(outline, removal, entry.is_lesson)[0] if removal else outline.text
