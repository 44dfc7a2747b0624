"""Keeping background work out of the way."""

import os
import sys
import threading
from contextlib import suppress


def lower_thread_priority() -> None:
    if sys.platform == "linux":  # Elsewhere a priority belongs to the whole process.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
