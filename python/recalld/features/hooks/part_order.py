"""Hands out the parts of one text to hooks that run at once, so that they end in order.

Claude Code starts all of an event's hooks together, and joins their output as they end.
"""

import os
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field

WAITING_SECONDS = 2.5
"""The client gives up after four, and a part out of order is better than none."""
FORGOTTEN_AFTER_SECONDS = 10.0


@dataclass
class _Delivery:
    began: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)
    parts: list[str] | None = None
    pids: dict[int, int | None] = field(default_factory=dict)
    """Of each hook that has come, by its number, in the order of coming."""


class PartsInOrder:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deliveries: dict[Hashable, _Delivery] = {}

    def take(self, key: Hashable, hook: int, pid: int | None, make: Callable[[], list[str]]) -> str:
        """The first hook to come gets the first part, so none waits for one that has not begun."""
        now = time.monotonic()
        with self._lock:
            self._deliveries = {
                each: delivery
                for each, delivery in self._deliveries.items()
                if now - delivery.began < FORGOTTEN_AFTER_SECONDS
            }
            delivery = self._deliveries.get(key)
            if delivery is None or hook in delivery.pids:
                delivery = self._deliveries[key] = _Delivery()
            earlier = list(delivery.pids.values())
            delivery.pids[hook] = pid
        with delivery.lock:
            if delivery.parts is None:
                delivery.parts = make()
        if len(earlier) >= len(delivery.parts):
            return ""
        for other in earlier:
            if other and other != pid:
                _wait_until_collected(other, now + WAITING_SECONDS)
        return delivery.parts[len(earlier)]


def _wait_until_collected(pid: int, deadline: float) -> None:
    """A process exists until its parent has seen it end."""
    with suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                os.kill(pid, 0)
            time.sleep(0.002)
