"""Commands: conversations."""
