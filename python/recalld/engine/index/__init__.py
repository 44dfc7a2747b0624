"""Keeps the index equal to the disk. Events are only hints of where to look."""
