"""Settings of the conversation archive, the summariser and the cold tier."""

from typing import Annotated

from msgspec import Meta

from recalld.config.section import Section


class ConversationsConfig(Section, frozen=True):
    pass


class SummariserConfig(Section, frozen=True):
    pass


class ArchiveConfig(Section, frozen=True):
    days: Annotated[int, Meta(ge=0, le=36500)] = 14
