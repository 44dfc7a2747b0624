"""Worker threads, shared out so that one caller's flood cannot occupy them all."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from recalld.base.crashes import REQUEST_THREAD

log = logging.getLogger(__name__)

OWNER_WIDTH = 64
GROUP_WIDTH = 4
LONGEST_QUEUE = 512
MOST_WAITING_BYTES = 32 << 20
IDLE_SECONDS = 30.0

Task = Callable[[], None]


@dataclass
class _Lane:
    running: int = 0
    waiting: deque[tuple[Task, int]] = field(default_factory=deque)
    waiting_bytes: int = 0


class WorkerPool:
    """Each group, and the owner (None), runs a bounded number of requests at once."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lanes: dict[str | None, _Lane] = {}
        self._idle: list[SimpleQueue[tuple[str | None, Task]]] = []

    def submit(self, group: str | None, task: Task, size: int) -> bool:
        """False if that caller already has too much waiting. `size` is the request's, in bytes."""
        with self._changed:
            lane = self._lanes.setdefault(group, _Lane())
            if lane.running >= (OWNER_WIDTH if group is None else GROUP_WIDTH):
                if len(lane.waiting) >= LONGEST_QUEUE or lane.waiting_bytes > MOST_WAITING_BYTES:
                    return False
                lane.waiting.append((task, size))
                lane.waiting_bytes += size
                return True
            lane.running += 1
            # The most recently used thread: its caches are warm, and the others get to retire.
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            threading.Thread(
                target=self._work, args=(inbox,), name=REQUEST_THREAD, daemon=True
            ).start()
        inbox.put((group, task))
        return True

    @property
    def is_idle(self) -> bool:
        return not self._lanes

    def drain(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lanes, seconds)

    def _work(self, inbox: SimpleQueue[tuple[str | None, Task]]) -> None:
        while True:
            try:
                group, task = inbox.get(timeout=IDLE_SECONDS)
            except Empty:
                with self._changed:
                    if inbox in self._idle[:-1]:
                        self._idle.remove(inbox)
                        return
                continue
            following: Task | None = task
            while following is not None:
                try:
                    following()
                except BaseException:  # A panic in the extension is not an Exception.
                    log.exception("a request failed")
                following = self._next(group, inbox)

    def _next(self, group: str | None, inbox: SimpleQueue[tuple[str | None, Task]]) -> Task | None:
        with self._changed:
            lane = self._lanes[group]
            if lane.waiting:
                task, size = lane.waiting.popleft()
                lane.waiting_bytes -= size
                return task
            lane.running -= 1
            if not lane.running:
                del self._lanes[group]
                self._changed.notify_all()
            self._idle.append(inbox)
            return None
