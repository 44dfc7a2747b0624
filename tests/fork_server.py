"""Imports recalld once, and forks that process for each `recalld` that a test's `recall` starts.

Imports would otherwise take a fifth of the tests' time. Tests of how processes start and end have
the mark `no_fork_server`, and the option of that name turns it off for all.
"""

import gc
import marshal
import os
import pkgutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path


@contextmanager
def running():
    """Gives the socket's path at once. Callers wait there until the imports are done."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as bound:
        bound.bind(address := f"{folder}/fork.sock")
        bound.listen()
        # A fork takes no threads along.
        env = os.environ | variables(address) | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen([sys.executable, "-P", __file__], stdin=bound, env=env) as server:
            bound.close()  # If an import fails, callers must not wait for ever.
            try:
                yield address
            finally:
                server.terminate()


def variables(address):
    """For a home that is to use the server."""
    return {"FORK_SERVER": address, "PYTHONPATH": str(Path(__file__).with_name("preloading"))}


class Start(socketserver.StreamRequestHandler):
    def handle(self):
        descriptors = socket.recv_fds(self.request, 1, 4)[1]
        conditions, *request = marshal.loads(self.rfile.read())
        if conditions != import_module("sitecustomize").conditions():
            self.wfile.write(b"declined")
            return
        if (child := os.fork()) == 0:
            try:
                os._exit(run_recalld(descriptors, *request))
            except BaseException:
                traceback.print_exc()
                os._exit(70)
        for each in descriptors:
            os.close(each)
        self.wfile.write(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def run_recalld(descriptors, argv, env, umask):
    from recalld.__main__ import main

    *streams, folder = descriptors
    os.fchdir(folder)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.closerange(3, max(descriptors) + 1)
    os.environ.clear()
    os.environ.update(env)
    os.umask(umask)
    time.tzset()
    sys.argv = argv
    code = main()
    sys.stdout.flush()
    return code


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = 1000

    def __init__(self):
        socketserver.BaseServer.__init__(self, None, Start)
        self.socket, self.pytest = socket.socket(fileno=os.dup(0)), os.getppid()

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.pytest:
            sys.exit()


if __name__ == "__main__":
    server = Server()
    gc.disable()
    package = import_module("recalld")
    for module in pkgutil.walk_packages(package.__path__, "recalld."):
        if ".viewer." not in module.name:
            import_module(module.name)
    for name in ("tomlkit", "anyio._backends._asyncio"):  # Imported only when they are used.
        import_module(name)
    gc.freeze()
    gc.enable()
    server.serve_forever()
