"""One handler per request type. Every adapter reaches the daemon's state through these."""
