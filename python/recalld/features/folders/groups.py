"""Handlers for the groups folder, endpoints and tokens."""

from recalld.base.errors import Conflict, NotFound
from recalld.config.store import Table, subtable
from recalld.engine.access.nanoclaw import find_groups_folder, list_groups
from recalld.engine.access.registry import Registry
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.features.folders.collections import describe_collection
from recalld.features.folders.endpoints import CONTAINER_PATH, Endpoints
from recalld.protocol.base import Done
from recalld.protocol.folders import (
    AddGroups,
    CloseEndpoint,
    Endpoint,
    GroupInfo,
    Groups,
    IssueToken,
    ListGroups,
    OpenEndpoint,
    RemoveGroups,
    Token,
)


def add_groups(
    index: ScopedIndex, registry: Registry, endpoints: Endpoints, request: AddGroups
) -> Groups:
    watch_groups(index, registry, request)
    return show_groups(index, registry, endpoints, ListGroups())


def watch_groups(index: ScopedIndex, registry: Registry, request: AddGroups) -> None:
    """Puts the folder in the config, and returns once its groups are indexed."""
    folder = index.caller.host_path(request.path)
    folder = find_groups_folder(folder) or folder
    collection_set = registry.current
    if not folder.is_dir():
        raise NotFound(f"The groups folder does not exist: {folder}")
    if collection_set.config.groups.path and collection_set.disk.groups_dir != folder.resolve():
        raise Conflict(
            f"Already watching the groups in {collection_set.disk.groups_dir}; "
            "run `recall groups remove` first, or give this folder its own --index"
        )
    if request.main is not None and request.main not in list_groups(folder):
        raise NotFound(f"Group not found: {request.main}; --main takes a folder in {folder}")
    collection_set.require_no_group_names()
    settings = {"path": str(folder)} | ({"main": request.main} if request.main else {})
    registry.edit_config(lambda document: subtable(document, "groups").update(settings))
    index = index.renewed(registry.current)
    added = index.roots_of(c for c in index.scope.select(()) if c.kind != "ordinary")
    index.indexer.complete([scoped.watched for scoped in added], index.caller.peer.progress)


def remove_groups(registry: Registry, endpoints: Endpoints, request: RemoveGroups) -> Done:
    def forget(document: Table) -> None:
        for key in ("path", "main", "share"):
            document.get("groups", {}).pop(key, None)

    registry.edit_config(forget)
    registry.current.disk.visits.groups_path = None
    registry.refresh(thorough=True)
    # Endpoints go by name, and must not open the groups of the next folder.
    endpoints.close_all()
    return Done()


def show_groups(
    index: ScopedIndex, registry: Registry, endpoints: Endpoints, request: ListGroups
) -> Groups:
    disk = registry.refresh(thorough=True).disk
    index = index.renewed(registry.current)
    collections = {c.group: c for c in index.scope.select(()) if c.group is not None}
    index.fresh_roots(collections.values())
    groups = []
    for name, collection in collections.items():
        endpoint = endpoints.path(name)
        documents = describe_collection(index, registry, collection).documents
        is_main = name in disk.mains
        groups.append(
            GroupInfo(
                name,
                collection.name,
                str(collection.root),
                is_main,
                documents,
                str(endpoint) if endpoint else None,
            )
        )
    return Groups(str(disk.groups_dir) if disk.groups_dir else None, groups)


def open_endpoint(
    index: ScopedIndex, registry: Registry, endpoints: Endpoints, request: OpenEndpoint
) -> Endpoint:
    registry.current.scope_of(request.name)
    _keep_groups(index, registry)
    return Endpoint(request.name, str(endpoints.open(request.name)), CONTAINER_PATH)


def close_endpoint(registry: Registry, endpoints: Endpoints, request: CloseEndpoint) -> Done:
    endpoints.close(_known_or_former(registry, endpoints, request.name))
    return Done()


def issue_token(
    index: ScopedIndex, registry: Registry, endpoints: Endpoints, request: IssueToken
) -> Token:
    if request.revoke:
        endpoints.revoke_token(_known_or_former(registry, endpoints, request.name))
        return Token(request.name, None, endpoints.address)
    registry.current.scope_of(request.name)
    _keep_groups(index, registry)
    return Token(request.name, endpoints.issue_token(request.name), endpoints.address)


def _keep_groups(index: ScopedIndex, registry: Registry) -> None:
    """An endpoint outlasts the daemon, so a groups folder that was only read must too."""
    if visited := registry.current.disk.visits.groups_path:
        watch_groups(index, registry, AddGroups(visited))


def _known_or_former(registry: Registry, endpoints: Endpoints, name: str) -> str:
    if endpoints.path(name) is None:
        registry.current.scope_of(name)
    return name
