"""A frame is one byte of kind, four of big-endian length, then the payload."""

import socket
import struct

from recalld.base.errors import InvalidRequest

REQUEST = b"Q"
DATA = b"D"
STDOUT = b"O"
STDERR = b"E"
PROGRESS = b"P"
READ = b"F"
REPLY = b"R"
ERROR = b"!"
STOPPING = b"S"

LARGEST_REQUEST = 4 << 20
LARGEST_REPLY = 64 << 20
LARGEST_READ = 1 << 20

_HEADER = struct.Struct(">cI")

Frame = tuple[bytes, bytes]


def encode_frame(kind: bytes, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


class FrameDecoder:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> Frame | None:
        """The next whole frame. An oversized one is refused as soon as its header is in."""
        if len(self._buffer) < _HEADER.size:
            return None
        kind, length = _HEADER.unpack_from(self._buffer)
        if length > self._limit:
            raise InvalidRequest(f"A frame of {length} bytes is over the limit of {self._limit}")
        end = _HEADER.size + length
        if len(self._buffer) < end:
            return None
        payload = bytes(self._buffer[_HEADER.size : end])
        del self._buffer[:end]
        return kind, payload

    def receive(self, connection: socket.socket) -> Frame:
        while (frame := self.take()) is None:
            data = connection.recv(1 << 16)
            if not data:
                raise ConnectionAbortedError("the other side closed the connection")
            self.feed(data)
        return frame
