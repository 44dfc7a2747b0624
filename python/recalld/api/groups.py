"""Handlers for the groups folder, endpoints and tokens."""

from recalld.api.call import Call, operation
from recalld.api.folders import describe_collection
from recalld.config.store import Table, subtable
from recalld.errors import Conflict, NotFound
from recalld.groups.discovery import find_groups_folder, list_groups
from recalld.groups.endpoints import CONTAINER_PATH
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
from recalld.scope import Right
from recalld.search.target import fresh_targets, targets_of


@operation(AddGroups, Right.ADMIN)
def add_groups(call: Call, request: AddGroups) -> Groups:
    folder = call.host_path(request.path)
    folder = find_groups_folder(folder) or folder
    world = call.service.world
    if not folder.is_dir():
        raise NotFound(f"The groups folder does not exist: {folder}")
    if world.config.groups.path and world.facts.groups_dir != folder.resolve():
        raise Conflict(
            f"Already watching the groups in {world.facts.groups_dir}; "
            "run `recall groups remove` first, or give this folder its own --index"
        )
    if request.main is not None and request.main not in list_groups(folder):
        raise NotFound(f"Group not found: {request.main}; --main takes a folder in {folder}")
    world.require_no_group_names()
    settings = {"path": str(folder)} | ({"main": request.main} if request.main else {})
    call.service.edit_config(lambda document: subtable(document, "groups").update(settings))
    call = call.refreshed()
    added = targets_of(call, (c for c in call.scope.select(()) if c.kind != "ordinary"))
    call.service.library.complete([target.tracked for target in added], call.peer.progress)
    return show_groups(call, ListGroups())


@operation(RemoveGroups, Right.ADMIN)
def remove_groups(call: Call, request: RemoveGroups) -> Done:
    def forget(document: Table) -> None:
        for key in ("path", "main", "share"):
            document.get("groups", {}).pop(key, None)

    call.service.edit_config(forget)
    call.service.world.facts.visits.groups_path = None
    call.service.refresh(thorough=True)
    # Endpoints go by name, and must not open the groups of the next folder.
    call.service.endpoints.close_all()
    return Done()


@operation(ListGroups, Right.ADMIN)
def show_groups(call: Call, request: ListGroups) -> Groups:
    facts = call.service.refresh(thorough=True).facts
    call = call.refreshed()
    collections = {c.group: c for c in call.scope.select(()) if c.group is not None}
    fresh_targets(call, collections.values())
    groups = []
    for name, collection in collections.items():
        endpoint = call.service.endpoints.path(name)
        documents = describe_collection(call, collection).documents
        is_main = name in facts.mains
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
    return Groups(str(facts.groups_dir) if facts.groups_dir else None, groups)


@operation(OpenEndpoint, Right.ADMIN)
def open_endpoint(call: Call, request: OpenEndpoint) -> Endpoint:
    call.service.world.group_scope(request.name)
    _keep_groups(call)
    return Endpoint(request.name, str(call.service.endpoints.open(request.name)), CONTAINER_PATH)


@operation(CloseEndpoint, Right.ADMIN)
def close_endpoint(call: Call, request: CloseEndpoint) -> Done:
    call.service.endpoints.close(_known_or_former(call, request.name))
    return Done()


@operation(IssueToken, Right.ADMIN)
def issue_token(call: Call, request: IssueToken) -> Token:
    endpoints = call.service.endpoints
    if request.revoke:
        endpoints.revoke_token(_known_or_former(call, request.name))
        return Token(request.name, None, endpoints.address)
    call.service.world.group_scope(request.name)
    _keep_groups(call)
    return Token(request.name, endpoints.issue_token(request.name), endpoints.address)


def _keep_groups(call: Call) -> None:
    """An endpoint outlasts the daemon, so a groups folder that was only read must too."""
    if visited := call.service.world.facts.visits.groups_path:
        call.run(AddGroups(visited))


def _known_or_former(call: Call, name: str) -> str:
    if call.service.endpoints.path(name) is None:
        call.service.world.group_scope(name)
    return name
