"""The transformer stage of `query`."""
