"""The client's methods for searching, folders and the index."""

from recalld.client.connection import Connector


class IndexMethods(Connector):
    pass
