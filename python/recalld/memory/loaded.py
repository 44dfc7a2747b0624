"""The files that a conversation starts with."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from recalld.memory.layouts import is_generated
from recalld.memory.page import Fact, Page
from recalld.memory.place import Place
from recalld.memory.places import global_places

PENDING_HEADING = "Pending Lessons"


@dataclass(frozen=True)
class Loaded:
    place: Place
    relative: str
    page: Page

    @property
    def file_name(self) -> str:
        return self.relative.rpartition("/")[2]

    @property
    def name(self) -> str:
        return self.file_name.rpartition(".")[0]

    @property
    def is_long_term(self) -> bool:
        return self.relative.casefold() == self.place.layout.long_term.casefold()

    @property
    def is_private(self) -> bool:
        if self.place.collection.kind == "global":
            return False
        return (
            self.is_long_term
            or self.relative.casefold() in map(str.casefold, self.place.layout.private)
            or self.page.fields.get("private", "").lower() in ("true", "yes")
        )

    @cached_property
    def facts(self) -> list[Fact]:
        return settled_facts(self.page)


def settled_facts(page: Page) -> list[Fact]:
    """A lesson that still waits is not known yet."""
    pending = page.heading(PENDING_HEADING)
    waiting = range(pending.start, page.end_of(pending)) if pending else ()
    return [fact for fact in page.facts if fact.start not in waiting]


def is_markdown(name: str) -> bool:
    return name.lower().endswith((".md", ".markdown"))


def long_term_file(place: Place) -> str:
    return place.spelled(place.layout.long_term)


def load(place: Place, relative: str) -> Loaded:
    return Loaded(place, relative, Page(place.read(relative)))


def loaded_files(place: Place, unreadable: list[str] | None = None) -> list[Loaded]:
    """The place's own, by name. A file that cannot be read is described in `unreadable`."""
    layout, long_term = place.layout, long_term_file(place)
    names = place.folder.files(layout.context) if layout.context else []
    paths = {long_term, *(f"{layout.context}/{name}" for name in names if _is_note(name))}
    files = []
    if unreadable is not None:
        unreadable += [
            f"{place.shown(path)} is a link, which is not followed" for path in _links(place)
        ]
    for path in sorted(paths):
        try:
            file = load(place, path)
        except OSError as error:
            if unreadable is not None:
                unreadable.append(f"{place.shown(path)} cannot be read: {error.strerror}")
            continue
        is_wanted = path == long_term or layout.loads_whole_context or file.page.contract
        if is_wanted and file.page.lines and not is_generated(file.page.text):
            files.append(file)
    return files


def places_loaded_by(place: Place) -> list[Place]:
    """Global memory first, for a group; then the place itself."""
    if place.collection.kind == "global":
        return global_places(place.call)
    return [*(global_places(place.call) if place.group else ()), place]


def _links(place: Place) -> list[str]:
    """Those that stand where a loaded file would."""
    layout, paths = place.layout, [place.layout.long_term]
    if place.source.follow_symlinks:
        return []
    if layout.context and layout.loads_whole_context:
        with suppress(OSError), place.folder.directory(layout.context) as folder:
            paths = [f"{layout.context}/{n}" for n in sorted(os.listdir(folder)) if _is_note(n)]
    paths += [layout.context] if layout.context else []
    return [p for p in paths if (found := place.folder.stat(p)) and stat.S_ISLNK(found.st_mode)]


def _is_note(name: str) -> bool:
    is_conflict = ".sync-conflict-" in name or "conflicted copy" in name
    return is_markdown(name) and not name.startswith(".") and not is_conflict
