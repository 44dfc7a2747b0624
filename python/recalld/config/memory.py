"""Settings of the memory cycle and the agent hooks."""

from recalld.config.section import Section


class MemoryConfig(Section, frozen=True):
    pass
