"""The socket protocol by hand, as a client in another language would speak it."""

import json
import socket
import struct


def frame(kind, payload=b""):
    return kind + struct.pack(">I", len(payload)) + payload


def request_frame(request, **envelope):
    return frame(b"Q", json.dumps({"protocol": 1, "request": request} | envelope).encode())


def connect(address):
    """`address` is a socket's path, or a host and port."""
    if isinstance(address, tuple):
        return socket.create_connection(address, timeout=60)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(address))
    connection.settimeout(60)
    return connection


def read_frames(connection, data=b""):
    """Up to the last frame of an answer. Whatever file the daemon asks for holds `data`."""
    frames = []
    with connection.makefile("rb") as stream:
        while header := stream.read(5):
            kind, payload = header[:1], stream.read(struct.unpack(">I", header[1:])[0])
            frames.append((kind.decode(), payload.decode()))
            if kind == b"F":
                wanted = json.loads(payload)
                connection.sendall(frame(b"D", data[wanted["offset"] :][: wanted["size"]]))
            elif kind in b"R!S":
                break
    return frames


def exchange(address, request, data=b"", **envelope):
    with connect(address) as connection:
        connection.sendall(request_frame(request, **envelope))
        return read_frames(connection, data)


def ask(address, request, **envelope):
    """The reply, or the failure with its `code` and `message`."""
    return json.loads(exchange(address, request, **envelope)[-1][1])
