"""Handlers that act on the index, the model and the daemon."""

import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from recalld.api.call import Call, operation
from recalld.api.models import (
    POLL_SECONDS,
    await_models,
    describe_model,
    model_fault,
    reranker_fault,
    retry_models,
)
from recalld.config.schema import DEFAULT_RERANKER
from recalld.errors import InvalidRequest, RecallError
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
from recalld.scope import Collection, Right
from recalld.search.target import Target, split_uri, targets_of
from recalld.sync import reasons
from recalld.sync.marks import ROOT

UPDATE_COMMAND_SECONDS = 600
LONGEST_NAME = 255
_IN_CONTAINER = re.compile(r"^/workspace/(?:group|agent)(?:/|$)")


@operation(Update, Right.READ)
def update(call: Call, request: Update) -> Updated:
    collections = call.scope.select(request.collections)
    outputs = {collection.name: _run_update_command(call, collection) for collection in collections}
    targets = targets_of(call, collections)
    for target in targets:
        target.tracked.marks.add([ROOT])
    warnings = [fault] if (fault := _make_searchable(call, targets)) else []
    updates = []
    for collection in collections:
        tally: Counter[str] = Counter()
        for tracked in (
            t.tracked for t in targets if t.collection is collection and t.tracked.is_present
        ):
            tally += Counter(total=tracked.shard.counts("").documents) + tracked.tally
            tracked.tally = Counter()
        new = min(tally["new"], tally["total"])
        updated = min(tally["updated"], tally["total"] - new)
        counts = new, updated, tally["total"] - new - updated, tally["removed"]
        updates.append(CollectionUpdate(collection.name, *counts, outputs[collection.name]))
    return Updated(updates, warnings)


@operation(Embed, Right.READ)
def embed(call: Call, request: Embed) -> Embedded:
    targets = targets_of(call, call.scope.select(request.collections))
    for target in targets:
        if request.force and target.collection.name in call.scope.writable:
            target.tracked.shard.drop_vectors()
            target.tracked.note_change()
    retry_models(call)
    if fault := _make_searchable(call, targets):
        raise RecallError(fault)
    warnings = []
    if fault := reranker_fault(call):
        # Someone offline who chose only an embedding model has all that they asked for.
        if call.service.config.query.reranker != DEFAULT_RERANKER:
            raise RecallError(fault)
        warnings.append(fault)
    if (model := call.service.models.current) is None:
        warnings.append("The model is `none`, so nothing is embedded; see `recall model --help`")
    present = {target.tracked for target in targets if target.tracked.is_present}
    counts = [tracked.shard.counts(model.fingerprint if model else "") for tracked in present]
    return Embedded(sum(c.passages for c in counts), sum(c.vectors for c in counts), warnings)


@operation(Touch, Right.READ)
def touch(call: Call, request: Touch) -> Touched:
    everything = targets_of(call, call.scope.select(()))
    located = [(path, _locate(call, path, everything)) for path in request.paths]
    involved = [pair for _, pairs in located for pair in pairs]
    for target, relative in involved:
        target.tracked.marks.add([relative])
    call.service.library.complete(
        list({target.tracked for target, _ in involved}), call.peer.progress
    )
    return Touched([_file_state(call, path, pairs) for path, pairs in located])


@operation(Cleanup, Right.ADMIN)
def cleanup(call: Call, request: Cleanup) -> Cleaned:
    library = call.service.library
    library.complete(library.all, call.peer.progress)
    before = library.catalog.size()
    for tracked in library.all:
        library.upkeep.compact(tracked, thorough=True)
        tracked.note_change()
    return Cleaned(before, library.catalog.size())


@operation(Shutdown, Right.ADMIN)
def shutdown(call: Call, request: Shutdown) -> Done:
    call.service.listener.withdraw()
    return Done()


def _make_searchable(call: Call, targets: list[Target]) -> str | None:
    """By keyword and by vector. Returns what is wrong with the model, if anything."""
    tracked = list(dict.fromkeys(target.tracked for target in targets))
    call.service.library.complete(tracked, call.peer.progress)
    await_models(call)
    for each in tracked:
        while (model := call.service.models.current) and (
            counts := each.shard.counts(model.fingerprint)
        ).unembedded:
            if counts.unembedded > 10_000:
                call.peer.progress(Progress("Embedding passages", counts.vectors, counts.passages))
            if not each.embed(most_segments=1):
                time.sleep(POLL_SECONDS)  # Another thread has the rest.
    return model_fault(describe_model(call))


def _run_update_command(call: Call, collection: Collection) -> str | None:
    configured = call.service.world.configured.get(collection.name)
    if Right.ADMIN not in call.scope.rights or not configured or not configured.update:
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


def _locate(call: Call, path: str, targets: list[Target]) -> list[tuple[Target, str]]:
    """Each source that holds `path`, with the path inside it."""
    if not path.startswith("qmd:") and call.scope.host_paths:
        named = call.host_path(path)
        spellings = {named, named.parent.resolve() / named.name, named.resolve()}
        inside = ((t, s) for t in targets for s in spellings if s.is_relative_to(t.source.root))
        return [(t, "/".join(spelling.relative_to(t.source.root).parts)) for t, spelling in inside]
    name, inner = split_uri(path)
    if not path.startswith("qmd:"):
        name, inner = next(iter(call.scope.readable), ""), _IN_CONTAINER.sub("", path)
    parts = Path(inner).parts
    # A name that cannot exist would be noted as unreadable, for all who share the collection.
    is_possible = "\0" not in inner and all(len(part.encode()) <= LONGEST_NAME for part in parts)
    if inner.startswith("/") or ".." in parts or not is_possible:
        raise InvalidRequest(f"Not a path inside a collection: {path}")
    pairs = ((t, t.inner("/".join(parts))) for t in targets if t.collection.name == name)
    return [(target, relative) for target, relative in pairs if relative is not None]


def _file_state(call: Call, path: str, located: list[tuple[Target, str]]) -> FileState:
    reason = "is in no collection; add its folder with `recall collection add DIR`"
    for target, relative in sorted(located, key=lambda pair: -len(pair[1])):
        if target.files(relative):
            uri = call.scope.uri(target.collection, target.source, relative)
            return FileState(path, True, f"is indexed as {uri}")
        skip = target.tracked.shard.why_skipped(relative)
        if not target.tracked.is_present or (
            skip is None and target.source.folder.stat(relative) is None
        ):
            reason = "does not exist"
        else:
            reason = reasons.explain(*skip) if skip else "holds nothing to index"
    return FileState(path, False, reason)
