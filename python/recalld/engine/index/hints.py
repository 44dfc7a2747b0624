"""File events from watchfiles, for systems that have no inotify.

They can come late or out of order, so each search still sweeps. With them, a saved file has
usually been read and embedded by then.
"""

import logging
import os
import threading
from collections.abc import Callable, Mapping

from recalld.engine.index.dirty_paths import DirtyPaths

log = logging.getLogger(__name__)

STEP_MS = 200
RETRY_SECONDS = 60.0


class Hints:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._roots: Mapping[DirtyPaths, str] = {}
        self._stop = threading.Event()

    def cover(self, roots: Mapping[DirtyPaths, str]) -> None:
        """Follow exactly these trees. Cheap if that is so already."""
        if roots != self._roots:
            self._stop.set()
            self._roots, self._stop = roots, threading.Event()
            if roots:
                arguments = roots, self._stop
                threading.Thread(
                    target=self._run, args=arguments, name="hints", daemon=True
                ).start()

    def _run(self, roots: Mapping[DirtyPaths, str], stop: threading.Event) -> None:
        import watchfiles

        # macOS reports a path with its links resolved.
        prefixes = {each: os.path.join(os.path.realpath(root), "") for each, root in roots.items()}
        while not stop.is_set():
            try:
                for batch in watchfiles.watch(
                    *set(prefixes.values()),
                    watch_filter=None,
                    step=STEP_MS,
                    stop_event=stop,
                    force_polling=False,
                ):
                    for dirty, prefix in prefixes.items():
                        if paths := [p[len(prefix) :] for _, p in batch if p.startswith(prefix)]:
                            dirty.add(paths)
                    self._on_change()
            except (OSError, RuntimeError) as error:
                log.info("no early notice of changes for now: %s", error)
                stop.wait(RETRY_SECONDS)
