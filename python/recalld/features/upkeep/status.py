"""Handlers that report on the daemon, within the caller's scope."""

import errno
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from recalld.base import crashes, macos
from recalld.base.version import VERSION
from recalld.engine.access.registry import Registry
from recalld.engine.access.scope import Right
from recalld.engine.index import skip_reasons
from recalld.engine.search.scoped_index import ScopedIndex, ScopedRoot
from recalld.features.archive.summaries.health import SummariserHealth
from recalld.features.folders.collections import describe_collection
from recalld.features.folders.endpoints import Endpoints
from recalld.features.history.database import damage_reports
from recalld.features.places.conflict_copies import left_over
from recalld.features.places.finder import Places
from recalld.features.sync import settings
from recalld.features.upkeep.models import describe_model, model_fault, reranker_fault
from recalld.protocol.upkeep import GetStatus, ModelInfo, Ping, Pong, Problem, Status

MOST_PROBLEMS_PER_FOLDER = 100
STATUS_WAIT_SECONDS = 0.5


def ping(request: Ping) -> Pong:
    return Pong(os.getpid(), VERSION)


def get_status(
    index: ScopedIndex,
    registry: Registry,
    endpoints: Endpoints,
    summariser_health: SummariserHealth,
    request: GetStatus,
) -> Status:
    indexer = index.indexer
    collections = index.scope.select(())
    roots = index.roots_of(collections)
    watched = list(dict.fromkeys(scoped.watched for scoped in roots))
    indexer.freshen(watched, STATUS_WAIT_SECONDS)
    model = describe_model(index)
    static = index.models.current
    # Before the counts, so that no pending work can mean incomplete counts.
    pending = (model.state == "preparing") + (index.reranker.progress is not None)
    pending += sum(
        max(each.backlog, each.is_unfinished) + indexer.maintenance.is_pending(each)
        for each in watched
    )
    counts = [
        each.shard.counts(static.fingerprint if static else "")
        for each in watched
        if each.is_present
    ]
    problems = [
        *_daemon_problems(index, registry, endpoints, summariser_health, model),
        *(p for t in roots for p in _problems(index, registry, t)),
    ]
    is_owner = Right.ADMIN in index.scope.rights
    return Status(
        pid=os.getpid(),
        version=VERSION,
        documents=sum(count.documents for count in counts),
        passages=sum(count.passages for count in counts),
        vectors=sum(count.vectors for count in counts),
        pending=pending + (sum(count.unembedded for count in counts) if static else 0),
        model=model,
        problems=problems,
        collections=[
            describe_collection(index, registry, collection) for collection in collections
        ],
        sync="events" if all(map(indexer.uses_events, watched)) else "sweep",
        last_sweep=min((each.last_sweep for each in watched), default=0) or None,
        embedded=sum(each.embedded for each in watched),
        query_cached=0,
        query_model_loaded=is_owner and index.reranker.is_loaded,
        index_path=str(indexer.manifest.folder) if is_owner else None,
        index_bytes=indexer.manifest.size() if is_owner else None,
    )


def _daemon_problems(
    index: ScopedIndex,
    registry: Registry,
    endpoints: Endpoints,
    summariser_health: SummariserHealth,
    model: ModelInfo,
) -> Iterator[Problem]:
    if fault := model_fault(model):
        yield Problem("model", fault)
    if Right.ADMIN not in index.scope.rights:
        return
    for report in damage_reports(registry.instance.data_dir, index.scope.host_paths):
        yield Problem("history", report)
    for failure in crashes.recent_failures():
        yield Problem("crash", f"{failure}; see `recall daemon logs`")
    places = Places(index, registry)
    for state in settings.states(registry.instance.data_dir):
        if not state.problem and not places.watched_at(Path(state.dir)):
            state.problem = "It is in no collection any more; run `recall init` in it"
        yield from [Problem("sync", settings.in_words(state))] * bool(state.problem)
    for place in places.watched():
        fix = f"run `recall sync --dir {shlex.quote(str(place.root))}`"
        with suppress(OSError):
            yield from (Problem("conflict", f"{each}; {fix}") for each in left_over(place))
    if error := registry.config_store.error:
        yield Problem("config", f"{error} (using the last good config)")
    for fault in registry.current.disk.faults:
        yield Problem("groups", f"{fault} (using what was last read)")
    if fault := index.indexer.events.fault:
        fix = "raise fs.inotify.max_user_watches and max_user_instances if this stays"
        yield Problem("watcher", f"No file events, so every search sweeps first ({fault}); {fix}")
    if fault := index.indexer.maintenance.save_fault:
        yield Problem("cache", f"Cannot save the index, so a restart will rebuild it ({fault})")
    if fault := reranker_fault(index):
        yield Problem("query_model", fault)
    if summariser_health.fault and index.config.summariser.kind != "extractive":
        yield Problem("summariser", summariser_health.fault)
    for fault in list(endpoints.faults.values()):
        yield Problem("endpoint", fault)
    for group, names in index.config.groups.share.items():
        for name in names:
            shared = registry.current.collections.get(name)
            if shared is None or shared.holds_groups:
                why = "holds groups' files" if shared else "is no collection"
                yield Problem("config", f"{name} is not shared with {group}: it {why}")


def _problems(index: ScopedIndex, registry: Registry, scoped: ScopedRoot) -> Iterator[Problem]:
    collection, root, watched, _ = scoped
    name = collection.name
    if not watched.is_present:
        shown = index.scope.shown_path(collection, root, "").removesuffix("/") or name
        if watched.fault:
            message = f"{shown} cannot be read: {watched.fault}"
            is_privacy = sys.platform == "darwin" and os.strerror(errno.EPERM) in watched.fault
            if is_privacy and index.scope.host_paths:
                message += f"; {macos.how_to_allow()}"
            yield Problem("unreadable_root", message, name, shown)
        elif watched.last_sweep and not (root.optional and not watched.shard.segment_count()):
            yield Problem(
                "missing_root", f"{shown} is missing; its index is kept for its return", name, shown
            )
        return
    skipped = [
        (path, why) for path, why in watched.shard.skipped() if skip_reasons.is_problem(why[0])
    ]
    if collection.kind == "global" and root.path == registry.current.disk.groups_dir:
        skipped = []  # Its entries are named after other groups.
    for relative, (code, detail) in islice(skipped, MOST_PROBLEMS_PER_FOLDER):
        path = index.scope.shown_path(collection, root, relative)
        yield Problem(code, f"Skipped {path}: it {skip_reasons.explain(code, detail)}", name, path)
    if (more := len(skipped) - MOST_PROBLEMS_PER_FOLDER) > 0:
        yield Problem("more", f"Skipped {more} more files in {name}", name)
