"""Handlers for collections and contexts."""

import os
from contextlib import suppress

import msgspec

from recalld import _core
from recalld.api.call import Call, operation
from recalld.config.parse import is_group_name, name_fault
from recalld.config.schema import DEFAULT_PATTERN, CollectionConfig
from recalld.config.store import Table, subtable
from recalld.errors import Conflict, InvalidRequest, NotFound
from recalld.protocol.base import Done
from recalld.protocol.folders import (
    AddCollection,
    AddContext,
    CollectionInfo,
    Collections,
    ConfigureCollection,
    Context,
    Contexts,
    ListCollections,
    ListContexts,
    RemoveCollection,
    RemoveContext,
    RenameCollection,
)
from recalld.scope import MEMORY, Collection, Right
from recalld.search.target import fresh_targets, split_uri, targets_of
from recalld.world import resolve


def describe_collection(call: Call, collection: Collection) -> CollectionInfo:
    world, source = call.service.world, collection.sources[0]
    present = [t.tracked for t in targets_of(call, [collection]) if t.tracked.is_present]
    counts = [tracked.shard.counts("") for tracked in present]
    configured = world.configured.get(collection.name)
    path = os.path.expanduser(configured.path) if configured else str(collection.root)
    return CollectionInfo(
        name=collection.name,
        path=path if call.scope.host_paths else None,
        pattern=",".join(source.patterns),
        ignore=list(source.ignore),
        documents=sum(count.documents for count in counts),
        updated=max((count.newest for count in counts), default=0) or None,
        include_by_default=collection.name not in world.config.excluded,
        contexts=dict(world.config.contexts.get(collection.name, {})),
        update=configured.update if configured and Right.ADMIN in call.scope.rights else None,
    )


@operation(ListCollections, Right.READ)
def list_collections(call: Call, request: ListCollections) -> Collections:
    collections = call.scope.select(())
    fresh_targets(call, collections)
    return Collections([describe_collection(call, each) for each in collections])


@operation(AddCollection, Right.ADMIN)
def add_collection(call: Call, request: AddCollection) -> CollectionInfo:
    path = call.host_path(request.path)
    name = request.name or path.name.lstrip(".")
    wanted = CollectionConfig(
        str(path),
        request.pattern or DEFAULT_PATTERN,
        tuple(request.ignore),
        request.follow_symlinks,
    )
    _check_name(call, name)
    try:
        _core.Globs([wanted.pattern, *wanted.ignore])
    except ValueError as error:
        raise InvalidRequest(str(error)) from None
    if _is_new(call, name, wanted):
        if not path.is_dir():
            raise NotFound(f"Collection path does not exist or is not a folder: {path}")
        call.service.edit_config(lambda document: _store(document, name, wanted))
    call = call.refreshed()
    collection = call.scope.collection(name)
    if request.wait:
        tracked = [target.tracked for target in targets_of(call, [collection])]
        call.service.library.complete(tracked, call.peer.progress)
    return describe_collection(call, collection)


@operation(RemoveCollection, Right.ADMIN)
def remove_collection(call: Call, request: RemoveCollection) -> CollectionInfo:
    info = describe_collection(call, _ordinary(call, request.name))
    call.service.edit_config(lambda document: _move(document, request.name, None))
    if call.service.world.facts.visits.collections.pop(request.name, None):
        call.service.refresh(thorough=True)
    return info


@operation(RenameCollection, Right.ADMIN)
def rename_collection(call: Call, request: RenameCollection) -> CollectionInfo:
    _ordinary(call, request.name)
    _check_name(call, request.new_name)
    if request.new_name in call.scope.readable:
        raise Conflict(f"Collection '{request.new_name}' already exists; choose another name")
    configured = call.service.world.configured[request.name]

    def rename(document: Table) -> None:
        _move(document, request.name, request.new_name)
        _store(document, request.new_name, configured)

    world = call.service.edit_config(rename)
    return describe_collection(call, world.collections[request.new_name])


@operation(ConfigureCollection, Right.ADMIN)
def configure_collection(call: Call, request: ConfigureCollection) -> CollectionInfo:
    name, world = call.scope.collection(request.name).name, call.service.world

    def change(document: Table) -> None:
        _store_if_visited(call, document, name)
        if request.include_by_default is not None:
            others = [other for other in document.get("excluded", ()) if other != name]
            document["excluded"] = others if request.include_by_default else [*others, name]
        if request.update is not None:
            _ordinary(call, name)
            _store(
                document,
                name,
                msgspec.structs.replace(world.configured[name], update=request.update or None),
            )

    return describe_collection(call, call.service.edit_config(change).collections[name])


@operation(ListContexts, Right.READ)
def list_contexts(call: Call, request: ListContexts) -> Contexts:
    config = call.service.config
    is_shown = config.global_context and call.scope.group is None
    contexts = [Context(None, "/", config.global_context or "")] if is_shown else []
    for name in call.scope.readable:
        contexts += [Context(name, *entry) for entry in config.contexts.get(name, {}).items()]
    return Contexts(contexts)


@operation(AddContext, Right.ADMIN)
def add_context(call: Call, request: AddContext) -> Context:
    name, prefix = _context_target(call, request.target)
    if name is None:
        call.service.edit_config(lambda document: document.update(global_context=request.text))
    else:

        def describe(document: Table) -> None:
            _store_if_visited(call, document, name)
            subtable(document, "contexts", name).update({prefix: request.text})

        call.service.edit_config(describe)
    return Context(name, prefix, request.text)


@operation(RemoveContext, Right.ADMIN)
def remove_context(call: Call, request: RemoveContext) -> Done:
    name, prefix = _context_target(call, request.target)

    def remove(document: Table) -> None:
        table = document if name is None else document.get("contexts", {}).get(name, {})
        if table.pop("global_context" if name is None else prefix, None) is None:
            raise NotFound(f"No context found for: {request.target}")

    call.service.edit_config(remove)
    return Done()


def _context_target(call: Call, target: str) -> tuple[str | None, str]:
    if target == "/":
        return None, "/"
    if target.startswith("qmd:"):
        name, prefix = split_uri(target)
        call.scope.collection(name)
    else:
        path = call.host_path(target).resolve()
        holders = [c for c in call.scope.select(()) if path.is_relative_to(c.root)]
        if not holders:
            raise NotFound(f"Path is not in any indexed collection: {path}")
        holder = max(holders, key=lambda collection: len(collection.root.parts))
        name, prefix = holder.name, "/".join(path.relative_to(holder.root).parts)
    # Keep the spelling that a person used for the same folder in the config.
    known = call.service.config.contexts.get(name, {})
    return name, next(
        (key for key in known if key.strip("/") == prefix.strip("/")), prefix.strip("/")
    )


def _check_name(call: Call, name: str) -> None:
    if reason := name_fault(name):
        raise InvalidRequest(f"Cannot call a collection {name!r}: {reason}; pass --name")
    if call.service.world.facts.groups_dir and is_group_name(name):
        raise InvalidRequest(f"The name {name} is reserved for groups; pass another --name")


def _is_new(call: Call, name: str, wanted: CollectionConfig) -> bool:
    """False if it is there already, unchanged. Raises if something else is in its way."""
    world = call.service.world
    for other, existing in world.configured.items():
        if other in world.facts.visits.collections:
            continue
        is_same = (
            world.facts.roots[other] == resolve(wanted.path) and existing.pattern == wanted.pattern
        )
        is_implied = other not in world.config.collections
        if is_same and other == name:
            ignores_other = bool(wanted.ignore) and wanted.ignore != existing.ignore
            if not ignores_other and wanted.follow_symlinks <= existing.follow_symlinks:
                return False
        if is_same and not is_implied and other != name:
            raise Conflict(
                "A collection already exists for this path and pattern:\n"
                f"  Name: {other} (qmd://{other}/)\n  Pattern: {existing.pattern}"
            )
        if other == name and not (
            is_implied and (is_same or not world.facts.roots[other].exists())
        ):
            raise Conflict(f"Collection '{name}' already exists. Use a different name with --name")
    return True


def _ordinary(call: Call, name: str) -> Collection:
    collection = call.scope.collection(name)
    if collection.kind != "ordinary":
        raise InvalidRequest(f"{name} follows the groups folder; see `recall groups --help`")
    return collection


def _store(document: Table, name: str, collection: CollectionConfig) -> None:
    table, defaults = subtable(document, "collections", name), CollectionConfig("")
    for key, value in msgspec.structs.asdict(collection).items():
        if value == getattr(defaults, key):
            table.pop(key, None)
        elif table.get(key) != (plain := msgspec.to_builtins(value)):
            table[key] = plain


def _store_if_visited(call: Call, document: Table, name: str) -> None:
    """A setting must not outlast the collection that it names."""
    if visited := call.service.world.facts.visits.collections.get(name):
        _store(document, name, visited)


def _move(document: Table, name: str, new_name: str | None) -> None:
    """Takes a collection out, and renames or drops what refers to it.

    A right that stayed behind would pass to the next collection of that name.
    """
    document.get("collections", {}).pop(name, None)
    if name == MEMORY:
        document["default_collection"] = False
    contexts = document.get("contexts", {}).pop(name, None)
    if contexts and new_name:
        subtable(document, "contexts", new_name).update(contexts)
    shares = document.get("groups", {}).get("share", {}).values()
    for names in (
        document.get("excluded", []),
        document.get("mcp", {}).get("publish", []),
        *shares,
    ):
        with suppress(ValueError):
            names.remove(name)
            names.extend([new_name] if new_name else [])
