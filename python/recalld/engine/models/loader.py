"""Keeps the configured static model loaded, getting it first if need be."""

from __future__ import annotations

import logging
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from recalld.base.errors import first_line
from recalld.engine.models import folders
from recalld.engine.models.preparation import Preparation
from recalld.engine.models.static_files import read_static_files
from recalld.protocol.base import Failure, Progress
from recalld.protocol.upkeep import ModelInfo

if TYPE_CHECKING:
    from recalld.engine.models.static import StaticModel

log = logging.getLogger(__name__)

NO_MODEL = "none"
FIRST_RETRY_SECONDS = 30.0
LAST_RETRY_SECONDS = 3600.0


class ModelLoader:
    """During a switch, the old model stays in use until the new one is loaded."""

    def __init__(self, models_dir: Path, on_change: Callable[[], None]) -> None:
        self.current: StaticModel | None = None
        self.progress: Progress | None = None
        """Set while a model is being prepared."""
        self.failure: Failure | None = None
        self.first_load_done = threading.Event()
        self._models_dir = models_dir
        self._on_change = on_change
        self._lock = threading.RLock()
        self._wanted = ""
        self._attempt = 0
        self._preparation: Preparation | None = None

    def want(self, name: str) -> None:
        with self._lock:
            if name != self._wanted:
                self._wanted = name
                self._begin(FIRST_RETRY_SECONDS)
        self.first_load_done.set()

    def retry(self) -> None:
        with self._lock:
            if self.failure and not self.progress:
                self._begin(FIRST_RETRY_SECONDS)

    def want_afresh(self, name: str) -> None:
        """Asked for by name: a folder is read again, and the hub gets another chance."""
        with self._lock:
            folder = folders.prepared_folder(self._models_dir, name)
            if not folders.is_local(name) and (folders.read_mark(folder) or {}).get("note"):
                shutil.rmtree(folder)
            if name != self._wanted or not self.progress:
                self._wanted = name
                self._begin(FIRST_RETRY_SECONDS)

    def stop(self) -> None:
        with self._lock:
            self._attempt += 1
            if self._preparation:
                self._preparation.cancel()

    def info(self) -> ModelInfo:
        model, progress, failure = self.current, self.progress, self.failure
        info = ModelInfo(self._wanted, "ready" if model else "off")
        if model:
            info.active, info.dimensions, info.note = model.name, model.dimensions, model.note
        if progress:
            info.state, info.note = "preparing", progress.task
        elif failure:
            info.state, info.note = "unavailable", failure.message
        return info

    def _begin(self, retry_seconds: float) -> None:
        self.stop()
        self.progress = self.failure = None
        if self._wanted == NO_MODEL:
            self._use(None)
        elif self._load() is not None:
            self._preparation = Preparation("static", self._wanted, self._models_dir)
            self.progress = Progress(f"Getting the model {self._wanted}")
            arguments = self._preparation, self._attempt, retry_seconds
            threading.Thread(target=self._await, args=arguments, name="model", daemon=True).start()

    def _load(self) -> Failure | None:
        folder = folders.prepared_folder(self._models_dir, self._wanted)
        with ThreadPoolExecutor(1, "model") as pool:
            files = pool.submit(read_static_files, folder)
            # Only now, so that the index and the tokenizer load while NumPy is imported.
            from recalld.engine.models.static import StaticModel
        try:
            self._use(StaticModel(files.result()))
        except Exception as error:  # The tokenizer's and the tensors' libraries have their own.
            is_our_copy = folder != folders.download_folder(self._models_dir, self._wanted)
            if is_our_copy and folders.read_mark(folder):
                shutil.rmtree(folder, ignore_errors=True)  # Damaged: get it again.
            return Failure("refused", first_line(error))
        return None

    def _use(self, model: StaticModel | None) -> None:
        self.current = model
        log.info("model: %s", model.name if model else NO_MODEL)
        self._on_change()

    def _await(self, preparation: Preparation, attempt: int, retry_seconds: float) -> None:
        def note(progress: Progress) -> None:
            if attempt == self._attempt:
                self.progress = progress

        def try_again() -> None:
            with self._lock:
                if attempt == self._attempt:
                    self._begin(min(2 * retry_seconds, LAST_RETRY_SECONDS))

        failure = preparation.wait(note)
        with self._lock:
            if attempt != self._attempt:
                return
            self.failure = failure or self._load()
            self.progress = None
        if self.failure:
            log.warning("no model: %s", self.failure.message)
        if failure and failure.code != "refused":
            timer = threading.Timer(retry_seconds, try_again)
            timer.daemon = True
            timer.start()
