"""What recalld does on top of the engine. Each takes what it uses as arguments."""
