"""Every setting, with its default (docs/reference/config.md)."""

from typing import Annotated, Literal

from msgspec import Meta, field

from recalld.config.conversations import ArchiveConfig, ConversationsConfig, SummariserConfig
from recalld.config.memory import MemoryConfig
from recalld.config.section import Section

FORMAT_VERSION = 1
DEFAULT_MODEL = "minishlab/potion-retrieval-32M"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_FORMER_RERANKER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_PATTERN = "**/*.md"


class CollectionConfig(Section, frozen=True):
    path: Annotated[str, Meta(min_length=1)]
    pattern: str = DEFAULT_PATTERN
    ignore: tuple[str, ...] = ()
    follow_symlinks: bool = False
    update: str | None = None
    gitignore: bool = False


class SyncConfig(Section, frozen=True):
    mode: Literal["auto", "events", "sweep"] = "auto"
    wait_seconds: Annotated[float, Meta(ge=0, le=600)] = 2.0
    sweep_seconds: Annotated[float, Meta(ge=0.1)] = 60.0


class GroupsConfig(Section, frozen=True):
    path: str | None = None
    main: str | None = None
    share: dict[str, tuple[str, ...]] = field(default_factory=dict)
    listen: str | None = None
    linux_client: str | None = None


class QueryConfig(Section, frozen=True):
    rerank: bool = True
    model: str = DEFAULT_RERANKER
    idle_seconds: Annotated[float, Meta(ge=0.1)] = 300.0
    # These two have no effect, but released configs may hold them.
    cpu_share: Annotated[float, Meta(ge=0, le=1)] = 0.25
    cached_passages: Annotated[int, Meta(ge=100)] = 50_000

    @property
    def reranker(self) -> str:
        """A config that spells out the former default means the default."""
        return DEFAULT_RERANKER if self.model == _FORMER_RERANKER else self.model


class McpConfig(Section, frozen=True):
    publish: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()


class Config(Section, frozen=True):
    version: int = FORMAT_VERSION
    model: str = DEFAULT_MODEL
    default_collection: bool = True
    excluded: tuple[str, ...] = ()
    global_context: str | None = None
    editor_uri: str | None = None
    collections: dict[str, CollectionConfig] = field(default_factory=dict)
    contexts: dict[str, dict[str, str]] = field(default_factory=dict)
    sync: SyncConfig = SyncConfig()
    groups: GroupsConfig = field(default_factory=GroupsConfig)
    query: QueryConfig = QueryConfig()
    mcp: McpConfig = McpConfig()
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    conversations: ConversationsConfig = field(default_factory=ConversationsConfig)
    summariser: SummariserConfig = field(default_factory=SummariserConfig)
    archive: ArchiveConfig = field(default_factory=ArchiveConfig)
