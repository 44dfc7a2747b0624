"""The typed requests and replies, and their framing (docs/reference/protocol.md).

Each op name and field here is public and permanent: add fields with defaults, never rename.
"""
