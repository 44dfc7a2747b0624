"""Adapters over the API: the command line, and what connects other programs."""
