"""The client's methods for conversations and tiers."""

from recalld.client.connection import Connector


class ConversationMethods(Connector):
    pass
