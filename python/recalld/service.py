"""Everything that the running daemon holds."""

import logging
import threading
from collections.abc import Callable

from recalld import jobs
from recalld.config.schema import Config
from recalld.config.store import ConfigStore, Table
from recalld.groups.endpoints import Endpoints
from recalld.instance import Instance
from recalld.models.folders import model_override
from recalld.models.keeper import ModelKeeper
from recalld.models.reranker import RerankerLoader
from recalld.server.installation import INSTALLATION
from recalld.server.listener import Listener
from recalld.sync.library import Library
from recalld.world import Facts, World

log = logging.getLogger(__name__)


class Service:
    def __init__(self, instance: Instance, config_store: ConfigStore, listener: Listener) -> None:
        self.instance, self.config_store, self.listener = instance, config_store, listener
        self.model_override = model_override()
        self.models = ModelKeeper(instance.models_dir, lambda: self.library.model_changed())
        self.library: Library = Library(instance, self.models)
        self.reranker = RerankerLoader(instance.models_dir)
        self.endpoints = Endpoints(instance.data_dir / "endpoints", listener)
        self.stopping = threading.Event()
        self.is_restarting = False
        self._lock = threading.Lock()
        self._stamp: object = None
        config = config_store.config
        self.world = World(instance, config, Facts.gather(instance, config))

    @property
    def config(self) -> Config:
        return self.world.config

    def start(self) -> None:
        self.library.start()
        self._enact(self.world)
        arguments = self, self.stopping
        threading.Thread(target=jobs.run_jobs, args=arguments, name="jobs", daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        self.models.stop()
        self.reranker.stop()
        self.library.stop()

    def make_way_for_new_code(self) -> None:
        """Stop. If the new code is where the old was, it starts in this daemon's place."""
        if not self.listener.stopping:
            log.info("the installed code has changed; making way for it")
            self.is_restarting = INSTALLATION.exists()
            self.listener.withdraw()

    def refresh(self, thorough: bool = False) -> World:
        """The world as of now. The usual check costs two calls of `stat`."""
        self.config_store.reload_if_changed()
        stamp = self.world.stamp()
        if thorough or self.config_store.config is not self.config or stamp != self._stamp:
            with self._lock:
                config = self.config_store.config
                facts = Facts.gather(self.instance, config, self.world.facts)
                if config is not self.config or facts != self.world.facts:
                    self._enact(World(self.instance, config, facts))
                self._stamp = stamp
        return self.world

    def edit_config(self, change: Callable[[Table], object]) -> World:
        """`change` edits the TOML document in place. The result is checked, saved and applied."""
        self.config_store.edit(change)
        return self.refresh()

    def _enact(self, world: World) -> None:
        config = world.config
        sources = (source for each in world.collections.values() for source in each.sources)
        self.library.follow(sources, config.sync)
        self.models.want(self.model_override or config.model)
        self.reranker.configure(config.query)
        self.endpoints.configure(config.groups)
        self.world = world


@jobs.every(2.0)
def follow_config_and_groups(service: Service) -> None:
    """Also notices what no request checks: NanoClaw's database, and a root that became a link."""
    service.refresh(thorough=True)


@jobs.every(2.0)
def follow_installation(service: Service) -> None:
    """For callers that cannot start a daemon, such as groups, and for background work."""
    if INSTALLATION.has_settled_on_new_code() and service.listener.lanes.is_idle:
        service.make_way_for_new_code()


@jobs.every(2.0)
def unload_idle_reranker(service: Service) -> None:
    service.reranker.unload_if_idle()
