"""The daemon's handle on the transformer's process."""

import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import msgspec

from recalld.models.calibration import Scale
from recalld.rerank.messages import Broken, Encoded, Loaded, Order

_MESSAGES: msgspec.json.Decoder[Loaded | Broken | Encoded] = msgspec.json.Decoder(
    Loaded | Broken | Encoded
)


def _environment() -> dict[str, str]:
    changes = {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    if sys.pycache_prefix and not sys.dont_write_bytecode:
        changes |= {"PYTHONPYCACHEPREFIX": sys.pycache_prefix, "PYTHONDONTWRITEBYTECODE": ""}
    return os.environ | changes


class Transformer:
    """No method waits for the process. Once it has ended, every order comes back empty."""

    def __init__(self, folder: Path) -> None:
        self.scale: Scale | None = None
        """Known before the first vector is."""
        self.fault: str | None = None
        self.has_ended = False
        self._numbers = itertools.count()
        self._open: dict[int, Future[Encoded]] = {}
        self._lock = threading.Lock()
        self._outbox: SimpleQueue[Order | None] = SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "recalld.rerank.worker", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
        )
        for work in (self._write, self._read):
            threading.Thread(target=work, name="transformer", daemon=True).start()

    def encode(self, text: str, rank: int = 0, deadline: float | None = None) -> Future[Encoded]:
        order = Order(rank, next(self._numbers), text, deadline)
        future: Future[Encoded] = Future()
        with self._lock:
            if self.has_ended:
                future.set_result(Encoded(order.number, None))
            else:
                self._open[order.number] = future
                self._outbox.put(order)
        return future

    def end(self) -> None:
        self.has_ended = True
        self._process.kill()

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while order := self._outbox.get():
                pipe.write(msgspec.json.encode(order) + b"\n")
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        fault = "its process ended"
        with suppress(msgspec.DecodeError), self._process.stdout as pipe:
            for message in map(_MESSAGES.decode, pipe):
                if isinstance(message, Encoded):
                    self._open.pop(message.number).set_result(message)
                elif isinstance(message, Loaded):
                    self.scale = Scale(message.noise, message.match)
                else:
                    fault = message.reason
        with self._lock:
            self.fault = None if self.has_ended else fault
            self.end()
        self._outbox.put(None)
        self._process.wait()
        for number, future in self._open.items():
            future.set_result(Encoded(number, None))
