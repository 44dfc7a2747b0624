"""The Python client (docs/reference/python.md). It imports no NumPy and no model."""

from recalld.client.conversations import ConversationMethods
from recalld.client.index import IndexMethods
from recalld.client.memory import MemoryMethods


class Client(IndexMethods, MemoryMethods, ConversationMethods):
    """Every operation of the daemon, which is started when needed."""
