"""Sending one request to the daemon."""

import copy
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, cast

import msgspec

from recalld.base.errors import InvalidRequest, Unavailable, from_code
from recalld.base.instance import Instance, locate, secure_private_dir, short_address
from recalld.base.version import VERSION
from recalld.protocol import framing
from recalld.protocol.base import (
    PROTOCOL_VERSION,
    Audience,
    ClientKind,
    Envelope,
    Failure,
    Progress,
    ReadRequest,
    ReplyT,
    Request,
    reply_type,
)

_ATTEMPTS = 4


def start_daemon(instance: Instance) -> None:
    """Returns once a daemon answers."""
    command = [sys.executable, "-P", "-m", "recalld", "start", "--index", instance.name]
    started = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if started.returncode:
        raise Unavailable(started.stderr.decode(errors="replace").strip())


class Connector:
    """Holds no connection between requests, so it is safe to share between threads."""

    def __init__(
        self,
        *,
        index: str | None = None,
        group: str | None = None,
        socket: str | os.PathLike[str] | None = None,
        token: str | None = None,
        collections: Sequence[str] | None = None,
        audience: Audience = "owner",
        host_paths: bool = True,
        chat: str | None = None,
        autostart: bool = True,
        timeout: float | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        named = socket or os.environ.get("RECALLD_SOCKET")
        self._instance = locate(index)
        self._socket = Path(named) if named else self._instance.socket
        self._is_own = not named
        self._autostart = autostart and not named
        self._timeout = timeout
        self._on_progress = on_progress
        self._envelope = Envelope(
            PROTOCOL_VERSION,
            msgspec.Raw(),
            group=group,
            token=token,
            audience=audience,
            collections=None if collections is None else list(collections),
            host_paths=host_paths,
            chat=chat,
            replace_older_than=VERSION if self._autostart else None,
        )

    def named(self, name: str | None, kind: ClientKind = "program") -> Self:
        """A copy whose changes the history puts down to `name`."""
        named = copy.copy(self)
        named._envelope = msgspec.structs.replace(
            self._envelope, client_name=name, client_kind=kind
        )
        return named

    def within(
        self, project: str | None = None, *, all_projects: bool = False, global_: bool = False
    ) -> Self:
        """A copy that acts in that project, reads all projects, or acts on personal memory."""
        within = copy.copy(self)
        within._envelope = msgspec.structs.replace(
            self._envelope, project=project, all_projects=all_projects, is_global=global_
        )
        return within

    def call(self, request: Request[ReplyT]) -> ReplyT:
        """Send any request of `recalld.protocol`."""
        try:
            return self._call(request)
        except Unavailable:
            if self._envelope.host_paths:
                raise
            # The reason names the socket, the log or the config.
            raise Unavailable(
                "recalld cannot answer now; see `recall doctor` on its host"
            ) from None

    def _call(self, request: Request[ReplyT]) -> ReplyT:
        frame = self._frame(request)
        for _ in range(_ATTEMPTS):
            try:
                reply = self._exchange(frame)
            except (
                FileNotFoundError,
                ConnectionRefusedError,
                ConnectionResetError,
                BrokenPipeError,
            ):
                reply = None  # No daemon read the request.
            except OSError as error:
                raise Unavailable(f"No answer from recalld at {self._socket}: {error}") from None
            if reply is not None:
                return cast(ReplyT, msgspec.json.decode(reply, type=reply_type(type(request))))
            if not self._autostart:
                break
            start_daemon(self._instance)
        raise Unavailable(f"recalld is not running at {self._socket}; run `recall daemon start`")

    def _frame(self, request: Request[ReplyT]) -> bytes:
        try:
            cwd: str | None = os.getcwd().encode(errors="replace").decode()
        except OSError:
            cwd = None
        try:
            body = msgspec.Raw(msgspec.json.encode(request))
        except (UnicodeEncodeError, TypeError) as error:
            raise InvalidRequest(f"Cannot send this request: {error}") from None
        if len(body) > framing.LARGEST_REQUEST:
            raise InvalidRequest(f"A request holds at most {framing.LARGEST_REQUEST >> 20} MiB")
        envelope = msgspec.structs.replace(self._envelope, request=body, cwd=cwd)
        return framing.encode_frame(framing.REQUEST, msgspec.json.encode(envelope))

    def _exchange(self, frame: bytes) -> bytes | None:
        if self._is_own and self._socket.parent.exists():
            secure_private_dir(self._socket.parent)
        frames = framing.FrameDecoder(framing.LARGEST_REPLY)
        with socket.socket(socket.AF_UNIX) as connection:
            with short_address(self._socket) as address:
                connection.connect(address)
            connection.settimeout(self._timeout)
            connection.sendall(frame)
            while True:
                kind, payload = frames.receive(connection)
                if kind == framing.REPLY:
                    return payload
                if kind == framing.STOPPING:
                    return None
                if kind == framing.ERROR:
                    failure = msgspec.json.decode(payload, type=Failure)
                    raise from_code(failure.code, failure.message)
                if kind == framing.READ:
                    connection.sendall(self._read(msgspec.json.decode(payload, type=ReadRequest)))
                elif kind == framing.PROGRESS and self._on_progress:
                    self._on_progress(msgspec.json.decode(payload, type=Progress))

    def _read(self, wanted: ReadRequest) -> bytes:
        if not self._envelope.host_paths:
            reason = "this client does not send files"
        elif wanted.path is None:
            return framing.encode_frame(framing.DATA)
        elif not os.path.isfile(wanted.path):
            reason = "no such file"
        else:
            try:
                with open(wanted.path, "rb") as file:
                    file.seek(wanted.offset)
                    return framing.encode_frame(framing.DATA, file.read(wanted.size))
            except OSError as error:
                reason = str(error.strerror)
        return framing.encode_frame(
            framing.ERROR, msgspec.json.encode(Failure("not_found", reason))
        )
