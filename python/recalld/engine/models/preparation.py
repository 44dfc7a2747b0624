"""The daemon's handle on the process that downloads or distils a model."""

import logging
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from recalld.base import crashes
from recalld.protocol.base import Failure, Progress

log = logging.getLogger(__name__)


class Preparation:
    def __init__(self, kind: Literal["static", "download"], name: str, models_dir: Path) -> None:
        python = sys.executable, "-P", "-Xfaulthandler"
        command = [*python, "-m", "recalld.engine.models.prepare", kind, name, str(models_dir)]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        self._is_cancelled = False

    def wait(self, on_progress: Callable[[Progress], None]) -> Failure | None:
        failure = task = None
        with self._process as process:
            for line in process.stdout or ():
                if line.startswith(b'{"code"'):
                    failure = msgspec.json.decode(line, type=Failure)
                elif line.startswith(b'{"task"'):
                    progress = msgspec.json.decode(line, type=Progress)
                    if progress.task != task:
                        log.info("%s", task := progress.task)
                    on_progress(progress)
        if failure or not process.returncode:
            return failure
        if not self._is_cancelled:
            crashes.record_child_death("the process that gets a model", process.returncode)
        return Failure("failed", "the process that gets it was interrupted")

    def cancel(self) -> None:
        self._is_cancelled = True
        self._process.terminate()
