"""Handlers that act on the index, the model and the daemon."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from recalld.base.errors import InvalidRequest, RecallError
from recalld.config.schema import DEFAULT_RERANKER
from recalld.engine.access.nanoclaw import without_container_folder
from recalld.engine.access.registry import Registry
from recalld.engine.access.scope import Collection, Right
from recalld.engine.index import skip_reasons
from recalld.engine.index.dirty_paths import ROOT
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot, split_uri
from recalld.features.upkeep.models import (
    POLL_SECONDS,
    await_models,
    describe_model,
    model_fault,
    reranker_fault,
    retry_models,
)
from recalld.protocol.base import Done, Progress
from recalld.protocol.upkeep import (
    Cleaned,
    Cleanup,
    CollectionUpdate,
    Embed,
    Embedded,
    FileState,
    Shutdown,
    Touch,
    Touched,
    Update,
    Updated,
)

UPDATE_COMMAND_SECONDS = 600
LONGEST_NAME = 255


def update(index: ScopedIndex, registry: Registry, request: Update) -> Updated:
    collections = index.scope.select(request.collections)
    outputs = {
        collection.name: _run_update_command(index, registry, collection)
        for collection in collections
    }
    roots = index.roots_of(collections)
    for scoped in roots:
        scoped.watched.dirty.add([ROOT])
    warnings = [fault] if (fault := _make_searchable(index, roots)) else []
    updates = []
    for collection in collections:
        tally: Counter[str] = Counter()
        for watched in (
            t.watched for t in roots if t.collection is collection and t.watched.is_present
        ):
            tally += Counter(total=watched.shard.counts("").documents) + watched.tally
            watched.tally = Counter()
        new = min(tally["new"], tally["total"])
        updated = min(tally["updated"], tally["total"] - new)
        counts = new, updated, tally["total"] - new - updated, tally["removed"]
        updates.append(CollectionUpdate(collection.name, *counts, outputs[collection.name]))
    return Updated(updates, warnings)


def embed(index: ScopedIndex, request: Embed) -> Embedded:
    roots = index.roots_of(index.scope.select(request.collections))
    for scoped in roots:
        if request.force and scoped.collection.name in index.scope.writable:
            scoped.watched.shard.drop_vectors()
            scoped.watched.note_change()
    retry_models(index)
    if fault := _make_searchable(index, roots):
        raise RecallError(fault)
    warnings = []
    if fault := reranker_fault(index):
        # Someone offline who chose only an embedding model has all that they asked for.
        if index.config.query.model != DEFAULT_RERANKER:
            raise RecallError(fault)
        warnings.append(fault)
    if (model := index.models.current) is None:
        warnings.append("The model is `none`, so nothing is embedded; see `recall model --help`")
    present = {scoped.watched for scoped in roots if scoped.watched.is_present}
    counts = [watched.shard.counts(model.fingerprint if model else "") for watched in present]
    return Embedded(sum(c.passages for c in counts), sum(c.vectors for c in counts), warnings)


def touch(index: ScopedIndex, request: Touch) -> Touched:
    everything = index.roots_of(index.scope.select(()))
    located = [(path, _locate(index, path, everything)) for path in request.paths]
    involved = [pair for _, pairs in located for pair in pairs]
    for scoped, relative in involved:
        scoped.watched.dirty.add([relative])
    index.indexer.complete(
        list({scoped.watched for scoped, _ in involved}), index.caller.peer.progress
    )
    return Touched([_file_state(index, path, pairs) for path, pairs in located])


def cleanup(index: ScopedIndex, request: Cleanup) -> Cleaned:
    indexer = index.indexer
    indexer.complete(indexer.all, index.caller.peer.progress)
    before = indexer.manifest.size()
    for watched in indexer.all:
        indexer.maintenance.compact(watched, thorough=True)
        watched.note_change()
    return Cleaned(before, indexer.manifest.size())


def shutdown(stop_daemon: Callable[[], None], request: Shutdown) -> Done:
    stop_daemon()
    return Done()


def _make_searchable(index: ScopedIndex, roots: list[ScopedRoot]) -> str | None:
    """By keyword and by vector. Returns what is wrong with the model, if anything."""
    watched = list(dict.fromkeys(scoped.watched for scoped in roots))
    index.indexer.complete(watched, index.caller.peer.progress)
    await_models(index)
    for each in watched:
        while (model := index.models.current) and (
            counts := each.shard.counts(model.fingerprint)
        ).unembedded:
            if counts.unembedded > 10_000:
                index.caller.peer.progress(
                    Progress("Embedding passages", counts.vectors, counts.passages)
                )
            if not each.embed(most_segments=1):
                time.sleep(POLL_SECONDS)  # Another thread has the rest.
    return model_fault(describe_model(index))


def _run_update_command(
    index: ScopedIndex, registry: Registry, collection: Collection
) -> str | None:
    configured = registry.current.configured.get(collection.name)
    if Right.ADMIN not in index.scope.rights or not configured or not configured.update:
        return None
    try:
        finished = subprocess.run(
            ["bash", "-c", configured.update],
            cwd=collection.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=UPDATE_COMMAND_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise RecallError(
            f"The update command of {collection.name} ran over {UPDATE_COMMAND_SECONDS} s"
        ) from None
    output = finished.stdout.decode(errors="replace").strip()[-10_000:]
    if finished.returncode:
        last_line = output.rpartition("\n")[2]
        raise RecallError(
            f"The update command of {collection.name} exited with {finished.returncode}: "
            f"{last_line}"
        )
    return output


def _locate(index: ScopedIndex, path: str, roots: list[ScopedRoot]) -> list[tuple[ScopedRoot, str]]:
    """Each root that holds `path`, with the path inside it."""
    if not path.startswith("qmd:") and index.scope.host_paths:
        named = index.caller.host_path(path)
        spellings = {named, named.parent.resolve() / named.name, named.resolve()}
        inside = ((t, s) for t in roots for s in spellings if s.is_relative_to(t.root.path))
        return [(t, "/".join(spelling.relative_to(t.root.path).parts)) for t, spelling in inside]
    name, inner = split_uri(path)
    if not path.startswith("qmd:"):
        name, inner = next(iter(index.scope.readable), ""), without_container_folder(path)
    parts = Path(inner).parts
    # A name that cannot exist would be noted as unreadable, for all who share the collection.
    is_possible = "\0" not in inner and all(len(part.encode()) <= LONGEST_NAME for part in parts)
    if inner.startswith("/") or ".." in parts or not is_possible:
        raise InvalidRequest(f"Not a path inside a collection: {path}")
    pairs = ((t, t.inner("/".join(parts))) for t in roots if t.collection.name == name)
    return [(scoped, relative) for scoped, relative in pairs if relative is not None]


def _file_state(index: ScopedIndex, path: str, located: list[tuple[ScopedRoot, str]]) -> FileState:
    reason = "is in no collection; add its folder with `recall collection add DIR`"
    for scoped, relative in sorted(located, key=lambda pair: -len(pair[1])):
        if scoped.files(relative):
            uri = index.scope.uri(scoped.collection, scoped.root, relative)
            return FileState(path, True, f"is indexed as {uri}")
        skip = scoped.watched.shard.why_skipped(relative)
        if not scoped.watched.is_present or (
            skip is None and scoped.root.folder.stat(relative) is None
        ):
            reason = "does not exist"
        else:
            reason = skip_reasons.explain(*skip) if skip else "holds nothing to index"
    return FileState(path, False, reason)
