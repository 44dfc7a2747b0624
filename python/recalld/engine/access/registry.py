"""Keeps the set of collections in step with the config and the disk."""

import threading
from collections.abc import Callable

from recalld.base.instance import Instance
from recalld.config.schema import Config
from recalld.config.store import ConfigStore, Table
from recalld.engine.access.collections import CollectionSet, DiskState


class Registry:
    def __init__(self, instance: Instance, on_change: Callable[[CollectionSet], None]) -> None:
        """`on_change` gets each new set before any request sees it."""
        self.instance = instance
        self.config_store = ConfigStore(instance.config_file)
        self.lock = threading.RLock()
        """Held while the set changes, and by whoever picks a name that must stay free."""
        self._on_change = on_change
        self._stamp: object = None
        config = self.config_store.config
        self.current = CollectionSet(instance, config, DiskState.gather(instance, config))

    @property
    def config(self) -> Config:
        return self.current.config

    def refresh(self, thorough: bool = False) -> CollectionSet:
        """The collections as of now. The usual check costs two calls of `stat`."""
        self.config_store.reload_if_changed()
        stamp = self.current.stamp()
        if thorough or self.config_store.config is not self.config or stamp != self._stamp:
            with self.lock:
                config = self.config_store.config
                disk = DiskState.gather(self.instance, config, self.current.disk)
                if config is not self.config or disk != self.current.disk:
                    changed = CollectionSet(self.instance, config, disk)
                    self._on_change(changed)
                    self.current = changed
                self._stamp = stamp
        return self.current

    def edit_config(self, change: Callable[[Table], object]) -> CollectionSet:
        """`change` edits the TOML document in place. The result is checked, saved and applied."""
        self.config_store.edit(change)
        return self.refresh()
