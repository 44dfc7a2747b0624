"""Handlers that report on the daemon, within the caller's scope."""

import os
from collections.abc import Iterator
from itertools import islice

from recalld import __version__
from recalld.api.call import Call, operation
from recalld.api.folders import describe_collection
from recalld.api.models import describe_model, model_fault, reranker_fault
from recalld.protocol.upkeep import GetStatus, ModelInfo, Ping, Pong, Problem, Status
from recalld.scope import Right
from recalld.search.target import Target, targets_of
from recalld.summaries import health as summariser_health
from recalld.sync import reasons

MOST_PROBLEMS_PER_FOLDER = 100
STATUS_WAIT_SECONDS = 0.5


@operation(Ping, Right.READ)
def ping(call: Call, request: Ping) -> Pong:
    return Pong(os.getpid(), __version__)


@operation(GetStatus, Right.READ)
def get_status(call: Call, request: GetStatus) -> Status:
    service, library = call.service, call.service.library
    collections = call.scope.select(())
    targets = targets_of(call, collections)
    tracked = list(dict.fromkeys(target.tracked for target in targets))
    library.freshen(tracked, STATUS_WAIT_SECONDS)
    model = describe_model(call)
    static = service.models.current
    # Before the counts, so that no pending work can mean incomplete counts.
    pending = (model.state == "preparing") + (service.reranker.progress is not None)
    pending += sum(
        max(each.backlog, each.is_unfinished) + library.upkeep.is_pending(each) for each in tracked
    )
    counts = [
        each.shard.counts(static.fingerprint if static else "")
        for each in tracked
        if each.is_present
    ]
    problems = [*_daemon_problems(call, model), *(p for t in targets for p in _problems(call, t))]
    is_owner = Right.ADMIN in call.scope.rights
    return Status(
        pid=os.getpid(),
        version=__version__,
        documents=sum(count.documents for count in counts),
        passages=sum(count.passages for count in counts),
        vectors=sum(count.vectors for count in counts),
        pending=pending + (sum(count.unembedded for count in counts) if static else 0),
        model=model,
        problems=problems,
        collections=[describe_collection(call, collection) for collection in collections],
        sync="events" if all(map(library.uses_events, tracked)) else "sweep",
        last_sweep=min((each.last_sweep for each in tracked), default=0) or None,
        embedded=sum(each.embedded for each in tracked),
        query_cached=0,
        query_model_loaded=is_owner and service.reranker.is_loaded,
        index_path=str(library.catalog.folder) if is_owner else None,
        index_bytes=library.catalog.size() if is_owner else None,
    )


def _daemon_problems(call: Call, model: ModelInfo) -> Iterator[Problem]:
    service = call.service
    if fault := model_fault(model):
        yield Problem("model", fault)
    if Right.ADMIN not in call.scope.rights:
        return
    if error := service.config_store.error:
        yield Problem("config", f"{error} (using the last good config)")
    if fault := service.library.events.fault:
        fix = "raise fs.inotify.max_user_watches and max_user_instances if this stays"
        yield Problem("watcher", f"No file events, so every search sweeps first ({fault}); {fix}")
    if fault := service.library.upkeep.save_fault:
        yield Problem("cache", f"Cannot save the index, so a restart will rebuild it ({fault})")
    if fault := reranker_fault(call):
        yield Problem("query_model", fault)
    if summariser_health.fault and service.config.summariser.kind != "extractive":
        yield Problem("summariser", summariser_health.fault)
    for fault in list(service.endpoints.faults.values()):
        yield Problem("endpoint", fault)
    for group, names in service.config.groups.share.items():
        for name in names:
            shared = service.world.collections.get(name)
            if shared is None or shared.holds_groups:
                why = "holds groups' files" if shared else "is no collection"
                yield Problem("config", f"{name} is not shared with {group}: it {why}")


def _problems(call: Call, target: Target) -> Iterator[Problem]:
    collection, source, tracked = target
    name = collection.name
    if not tracked.is_present:
        root = call.scope.shown_path(collection, source, "").removesuffix("/") or name
        if tracked.fault:
            yield Problem("unreadable_root", f"{root} cannot be read: {tracked.fault}", name, root)
        elif tracked.last_sweep and not (source.optional and not tracked.shard.segment_count()):
            yield Problem(
                "missing_root", f"{root} is missing; its index is kept for its return", name, root
            )
        return
    skipped = [(path, why) for path, why in tracked.shard.skipped() if reasons.is_problem(why[0])]
    if collection.kind == "global" and source.root == call.service.world.facts.groups_dir:
        skipped = []  # Its entries are named after other groups.
    for relative, (code, detail) in islice(skipped, MOST_PROBLEMS_PER_FOLDER):
        path = call.scope.shown_path(collection, source, relative)
        yield Problem(code, f"Skipped {path}: it {reasons.explain(code, detail)}", name, path)
    if (more := len(skipped) - MOST_PROBLEMS_PER_FOLDER) > 0:
        yield Problem("more", f"Skipped {more} more files in {name}", name)
