"""The client's methods for the memory cycle."""

from recalld.client.connection import Connector


class MemoryMethods(Connector):
    pass
