"""Users' files: safe paths and edits, markdown structure, sentences, dates and secrets."""
