"""Handlers for collections and contexts."""

import os
from contextlib import suppress

import msgspec

from recalld.base import _core
from recalld.base.errors import Conflict, InvalidRequest, NotFound
from recalld.config.parse import is_group_name, name_fault
from recalld.config.schema import DEFAULT_PATTERN, CollectionConfig
from recalld.config.store import Table, subtable
from recalld.engine.access.collections import resolve
from recalld.engine.access.registry import Registry
from recalld.engine.access.scope import MEMORY, Collection, Right
from recalld.engine.search.scoped_index import ScopedIndex, split_uri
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


def describe_collection(
    index: ScopedIndex, registry: Registry, collection: Collection
) -> CollectionInfo:
    collection_set, root = registry.current, collection.roots[0]
    present = [t.watched for t in index.roots_of([collection]) if t.watched.is_present]
    counts = [watched.shard.counts("") for watched in present]
    configured = collection_set.configured.get(collection.name)
    path = os.path.expanduser(configured.path) if configured else str(collection.root)
    return CollectionInfo(
        name=collection.name,
        path=path if index.scope.host_paths else None,
        pattern=",".join(root.patterns),
        ignore=list(root.ignore),
        documents=sum(count.documents for count in counts),
        updated=max((count.newest for count in counts), default=0) or None,
        include_by_default=collection.name not in collection_set.config.excluded,
        contexts=dict(collection_set.config.contexts.get(collection.name, {})),
        update=configured.update if configured and Right.ADMIN in index.scope.rights else None,
    )


def list_collections(
    index: ScopedIndex, registry: Registry, request: ListCollections
) -> Collections:
    collections = index.scope.select(())
    index.fresh_roots(collections)
    return Collections([describe_collection(index, registry, each) for each in collections])


def add_collection(
    index: ScopedIndex, registry: Registry, request: AddCollection
) -> CollectionInfo:
    path = index.caller.host_path(request.path)
    name = request.name or path.name.lstrip(".")
    wanted = CollectionConfig(
        str(path),
        request.pattern or DEFAULT_PATTERN,
        tuple(request.ignore),
        request.follow_symlinks,
        # Files that the pattern names one by one are wanted.
        gitignore=request.gitignore and "*" in (request.pattern or DEFAULT_PATTERN),
    )
    _check_name(registry, name)
    try:
        _core.Globs([wanted.pattern, *wanted.ignore])
    except ValueError as error:
        raise InvalidRequest(str(error)) from None
    if _is_new(registry, name, wanted):
        if not path.is_dir():
            raise NotFound(f"Collection path does not exist or is not a folder: {path}")
        registry.edit_config(lambda document: _store(document, name, wanted))
    index = index.renewed(registry.current)
    collection = index.scope.collection(name)
    if request.wait:
        watched = [scoped.watched for scoped in index.roots_of([collection])]
        index.indexer.complete(watched, index.caller.peer.progress)
    return describe_collection(index, registry, collection)


def remove_collection(
    index: ScopedIndex, registry: Registry, request: RemoveCollection
) -> CollectionInfo:
    info = describe_collection(index, registry, _ordinary(index, request.name))
    registry.edit_config(lambda document: move_settings(document, request.name, None))
    if registry.current.disk.visits.collections.pop(request.name, None):
        registry.refresh(thorough=True)
    return info


def rename_collection(
    index: ScopedIndex, registry: Registry, request: RenameCollection
) -> CollectionInfo:
    _ordinary(index, request.name)
    _check_name(registry, request.new_name)
    if request.new_name in index.scope.readable:
        raise Conflict(f"Collection '{request.new_name}' already exists; choose another name")
    configured = registry.current.configured[request.name]

    def rename(document: Table) -> None:
        move_settings(document, request.name, request.new_name)
        _store(document, request.new_name, configured)

    collection_set = registry.edit_config(rename)
    return describe_collection(index, registry, collection_set.collections[request.new_name])


def configure(
    index: ScopedIndex, registry: Registry, request: ConfigureCollection
) -> CollectionInfo:
    name, collection_set = index.scope.collection(request.name).name, registry.current

    def change(document: Table) -> None:
        _store_if_visited(registry, document, name)
        if request.include_by_default is not None:
            others = [other for other in document.get("excluded", ()) if other != name]
            document["excluded"] = others if request.include_by_default else [*others, name]
        if request.update is not None:
            _ordinary(index, name)
            _store(
                document,
                name,
                msgspec.structs.replace(
                    collection_set.configured[name], update=request.update or None
                ),
            )

    return describe_collection(index, registry, registry.edit_config(change).collections[name])


def list_contexts(index: ScopedIndex, request: ListContexts) -> Contexts:
    config = index.config
    is_shown = config.global_context and index.scope.group is None
    contexts = [Context(None, "/", config.global_context or "")] if is_shown else []
    for name in index.scope.readable:
        contexts += [Context(name, *entry) for entry in config.contexts.get(name, {}).items()]
    return Contexts(contexts)


def add_context(index: ScopedIndex, registry: Registry, request: AddContext) -> Context:
    name, prefix = _context_target(index, request.target)
    if name is None:
        registry.edit_config(lambda document: document.update(global_context=request.text))
    else:

        def describe(document: Table) -> None:
            _store_if_visited(registry, document, name)
            subtable(document, "contexts", name).update({prefix: request.text})

        registry.edit_config(describe)
    return Context(name, prefix, request.text)


def remove_context(index: ScopedIndex, registry: Registry, request: RemoveContext) -> Done:
    name, prefix = _context_target(index, request.target)

    def remove(document: Table) -> None:
        table = document if name is None else document.get("contexts", {}).get(name, {})
        if table.pop("global_context" if name is None else prefix, None) is None:
            raise NotFound(f"No context found for: {request.target}")

    registry.edit_config(remove)
    return Done()


def _context_target(index: ScopedIndex, named: str) -> tuple[str | None, str]:
    if named == "/":
        return None, "/"
    if named.startswith("qmd:"):
        name, prefix = split_uri(named)
        index.scope.collection(name)
    else:
        path = index.caller.host_path(named).resolve()
        holders = [c for c in index.scope.select(()) if path.is_relative_to(c.root)]
        if not holders:
            raise NotFound(f"Path is not in any indexed collection: {path}")
        holder = max(holders, key=lambda collection: len(collection.root.parts))
        name, prefix = holder.name, "/".join(path.relative_to(holder.root).parts)
    # Keep the spelling that a person used for the same folder in the config.
    known = index.config.contexts.get(name, {})
    return name, next(
        (key for key in known if key.strip("/") == prefix.strip("/")), prefix.strip("/")
    )


def _check_name(registry: Registry, name: str) -> None:
    if reason := name_fault(name):
        raise InvalidRequest(f"Cannot call a collection {name!r}: {reason}; pass --name")
    if registry.current.disk.groups_dir and is_group_name(name):
        raise InvalidRequest(f"The name {name} is reserved for groups; pass another --name")


def _is_new(registry: Registry, name: str, wanted: CollectionConfig) -> bool:
    """False if it is there already, unchanged. Raises if something else is in its way."""
    collection_set = registry.current
    for other, existing in collection_set.configured.items():
        if other in collection_set.disk.visits.collections:
            continue
        is_same = (
            collection_set.disk.roots[other] == resolve(wanted.path)
            and existing.pattern == wanted.pattern
        )
        is_implied = other not in collection_set.config.collections
        if is_same and other == name:
            ignores_other = bool(wanted.ignore) and wanted.ignore != existing.ignore
            keeps_more = existing.gitignore and not wanted.gitignore
            if not (
                ignores_other or keeps_more or wanted.follow_symlinks > existing.follow_symlinks
            ):
                return False
        if is_same and not is_implied and other != name:
            raise Conflict(
                "A collection already exists for this path and pattern:\n"
                f"  Name: {other} (qmd://{other}/)\n  Pattern: {existing.pattern}"
            )
        if other == name and not (
            is_implied and (is_same or not collection_set.disk.roots[other].exists())
        ):
            raise Conflict(f"Collection '{name}' already exists. Use a different name with --name")
    return True


def _ordinary(index: ScopedIndex, name: str) -> Collection:
    collection = index.scope.collection(name)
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


def _store_if_visited(registry: Registry, document: Table, name: str) -> None:
    """A setting must not outlast the collection that it names."""
    if visited := registry.current.disk.visits.collections.get(name):
        _store(document, name, visited)


def move_settings(document: Table, name: str, new_name: str | None) -> None:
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
