"""The user's `config.toml`: its schema, and loading and editing it."""
