"""Gets and loads the cross-encoder when a `query` asks for it, and unloads it when idle."""

from __future__ import annotations

import logging
import math
import shutil
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from recalld.base import _core
from recalld.base.errors import Unavailable, first_line
from recalld.config.schema import QueryConfig
from recalld.engine.models import folders
from recalld.engine.models.preparation import Preparation
from recalld.protocol.base import Progress

if TYPE_CHECKING:
    from recalld.engine.models.bert import CrossEncoder

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0


class RerankerLoader:
    def __init__(self, models_dir: Path) -> None:
        self.fault: str | None = None
        self.progress: Progress | None = None
        """Set during a download."""
        self._models_dir = models_dir
        self._config = QueryConfig()
        self._lock = threading.RLock()
        self._model: CrossEncoder | None = None
        self._download: Preparation | None = None
        self._last_used, self._not_before = -math.inf, 0.0

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    def configure(self, config: QueryConfig) -> None:
        old, self._config = self._config, config
        if (config.rerank, config.reranker) != (old.rerank, old.reranker):
            self.stop()
            self.fault, self._not_before = None, 0.0

    def get(self) -> CrossEncoder:
        """Raises `Unavailable`, with a reason that any caller may see, while there is no model."""
        with self._lock:
            self._last_used = time.monotonic()
            if self._last_used >= self._not_before:
                self._load_or_download()
            if self._model is not None:
                return self._model
            if self._download is not None:
                raise Unavailable(f"downloading {self._config.reranker}, once")
            raise Unavailable("the reranker is unavailable (see `recall status`)")

    def retry(self) -> None:
        """Try now, unless that would start the default's first download, which no one asked for.

        This is no use of the model, so it does not stay in memory.
        """
        with self._lock:
            is_chosen = self._config.reranker != QueryConfig().reranker
            is_present = not folders.missing_file(self._folder)
            if self._config.rerank and (is_chosen or is_present or self.fault):
                self._load_or_download()

    def unload_if_idle(self) -> None:
        if self._model and time.monotonic() - self._last_used > self._config.idle_seconds:
            self._model = None
            _core.release_memory()

    def stop(self) -> None:
        with self._lock:
            if self._download:
                self._download.cancel()
            self._model = self._download = self.progress = None

    @property
    def _folder(self) -> Path:
        return folders.download_folder(self._models_dir, self._config.reranker)

    def _load_or_download(self) -> None:
        name = self._config.reranker
        if self._model or self._download:
            return
        if folders.is_local(name) or not folders.missing_file(self._folder):
            self._load()
            return
        self._download = Preparation("download", name, self._models_dir)
        self.progress = Progress(f"Getting the model {name}")
        arguments = [self._download]
        threading.Thread(target=self._await, args=arguments, name="reranker", daemon=True).start()

    def _load(self) -> None:
        from recalld.engine.models.bert import CrossEncoder

        try:
            self._model, self.fault = CrossEncoder(self._folder), None
        except Exception as error:  # The tokenizer's and the tensors' libraries have their own.
            if not folders.is_local(self._config.reranker):
                shutil.rmtree(self._folder, ignore_errors=True)  # So that the next try is new.
            self._fail(f"cannot load {self._config.reranker} ({first_line(error)})")
        _core.release_memory()

    def _await(self, download: Preparation) -> None:
        def note(progress: Progress) -> None:
            with self._lock:
                if download is self._download:
                    self.progress = progress

        failure = download.wait(note)
        with self._lock:
            if download is not self._download:
                return
            if failure:
                self._fail(f"cannot get {self._config.reranker} ({failure.message})")
            else:
                self._load()
            self._download = self.progress = None

    def _fail(self, fault: str) -> None:
        log.warning("no reranker: %s", fault)
        self.fault, self._not_before = fault, time.monotonic() + RETRY_SECONDS
