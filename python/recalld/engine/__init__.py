"""Who may see what, the index of it, and the search over that index."""
