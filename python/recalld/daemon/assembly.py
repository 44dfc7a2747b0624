"""The one place where the daemon's parts are put together, started and stopped."""

import logging
import threading

from recalld.api.parts import Parts
from recalld.base.atomic import write_atomically
from recalld.base.errors import RecallError, describe
from recalld.base.instance import Instance
from recalld.daemon.installation import Installation
from recalld.daemon.listener import Listener
from recalld.engine.access.collections import CollectionSet
from recalld.engine.access.registry import Registry
from recalld.engine.index.indexer import Indexer
from recalld.engine.models.folders import model_override
from recalld.engine.models.loader import ModelLoader
from recalld.engine.models.reranker import RerankerLoader
from recalld.features.archive.conversations.background import ConversationWork
from recalld.features.folders.endpoints import Endpoints

log = logging.getLogger(__name__)

FINISHING_SECONDS = 15.0
"""`daemon stop` kills a daemon after 20."""


class Daemon:
    def __init__(self, instance: Instance, installation: Installation, listener: Listener) -> None:
        self.installation, self.listener = installation, listener
        self.is_restarting = False
        self._attributing, self._has_attributed = threading.Lock(), False
        registry = Registry(instance, self._apply)
        models = ModelLoader(instance.models_dir, lambda: self.parts.indexer.model_changed())
        self.parts: Parts = Parts(
            registry,
            Indexer(instance, models),
            models,
            RerankerLoader(instance.models_dir),
            Endpoints(instance.data_dir / "endpoints", listener),
            ConversationWork(lambda: registry.config),
            listener.withdraw,
        )
        self._model_override = model_override()

    def start(self) -> None:
        self.parts.registry.config_store.migrate()
        self.parts.indexer.start()
        self._apply(self.parts.registry.current)

    def attribute_conversations_once(self) -> None:
        """Before the first answer after an upgrade, which could quote one project to another."""
        with self._attributing:
            if self._has_attributed:
                return
            self._has_attributed, registry = True, self.parts.registry
            done = registry.instance.index_dir / "conversations-attributed"
            if done.exists() or not registry.current.disk.memories:
                return
            try:
                if any(registry.instance.data_dir.glob("places/*/*.db")):
                    from recalld.features.archive.conversations import attribution

                    attribution.attribute_earlier(self.parts.unattended_places())
                write_atomically(done, b"")
            except (RecallError, OSError) as error:
                log.warning("cannot move conversations to their projects: %s", describe(error))

    def finish_transcripts(self) -> None:
        if not self.parts.work.finishing.wait_until_idle(FINISHING_SECONDS):
            log.warning("stopping with transcripts unread; the next start goes on with them")

    def stop(self) -> None:
        self.parts.models.stop()
        self.parts.reranker.stop()
        self.parts.indexer.stop()

    def make_way_for_new_code(self) -> None:
        """Stop. If the new code is where the old was, it starts in this daemon's place."""
        if not self.listener.stopping:
            log.info("the installed code has changed; making way for it")
            self.is_restarting = self.installation.exists()
            self.listener.withdraw()

    def restart_if_index_is_damaged(self) -> None:
        """A thread may be stuck in a mapped file that has changed, and only this ends it."""
        if not self.parts.indexer.manifest.mapped.are_intact() and not self.listener.stopping:
            log.warning("an index file was changed while in use; starting again")
            self.is_restarting = True
            self.listener.withdraw()

    def _apply(self, changed: CollectionSet) -> None:
        config = changed.config
        roots = (root for each in changed.collections.values() for root in each.roots)
        self.parts.indexer.follow(roots, config.sync)
        self.parts.models.want(self._model_override or config.model)
        self.parts.reranker.configure(config.query)
        self.parts.endpoints.configure(config.groups)
