"""Commands: integrations."""
