"""The collections that exist at one moment, and each caller's share of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from recalld.base.days import follow_time_zone
from recalld.base.errors import Conflict, NotFound
from recalld.base.instance import Instance
from recalld.base.stamps import identity_of, stamp_of
from recalld.config.parse import is_group_name
from recalld.config.schema import CollectionConfig, Config
from recalld.engine.access import nanoclaw
from recalld.engine.access.checkouts import CLAWLIKE_FOLDER, Checkout, checkout_around, upwards
from recalld.engine.access.projects import PROJECTS_FOLDER, Project, free_name, list_projects
from recalld.engine.access.scope import (
    GLOBAL,
    MEMORY,
    Collection,
    Right,
    Root,
    Scope,
    group_collection,
)
from recalld.protocol.base import Envelope
from recalld.protocol.memory import LayoutName

DEFAULT_COLLECTION = CollectionConfig("~/memory")
_NOT_GROUP_MEMORY = ("logs/**",)
_MOST_LINKS = 40

T = TypeVar("T")


def resolve(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _resolve_up_to(fence: Path, path: str) -> Path:
    """Like `resolve`, but links inside `fence`, where agents write, stay as they are."""
    resolved, steps = Path("/"), list(Path(os.path.expanduser(path)).parts)
    links = 0
    while steps:
        step = steps.pop(0)
        following = resolved.parent if step == ".." else resolved / step
        if links < _MOST_LINKS and not resolved.is_relative_to(fence):
            with suppress(OSError):
                steps[:0] = following.readlink().parts
                links += 1
                continue
        resolved = following
    return resolved


def configured_collections(instance: Instance, config: Config) -> dict[str, CollectionConfig]:
    implied = instance.is_default and config.default_collection
    return ({MEMORY: DEFAULT_COLLECTION} if implied else {}) | config.collections


def default_folder(instance: Instance, config: Config) -> Path | None:
    """The personal memory."""
    usual = configured_collections(instance, config).get(MEMORY)
    path = config.memory.default or (usual and usual.path)
    return resolve(path) if path else None


def is_initialised(config: Config, folder: Path) -> bool:
    return folder in map(resolve, config.memory.places)


@dataclass
class Visits:
    """Folders that were only read. They are watched until the daemon stops, and never saved."""

    collections: dict[str, CollectionConfig] = field(default_factory=dict)
    groups_path: str | None = None
    checkouts: dict[Path, Path] = field(default_factory=dict)
    """By the root of an agent's notes on one checkout, that checkout."""

    def drop_configured(
        self, configured: dict[str, CollectionConfig], groups_path: str | None
    ) -> None:
        if groups_path is not None:
            self.groups_path = None
        for name, visited in list(self.collections.items()):
            same = (c for c in configured.values() if c.pattern == visited.pattern)
            is_reserved = bool(groups_path or self.groups_path) and is_group_name(name)
            if (
                is_reserved
                or name in configured
                or any(resolve(c.path) == resolve(visited.path) for c in same)
            ):
                self.collections.pop(name, None)


@dataclass(frozen=True)
class DiskState:
    """What the disk adds to the config."""

    roots: dict[str, Path]
    groups_dir: Path | None = None
    groups: tuple[str, ...] = ()
    mains: frozenset[str] = frozenset()
    global_is_deleted: bool = False
    faults: tuple[str, ...] = ()
    """What could not be read. The last good answer stands in for it."""
    visits: Visits = field(default_factory=Visits, compare=False)
    layouts: dict[Path, LayoutName] = field(default_factory=dict)
    """Of the folders that `init` was run on, by their real paths."""
    memories: tuple[Path, ...] = ()
    """The places that may hold projects. New ones go to the first, which is the personal memory."""
    projects: tuple[Project, ...] = ()
    checkouts: dict[str, Checkout] = field(default_factory=dict)
    """By the name of an ordinary collection that is about one checkout, that checkout."""

    @classmethod
    def gather(
        cls, instance: Instance, config: Config, previous: DiskState | None = None
    ) -> DiskState:
        layouts = {resolve(path): layout for path, layout in config.memory.places.items()}
        disk = replace(cls._of_folders(instance, config, previous), layouts=layouts)
        personal, groups_dir = default_folder(instance, config), disk.groups_dir
        if personal is None or (groups_dir and personal.is_relative_to(groups_dir)):
            return disk
        # The default can change, and the projects of the former one stay what they are.
        every = dict.fromkeys([personal, disk.roots.get(MEMORY, personal), *layouts])
        memories = tuple(m for m in every if not (groups_dir and m.is_relative_to(groups_dir)))
        checkouts = {}
        for name, root in disk.roots.items():
            is_place = root.name == CLAWLIKE_FOLDER or layouts.get(root) in ("plain", "clawlike")
            folder = root if is_place else disk.visits.checkouts.get(root)
            if root != personal and name != MEMORY and folder:
                checkouts[name] = checkout_around(folder)
        found = {name: checkout for name, checkout in checkouts.items() if checkout}
        return replace(disk, memories=memories, projects=list_projects(memories), checkouts=found)

    @classmethod
    def _of_folders(
        cls, instance: Instance, config: Config, previous: DiskState | None
    ) -> DiskState:
        visits = previous.visits if previous else Visits()
        configured = configured_collections(instance, config)
        visits.drop_configured(configured, config.groups.path)
        configured = configured | visits.collections
        groups_path = config.groups.path or visits.groups_path
        if groups_path is None:
            roots = {name: resolve(each.path) for name, each in configured.items()}
            return cls(roots, visits=visits)
        folder = resolve(groups_path)
        roots = {name: _resolve_up_to(folder, each.path) for name, each in configured.items()}
        known = previous if previous and previous.groups_dir == folder else None
        last, faults = known or cls({}), []

        def read_or_keep(read: Callable[[Path], T], kept: T) -> T:
            try:
                return read(folder)
            except OSError as error:
                faults.append(f"Cannot read {error.filename}: {error.strerror}")
                return kept

        if config.groups.main:
            mains = frozenset([config.groups.main])
        else:
            # A locked database is worth waiting for only when there is no earlier answer.
            main_groups = partial(nanoclaw.main_groups, wait_seconds=0 if known else 1)
            mains = read_or_keep(main_groups, last.mains)
        groups = read_or_keep(nanoclaw.list_groups, last.groups)
        global_is_deleted = read_or_keep(nanoclaw.is_version_2, last.global_is_deleted)
        return cls(roots, folder, groups, mains, global_is_deleted, tuple(faults), visits)


class CollectionSet:
    def __init__(self, instance: Instance, config: Config, disk: DiskState) -> None:
        self.config, self.disk = config, disk
        self.personal = default_folder(instance, config)
        self._durable_global = resolve(str(instance.data_dir / "global"))
        known = disk.visits.collections | configured_collections(instance, config)
        self.configured = {name: known[name] for name in disk.roots if name in known}
        self.projects: dict[str, Project] = {}
        """Those that are stored, and those that so far only have an ordinary collection."""
        self._by_repository: dict[str, Project] = {}
        self._by_root: dict[str, Project] = {}
        self._names: set[str] = set()
        for project in disk.projects:
            self._add(project)
        for checkout in disk.checkouts.values():
            self._add(self.project_of(checkout))
        stored = (self.collection_of(self._by_root[str(each.root)]) for each in disk.projects)
        self.collections = {c.name: c for c in (*self._ordinary(), *stored, *self._of_groups())}
        names = frozenset(self.collections)
        self.owner = Scope(self.collections, names, frozenset(Right), host_paths=True)
        agents = (path for path, name in disk.layouts.items() if name in ("openclaw", "nanoclaw"))
        outside = *disk.memories[:1], disk.roots.get(MEMORY), disk.groups_dir, *agents
        self._outside_projects = {str(folder) for folder in outside if folder}
        self._group_scopes: dict[str, Scope] = {}
        spelled = {name: Path(each.path).expanduser() for name, each in self.configured.items()}
        self._links = [path for name, path in spelled.items() if path != disk.roots[name]]
        places = (Path(path).expanduser() for path in config.memory.places)
        self._links += [path for path in places if path not in disk.layouts]

    def stamp(self) -> object:
        """Changes with the groups, the projects, the target of a linked root, and the zone."""
        groups_dir = self.disk.groups_dir
        targets = [identity_of(path) for path in self._links]
        projects = [stamp_of(f"{memory}/{PROJECTS_FOLDER}") for memory in self.disk.memories]
        return groups_dir and stamp_of(groups_dir), projects, targets, follow_time_zone()

    def project_at(self, folder: Path, former: Checkout | None = None) -> Project | None:
        """For a working directory. A memory is no project, though many are kept in git."""
        if not self.disk.memories:
            return None
        for each in upwards(folder):
            if each in self._by_root:
                return self._by_root[each]
            is_openclaws = os.path.basename(each).partition("-")[0] == ".openclaw"
            if is_openclaws or each in self._outside_projects:
                return None
        checkout = checkout_around(folder) or former
        return self.project_of(checkout) if checkout else None

    def project_of(self, checkout: Checkout) -> Project:
        """With the checkout's id among its repositories, whether or not its marker has it yet."""
        first = checkout.ids[0]
        for each in checkout.ids:
            if known := self._by_repository.get(each):
                ids = tuple(dict.fromkeys([*known.repositories, first]))
                return replace(known, repositories=ids)
        folder = self.disk.memories[0] / PROJECTS_FOLDER
        name = free_name(checkout.name, folder, self._names)
        return Project(name, folder / name, (first,))

    def collection_of(self, project: Project) -> Collection:
        name = f"project-{project.name}"
        while name in self.disk.roots:
            name += "_"
        root = Root(project.root, optional=True)
        return Collection(name, "project", (root,), project=project.name)

    def _add(self, project: Project) -> None:
        if str(project.root) in self._by_root:
            return
        if project.name in self.projects:  # A namesake in another memory.
            project = replace(project, name=free_name(project.name, project.root, self._names))
        self.projects[project.name] = self._by_root[str(project.root)] = project
        self._names.add(project.name.lower())
        for each in project.repositories:
            self._by_repository.setdefault(each, project)

    def require_no_group_names(self) -> None:
        if taken := next(filter(is_group_name, self.configured), None):
            raise Conflict(
                f"Groups need the name {taken}; run `recall collection rename {taken} NEW`"
            )

    def renewed(self, scope: Scope) -> Scope:
        """The owner's scope after a change of config; anyone else's stays as it is."""
        return self.owner if Right.ADMIN in scope.rights else scope

    def scope_of(self, group: str | None) -> Scope:
        if group is None:
            return self.owner
        if scope := self._group_scopes.get(group):
            return scope
        if group not in self.disk.groups:
            raise NotFound(f"Group not found: {group}")
        own = group_collection(group)
        is_main = group in self.disk.mains
        offered = [*([MEMORY] if is_main else []), *self.config.groups.share.get(group, ())]
        # No config can open one group to another by way of an ordinary collection.
        shared = [
            n for n in offered if n in self.collections and not self.collections[n].holds_groups
        ]
        readable = {name: self.collections[name] for name in (own, GLOBAL, *shared)}
        writable = frozenset({own, GLOBAL, MEMORY} & set(readable) if is_main else {own})
        scope = Scope(readable, writable, frozenset({Right.READ, Right.WRITE}), False, group)
        return self._group_scopes.setdefault(group, scope)

    def narrow(self, scope: Scope, envelope: Envelope) -> Scope:
        """Applies what an adapter asks for on behalf of its own caller. Never widens."""
        audience, named = envelope.audience, envelope.collections
        if audience == "owner" and named is None and envelope.host_paths:
            return scope
        shown = scope.select(named or ()) if named != [] else []
        is_anonymous = scope.group is None and audience in ("local", "remote")
        if is_anonymous or (scope.group is None and audience == "agent" and named is None):
            shown = [collection for collection in shown if not collection.holds_groups]
        if is_anonymous and (audience == "remote" or self.disk.groups_dir):
            shown = [c for c in shown if c.name in self.config.mcp.publish]
        readable = {collection.name: collection for collection in shown}
        return replace(
            scope,
            readable=readable,
            writable=frozenset() if is_anonymous else scope.writable & set(readable),
            rights=scope.rights - ({Right.ADMIN, Right.WRITE} if is_anonymous else {Right.ADMIN}),
            host_paths=scope.host_paths and envelope.host_paths and not is_anonymous,
            is_pinned=named is not None,
        )

    def _ordinary(self) -> Iterator[Collection]:
        groups_dir = self.disk.groups_dir
        for name, config in self.configured.items():
            path = self.disk.roots[name]
            inside = groups_dir is not None and path.is_relative_to(groups_dir)
            may_reach = groups_dir is not None and (
                groups_dir.is_relative_to(path) or config.follow_symlinks
            )
            root = Root(
                path,
                (config.pattern,),
                config.ignore,
                follow_symlinks=config.follow_symlinks and not inside,
                fenced_off=groups_dir if may_reach or inside else None,
                optional=name not in self.config.collections,
                gitignore=config.gitignore,
            )
            checkout = self.disk.checkouts.get(name)
            is_visited = name not in self.config.collections
            yield Collection(
                name,
                "ordinary",
                (root,),
                holds_groups=inside,
                project=self.project_of(checkout).name if checkout else None,
                searched_from=self.disk.visits.checkouts.get(path) if is_visited else None,
            )

    def _of_groups(self) -> Iterator[Collection]:
        folder = self.disk.groups_dir
        if folder is None:
            return
        theirs = Root(folder / GLOBAL, ignore=_NOT_GROUP_MEMORY, fenced_off=folder, optional=True)
        ours = Root(self._durable_global, prefix="durable/", optional=True)
        top = Root(folder, ("CLAUDE.md",), prefix="groups/")
        roots = (ours, theirs, top) if self.disk.global_is_deleted else (theirs, ours, top)
        yield Collection(GLOBAL, "global", roots, holds_groups=True)
        for group in self.disk.groups:
            root = Root(folder / group, ignore=_NOT_GROUP_MEMORY, fenced_off=folder)
            yield Collection(group_collection(group), "group", (root,), group, holds_groups=True)
