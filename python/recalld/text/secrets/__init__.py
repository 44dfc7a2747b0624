"""Recognising keys and passwords in text."""
