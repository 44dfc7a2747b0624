"""The memory that is used outside any other, as the config alone tells it."""

from pathlib import Path

from recalld.base.instance import Instance
from recalld.config.schema import Config
from recalld.engine.access.collections import configured_collections, resolve
from recalld.engine.access.scope import MEMORY


def default_folder(instance: Instance, config: Config) -> Path | None:
    usual = configured_collections(instance, config).get(MEMORY)
    path = config.memory.default or (usual and usual.path)
    return resolve(path) if path else None


def is_initialised(config: Config, folder: Path) -> bool:
    return folder in map(resolve, config.memory.places)
