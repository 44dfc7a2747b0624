"""Which HTTP requests are let in, and which are the daemon's own user's.

The machine's other users reach loopback too, so the address alone does not tell.
"""

import ipaddress
import os
import secrets
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from recalld.base.atomic import write_atomically
from recalld.base.instance import Instance, make_private_dir
from recalld.config.schema import McpConfig

_CONTAINER_NAMES = ("host.docker.internal", "host.containers.internal")

# See sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _TCP_LISTEN = 4, 20, 1, 10
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16s4xq")
_REPLY = struct.Struct("=4xH10x xB62xII")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


def host_name(authority: str) -> str:
    """Of `HOST[:PORT]`, in lower case and without brackets. Empty if it is malformed."""
    try:
        parts = urlsplit(f"//{authority}")
        _ = parts.port
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == authority and "@" not in authority else ""


@dataclass(frozen=True)
class Admission:
    """Keeps out web pages, which can reach loopback directly or by rebinding a name of theirs."""

    hosts: frozenset[str]
    origins: frozenset[str]

    @classmethod
    def configured(cls, config: McpConfig, bound_host: str) -> "Admission":
        hosts = [*config.allowed_hosts, *_listed("QMD_ALLOWED_HOSTS"), *_CONTAINER_NAMES]
        origins = [*config.allowed_origins, *_listed("QMD_ALLOWED_ORIGINS")]
        return cls(
            frozenset(host.lower() for host in [*hosts, bound_host] if host),
            frozenset(origin.lower().rstrip("/") for origin in origins),
        )

    def refusal(self, host: str, origin: str | None) -> str | None:
        if origin is not None and not self._allows_origin(origin.lower()):
            return f"Origin not allowed: {origin}; list it in mcp.allowed_origins"
        name = host_name(host)
        # An address cannot be rebound; only a name can.
        if is_loopback(name) or _address(name) or self.hosts & {"*", name, host.lower()}:
            return None
        return f"Host not allowed: {host}; list it in mcp.allowed_hosts"

    def _allows_origin(self, origin: str) -> bool:
        scheme, _, authority = origin.partition("://")
        is_local = scheme in ("http", "https") and is_loopback(host_name(authority))
        return is_local or bool(self.origins & {"*", origin})


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _listed(variable: str) -> list[str]:
    return [item.strip() for item in os.environ.get(variable, "").split(",") if item.strip()]


def is_own_user(client: Sequence[Any], server: Sequence[Any]) -> bool:
    """Whether the kernel says that a process of this user holds that end of the connection."""
    if sys.platform != "linux":
        return False
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    with (
        suppress(OSError, struct.error),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
        ports = struct.pack("!HH", client[1], server[1])
        hosts = (socket.inet_pton(family, end[0]) for end in (client, server))
        kernel.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, 0, ports, *hosts, -1))
        kind, state, uid, inode = _REPLY.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        # A closed socket has no inode and shows as root's. For one that is gone, the kernel
        # answers with whoever listens on its port.
        is_held = kind == _SOCK_DIAG_BY_FAMILY and inode != 0 and state != _TCP_LISTEN
        return bool(is_held and uid == os.geteuid())
    return False


def can_tell_users() -> bool:
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        return is_own_user(client.getsockname(), server.getsockname())


def own_token(instance: Instance) -> str:
    """Stands in where the kernel cannot tell. It lasts until its file is deleted."""
    file = make_private_dir(instance.data_dir) / "mcp-token"
    if not (file.exists() and file.read_text().strip()):
        write_atomically(file, f"{secrets.token_hex(32)}\n".encode(), 0o600)
    return file.read_text().strip()
