"""Memory folders: how they are laid out, and which one a caller means."""
