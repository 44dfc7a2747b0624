"""From `--dir`, `--group` or the working directory to a place, which gets watched."""

import itertools
import os
import re
import threading
from dataclasses import replace
from pathlib import Path

from recalld.api.call import Call
from recalld.config.parse import is_group_name
from recalld.config.schema import DEFAULT_PATTERN, CollectionConfig
from recalld.errors import InvalidRequest, NotFound
from recalld.files.folder import Folder
from recalld.groups.discovery import deletes_global_folder, find_groups_folder
from recalld.memory import layouts
from recalld.memory.layouts import CLAWLIKE_FOLDER, LAYOUTS, Layout
from recalld.memory.place import Place
from recalld.protocol.folders import AddCollection, AddGroups
from recalld.protocol.memory import LayoutName
from recalld.scope import GLOBAL, MEMORY, Collection, Right, group_collection
from recalld.search.target import split_uri
from recalld.world import DEFAULT_COLLECTION, World, resolve

NEVER_INDEXED = re.compile(r"\..*|node_modules|vendor|dist|build")
_naming = threading.Lock()


def find_place(call: Call, directory: str | None = None, *, write: bool = False) -> Place:
    """`directory` is a folder on the host or, for any caller, `qmd://COLLECTION`."""
    if directory is not None and directory.startswith("qmd:"):
        place = place_of(call, call.scope.collection(split_uri(directory)[0]))
    elif directory is not None:
        place = _named(call, call.host_path(directory))
    elif call.scope.group is not None:
        place = place_of(call, call.scope.collection(group_collection(call.scope.group)))
    else:
        try:
            place = place_around(call) or default_place(call)
        except NotFound:
            if not call.scope.is_pinned:
                raise
            place = default_place(call)
    if write:
        keep(place)
    return place


def keep(place: Place) -> None:
    """For a write. Reading a folder has it watched for now; writing puts it in the config."""
    place.require_writable()
    visits, owner = place.call.service.world.facts.visits, _as_owner(place.call)
    if place.collection.holds_groups and (groups_path := visits.groups_path):
        owner.run(AddGroups(groups_path))
    if visited := visits.collections.get(place.collection.name):
        owner.run(AddCollection(visited.path, place.collection.name, wait=False))


def place_around(call: Call) -> Place | None:
    """The memory that the working directory belongs to."""
    if call.cwd is None:
        return None
    if place := group_place_at(call, call.cwd):
        return place
    start, initialised = resolve(str(call.cwd)), _initialised(call.service.world)
    default_root = call.service.world.facts.roots.get(MEMORY)
    for folder in (start, *start.parents):
        if layouts.recognise(folder / CLAWLIKE_FOLDER, was_named=False) and _is_trusted(folder):
            return _visit(call, folder / CLAWLIKE_FOLDER, layouts.CLAWLIKE)
        if folder in initialised or folder == default_root:
            return _visit(call, folder)
        is_too_wide = folder in (resolve("~"), folder.parent)
        if not is_too_wide and layouts.recognise(folder, was_named=False) and _is_trusted(folder):
            return _visit(call, folder)
    return None


def default_place(call: Call) -> Place:
    """`~/memory`, or for a caller that sees only one collection, that one."""
    readable, usual_root = call.scope.readable, resolve(DEFAULT_COLLECTION.path)
    found = readable.get(MEMORY) or next(
        (each for each in readable.values() if each.root == usual_root), None
    )
    if found is None and len(readable) == 1 and not _may_watch(call):
        (found,) = readable.values()
    if found is None:
        raise NotFound("No memory folder here; pass --dir DIR, or make one with `recall init DIR`")
    return place_of(call, found)


def global_places(call: Call) -> list[Place]:
    """The folders of the groups' shared memory. Writes go to the first."""
    found = call.scope.readable.get(GLOBAL)
    if found is None or found.kind != "global":
        return []
    return [Place(call, layouts.NANOCLAW, found, source, "", True) for source in found.sources]


def all_places(call: Call) -> list[Place]:
    """Every memory folder that the caller can read and that is watched already."""
    initialised = _initialised(call.service.world)
    places = {
        each.root: place_of(call, each)
        for each in call.scope.readable.values()
        if each.kind == "group"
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
        if place := _covered(call, root, _layout_of(call, root)):
            places[root] = place
    return list(places.values())


def place_of(call: Call, collection: Collection) -> Place:
    source, world = collection.sources[0], call.service.world
    if collection.kind == "global":
        return global_places(call)[0]
    if collection.kind == "group":
        layout = layouts.nanoclaw_layout(source.folder, world.facts.global_is_deleted)
        return Place(call, layout, collection, source, "", True)
    if collection.holds_groups and (place := group_place_at(call, source.root)):
        return place
    layout = _layout_of(call, source.root)
    return Place(call, layout, collection, source, "", _is_initialised(world, source.root, layout))


def place_at(call: Call, folder: Path, layout: Layout | None = None) -> Place:
    """Exactly this folder, to write in. It becomes a collection unless one covers it."""
    place = _visit(call, folder, layout)
    keep(place)
    return place


def _visit(call: Call, folder: Path, layout: Layout | None = None) -> Place:
    """Exactly this folder. It is watched from now on, unless a collection covers it."""
    root = resolve(str(folder))
    if place := group_place_at(call, root):
        return place
    layout = layout or _layout_of(call, root)
    if place := _covered(call, root, layout):
        return place
    if not _may_watch(call):
        raise NotFound(f"Not among this connection's collections: {root}")
    require_own_folder(root)
    with _naming:
        world = call.service.world
        known = (c for c in world.collections.values() if _way_down(c, root) is not None)
        name = next((collection.name for collection in known), None)
        if name is None:
            name = _free_name(world, folder.parent if folder.name == CLAWLIKE_FOLDER else folder)
            world.facts.visits.collections[name] = CollectionConfig(str(root))
            call.service.refresh(thorough=True)
    added = call.service.world.collections[name]
    scope = replace(
        call.scope,
        readable={**call.scope.readable, name: added},
        writable=call.scope.writable | {name},
    )
    place = _covered(replace(call, scope=scope), root, layout)
    assert place is not None
    return place


def require_own_folder(root: Path) -> None:
    if root in (resolve("~"), root.parent):
        raise InvalidRequest(f"All of {root} would be indexed; give the memory a folder of its own")


def group_place_at(call: Call, path: Path) -> Place | None:
    """The group that `path` lies in. No link below the groups folder is resolved on the way."""
    groups_dir = call.service.world.facts.groups_dir
    for folder in reversed((path, *path.parents)):
        if folder == path:
            break
        if groups_dir is None and folder.name == "groups" and Right.ADMIN in call.scope.rights:
            if find_groups_folder(folder.parent) and (folder / _first(path, folder)).is_dir():
                call.service.world.require_no_group_names()
                call.service.world.facts.visits.groups_path = str(folder)
                call.service.refresh(thorough=True)
                return group_place_at(call.refreshed(), path)
        elif groups_dir is not None and resolve(str(folder)) == groups_dir:
            name = _first(path, folder)
            wanted = GLOBAL if name == GLOBAL else group_collection(name)
            if wanted not in call.scope.readable:
                raise NotFound(f"Group not found: {name}")
            return place_of(call, call.scope.readable[wanted])
    return None


def _first(path: Path, below: Path) -> str:
    return path.relative_to(below).parts[0]


def _named(call: Call, path: Path) -> Place:
    if place := group_place_at(call, path):
        return place
    root, facts = resolve(str(path)), call.service.world.facts
    if root == facts.groups_dir or find_groups_folder(root):
        raise InvalidRequest(f"{path} holds several groups; pass --group NAME")
    if not root.is_dir() and root != facts.roots.get(MEMORY):
        raise NotFound(f"No such folder: {path}; make it with `recall init {path}`")
    for folder in (path / CLAWLIKE_FOLDER, path, *path.parents):
        if folder.name == CLAWLIKE_FOLDER and folder.is_dir():
            return _visit(call, folder, layouts.CLAWLIKE)
    initialised = _initialised(call.service.world)
    if root not in initialised and root not in (facts.roots.get(MEMORY), root.parent):
        above = LAYOUTS.get(initialised.get(root.parent, "plain"))
        if root.parent not in initialised:
            above = layouts.recognise(root.parent, was_named=False)
        if above and root.name in (above.log_folder, above.conversations, "context"):
            return _visit(call, root.parent)
    return _visit(call, root)


def _layout_of(call: Call, root: Path) -> Layout:
    name = _initialised(call.service.world).get(root)
    if name == "nanoclaw":
        return layouts.nanoclaw_layout(Folder(root), deletes_global_folder(root.parent))
    return LAYOUTS[name] if name else layouts.recognise(root, was_named=True) or layouts.PLAIN


def _initialised(world: World) -> dict[Path, LayoutName]:
    return {resolve(path): name for path, name in world.config.memory.places.items()}


def _is_initialised(world: World, root: Path, layout: Layout) -> bool:
    """A `.clawlike` tree travels with its repository, so it counts wherever it was made."""
    return layout is layouts.CLAWLIKE or root in _initialised(world)


def _is_trusted(folder: Path) -> bool:
    """What someone else left in a shared parent, such as /tmp, must not become our memory."""
    try:
        found = (folder / CLAWLIKE_FOLDER).lstat()
    except OSError:
        found = folder.stat()
    return found.st_uid in (os.geteuid(), 0) or not folder.stat().st_mode & 0o002


def _covered(call: Call, root: Path, layout: Layout) -> Place | None:
    ways = [(_way_down(each, root), each) for each in call.scope.readable.values()]
    found = [(way, each) for way, each in ways if way is not None]
    if not found:
        return None
    prefix, collection = min(found, key=lambda pair: len(pair[0]))
    is_initialised = _is_initialised(call.service.world, root, layout)
    return Place(call, layout, collection, collection.sources[0], prefix, is_initialised)


def _way_down(collection: Collection, root: Path) -> str | None:
    """The prefix of `root` in a collection that indexes its markdown."""
    source = collection.sources[0]
    if collection.holds_groups or DEFAULT_PATTERN not in ",".join(source.patterns).split(","):
        return None
    if not root.is_relative_to(source.root):
        return None
    parts = root.relative_to(source.root).parts
    if parts and (source.ignore or any(map(NEVER_INDEXED.fullmatch, parts))):
        return None
    return "".join(f"{part}/" for part in parts)


def _may_watch(call: Call) -> bool:
    """The owner may, and so may the owner's own agent, unless it was held to some collections."""
    return call.scope.host_paths and Right.WRITE in call.scope.rights and not call.scope.is_pinned


def _as_owner(call: Call) -> Call:
    return replace(call, scope=call.service.world.owner)


def _free_name(world: World, folder: Path) -> str:
    stem = re.sub(r"[^\w.-]+", "-", folder.name).strip(".-")[:80] or "notes"
    if is_group_name(stem):
        stem = f"my-{stem}"
    # `memory` is special: the main group may write it, and it is everyone's fallback.
    is_usual = folder == resolve(DEFAULT_COLLECTION.path)
    taken = {*world.collections, *(() if is_usual else (MEMORY,))}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
