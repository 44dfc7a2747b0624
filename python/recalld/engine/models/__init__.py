"""The embedding models: getting them, and running them."""
