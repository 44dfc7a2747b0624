"""Settings of the memory cycle and the agent hooks."""

from typing import Annotated

from msgspec import Meta, field

from recalld.config.section import Section
from recalld.protocol.memory import SMALLEST_BUDGET, LayoutName


class MemoryConfig(Section, frozen=True):
    places: dict[str, LayoutName] = field(default_factory=dict)
    """The folders that `init` was run on."""
    default: Annotated[str, Meta(min_length=1)] | None = None
    """The memory that is used outside any other, in place of `~/memory`."""
    budget: Annotated[int, Meta(ge=SMALLEST_BUDGET)] = 30_000
    safety_net: bool = False
    prompt_passages: Annotated[int, Meta(ge=1, le=10)] = 3
    prompt_min_score: Annotated[float, Meta(ge=0, le=1)] = 0.5
