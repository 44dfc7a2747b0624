"""Always-on search and memory for AI agents. The names in `__all__` are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recalld.base.errors import (
    ConfigError,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    RecallError,
    Unavailable,
)
from recalld.base.version import VERSION

if TYPE_CHECKING:
    from recalld.client import Client
    from recalld.client.live_conversation import Conversation
    from recalld.client.tiered_memory import TieredMemory

__version__ = VERSION
__all__ = [
    "Client",
    "ConfigError",
    "Conflict",
    "Conversation",
    "Forbidden",
    "InvalidRequest",
    "NotFound",
    "RecallError",
    "TieredMemory",
    "Unavailable",
]

# Loaded on first use, so that starting the daemon does not pay for them.
_LAZY = {
    "Client": "recalld.client",
    "Conversation": "recalld.client.live_conversation",
    "TieredMemory": "recalld.client.tiered_memory",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'recalld' has no attribute {name!r}")
