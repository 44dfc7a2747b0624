"""Reading a command line, and writing to a terminal."""
