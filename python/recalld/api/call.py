"""The table of operations, and the one place where rights are checked."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

from recalld.errors import Forbidden, InvalidRequest
from recalld.protocol.base import Progress, ReplyT, Request
from recalld.scope import Right, Scope

if TYPE_CHECKING:
    from recalld.service import Service

HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


class Peer(Protocol):
    """The client at the other end of a request."""

    def send(self, kind: bytes, payload: bytes) -> None: ...

    def progress(self, progress: Progress) -> None:
        """Raises `ConnectionError` once the client is gone, which ends long waits."""

    def read(self, path: str | None, offset: int, size: int) -> bytes:
        """Up to `size` bytes (1 MiB at most) of a client's file or stdin. Empty at the end."""


class Nobody:
    """The peer of work that the daemon starts by itself."""

    def send(self, kind: bytes, payload: bytes) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass

    def read(self, path: str | None, offset: int, size: int) -> bytes:
        raise InvalidRequest("There is no client to read from")


class Operation(NamedTuple):
    request: type[Request[Any]]
    right: Right
    handler: Callable[[Call, Any], Any]


OPERATIONS: dict[str, Operation] = {}


def operation(request: type[Request[Any]], right: Right) -> Callable[[HandlerT], HandlerT]:
    def register(handler: HandlerT) -> HandlerT:
        OPERATIONS[str(request.__struct_config__.tag)] = Operation(request, right, handler)
        return handler

    return register


@dataclass(frozen=True)
class Call:
    service: Service
    scope: Scope
    peer: Peer
    cwd: Path | None = None
    """The caller's working directory; None without host paths."""

    def run(self, request: Request[ReplyT]) -> ReplyT:
        name = str(request.__struct_config__.tag)
        found = OPERATIONS[name]
        if found.right not in self.scope.rights:
            who = (
                "the owner, on the host" if found.right is Right.ADMIN else "callers that may write"
            )
            raise Forbidden(f"Not allowed here: {name.replace('_', ' ')} is for {who}")
        return cast(ReplyT, found.handler(self, request))

    def as_group(self, group: str | None) -> Call:
        """Exactly that group's view. A group can only name itself."""
        if group is None or group == self.scope.group:
            return self
        if Right.ADMIN not in self.scope.rights:
            raise Forbidden("Not allowed here: only the owner can act as another group")
        return replace(self, scope=self.service.world.group_scope(group), cwd=None)

    def refreshed(self) -> Call:
        """The owner's view after a change of config; anyone else's view stays as it is."""
        if Right.ADMIN not in self.scope.rights:
            return self
        return replace(self, scope=self.service.world.owner)

    def host_path(self, path: str) -> Path:
        """A path that the caller named, made absolute. Links in it are not resolved."""
        if not self.scope.host_paths:
            raise Forbidden("Not allowed here: paths on the host are for the owner")
        if "\0" in path:
            raise InvalidRequest("A path cannot contain a NUL character")
        expanded = os.path.expanduser(path)
        if self.cwd is None and not os.path.isabs(expanded):
            raise InvalidRequest(f"No working directory to resolve {path}; give an absolute path")
        return Path(os.path.normpath(os.path.join(self.cwd or "/", expanded)))
