"""Collections, groups, and the scope that a caller has."""
