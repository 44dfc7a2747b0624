"""Every setting, with its default. docs/reference/config.md is generated from the docstrings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from recalld.protocol.conversations import Extra
from recalld.protocol.memory import SMALLEST_BUDGET, LayoutName

FORMAT_VERSION = 2
DEFAULT_MODEL = "minishlab/potion-retrieval-32M"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_PATTERN = "**/*.md"

_Folder = Annotated[str, Meta(pattern=r"^[/~][^\x00]*$")]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a setting that silently does nothing."""


class CollectionConfig(Section, frozen=True):
    """A folder to search. NAME is up to 100 letters, digits, spaces, `.`, `_` or `-`."""

    path: Annotated[str, Meta(min_length=1)]
    """The folder. While it is missing, its index is kept."""
    pattern: str = DEFAULT_PATTERN
    """Which files, as a glob or a comma list. Case is ignored; `.md` also takes `.markdown`."""
    ignore: tuple[str, ...] = ()
    """Globs of files and folders to leave out."""
    follow_symlinks: bool = False
    """Follow links below the root. Such a collection is always swept."""
    update: str | None = None
    """A shell command that `recall update` runs first, in that folder, for up to 10 minutes."""
    gitignore: bool = False
    """Honour `.gitignore` files. `recall collection add` sets it."""


class SyncConfig(Section, frozen=True):
    """How the index follows the disk."""

    mode: Literal["auto", "events", "sweep"] = "auto"
    """`sweep` checks the disk before each search. `auto` trusts events on local Linux disks."""
    wait_seconds: Annotated[float, Meta(ge=0, le=600)] = 2.0
    """How long a search waits for indexing before it answers with a warning."""
    sweep_seconds: Annotated[float, Meta(ge=0.1)] = 60.0
    """The least time between background sweeps. A slow folder is swept less often."""


class GroupsConfig(Section, frozen=True):
    """NanoClaw's groups."""

    path: str | None = None
    """NanoClaw's `groups/` folder."""
    main: str | None = None
    """The main group's folder name, if NanoClaw's database does not say."""
    share: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each group, the further collections that it may read."""
    listen: str | None = None
    """`PORT` on loopback, or `HOST:PORT`, for clients with a token."""
    linux_client: str | None = None
    """The static Linux build of `recall` to put in endpoints, if not the installed one."""


class QueryConfig(Section, frozen=True):
    """The rerankers, with which `query` rereads the best passages, and `remember` the facts."""

    rerank: bool = True
    """With `false`, no reranker is ever downloaded or loaded."""
    model: str = DEFAULT_RERANKER
    """A BERT or XLM-RoBERTa cross-encoder, on the hub or in a folder, for every language. If it
    is left out, languages other than English get a multilingual one (490 MB) when first asked."""
    idle_seconds: Annotated[float, Meta(ge=0.1)] = 300.0
    """`query`'s reranker is unloaded after this long without one. `remember`'s stays."""


class McpConfig(Section, frozen=True):
    """For `recall mcp --http`."""

    publish: tuple[str, ...] = ()
    """The collections that anyone may read without a token."""
    allowed_hosts: tuple[str, ...] = ()
    """Further `Host` headers to accept."""
    allowed_origins: tuple[str, ...] = ()
    """Further `Origin` headers to accept."""


class MemoryConfig(Section, frozen=True):
    """The memory cycle and the hooks."""

    places: dict[str, LayoutName] = field(default_factory=dict)
    """The folders that `init` was run on."""
    default: Annotated[str, Meta(min_length=1)] | None = None
    """The memory that is used outside any other, in place of `~/memory`."""
    time_zones: dict[str, str] = field(default_factory=dict)
    """From a folder to the zone of the places in it. By default OpenClaw's, or the host's."""
    budget: Annotated[int, Meta(ge=SMALLEST_BUDGET)] = 30_000
    """How many tokens `wake` may print."""
    safety_net: bool = False
    """Turns the safety net on everywhere, groups included."""
    prompt_passages: Annotated[int, Meta(ge=1, le=10)] = 3
    """The most passages that the `user-prompt` hook adds."""
    prompt_min_score: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """The least score of such a passage."""
    sync_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 30
    """How often a synced memory asks its remote for news. With 0, only `recall sync` syncs."""


class ConversationsConfig(Section, frozen=True):
    """Archiving conversations."""

    hooks: bool = True
    """Whether hooks archive conversations."""
    include: tuple[Extra, ...] = ()
    """What to keep besides speech: `tools`, `thinking`, `sidechains` or `injected`."""
    mask_secrets: bool = True
    """Whether keys and passwords are masked."""
    git_ignore: bool = True
    """Whether a `.gitignore` keeps the archive out of git."""
    context_window: Annotated[int, Meta(ge=1)] = 200_000
    """The size of the agent's context in tokens, for `recall usage`."""
    idle_seconds: Annotated[float, Meta(ge=0.1, le=86400)] = 300.0
    """The pause after which a conversation is summarised."""
    watch_groups: bool = False
    """Whether NanoClaw's transcripts are archived without hooks."""
    watch: dict[_Folder, _Folder] = field(default_factory=dict)
    """From a folder of transcripts to the place that keeps them."""
    watch_seconds: Annotated[float, Meta(ge=1, le=86400)] = 5.0
    """How often those folders are checked."""


class SummariserConfig(Section, frozen=True):
    """Who writes summaries."""

    kind: Literal["extractive", "ollama", "openai"] = "extractive"
    """`extractive` needs no model. The others are `ollama`, and `openai` for any such server."""
    url: Annotated[str, Meta(pattern=r"^https?://[^\s/]+\S*$")] | None = None
    """By default `http://127.0.0.1:11434`, or for `openai`, `http://127.0.0.1:8080/v1`."""
    model: str = "qwen2.5-coder:14b"
    """The model to ask for."""
    api_key: Annotated[str, Meta(pattern=r"^[!-~]+\Z")] | None = None
    """Sent as a bearer token."""
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 120.0
    """The limit for each request, from connecting to the last byte."""
    context_tokens: Annotated[int, Meta(ge=1024, le=1 << 20)] = 8192
    """Sets Ollama's context. With `openai`, give the size that the server has."""


class ArchiveConfig(Section, frozen=True):
    """The cold tier."""

    days: Annotated[int, Meta(ge=0, le=36500)] = 14
    """Daily logs older than this move to cold storage."""
    nightly: bool = False
    """Whether the daemon does that by itself, once a day."""
    at: Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$")] = "02:00"
    """The local time at which it does."""


class Config(Section, frozen=True):
    """These keys stand at the top of the file."""

    version: int = FORMAT_VERSION
    """The file's format."""
    model: str = DEFAULT_MODEL
    """The embedding model: a model2vec model on the Hugging Face hub, a folder, or `none`."""
    default_collection: bool = True
    """Whether `~/memory` is the collection `memory`. Only in the default instance."""
    excluded: tuple[str, ...] = ()
    """Collections that are searched only when `-c` names them."""
    global_context: str | None = None
    """A description shown with every hit, except to groups."""
    editor_uri: str | None = None
    """Where a clickable path leads. It may hold `{path}`, `{line}` and `{col}`."""
    collections: dict[str, CollectionConfig] = field(default_factory=dict)
    contexts: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each collection, descriptions of its folders, which are shown with their hits."""
    sync: SyncConfig = SyncConfig()
    groups: GroupsConfig = field(default_factory=GroupsConfig)
    query: QueryConfig = QueryConfig()
    mcp: McpConfig = McpConfig()
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    conversations: ConversationsConfig = field(default_factory=ConversationsConfig)
    summariser: SummariserConfig = field(default_factory=SummariserConfig)
    archive: ArchiveConfig = field(default_factory=ArchiveConfig)
