"""Work that no hook and no search waits for."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from recalld.api.call import Nobody
from recalld.errors import RecallError

if TYPE_CHECKING:
    from recalld.memory.place import Place

log = logging.getLogger(__name__)


class Worker:
    """Runs tasks in turn, on a thread that exists only while there are some."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._changed = threading.Condition()
        self._tasks: dict[Hashable, tuple[float, Callable[[], object]]] = {}
        self._is_running = False

    def submit(self, key: Hashable, task: Callable[[], object], delay: float = 0.0) -> None:
        """Replaces a task of the same key that is still waiting."""
        with self._changed:
            self._tasks[key] = time.monotonic() + delay, task
            self._changed.notify_all()
            if not self._is_running:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._is_running = True

    def wait_until_idle(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._is_running, seconds)

    def _work(self) -> None:
        while task := self._next():
            try:
                task()
            except (RecallError, OSError) as error:
                log.warning("%s: %s", self._name, error)
            except BaseException:  # A panic in the extension is not an Exception.
                log.exception("%s failed", self._name)

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            while self._tasks:
                key = min(self._tasks, key=lambda key: self._tasks[key][0])
                if (wait := self._tasks[key][0] - time.monotonic()) <= 0:
                    return self._tasks.pop(key)[1]
                self._changed.wait(wait)
            self._is_running = False
            self._changed.notify_all()
        return None


def detached(place: "Place") -> "Place":
    """With the same rights, for use once its caller has gone."""
    return replace(place, call=replace(place.call, peer=Nobody()))


# Apart, so that neither a slow language model nor a large watched folder holds back what a hook
# handed over.
FINISHING = Worker("finishing transcripts")
READING = Worker("reading transcripts")
SUMMARISING = Worker("summarising")
