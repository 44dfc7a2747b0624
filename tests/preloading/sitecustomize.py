"""Runs first in each Python of a scratch home, and hands a `recalld` to the fork server."""

import os
import sys

# These serve until they get a signal, and one that is sent here would not reach them.
SERVERS = {"ui", "mcp"}


def is_plain_start(arguments):
    """A daemon that replaces itself, or that is given a library, needs a process of its own."""
    if {"RECALLD_INHERITED_LOCK", "LD_PRELOAD"} & os.environ.keys():
        return False
    return arguments[:1] in (["start"], ["client"]) and not SERVERS & set(arguments)


def hand_over(address):
    import marshal
    import socket

    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2, os.open(".", os.O_RDONLY)])
        server.sendall(marshal.dumps((sys.argv, dict(os.environ), os.umask(0))))
        server.shutdown(socket.SHUT_WR)
        os._exit(int(server.recv(8)))


if os.path.basename(sys.argv[0]) == "recalld" and is_plain_start(sys.argv[1:]):
    hand_over(os.environ["FORK_SERVER"])
