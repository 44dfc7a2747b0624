"""Loads the transformer when `query` asks for it, and unloads it when idle."""

import logging
import threading
import time
from pathlib import Path

from recalld.config.schema import QueryConfig
from recalld.errors import Unavailable
from recalld.instance import Instance
from recalld.models import folders
from recalld.models.preparation import Preparation
from recalld.rerank.session import ROUND_SECONDS, Session
from recalld.rerank.store import VectorStore
from recalld.sync.library import Library
from recalld.sync.tracked import Tracked

log = logging.getLogger(__name__)

RETRY_SECONDS = 60.0


class DeepStage:
    def __init__(self, instance: Instance, library: Library) -> None:
        self.fault: str | None = None
        self._instance, self._library = instance, library
        self._config = QueryConfig()
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._download: Preparation | None = None
        self._not_before = 0.0
        self._stopping = threading.Event()

    @property
    def is_loaded(self) -> bool:
        return self._session is not None

    def configure(self, config: QueryConfig) -> None:
        with self._lock:
            if (config.rerank, config.model) != (self._config.rerank, self._config.model):
                self._unload()
                self.fault, self._not_before = None, 0.0
            self._config = config

    def session(self) -> Session:
        """Raises `Unavailable`, with a reason that any caller may see, while there is no model."""
        with self._lock:
            if self._session is None:
                self._session = self._load()
            self._session.last_used = time.monotonic()
            return self._session

    def pending(self, tracked: Tracked) -> int:
        session = self._session
        is_filling = session is not None and self._config.cpu_share > 0
        return (self._download is not None) + (
            session.pending(tracked) if session and is_filling else 0
        )

    def stop(self) -> None:
        self._stopping.set()
        self._unload()

    def _load(self) -> Session:
        if time.monotonic() < self._not_before or self._stopping.is_set():
            raise Unavailable("the transformer is unavailable (see `recall status`)")
        name = self._config.model
        folder = folders.download_folder(self._instance.models_dir, name)
        if network := folders.onnx_file(folder):
            store = VectorStore(self._instance.index_dir, _fingerprint(name, network))
            session = Session(folder, store)
            arguments = session, store
            threading.Thread(target=self._tend, args=arguments, name="query", daemon=True).start()
            return session
        if folders.is_local(name):
            self._fail(f"{folder} has no ONNX file with a tokenizer.json")
            return self._load()
        if self._download is None:
            self._download = Preparation("sentence", name, self._instance.models_dir)
            threading.Thread(target=self._await, args=[self._download], daemon=True).start()
        raise Unavailable(f"downloading {name}, once")

    def _await(self, download: Preparation) -> None:
        failure = download.wait(lambda progress: None)
        with self._lock:
            if download is self._download:
                self._download = None
                if failure:
                    self._fail(f"cannot get {self._config.model}: {failure.message}")

    def _tend(self, session: Session, store: VectorStore) -> None:
        store.keep_only([tracked.key for tracked in self._library.all])
        try:
            while not session.transformer.has_ended:
                if session.transformer.scale:
                    self.fault = None
                if not session.fill(self._config, self._library.all, self._stopping.wait):
                    if time.monotonic() - session.last_used > self._config.idle_seconds:
                        break
                    self._stopping.wait(min(ROUND_SECONDS, self._config.idle_seconds))
        finally:
            with self._lock:
                if session is self._session:
                    self._unload()
                    # One that was killed after loading can simply be loaded again.
                    if session.transformer.fault and not session.transformer.scale:
                        self._fail(session.transformer.fault)

    def _fail(self, fault: str) -> None:
        log.warning("no transformer: %s", fault)
        self.fault, self._not_before = fault, time.monotonic() + RETRY_SECONDS

    def _unload(self) -> None:
        with self._lock:
            if self._session:
                self._session.close()
            if self._download:
                self._download.cancel()
            self._session = self._download = None


def _fingerprint(name: str, network: Path) -> str:
    found = network.stat()
    return f"{name}:{found.st_size}:{found.st_mtime_ns}"
