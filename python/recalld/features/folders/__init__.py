"""Adding and changing collections, their contexts, and groups."""
