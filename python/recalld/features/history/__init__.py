"""The store of what memory files held and of each change to a fact (docs/internals/history.md)."""
