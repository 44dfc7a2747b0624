"""The conversation archive: transcripts kept as markdown, catalogued and found again."""
