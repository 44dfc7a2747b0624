"""The files that a conversation starts with."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from recalld.base import _core
from recalld.engine.access.audience import Audience
from recalld.features.places.layouts import is_generated
from recalld.features.places.place import Place, global_places
from recalld.text.outline import Fact, Heading, Outline, parsed, single_line

FACTS_HEADING = "Facts"

PENDING_HEADING = "Pending Lessons"

_FIELD = re.compile(r"\s*[-*+]\s+\**([A-Za-z][A-Za-z ]{0,30})(?:\**:\**)\s*(.*)")
_FIELD_NAMES = ("target file", "reason", "source session", "proposal id")


@dataclass(frozen=True)
class StartupFile:
    place: Place
    relative: str
    outline: Outline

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
    def is_startup(self) -> bool:
        layout, outline = self.place.layout, self.outline
        in_context = self.relative.rpartition("/")[0] == layout.context and _is_note(self.file_name)
        is_wanted = self.is_long_term or (
            in_context and (layout.loads_whole_context or outline.contract)
        )
        return bool(is_wanted and outline.lines) and not is_generated(outline.text)

    @property
    def is_private(self) -> bool:
        """A shared chat is not given it."""
        place, stated = self.place, _core.audience_of(self.outline.text)
        is_global = place.collection.kind == "global"
        return not Audience("", place.root).admits(stated, place.root, self.relative, is_global)

    @cached_property
    def facts(self) -> list[Fact]:
        return settled_facts(self.outline)


def settled_facts(outline: Outline) -> list[Fact]:
    """A lesson that still waits is not known yet. A line that was appended after it is."""
    waiting: set[int] = set()
    for heading, fields, lines in proposals(outline):
        is_complete = "proposal id" in fields
        waiting.update(range(lines[0], lines[-1] + 1 if is_complete else outline.end_of(heading)))
    return [fact for fact in outline.facts if fact.start not in waiting]


def is_markdown(name: str) -> bool:
    return name.lower().endswith((".md", ".markdown"))


def long_term_file(place: Place) -> str:
    return place.spelled(place.layout.long_term)


def load(place: Place, relative: str) -> StartupFile:
    return StartupFile(place, relative, parsed(place.read(relative)))


def possible_startup_files(place: Place) -> list[str]:
    """Whether one of these is a startup file depends on its text."""
    context = place.layout.context
    names = place.folder.files(context) if context else []
    return sorted({long_term_file(place), *(f"{context}/{n}" for n in names if _is_note(n))})


def startup_files_of(place: Place, unreadable: list[str] | None = None) -> list[StartupFile]:
    """The place's own, by name. A file that cannot be read is described in `unreadable`."""
    layout, files = place.layout, []
    if place.scope.audience.chat is not None:
        unreadable = None  # Even a file's name may be private.
    if unreadable is not None:
        in_context = (n for n in names_in(place, layout.context) if _is_note(n))
        notes = [f"{layout.context}/{name}" for name in in_context]
        unreadable += unfollowed_links(place, [layout.long_term, *notes])
    for path in possible_startup_files(place):
        try:
            file = load(place, path)
        except OSError as error:
            if unreadable is not None:
                unreadable.append(f"{place.shown(path)} cannot be read: {error.strerror}")
            continue
        if file.is_startup:
            files.append(file)
    return files


def startup_places(place: Place) -> list[Place]:
    """Global memory first for a group, and personal memory for a project; then the place itself."""
    shared = global_places(place.scope, place.config, place.instance)
    if place.collection.kind == "global":
        return shared
    if place.personal:
        return [replace(place.personal, scope=place.scope), place]
    return [*(shared if place.group else ()), place]


def names_in(place: Place, folder: str | None) -> list[str]:
    """Of entries of any kind; none if the folder is missing."""
    if folder is None:
        return []
    try:
        with place.folder.directory(folder) as descriptor:
            return sorted(os.listdir(descriptor))
    except FileNotFoundError:
        return []


def unfollowed_links(place: Place, paths: Iterable[str]) -> list[str]:
    """A sentence for each link that makes one of `paths` read as missing."""
    unfollowing = replace(place.folder, follow_links=False)
    steps = (step for path in map(PurePosixPath, paths) for step in (*path.parents[:-1], path))
    sentences = []
    for step in dict.fromkeys(map(str, steps)):
        found = unfollowing.stat(step)
        if found is None or not stat.S_ISLNK(found.st_mode):
            continue
        if not place.in_root.follow_symlinks:
            sentences.append(f"{place.shown(step)} is a link, which is not followed")
        elif place.folder.stat(step) is None:
            sentences.append(f"{place.shown(step)} is a link that leads nowhere")
    return sentences


def _is_note(name: str) -> bool:
    is_conflict = ".sync-conflict-" in name or "conflicted copy" in name
    return is_markdown(name) and not name.startswith(".") and not is_conflict


def proposals(outline: Outline) -> Iterator[tuple[Heading, dict[str, str | None], list[int]]]:
    """Each waiting lesson, in clawlike's format: its heading, its fields and its own lines."""
    section = outline.heading(PENDING_HEADING)
    below = range(section.body, outline.end_of(section)) if section else range(0)
    for heading in outline.headings:
        if section and heading.start in below and heading.level == section.level + 1:
            yield heading, *_fields(outline, heading)


def _fields(outline: Outline, heading: Heading) -> tuple[dict[str, str | None], list[int]]:
    fields: dict[str, str | None] = {}
    own = list(range(heading.start, heading.body))
    for number in range(heading.body, outline.end_of(heading, with_subsections=False)):
        line = outline.lines[number]
        pair = _FIELD.fullmatch(single_line(line))
        if pair and (name := pair[1].lower().strip()) in _FIELD_NAMES and name not in fields:
            fields[name] = _unticked(pair[2].strip()) or None
            own.append(number)
        elif line.strip() and "proposal id" in fields:
            break
        elif line.strip() and line[0].isspace() and fields and own[-1] == number - 1:
            own.append(number)  # A field that was wrapped.
    return fields, own


def _unticked(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"`[^`]*`", value) else value
