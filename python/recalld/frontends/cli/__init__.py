"""The command line: parses arguments into requests and renders the replies."""
