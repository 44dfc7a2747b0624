"""Work that the daemon does by itself, on one thread, away from searches.

While a job has nothing to do it should cost next to nothing, and import nothing.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from recalld.api.operations import erasable_stores
from recalld.api.parts import Parts
from recalld.base.instance import Instance
from recalld.daemon.assembly import Daemon
from recalld.engine.access.caller import Caller
from recalld.features.archive.cold_tier.nightly import Nightly
from recalld.features.archive.conversations import UNREAD_FOLDER
from recalld.features.sync import SETTINGS_FOLDER

log = logging.getLogger(__name__)

SLACK_SECONDS = 0.1
"""A job runs up to this early, to share another's wake-up."""
ONCE = float("inf")


class Job(NamedTuple):
    name: str
    seconds: float
    """Between runs. Each also runs within a second of the start."""
    run: Callable[[], object]


def jobs_of(daemon: Daemon) -> list[Job]:
    parts = daemon.parts
    nightly = Nightly(parts.registry, parts.unattended_places, parts.work.summariser_health)
    return [
        # It notices what no request checks: NanoClaw's database, and a root that became a link.
        Job("following the config", 2.0, partial(parts.registry.refresh, thorough=True)),
        Job("following the installation", 2.0, partial(_follow_installation, daemon)),
        Job("checking the index files", 2.0, daemon.restart_if_index_is_damaged),
        Job("unloading the idle reranker", 2.0, parts.reranker.unload_if_idle),
        Job("resuming transcripts", ONCE, partial(_resume_transcripts, parts)),
        Job("watching transcripts", 1.0, partial(_watch_transcripts, parts)),
        Job("finishing interrupted edits", 3600.0, partial(_finish_edits, parts)),
        Job("keeping the history", 0.5, lambda: parts.save_watcher.poll()),
        Job(
            "syncing", 1.0, partial(_sync, parts.registry.instance, cache(partial(_syncer, parts)))
        ),
        Job("the nightly archive", 2.0, nightly.start_if_due),
    ]


def run_jobs(jobs: list[Job], stopping: threading.Event) -> None:
    due = {job: time.monotonic() + min(job.seconds, 1.0) for job in jobs}
    while not stopping.wait(max(0.0, min(due.values()) - time.monotonic())):
        now = time.monotonic()
        for job in jobs:
            if due[job] <= now + SLACK_SECONDS:
                try:
                    job.run()
                except BaseException:  # A panic in the extension is not an Exception.
                    log.exception("%s failed", job.name)
                due[job] = now + job.seconds


def _follow_installation(daemon: Daemon) -> None:
    """For callers that cannot start a daemon, such as groups, and for background work."""
    if daemon.installation.has_settled_on_new_code() and daemon.listener.workers.is_idle:
        daemon.make_way_for_new_code()


def _resume_transcripts(parts: Parts) -> None:
    if any((parts.registry.instance.data_dir / UNREAD_FOLDER).glob("*.json")):
        from recalld.features.archive.conversations.unread_transcripts import resume

        resume(parts.unattended_places(), parts.work)


def _watch_transcripts(parts: Parts) -> None:
    config = parts.registry.config.conversations
    if config.watch_groups or config.watch:
        parts.transcript_watch.poll_if_due()


def _sync(instance: Instance, syncer: Callable[[], Callable[[], None]]) -> None:
    if (instance.data_dir / SETTINGS_FOLDER).exists():
        syncer()()


def _syncer(parts: Parts) -> Callable[[], None]:
    from recalld.features.sync.background import Background

    history = parts.history(Caller(parts.registry.current.owner))
    return Background(parts.unattended_places, history, erasable_stores()).poll


def _finish_edits(parts: Parts) -> None:
    from recalld.text.files.edit import finish_interrupted_edits

    finish_interrupted_edits(parts.registry.instance.data_dir)
