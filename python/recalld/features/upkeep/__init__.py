"""Status, models, and bringing the index up to date on request."""
