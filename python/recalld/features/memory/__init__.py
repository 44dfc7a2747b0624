"""The memory cycle: where things are written, and what a new conversation is told."""
