"""From `--dir`, `--group` or the working directory to a place, which gets watched."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from recalld.base.errors import InvalidRequest, NotFound
from recalld.base.worktrees import counterparts_in_main_checkout
from recalld.config.schema import CollectionConfig
from recalld.engine.access.caller import Caller
from recalld.engine.access.collections import DEFAULT_COLLECTION, DiskState, resolve
from recalld.engine.access.nanoclaw import find_groups_folder, is_version_2
from recalld.engine.access.narrowing import narrowed
from recalld.engine.access.projects import project_around
from recalld.engine.access.registry import Registry
from recalld.engine.access.scope import (
    GLOBAL,
    MEMORY,
    Collection,
    Right,
    Root,
    Scope,
    group_collection,
)
from recalld.engine.search.scoped_index import ScopedIndex, split_uri
from recalld.features.folders.collections import add_collection
from recalld.features.folders.groups import watch_groups
from recalld.features.places import layouts
from recalld.features.places.folder_rules import (
    free_name,
    has_own_tree,
    is_own_workspace,
    require_own_folder,
    way_down,
)
from recalld.features.places.layouts import CLAWLIKE_FOLDER, LAYOUTS, Layout
from recalld.features.places.place import Place, global_places
from recalld.features.places.time_zones import zone_of
from recalld.protocol.folders import AddCollection, AddGroups
from recalld.text.files.folder import Folder


@dataclass(frozen=True)
class Places:
    """The memory folders that one caller can reach."""

    index: ScopedIndex
    registry: Registry

    @property
    def caller(self) -> Caller:
        return self.index.caller

    @property
    def scope(self) -> Scope:
        return self.index.scope

    @property
    def disk(self) -> DiskState:
        return self.registry.current.disk

    def renewed(self) -> "Places":
        """After a change of config."""
        return replace(self, index=self.index.renewed(self.registry.current))

    def with_scope(self, scope: Scope) -> "Places":
        """Finding a place can add its folder to the scope, which `Place.scope` then has."""
        return replace(self, index=self.index.with_scope(scope))

    def seen_from(self, cwd: Path) -> "Places":
        caller = narrowed(self.registry.current, replace(self.caller, cwd=cwd))
        return replace(self, index=replace(self.index, caller=caller))

    def in_project(self, name: str) -> "Places":
        """As the owner sees that project, for work that the daemon does on a caller's behalf."""
        current = self.registry.current
        caller = replace(self.caller, scope=current.owner, cwd=None, project=name, is_global=False)
        return replace(self, index=replace(self.index, caller=narrowed(current, caller)))

    def find(self, directory: str | None = None, *, write: bool = False) -> Place:
        """`directory` is a folder on the host or, for any caller, `qmd://COLLECTION`."""
        if directory is not None and directory.startswith("qmd:"):
            place = self.of(self.scope.collection(split_uri(directory)[0]))
        elif directory is not None:
            place = self._named(self.caller.host_path(directory))
        elif self.caller.is_global:
            place = self.global_()
        else:
            place = self.here()
        if write:
            self.keep(place)
        if (audience := place.scope.audience).chat is not None:
            scope = replace(place.scope, audience=replace(audience, memory=place.root))
            return replace(place, scope=scope)
        return place

    def here(self) -> Place:
        """Of the caller's group, working directory or project; failing those, the default."""
        if self.scope.group is not None:
            return self.of(self.scope.collection(group_collection(self.scope.group)))
        try:
            around = None if self.caller.project else self.around_caller()
            return around or self._of_project() or self.default()
        except NotFound:
            if not self.scope.is_pinned:
                raise
            return self.default()

    def index_on_users_day(self) -> ScopedIndex:
        """By the zone of the collection that the caller works in, or else of personal memory."""
        cwd = f"{self.caller.cwd}/"
        roots = [c.root for c in self.scope.readable.values() if cwd.startswith(f"{c.root}/")]
        if root := max(roots, default=self.registry.current.personal):
            with suppress(InvalidRequest):  # A misspelt zone stops only what writes a date.
                zone = zone_of(root, self._layout_of(root), self.index.config)
                return replace(self.index, today=datetime.now(zone).date())
        return self.index

    def keep(self, place: Place) -> None:
        """For a write. Reading a folder has it watched for now; writing puts it in the config."""
        place.require_writable()
        if place.make_project():
            self.registry.refresh(thorough=True)
        visits, owner = self.disk.visits, self.index.with_scope(self.registry.current.owner)
        if place.collection.holds_groups and (groups_path := visits.groups_path):
            watch_groups(owner, self.registry, AddGroups(groups_path))
        if visited := visits.collections.get(place.collection.name):
            if visits.checkouts.get(place.root) == place.root:
                del visits.checkouts[place.root]
            request = AddCollection(
                visited.path, place.collection.name, wait=False, gitignore=False
            )
            add_collection(owner, self.registry, request)

    def around_caller(self) -> Place | None:
        """The memory that the working directory belongs to."""
        if (cwd := self.caller.cwd) is None:
            return None
        if place := self.group_at(cwd):
            return place
        start, initialised = resolve(str(cwd)), self.disk.layouts
        # A git worktree is deleted sooner or later, so its main checkout's memory comes first.
        for folder in (*counterparts_in_main_checkout(start), start, *start.parents):
            if has_own_tree(folder, initialised):
                return self._visit(folder / CLAWLIKE_FOLDER, layouts.CLAWLIKE)
            if folder in initialised or folder == self.disk.roots.get(MEMORY):
                return self._visit(folder)
            if is_own_workspace(folder):
                return self._visit(folder)
        return None

    def default(self) -> Place:
        """`memory.default` or `~/memory`; for a caller that sees only one collection, that one."""
        if (chosen := self.registry.config.memory.default) and self.scope.group is None:
            root = resolve(chosen)
            if self.may_watch():
                return self._named(root)
            if place := self._covered(root, self._layout_of(root)):
                return place
        readable, usual_root = self.scope.readable, resolve(DEFAULT_COLLECTION.path)
        found = readable.get(MEMORY) or next(
            (each for each in readable.values() if each.root == usual_root), None
        )
        if found is None and len(readable) == 1 and not self.may_watch():
            (found,) = readable.values()
        if found is None:
            raise NotFound(
                "No memory folder here; pass --dir DIR, or make one with `recall init DIR`"
            )
        return self.of(found)

    def global_(self) -> Place:
        """In a project, the personal memory: what the groups share is for other people."""
        shared = [] if self.scope.project else self.shared_by_groups()
        return shared[0] if shared else self.default()

    def searched(self, directory: str | None) -> list[Place]:
        """The place that is meant, and those that a search from there covers too."""
        place = self.find(directory)
        if directory is not None or self.caller.is_global:
            return [place]
        others = [place.personal, *(each for each in self.watched() if each.collection.project)]
        return list({each.root: each for each in (place, *others, place) if each}.values())

    def shared_by_groups(self) -> list[Place]:
        return global_places(self.scope, self.index.config, self.registry.instance)

    def watched(self) -> list[Place]:
        """Every memory folder that the caller can read and that is watched already."""
        initialised = self.disk.layouts
        places = {
            each.root: self.of(each)
            for each in self.scope.readable.values()
            if each.kind in ("group", "project")
            or (
                not each.holds_groups
                and (
                    each.name == MEMORY
                    or each.root in initialised
                    or layouts.recognise(each.root, was_named=False)
                )
            )
        }
        for root in initialised.keys() - places.keys():
            if place := self._covered(root, self._layout_of(root)):
                places[root] = place
        return list(places.values())

    def of(self, collection: Collection) -> Place:
        root, disk = collection.roots[0], self.disk
        if collection.kind == "global":
            return self.shared_by_groups()[0]
        if collection.kind == "group":
            return replace(
                self.plain(collection, root),
                layout=layouts.nanoclaw_layout(root.folder, disk.global_is_deleted),
                is_initialised=True,
                is_given_global=not disk.global_is_deleted and collection.group not in disk.mains,
            )
        if collection.holds_groups and (place := self.group_at(root.path)):
            return place
        return self._laid_out(collection, "", self._layout_of(root.path))

    def plain(self, collection: Collection, root: Root, prefix: str = "") -> Place:
        """For changing a file that is already known, wherever its layout would put others."""
        scope, config, instance = self.scope, self.index.config, self.registry.instance
        return Place(scope, config, instance, layouts.PLAIN, collection, root, prefix)

    def watched_at(self, root: Path) -> Place | None:
        """The place with exactly this root, if the caller can read it and it is watched already."""
        for collection in self.scope.readable.values():
            if collection.holds_groups and any(each.path == root for each in collection.roots):
                places = self.shared_by_groups() if collection.kind == "global" else []
                return next((p for p in places if p.root == root), None) or self.of(collection)
        return self._covered(root, self._layout_of(root))

    def holding(self, collection: Collection, root: Root, path: str) -> tuple[Place, str]:
        """The innermost memory around a file of a collection, and the file's name in that."""
        if collection.kind == "global":
            return next(p for p in self.shared_by_groups() if p.in_root == root), path
        file, initialised = root.path / path, self.disk.layouts
        for folder in file.parents[: path.count("/")] if collection.kind == "ordinary" else ():
            if folder in initialised or layouts.recognise(folder, was_named=False):
                prefix = f"{folder.relative_to(root.path)}/"
                place = self._laid_out(collection, prefix, self._layout_of(folder))
                return place, path.removeprefix(prefix)
        place = self.of(collection)
        return (place if place.root == root.path else self.plain(collection, root)), path

    def at(self, folder: Path, layout: Layout | None = None) -> Place:
        """Exactly this folder, to write in. It becomes a collection unless one covers it."""
        place = self._visit(folder, layout)
        self.keep(place)
        return place

    def watch_for_project(self, folder: Path, project: Path, name: str) -> None:
        """Until the daemon stops. A search from another project leaves it out."""
        root = resolve(str(folder))
        with self.registry.lock:
            current = self.registry.current
            if self.may_watch() and root not in current.disk.roots.values():
                visits = current.disk.visits
                visits.checkouts[root] = project
                visits.collections[free_name(current, Path(name))] = CollectionConfig(str(root))
                self.registry.refresh(thorough=True)

    def group_at(self, path: Path) -> Place | None:
        """The group that `path` lies in. No link below the groups folder is resolved on the way."""
        groups_dir = self.disk.groups_dir
        for folder in reversed(path.parents):
            name = path.relative_to(folder).parts[0]
            if groups_dir is None and folder.name == "groups" and Right.ADMIN in self.scope.rights:
                if find_groups_folder(folder.parent) and (folder / name).is_dir():
                    self.registry.current.require_no_group_names()
                    self.disk.visits.groups_path = str(folder)
                    self.registry.refresh(thorough=True)
                    return self.renewed().group_at(path)
            elif groups_dir is not None and resolve(str(folder)) == groups_dir:
                wanted = GLOBAL if name == GLOBAL else group_collection(name)
                if wanted not in self.scope.readable:
                    raise NotFound(f"Group not found: {name}")
                return self.of(self.scope.readable[wanted])
        return None

    def _of_project(self) -> Place | None:
        """A memory that the user made in one checkout serves every clone."""
        if (project := self.scope.project) is None:
            return None
        own = [each for each in self.scope.readable.values() if each.project == project.name]
        initialised = self.disk.layouts
        made = [c for c in own if c.root in initialised and c.root.is_dir()]
        found = [*made, *(each for each in own if each.kind == "project")]
        return self.of(found[0]) if found else None

    def _visit(self, folder: Path, layout: Layout | None = None) -> Place:
        """Exactly this folder. It is watched from now on, unless a collection covers it."""
        root = resolve(str(folder))
        if place := self.group_at(root):
            return place
        layout = layout or self._layout_of(root)
        if place := self._covered(root, layout):
            return place
        if not self.may_watch():
            raise NotFound(f"Not among this connection's collections: {root}")
        require_own_folder(root)
        with self.registry.lock:
            current = self.registry.current
            known = (c for c in current.collections.values() if way_down(c, root) is not None)
            name = next((collection.name for collection in known), None)
            if name is None:
                named_after = folder.parent if folder.name == CLAWLIKE_FOLDER else folder
                name = free_name(current, named_after)
                self.disk.visits.collections[name] = CollectionConfig(str(root))
                # Reading a client's repository must not put its files into the others' searches.
                project = current.project_at(root) if layout is layouts.PLAIN else None
                if project and project.is_stored and root not in self.disk.layouts:
                    self.disk.visits.checkouts[root] = root
            added = self.registry.refresh(thorough=True).collections[name]
        if self.is_private(added.project):
            raise NotFound(f"{root} belongs to a private project; work in it, or outside any")
        scope = replace(
            self.scope,
            readable={**self.scope.readable, name: added},
            writable=self.scope.writable | {name},
        )
        place = self.with_scope(scope)._covered(root, layout)
        assert place is not None
        return place

    def _named(self, path: Path) -> Place:
        if place := self.group_at(path):
            return place
        root, disk = resolve(str(path)), self.disk
        if memory := project_around(root, Path("/")):
            return self._visit(memory)
        if root == disk.groups_dir or find_groups_folder(root):
            raise InvalidRequest(f"{path} holds several groups; pass --group NAME")
        if not root.is_dir() and root != disk.roots.get(MEMORY):
            raise NotFound(f"No such folder: {path}; make it with `recall init {path}`")
        for folder in (path / CLAWLIKE_FOLDER, path, *path.parents):
            if folder.name == CLAWLIKE_FOLDER and folder.is_dir():
                return self._visit(folder, layouts.CLAWLIKE)
        initialised = self.disk.layouts
        if root not in initialised and root not in (disk.roots.get(MEMORY), root.parent):
            above = LAYOUTS.get(initialised.get(root.parent, "plain"))
            if root.parent not in initialised:
                above = layouts.recognise(root.parent, was_named=False)
            if above and root.name in (above.log_folder, above.conversations, "context"):
                return self._visit(root.parent)
        return self._visit(root)

    def _layout_of(self, root: Path) -> Layout:
        name = self.disk.layouts.get(root)
        if name == "nanoclaw":
            return layouts.nanoclaw_layout(Folder(root), is_version_2(root.parent))
        return LAYOUTS[name] if name else layouts.recognise(root, was_named=True) or layouts.PLAIN

    def _covered(self, root: Path, layout: Layout) -> Place | None:
        ways = [(way_down(each, root), each) for each in self.scope.readable.values()]
        found = [(way, each) for way, each in ways if way is not None]
        if not found:
            return None
        prefix, collection = min(found, key=lambda pair: len(pair[0]))
        return self._laid_out(collection, prefix, layout)

    def _laid_out(self, collection: Collection, prefix: str, layout: Layout) -> Place:
        place = self.plain(collection, collection.roots[0], prefix)
        personal, root = None, self.registry.current.personal
        if collection.project and root and place.root != root:
            personal = self._covered(root, self._layout_of(root))
        if collection.kind == "project":
            is_initialised = personal is not None and personal.is_initialised
            layout = layouts.PROJECT
        else:  # The clawlike plugin makes its trees without `init`.
            is_initialised = layout is layouts.CLAWLIKE or place.root in self.disk.layouts
        return replace(place, layout=layout, is_initialised=is_initialised, personal=personal)

    def is_private(self, name: str | None) -> bool:
        """To this caller, which works in another project or does not say where."""
        here, project = self.scope.project, self.registry.current.projects.get(name or "")
        is_narrowed = self.scope.whole is not None and not (here and here.name == name)
        return project is not None and project.is_private and is_narrowed

    def may_watch(self) -> bool:
        """The owner may, and so may the owner's agent, unless it was held to some collections."""
        scope = self.scope
        return scope.host_paths and Right.WRITE in scope.rights and not scope.is_pinned
