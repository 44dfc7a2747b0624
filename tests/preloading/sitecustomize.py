"""Runs first in each Python of a scratch home, and hands a `recalld` to the fork server."""

import os
import sys

# These serve until they get a signal, and one that is sent here would not reach them.
SERVING = {"ui", "mcp"}


def conditions():
    """What a fork cannot take on. A process that differs from the server in these runs itself."""
    read_at_start = ("LANG", "LC_", "LD_", "PYTHON", "RECALLD_INHERITED_LOCK")
    variables = sorted(each for each in os.environ.items() if each[0].startswith(read_at_start))
    namespaces = [os.readlink(f"/proc/self/ns/{name}") for name in ("mnt", "net", "user")]
    with open("/proc/self/limits", "rb") as limits:
        return sys.prefix, os.geteuid(), variables, namespaces, limits.read()


def hand_over(address):
    """Returns only if the server declines."""
    import marshal
    import socket

    os.umask(umask := os.umask(0))
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2, folder := os.open(".", os.O_PATH)])
        os.close(folder)
        server.sendall(marshal.dumps((conditions(), sys.argv, dict(os.environ), umask)))
        server.shutdown(socket.SHUT_WR)
        if (code := server.recv(8)) != b"declined":
            os._exit(int(code))


program, *arguments = sys.argv
is_short = arguments[:1] in (["start"], ["client"]) and not SERVING & set(arguments)
if os.path.basename(program) == "recalld" and is_short:
    hand_over(os.environ["FORK_SERVER"])
