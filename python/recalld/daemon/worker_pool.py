"""Worker threads, shared out so that one caller's flood cannot occupy them all."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from recalld.base.crashes import REQUEST_THREAD

log = logging.getLogger(__name__)

OWNER_AT_ONCE = 64
GROUP_AT_ONCE = 4
LONGEST_QUEUE = 512
MOST_WAITING_BYTES = 32 << 20
IDLE_SECONDS = 30.0

Task = Callable[[], None]


@dataclass
class _Queue:
    running: int = 0
    waiting: deque[tuple[Task, int]] = field(default_factory=deque)
    waiting_bytes: int = 0


class WorkerPool:
    """Each group, and the owner (None), runs a bounded number of requests at once."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[str | None, _Queue] = {}
        self._idle: list[SimpleQueue[tuple[str | None, Task]]] = []

    def submit(self, group: str | None, task: Task, size: int) -> bool:
        """False if that caller already has too much waiting. `size` is the request's, in bytes."""
        with self._changed:
            queue = self._queues.setdefault(group, _Queue())
            if queue.running >= (OWNER_AT_ONCE if group is None else GROUP_AT_ONCE):
                if len(queue.waiting) >= LONGEST_QUEUE or queue.waiting_bytes > MOST_WAITING_BYTES:
                    return False
                queue.waiting.append((task, size))
                queue.waiting_bytes += size
                return True
            queue.running += 1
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
        return not self._queues

    def drain(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._queues, seconds)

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
            queue = self._queues[group]
            if queue.waiting:
                task, size = queue.waiting.popleft()
                queue.waiting_bytes -= size
                return task
            queue.running -= 1
            if not queue.running:
                del self._queues[group]
                self._changed.notify_all()
            self._idle.append(inbox)
            return None
