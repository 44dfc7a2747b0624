"""Work that the daemon does by itself, on one thread, away from searches."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recalld.service import Service

log = logging.getLogger(__name__)

Job = Callable[["Service"], None]

SLACK_SECONDS = 0.1
"""A job runs up to this early, to share another's wake-up."""

_JOBS: list[tuple[Job, float]] = []


def every(seconds: float) -> Callable[[Job], Job]:
    """Run a job that often. While it has nothing to do, it should cost next to nothing."""

    def register(job: Job) -> Job:
        _JOBS.append((job, seconds))
        return job

    return register


def run_jobs(service: Service, stopping: threading.Event) -> None:
    due = {job: time.monotonic() + min(seconds, 1.0) for job, seconds in _JOBS}
    while due and not stopping.wait(max(0.0, min(due.values()) - time.monotonic())):
        now = time.monotonic()
        for job, seconds in _JOBS:
            if due[job] <= now + SLACK_SECONDS:
                try:
                    job(service)
                except BaseException:  # A panic in the extension is not an Exception.
                    log.exception("background job %s failed", job.__name__)
                due[job] = now + seconds
