"""What every table of the config has in common."""

from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a setting that silently does nothing."""
