"""Gets and loads the transformers that put hits and facts in order, when one is first needed."""

from __future__ import annotations

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from recalld.base import _core
from recalld.base.errors import Unavailable, first_line
from recalld.config.schema import DEFAULT_RERANKER, SENTENCE_MODEL, QueryConfig
from recalld.engine.models import folders
from recalld.engine.models.preparation import Preparation
from recalld.protocol.base import Progress

if TYPE_CHECKING:
    from recalld.engine.models.bert import CrossEncoder, SentenceModel

log = logging.getLogger(__name__)

MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
RETRY_SECONDS = 60.0

Model = TypeVar("Model")


def needs_multilingual(question: str, passages: Sequence[str] = ()) -> bool:
    """A few keywords show no language, so the passages that they found count too."""
    foreign = sum(not _core.is_english(passage) for passage in passages)
    return not _core.is_english(question) or 2 * foreign > len(passages)


class RerankerLoader:
    """By default, one model for English and one for the rest. A chosen model reads everything."""

    def __init__(self, models_dir: Path) -> None:
        self._models_dir = models_dir
        self._config = QueryConfig()
        self._rerankers = self._configured()
        self._sentences = _Transformer(SENTENCE_MODEL, models_dir, _sentence_model)

    @property
    def _all(self) -> list[_Transformer[CrossEncoder] | _Transformer[SentenceModel]]:
        return [*self._rerankers, self._sentences]

    @property
    def is_loaded(self) -> bool:
        return any(reranker.model for reranker in self._rerankers)

    @property
    def fault(self) -> str | None:
        return "; ".join(filter(None, (each.fault for each in self._all))) or None

    @property
    def progress(self) -> Progress | None:
        """Set during a download."""
        return next(filter(None, (each.progress for each in self._all)), None)

    def configure(self, config: QueryConfig) -> None:
        old, self._config = self._config, config
        if (config.rerank, config.model) != (old.rerank, old.model):
            self.stop()
            self._rerankers, self._sentences.fault = self._configured(), None

    def get(self, question: str, passages: Sequence[str] = ()) -> CrossEncoder:
        """The model that can read these. It never waits for a download.

        Raises `Unavailable`, with a reason that any caller may see, while there is no such model.
        """
        return self._rerankers[-1 if needs_multilingual(question, passages) else 0].get()

    def for_sentences(self) -> SentenceModel | None:
        """It never waits for a download, and starts none for a user who chose the reranker."""
        may_get = self._config.model == DEFAULT_RERANKER or self._sentences.is_present
        with suppress(Unavailable):
            return self._sentences.get() if self._config.rerank and may_get else None
        return None

    def retry(self) -> None:
        """Try now, unless that would start a default's first download, which no one asked for.

        This is no use of a model, so it does not stay in memory.
        """
        is_chosen = self._config.model != DEFAULT_RERANKER
        main = self._rerankers[0]
        for reranker in self._all if self._config.rerank else ():
            if reranker.fault or (reranker is main and (is_chosen or main.is_present)):
                reranker.load_or_download()

    def unload_if_idle(self) -> None:
        for reranker in self._rerankers:
            if reranker.model and time.monotonic() - reranker.last_used > self._config.idle_seconds:
                reranker.model = None
                _core.release_memory()

    def stop(self) -> None:
        for each in self._all:
            each.stop()

    def _configured(self) -> list[_Transformer[CrossEncoder]]:
        name = self._config.model
        names = [name, MULTILINGUAL_RERANKER] if name == DEFAULT_RERANKER else [name]
        return [_Transformer(name, self._models_dir, _cross_encoder) for name in names]


def _cross_encoder(folder: Path) -> CrossEncoder:
    from recalld.engine.models.bert import CrossEncoder

    return CrossEncoder(folder)


def _sentence_model(folder: Path) -> SentenceModel:
    from recalld.engine.models.bert import SentenceModel

    return SentenceModel(folder)


class _Transformer(Generic[Model]):
    def __init__(self, name: str, models_dir: Path, read: Callable[[Path], Model]) -> None:
        self.model: Model | None = None
        self.fault: str | None = None
        self.progress: Progress | None = None
        self.last_used = -math.inf
        self._name, self._models_dir, self._read = name, models_dir, read
        self._folder = folders.download_folder(models_dir, name)
        self._lock = threading.RLock()
        self._download: Preparation | None = None
        self._not_before = 0.0

    @property
    def is_present(self) -> bool:
        return not folders.missing_file(self._folder)

    def get(self) -> Model:
        with self._lock:
            self.last_used = time.monotonic()
            if self.last_used >= self._not_before:
                self.load_or_download()
            if model := self.model:
                return model
            if self._download:
                raise Unavailable(f"downloading {self._name}, once")
            raise Unavailable("the reranker is unavailable (see `recall status`)")

    def stop(self) -> None:
        with self._lock:
            if self._download:
                self._download.cancel()
            self.model = self._download = self.progress = None

    def load_or_download(self) -> None:
        with self._lock:
            if self.model or self._download:
                return
            if folders.is_local(self._name) or self.is_present:
                self._load()
                return
            self._download = Preparation("download", self._name, self._models_dir)
            self.progress = Progress(f"Getting the model {self._name}")
            waiter = threading.Thread(target=self._await, args=[self._download], name="reranker")
            waiter.daemon = True
            waiter.start()

    def _load(self) -> None:
        try:
            self.model, self.fault = self._read(self._folder), None
        except Exception as error:  # The tokenizer's and the tensors' libraries have their own.
            if not folders.is_local(self._name):
                shutil.rmtree(self._folder, ignore_errors=True)  # So that the next try is new.
            self._fail(f"cannot load {self._name} ({first_line(error)})")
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
                self._fail(f"cannot get {self._name} ({failure.message})")
            else:
                self._load()
            self._download = self.progress = None

    def _fail(self, fault: str) -> None:
        log.warning("no reranker: %s", fault)
        self.fault, self._not_before = fault, time.monotonic() + RETRY_SECONDS
