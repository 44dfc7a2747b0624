"""The daemon: its start and stop, its sockets, and where its parts are put together."""
