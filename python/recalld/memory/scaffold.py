"""`init`: recognising a memory folder, or making one. Nothing is ever overwritten."""

from dataclasses import replace
from pathlib import Path

from recalld.api.call import Call
from recalld.config.store import subtable
from recalld.errors import InvalidRequest
from recalld.groups.discovery import find_groups_folder
from recalld.memory import layouts
from recalld.memory.layouts import CLAWLIKE_FOLDER, LAYOUTS
from recalld.memory.place import Place
from recalld.memory.places import group_place_at, place_around, place_at, require_own_folder
from recalld.memory.starters import starters
from recalld.protocol.folders import AddGroups
from recalld.protocol.memory import Init, Initialised, LayoutName
from recalld.scope import MEMORY
from recalld.world import DEFAULT_COLLECTION, resolve

OPENCLAW_WORKSPACE = "~/.openclaw/workspace"


def initialise(call: Call, request: Init) -> Initialised:
    layout = request.layout
    folder = _usual_folder(call, layout) if request.dir is None else call.host_path(request.dir)
    if folder.exists() and not folder.is_dir():
        raise InvalidRequest(f"Not a folder: {folder}")
    if layout in (None, "nanoclaw") and (groups := _groups_folder(call, folder, layout)):
        if groups == folder.parent:
            folder.mkdir(parents=True, exist_ok=True)
        groups.mkdir(parents=True, exist_ok=True)
        added = call.run(AddGroups(str(groups), request.main))
        if groups != folder.parent:
            return Initialised("nanoclaw", str(groups), None, [], [g.name for g in added.groups])
        call = call.refreshed()
    elif request.main is not None:
        raise InvalidRequest(f"--main is for a NanoClaw checkout, and {folder} is none")
    place = group_place_at(call, folder) or group_place_at(call, resolve(str(folder)))
    if place is not None and layout not in (None, "nanoclaw"):
        raise InvalidRequest(f"{folder} is in a NanoClaw group, whose layout is fixed")
    place = place or _register(call, folder, layout)
    created = _fill(place)
    return Initialised(place.layout.name, str(place.root), place.collection.name, created)


def _usual_folder(call: Call, layout: LayoutName | None) -> Path:
    """A layout means "here". Without one, it is the memory that is in use here."""
    here = call.cwd if call.cwd and resolve(str(call.cwd)) != resolve("~") else None
    if here and (layout or _groups_folder(call, here, None)):
        return here
    if layout == "openclaw":
        return resolve(OPENCLAW_WORKSPACE)
    if layout not in (None, "plain"):
        return call.host_path(".")
    if layout is None and (place := place_around(call)):
        return place.root
    if here and layouts.recognise(here, was_named=True):
        return here
    return call.service.world.facts.roots.get(MEMORY) or resolve(DEFAULT_COLLECTION.path)


def _groups_folder(call: Call, folder: Path, layout: LayoutName | None) -> Path | None:
    """For a checkout, its `groups/`, or a folder directly in that."""
    if found := find_groups_folder(folder):
        return found
    for candidate in (folder, folder.parent):
        is_watched = resolve(str(candidate)) == call.service.world.facts.groups_dir
        is_groups = candidate.name == "groups" and (layout or find_groups_folder(candidate.parent))
        if is_watched or is_groups:
            return candidate
    return folder / "groups" if layout and (folder / "groups").is_dir() else None


def _register(call: Call, folder: Path, name: LayoutName | None) -> Place:
    is_tree = name == "clawlike" or (name is None and (folder / CLAWLIKE_FOLDER).is_dir())
    if folder.name == CLAWLIKE_FOLDER:
        name = "clawlike"
    elif is_tree:
        folder, name = folder / CLAWLIKE_FOLDER, "clawlike"
    root = resolve(str(folder))
    require_own_folder(root)
    root.mkdir(parents=True, exist_ok=True)
    place = place_at(call.refreshed(), folder, LAYOUTS[name] if name else None)
    settings = {str(root): place.layout.name}
    if call.service.config.memory.places.get(str(root)) != place.layout.name:
        call.service.edit_config(lambda d: subtable(d, "memory", "places").update(settings))
    return replace(place_at(place.call, folder), is_initialised=True)


def _fill(place: Place) -> list[str]:
    files, folders = starters(place.layout)
    created = [path for path, text in files.items() if place.create(place.spelled(path), text)]
    for path in folders:
        if place.folder.stat(path) is None:
            with place.folder.directory(path, create=True):
                created.append(f"{path}/")
    place.fresh_target()
    return created
