"""Settings of the conversation archive, the summariser and the cold tier."""

from typing import Annotated, Literal

from msgspec import Meta, field

from recalld.config.section import Section
from recalld.protocol.conversations import Extra

_Folder = Annotated[str, Meta(pattern=r"^[/~][^\x00]*$")]


class ConversationsConfig(Section, frozen=True):
    hooks: bool = True
    include: tuple[Extra, ...] = ()
    mask_secrets: bool = True
    git_ignore: bool = True
    context_window: Annotated[int, Meta(ge=1)] = 200_000
    idle_seconds: Annotated[float, Meta(ge=0.1, le=86400)] = 300.0
    watch_groups: bool = False
    watch: dict[_Folder, _Folder] = field(default_factory=dict)
    """From a folder of transcripts to the place that keeps them."""
    watch_seconds: Annotated[float, Meta(ge=1, le=86400)] = 5.0


class SummariserConfig(Section, frozen=True):
    kind: Literal["extractive", "ollama", "openai"] = "extractive"
    url: Annotated[str, Meta(pattern=r"^https?://[^\s/]+\S*$")] | None = None
    model: str = "qwen2.5-coder:14b"
    api_key: Annotated[str, Meta(pattern=r"^[!-~]+\Z")] | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 120.0
    context_tokens: Annotated[int, Meta(ge=1024, le=1 << 20)] = 8192


class ArchiveConfig(Section, frozen=True):
    days: Annotated[int, Meta(ge=0, le=36500)] = 14
    nightly: bool = False
    at: Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]$")] = "02:00"
