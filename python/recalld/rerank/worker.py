"""Runs the transformer in a process of its own, so that unloading it returns all of its memory.

Usage: python -m recalld.rerank.worker MODEL_FOLDER. It ends when its input does.
"""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import PriorityQueue

import msgspec
import numpy as np

from recalld.models.calibration import NOTES, QUESTIONS, Scale
from recalld.models.sentence import SentenceModel
from recalld.priority import lower_thread_priority
from recalld.rerank.messages import Broken, Encoded, Loaded, Order

THREADS = min(os.cpu_count() or 1, 4)

_speaking = threading.Lock()


def _say(message: Loaded | Broken | Encoded) -> None:
    with _speaking:
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()


def _serve(model: SentenceModel, orders: PriorityQueue[Order], in_background: bool) -> None:
    if in_background:
        lower_thread_priority()
    try:
        while True:
            order, started, row = orders.get(), time.thread_time(), None
            if order.deadline is None or time.monotonic() < order.deadline:
                row = np.rint(model.encode(order.text) * 127).astype(np.int8).tobytes()
            _say(Encoded(order.number, row, time.thread_time() - started))
    except Exception as error:
        _say(Broken(repr(error)))
    finally:
        os._exit(1)


def main(folder: Path) -> None:
    try:
        model = SentenceModel(folder, threads=1)
        with ThreadPoolExecutor(THREADS) as pool:
            asked, held = (np.stack(list(pool.map(model.encode, t))) for t in (QUESTIONS, NOTES))
    except Exception as error:
        _say(Broken((str(error) or repr(error)).splitlines()[0]))
        return
    _say(Loaded(*Scale.of(asked @ held.T)))
    urgent: PriorityQueue[Order] = PriorityQueue()
    leisurely: PriorityQueue[Order] = PriorityQueue()
    for orders in (*[urgent] * THREADS, leisurely):
        arguments = model, orders, orders is leisurely
        threading.Thread(target=_serve, args=arguments, daemon=True).start()
    for line in sys.stdin.buffer:
        order = msgspec.json.decode(line, type=Order)
        (leisurely if order.deadline is None else urgent).put(order)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # Without waiting for a run in progress.
