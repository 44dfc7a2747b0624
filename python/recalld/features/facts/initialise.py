"""`init`: recognising a memory folder, or making one. Nothing is ever overwritten."""

from dataclasses import replace
from pathlib import Path

from recalld.base.errors import InvalidRequest
from recalld.config.store import subtable
from recalld.engine.access.collections import DEFAULT_COLLECTION, resolve
from recalld.engine.access.nanoclaw import find_groups_folder
from recalld.engine.access.scope import MEMORY
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.agents.table import openclaw_workspace
from recalld.features.folders.groups import watch_groups
from recalld.features.history.recording import History
from recalld.features.places import layouts
from recalld.features.places.finder import Places
from recalld.features.places.folder_rules import require_own_folder
from recalld.features.places.layouts import CLAWLIKE_FOLDER, LAYOUTS
from recalld.features.places.place import Place
from recalld.features.places.starter_files import starters
from recalld.protocol.folders import AddGroups
from recalld.protocol.memory import Init, Initialised, LayoutName


def initialise(places: Places, history: History, request: Init) -> Initialised:
    layout = request.layout
    folder = (
        _usual_folder(places, layout)
        if request.dir is None
        else places.caller.host_path(request.dir)
    )
    if folder.exists() and not folder.is_dir():
        raise InvalidRequest(f"Not a folder: {folder}")
    if layout in (None, "nanoclaw") and (groups := _groups_folder(places, folder, layout)):
        if groups == folder.parent:
            folder.mkdir(parents=True, exist_ok=True)
        groups.mkdir(parents=True, exist_ok=True)
        watch_groups(places.index, places.registry, AddGroups(str(groups), request.main))
        if groups != folder.parent:
            return Initialised("nanoclaw", str(groups), None, [], list(places.disk.groups))
        places = places.renewed()
    elif request.main is not None:
        raise InvalidRequest(f"--main is for a NanoClaw checkout, and {folder} is none")
    place = places.group_at(folder) or places.group_at(resolve(str(folder)))
    if place is not None and layout not in (None, "nanoclaw"):
        raise InvalidRequest(f"{folder} is in a NanoClaw group, whose layout is fixed")
    place = place or _register(places, folder, layout)
    created = _fill(places.index, history, place)
    return Initialised(place.layout.name, str(place.root), place.collection.name, created)


def _usual_folder(places: Places, layout: LayoutName | None) -> Path:
    """A layout means "here". Without one, it is the memory that is in use here."""
    here = (
        places.caller.cwd
        if places.caller.cwd and resolve(str(places.caller.cwd)) != resolve("~")
        else None
    )
    if here and (layout or _groups_folder(places, here, None)):
        return here
    if layout == "openclaw":
        return resolve(str(openclaw_workspace()))
    if layout not in (None, "plain"):
        return places.caller.host_path(".")
    if layout is None and (place := places.around_caller()):
        return place.root
    if here and layouts.recognise(here, was_named=True):
        return here
    if layout is None and (chosen := places.registry.config.memory.default):
        return resolve(chosen)
    return places.disk.roots.get(MEMORY) or resolve(DEFAULT_COLLECTION.path)


def _groups_folder(places: Places, folder: Path, layout: LayoutName | None) -> Path | None:
    """For a checkout, its `groups/`, or a folder directly in that."""
    if found := find_groups_folder(folder):
        return found
    for candidate in (folder, folder.parent):
        is_watched = resolve(str(candidate)) == places.disk.groups_dir
        is_groups = candidate.name == "groups" and (layout or find_groups_folder(candidate.parent))
        if is_watched or is_groups:
            return candidate
    return folder / "groups" if layout and (folder / "groups").is_dir() else None


def _register(places: Places, folder: Path, name: LayoutName | None) -> Place:
    is_tree = name == "clawlike" or (name is None and (folder / CLAWLIKE_FOLDER).is_dir())
    if folder.name == CLAWLIKE_FOLDER:
        name = "clawlike"
    elif is_tree:
        folder, name = folder / CLAWLIKE_FOLDER, "clawlike"
    root = resolve(str(folder))
    require_own_folder(root)
    root.mkdir(parents=True, exist_ok=True)
    place = places.renewed().at(folder, LAYOUTS[name] if name else None)
    settings = {str(root): place.layout.name}
    if places.registry.config.memory.places.get(str(root)) != place.layout.name:
        places.registry.edit_config(lambda d: subtable(d, "memory", "places").update(settings))
    return replace(places.renewed().at(folder), is_initialised=True)


def _fill(index: ScopedIndex, history: History, place: Place) -> list[str]:
    files, folders = starters(place.layout)
    created = [path for path, text in files.items() if place.create(place.spelled(path), text)]
    place.reindex(index, *map(place.spelled, created))
    for path in folders:
        if place.folder.stat(path) is None:
            with place.folder.directory(path, create=True):
                created.append(f"{path}/")
    place.fresh_root(index)
    history.catch_up(place)
    return created
