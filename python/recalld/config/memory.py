"""Settings of the memory cycle and the agent hooks."""

from typing import Annotated, Literal

from msgspec import Meta, field

from recalld.config.section import Section

LayoutName = Literal["plain", "nanoclaw", "openclaw", "clawlike"]


class MemoryConfig(Section, frozen=True):
    places: dict[str, LayoutName] = field(default_factory=dict)
    """The folders that `init` was run on."""
    budget: Annotated[int, Meta(ge=1, le=1_000_000)] = 30_000
    safety_net: bool = False
    prompt_passages: Annotated[int, Meta(ge=1, le=10)] = 3
    prompt_min_score: Annotated[float, Meta(ge=0, le=1)] = 0.5
