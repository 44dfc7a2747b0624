"""The state of the index, the model and the daemon."""

from typing import Literal

from msgspec import Struct

from recalld.protocol.base import Done, Request
from recalld.protocol.folders import CollectionInfo


class ModelInfo(Struct):
    name: str
    """What was asked for."""
    state: Literal["ready", "preparing", "unavailable", "off"]
    active: str | None = None
    """What is in use, which differs during a switch and where the hub refused the default."""
    dimensions: int | None = None
    note: str | None = None
    embeds: bool | None = None
    """After `prove`: whether an English sentence got a vector."""


class Problem(Struct):
    kind: str
    message: str
    """The cause and the fix."""
    collection: str | None = None
    path: str | None = None


class Status(Struct):
    pid: int
    version: str
    documents: int
    passages: int
    vectors: int
    pending: int
    model: ModelInfo
    problems: list[Problem]
    collections: list[CollectionInfo]
    sync: Literal["events", "sweep"]
    last_sweep: float | None
    embedded: int
    """Passages embedded since the daemon started."""
    query_cached: int
    """Always 0; kept for programs that read it."""
    query_model_loaded: bool
    index_path: str | None
    index_bytes: int | None


class GetStatus(Request[Status], tag="status"):
    pass


class CollectionUpdate(Struct):
    name: str
    new: int
    updated: int
    unchanged: int
    removed: int
    output: str | None = None
    """What its update command printed."""


class Updated(Struct):
    collections: list[CollectionUpdate]
    warnings: list[str] = []


class Update(Request[Updated], tag="update"):
    collections: list[str] = []


class Embedded(Struct):
    passages: int
    vectors: int
    warnings: list[str] = []


class Embed(Request[Embedded], tag="embed"):
    collections: list[str] = []
    force: bool = False


class FileState(Struct):
    path: str
    indexed: bool
    reason: str
    """Where it is indexed, or why it is not and how to change that."""


class Touched(Struct):
    files: list[FileState]


class Touch(Request[Touched], tag="touch"):
    paths: list[str]


class Cleaned(Struct):
    bytes_before: int
    bytes_after: int


class Cleanup(Request[Cleaned], tag="cleanup"):
    pass


class GetModel(Request[ModelInfo], tag="model"):
    prove: bool = False
    """Wait for the models, trying again where one failed, and embed a sentence."""


class SetModel(Request[ModelInfo], tag="model_set"):
    name: str


class Pong(Struct):
    pid: int
    version: str


class Ping(Request[Pong], tag="ping"):
    pass


class Shutdown(Request[Done], tag="shutdown"):
    pass
