"""What the owner does with a project as a whole."""

import os
import shutil
from dataclasses import replace

from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.engine.access.projects import (
    MARKER,
    Project,
    checked_name,
    delete_folder,
    read_project,
)
from recalld.features.archive.conversations.removal import move_conversations
from recalld.features.archive.conversations.store import INDEX, PAGES, ConversationStore
from recalld.features.folders.collections import move_settings
from recalld.features.history.recording import History
from recalld.features.places.finder import Places
from recalld.features.places.place import Place
from recalld.protocol.projects import (
    ConfigureProject,
    LinkProject,
    ListProjects,
    ProjectInfo,
    Projects,
    RenameProject,
    ShowProject,
)


def list_projects(places: Places, request: ListProjects) -> Projects:
    return Projects([_describe(places, each) for _, each in sorted(reachable(places).items())])


def show(places: Places, request: ShowProject) -> ProjectInfo:
    return _describe(places, named(places, request.name))


def rename(places: Places, request: RenameProject) -> ProjectInfo:
    name, registry = checked_name(request.new_name), places.registry
    with registry.lock:
        project = named(places, request.name)
        others = {each.lower() for each in registry.current.projects if each != project.name}
        root = project.root.with_name(name)
        is_respelt = name.lower() == project.name.lower()
        if name.lower() in others or (os.path.lexists(root) and not is_respelt):
            raise Conflict(f"The name {name} is taken; `recall project link` shares a memory")
        project.create()
        renamed = replace(project, name=name, root=root)
        old, new = (registry.current.collection_of(each).name for each in (project, renamed))
        project.root.rename(root)
        registry.edit_config(lambda document: move_settings(document, old, new))
    return _described_anew(places, name)


def configure(places: Places, request: ConfigureProject) -> ProjectInfo:
    project = named(places, request.name)
    project.create()
    replace(read_project(project.root) or project, is_private=request.is_private).save()
    return _described_anew(places, project.name)


def link(places: Places, history: History, request: LinkProject) -> ProjectInfo:
    """The markers change last, so after a crash the same command finishes the work."""
    target, joining = named(places, request.name), _joining(places, request.other)
    if joining.name == target.name:
        return _describe(places, target)
    current = places.registry.current
    own = (c for c in current.collections.values() if c.project == joining.name)
    if made := next((c for c in own if c.kind == "ordinary" and not c.searched_from), None):
        raise Conflict(f"{joining.name} keeps its memory in {made.root}; link the other way round")
    target.create()
    places.registry.refresh(thorough=True)
    target = replace(target, is_private=target.is_private or joining.is_private)
    if joining.is_stored:
        target.save()  # It is private before it holds what is.
        source = places.in_project(joining.name).here()
        _take_in(source, places.in_project(target.name).here(), joining.name)
    replace(target, repositories=(*target.repositories, *joining.repositories)).save()
    if joining.is_stored:
        discard(places, history, source)
    return _described_anew(places, target.name)


def discard(places: Places, history: History, place: Place) -> None:
    """Deletes a project's folder, and what we keep about it."""
    history.catch_up(place)  # So that it is known by its present name.
    delete_folder(place.root)
    history.erase_place(place)
    places.registry.edit_config(
        lambda document: move_settings(document, place.collection.name, None)
    )


def reachable(places: Places) -> dict[str, Project]:
    scope, known = places.scope, places.registry.current.projects
    collections = (*scope.readable.values(), *scope.on_request.values())
    found = {c.project: known[c.project] for c in collections if c.project in known and c.project}
    return found | ({scope.project.name: scope.project} if scope.project else {})


def named(places: Places, name: str | None) -> Project:
    """A private project looks the same as a missing one."""
    if project := places.scope.project if name is None else reachable(places).get(name):
        return project
    if name is None:
        raise NotFound("No project here: this is in no git repository, nor below a .recall-project")
    raise NotFound(f"Project not found: {name}; see `recall project list`")


def _joining(places: Places, other: str | None) -> Project:
    if other is None or other in reachable(places):
        return named(places, other)
    folder = places.caller.host_path(other)
    project = places.registry.current.project_at(folder) if folder.is_dir() else None
    if project is None or places.is_private(project.name):
        raise InvalidRequest(f"{other} is neither a project nor a folder in a repository")
    return project


def _take_in(source: Place, target: Place, name: str) -> None:
    """A file whose name is taken gets the project's name added to it."""
    old, new = ConversationStore(source), ConversationStore(target)
    with old.cache_with_journal() as cache:
        files = [*cache.files_since(""), *cache.deleted_files()]
    move_conversations(old, new, dict.fromkeys(file.session for file in files))
    generated = (MARKER, INDEX, f"{PAGES}/", f"{source.layout.conversations}/.")
    for file in sorted(source.root.rglob("*")):
        relative = str(file.relative_to(source.root))
        if (file.is_symlink() or not file.is_dir()) and not relative.startswith(generated):
            path = target.root / relative
            while os.path.lexists(path):
                path = path.with_stem(f"{path.stem}-{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, path)


def _described_anew(places: Places, name: str) -> ProjectInfo:
    project = places.registry.refresh(thorough=True).projects[name]
    here = places.caller.cwd and places.registry.current.project_at(places.caller.cwd)
    info = _describe(places.in_project(name), project)
    info.is_current = isinstance(here, Project) and here.name == name
    return info


def _describe(places: Places, project: Project) -> ProjectInfo:
    scope = places.scope
    known = {**scope.on_request, **scope.readable}.values()
    own = (each for each in known if each.project == project.name and not each.searched_from)
    collection = next(own, None) or places.registry.current.collection_of(project)
    place = places.of(collection)
    target = place.fresh_root(places.index)
    files = target.files() if target else []
    folder = f"{place.layout.conversations}/"
    talks = (f for f in files if f.path.startswith(folder) and f.audience != "unmarked")
    return ProjectInfo(
        project.name,
        f"qmd://{collection.name}",
        str(place.root) if scope.host_paths else None,
        sorted(project.repositories),
        project.is_private,
        scope.project is not None and scope.project.name == project.name,
        place.root.is_dir(),
        len(files),
        sum(1 for _ in talks),
        max((file.modified for file in files), default=None),
    )
