"""The daemon's handle on the process that downloads or distils a model."""

import logging
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from recalld.protocol.base import Failure, Progress

log = logging.getLogger(__name__)


class Preparation:
    def __init__(self, kind: Literal["static", "sentence"], name: str, models_dir: Path) -> None:
        command = [
            sys.executable,
            "-P",
            "-m",
            "recalld.models.prepare",
            kind,
            name,
            str(models_dir),
        ]
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def wait(self, on_progress: Callable[[Progress], None]) -> Failure | None:
        failure = Failure("failed", "the preparing process was interrupted")
        task = None
        with self._process as process:
            for line in process.stdout or ():
                if line.startswith(b'{"code"'):
                    failure = msgspec.json.decode(line, type=Failure)
                elif line.startswith(b'{"task"'):
                    progress = msgspec.json.decode(line, type=Progress)
                    if progress.task != task:
                        log.info("%s", task := progress.task)
                    on_progress(progress)
        return failure if self._process.returncode else None

    def cancel(self) -> None:
        self._process.terminate()
