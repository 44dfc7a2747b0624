"""The daemon process: starting it, its sockets, and one request's life."""
