"""Accepts connections on every socket with one thread. A stalled client costs no worker."""

import logging
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from recalld.base.errors import RecallError, Unavailable
from recalld.base.instance import short_address
from recalld.daemon.connection import Connection
from recalld.daemon.worker_pool import MOST_WAITING_BYTES, WorkerPool
from recalld.features.folders.endpoints import OWNER_SOCKET, TOKEN_SOCKET, SocketRights
from recalld.protocol import framing

log = logging.getLogger(__name__)

REQUEST_SECONDS = 10.0
MOST_INCOMPLETE = 256
DRAIN_SECONDS = 2.0


class Listener:
    def __init__(self, serve: Callable[[SocketRights, Connection], None]) -> None:
        self.workers = WorkerPool()
        self.stopping = False
        self._serve = serve
        self._selector = selectors.DefaultSelector()
        self._lock = threading.Lock()
        self._sockets: dict[SocketRights, socket.socket] = {}
        self._incomplete: dict[Connection, SocketRights] = {}
        self._owner_socket: tuple[Path, int] | None = None
        self._woken, self._waker = socket.socketpair()
        self._selector.register(self._woken, selectors.EVENT_READ)

    def open_owner_socket(self, path: Path) -> None:
        self.open_unix(OWNER_SOCKET, path, 0o600)
        self._owner_socket = path, path.stat().st_ino

    def open_unix(self, rights: SocketRights, path: Path, mode: int) -> None:
        path.unlink(missing_ok=True)
        server = socket.socket(socket.AF_UNIX)
        try:
            with short_address(path) as address:
                server.bind(address)
            path.chmod(mode)
        except OSError:
            server.close()
            raise
        self._add(rights, server)

    def open_tcp(self, host: str, port: int) -> int:
        """Returns the port, which the system picks if asked for 0."""
        self.close(TOKEN_SOCKET)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server = socket.create_server((host, port), family=family)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._add(TOKEN_SOCKET, server)
        return int(server.getsockname()[1])

    def close(self, rights: SocketRights) -> None:
        with self._lock:
            if server := self._sockets.pop(rights, None):
                self._selector.unregister(server)
                server.close()

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self.stopping = True
        self._waker.send(b"\0")

    def withdraw(self) -> None:
        """Stop, and let no new client find this daemon from now on."""
        if self._owner_socket and self._is_reachable():
            self._owner_socket[0].unlink(missing_ok=True)
        self.stop()

    def run(self) -> None:
        next_check = 0.0
        while not self.stopping:
            for key, _ in self._selector.select(1.0):
                if key.data:
                    key.data()
            if time.monotonic() > next_check:
                next_check = time.monotonic() + 1.0
                self._drop_stalled()
                if not self._is_reachable():
                    log.warning("the socket was removed; stopping, since no client can reach us")
                    break
        self.withdraw()
        for rights in list(self._sockets):
            self.close(rights)
        for connection in self._incomplete:
            connection.finish(framing.STOPPING)
        self.workers.drain(DRAIN_SECONDS)

    def _add(self, rights: SocketRights, server: socket.socket) -> None:
        self.close(rights)
        server.listen(socket.SOMAXCONN)
        server.setblocking(False)
        with self._lock:
            self._sockets[rights] = server
            self._selector.register(
                server, selectors.EVENT_READ, partial(self._accept, rights, server)
            )

    def _is_reachable(self) -> bool:
        with suppress(OSError):
            if self._owner_socket:
                path, inode = self._owner_socket
                return path.stat().st_ino == inode
        return False

    def _accept(self, rights: SocketRights, server: socket.socket) -> None:
        try:
            peer, _ = server.accept()
        except BlockingIOError:
            return
        except OSError:
            time.sleep(0.01)  # Out of descriptors: they come back as requests finish.
            return
        self._read(rights, Connection(peer))

    def _read(self, rights: SocketRights, connection: Connection) -> None:
        try:
            whole = connection.receive_request()
        except (OSError, RecallError) as error:
            self._refuse(connection, error if isinstance(error, RecallError) else RecallError())
            return
        if whole:
            self._forget(connection)
            group = "" if rights.needs_token else rights.group
            task = partial(self._serve, rights, connection)
            if not self.workers.submit(group, task, connection.received):
                connection.fail(Unavailable("Too many requests are waiting; try again"))
            return
        if connection not in self._incomplete:
            self._incomplete[connection] = rights
            callback = partial(self._read, rights, connection)
            self._selector.register(connection.socket, selectors.EVENT_READ, callback)
        same_socket = [other for other, its in self._incomplete.items() if its is rights]
        held = sum(other.received for other in same_socket)
        if len(same_socket) > MOST_INCOMPLETE or held > MOST_WAITING_BYTES:
            self._refuse(same_socket[0], Unavailable("Too many unfinished requests; try again"))

    def _drop_stalled(self) -> None:
        overdue = time.monotonic() - REQUEST_SECONDS
        for connection in [each for each in self._incomplete if each.opened < overdue]:
            self._refuse(connection, Unavailable(f"No request within {REQUEST_SECONDS:.0f} s"))

    def _refuse(self, connection: Connection, error: RecallError) -> None:
        self._forget(connection)
        connection.fail(error)

    def _forget(self, connection: Connection) -> None:
        if self._incomplete.pop(connection, None):
            self._selector.unregister(connection.socket)
