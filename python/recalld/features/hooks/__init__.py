"""What agents ask for by themselves, at fixed points of a conversation."""
