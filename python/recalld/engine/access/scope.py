"""What a collection is, and which of them a caller may see."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Literal

from recalld.base.errors import NotFound
from recalld.config.schema import DEFAULT_PATTERN
from recalld.engine.access.audience import Audience
from recalld.engine.access.projects import Project
from recalld.text.files.folder import Folder

MEMORY = "memory"
GLOBAL = "global"


def group_collection(group: str) -> str:
    return f"group-{group}"


def _near_names(wanted: str, names: Iterable[str]) -> list[str]:
    """The prefix that all groups share is no likeness."""

    def essence(name: str) -> str:
        return name[:200].casefold().removeprefix("qmd://").removeprefix(group_collection(""))

    typed, by_essence = essence(wanted).strip("/"), {essence(name): name for name in names}
    begun = [name for name in by_essence if len(typed) >= 3 and name.startswith(typed)]
    near = difflib.get_close_matches(typed, by_essence, 3, 0.7) or begun[:3]
    return [by_essence[name] for name in near]


class Right(Enum):
    READ = "read"
    WRITE = "write"
    """Change memory files; `Scope.writable` says in which collections."""
    ADMIN = "admin"
    """Change the config, run update commands, control the daemon."""


@dataclass(frozen=True)
class Root:
    """One folder of a collection, and the rules for what in it is memory."""

    path: Path
    patterns: tuple[str, ...] = (DEFAULT_PATTERN,)
    ignore: tuple[str, ...] = ()
    prefix: str = ""
    """What its files' paths start with inside the collection."""
    follow_symlinks: bool = False
    fenced_off: Path | None = None
    """The groups folder. It is never entered from outside, and no link inside it is followed."""
    optional: bool = False
    """A missing root is normal."""
    gitignore: bool = False

    @property
    def is_in_groups(self) -> bool:
        return self.fenced_off is not None and self.path.is_relative_to(self.fenced_off)

    @property
    def folder(self) -> Folder:
        return Folder(self.path, self.follow_symlinks, self.fenced_off)


@dataclass(frozen=True)
class Collection:
    name: str
    kind: Literal["ordinary", "group", "global", "project"]
    roots: tuple[Root, ...]
    """Only `global` has several. Writes go to the first."""
    group: str | None = None
    holds_groups: bool = False
    """It shows groups' files, whatever its kind."""
    project: str | None = None
    """The project that it belongs to: its memory, a `.clawlike`, or an agent's notes on it."""
    searched_from: Path | None = None
    """Unless a search names it, it is searched only from this checkout (see `project_of`)."""

    @property
    def root(self) -> Path:
        return self.roots[0].path


@dataclass(frozen=True)
class Scope:
    readable: Mapping[str, Collection]
    writable: frozenset[str]
    rights: frozenset[Right]
    host_paths: bool
    """Whether paths of the daemon's machine may go in and out."""
    group: str | None = None
    is_pinned: bool = False
    """The caller named its collections, so no other may join them."""
    audience: Audience = field(default_factory=Audience)
    project: Project | None = None
    """The one that the caller works in."""
    on_request: Mapping[str, Collection] = field(default_factory=dict)
    """Other projects' collections, which are read only where a request names one."""
    whole: Scope | None = field(default=None, compare=False, repr=False)
    """What it was before it was narrowed to a project or a chat."""

    def collection(self, name: str) -> Collection:
        """A forbidden collection looks the same as a missing one."""
        if found := self.readable.get(name) or self.on_request.get(name):
            return found
        near = " or ".join(_near_names(name, self.readable)) if self.audience.chat is None else ""
        hint = f"\nDid you mean {near}?" if near else ""
        raise NotFound(f"Collection not found: {name}{hint}")

    def admits(self, collection: Collection, root: Root, relative: str, stated: str) -> bool:
        """Whether the caller may see a file whose own audience is `stated`."""
        return self.audience.admits(stated, root.path, relative, collection.kind == "global")

    def unasked(self) -> Scope:
        """For what an agent is given without asking: nothing that was said in another chat."""
        return replace(self, audience=replace(self.audience, hides_chats=True))

    def select(self, names: Iterable[str]) -> list[Collection]:
        """The named collections, or all."""
        return [self.collection(name) for name in dict.fromkeys(names) or self.readable]

    def uri(self, collection: Collection, root: Root, relative: str) -> str:
        return f"qmd://{collection.name}/{root.prefix}{relative}"

    def shown_path(self, collection: Collection, root: Root, relative: str) -> str:
        """The most useful name of a file that this caller may be told."""
        if self.host_paths and self.audience.chat is None:
            return f"{root.path}/{relative}"
        if self.group is not None and collection.group == self.group:
            return relative
        return self.uri(collection, root, relative)
