"""MCP over streamable HTTP, and qmd's `/health`, `/query` and `/search`."""

import json
import secrets
import socket
import time
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import anyio
import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from recalld.base.errors import Forbidden, InvalidRequest, NotFound, RecallError, Unavailable
from recalld.client import Client
from recalld.frontends.mcp.admission import Admission, host_name, is_loopback, is_own_user
from recalld.frontends.mcp.arguments import parse_arguments
from recalld.frontends.mcp.find import QueryParameters, encoded, result_of, run_query
from recalld.frontends.mcp.server import (
    MOST_CALLS_AT_ONCE,
    Requester,
    build_server,
)
from recalld.protocol.base import Audience

LARGEST_BODY = 4 << 20
_CALLER = "recalld.caller"
_STATUS = {InvalidRequest: 400, Forbidden: 403, NotFound: 404, Unavailable: 503}


class _RestQuery(QueryParameters):
    passages: bool = False
    """Its callers are programs that were written for qmd, and expect each file once."""


@dataclass(frozen=True)
class HttpSettings:
    """What the server was started with."""

    name: str
    index: str
    group: str | None
    collections: list[str]
    admission: Admission
    own_token: str | None
    """Where the kernel cannot tell this user from others, what does."""

    def is_own_token(self, token: str | None) -> bool:
        own = self.own_token
        return bool(token and own and secrets.compare_digest(token.encode(), own.encode()))

    def client(self, token: str | None, audience: Audience, is_other_user: bool) -> Client:
        """Raises `Forbidden` unless the daemon takes the token."""
        if self.group is not None and token is None:
            raise Forbidden("This server needs its group's token, as `Authorization: Bearer TOKEN`")
        rights: dict[str, Any] = {"index": self.index, "group": self.group, "token": token}
        rights |= {"audience": audience, "host_paths": False}
        client = Client(**rights)
        if is_other_user and token is None and not client.collections():
            raise Forbidden(
                "This server needs a token, as `Authorization: Bearer TOKEN`, unless it can tell "
                "that its own user is calling; `recall mcp --http` prints one when it cannot"
            )
        if self.collections:
            shown = [each.name for each in client.collections() if each.name in self.collections]
            return Client(**rights, collections=shown)
        if token is not None:
            client.ping()
        return client


class _Threads:
    """One caller's, for as long as it has requests under way."""

    def __init__(self) -> None:
        self.limiter = anyio.CapacityLimiter(MOST_CALLS_AT_ONCE)


class _Gate:
    """Every request passes here, and leaves with a caller or a refusal."""

    def __init__(self, app: ASGIApp, site: HttpSettings, on_loopback: bool) -> None:
        self._app, self._site, self._on_loopback = app, site, on_loopback
        self._threads: WeakValueDictionary[str, _Threads] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Request(scope).headers
        host = headers.get("host", "")
        if refusal := self._site.admission.refusal(host, headers.get("origin")):
            await _refused(403, refusal)(scope, receive, send)
            return
        if scope["path"] == "/health":
            await self._app(scope, receive, send)
            return
        # Docker Desktop and reverse proxies arrive on loopback too, but under another name.
        is_local = self._on_loopback and is_loopback(host_name(host))
        is_own = is_local and is_own_user(scope["client"] or ("", 0), scope["server"])
        try:
            token = _bearer_token(headers.get("authorization"))
            if self._site.is_own_token(token):
                token, is_own = None, True
            audience: Audience = "local" if is_own else "remote"
            threads = self._threads.setdefault(f"{audience} {token}", _Threads())
            client = await anyio.to_thread.run_sync(
                self._site.client, token, audience, is_local and not is_own, limiter=threads.limiter
            )
        except RecallError as error:
            status = 503 if isinstance(error, Unavailable) else 401
            await _refused(status, str(error))(scope, receive, send)
            return
        caller = Requester(client, token is not None, threads.limiter)
        await self._app({**scope, _CALLER: caller}, receive, send)


def serve_http(site: HttpSettings, listeners: list[socket.socket]) -> None:
    started = time.monotonic()

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok", "uptime": int(time.monotonic() - started)})

    server = build_server(site.name, lambda context: _caller_of(context.request))
    app = server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        # The gate does this for every route, not only for /mcp.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        custom_starlette_routes=[
            Route("/health", health),
            Route("/query", _query, methods=["POST"]),
            Route("/search", _query, methods=["POST"]),
        ],
    )
    on_loopback = all(is_loopback(listener.getsockname()[0]) for listener in listeners)
    config = uvicorn.Config(
        _Gate(RequestBodyLimitMiddleware(app, LARGEST_BODY), site, on_loopback),
        log_level="warning",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run(listeners)


async def _query(request: Request) -> Response:
    try:
        try:
            body = json.loads(await request.body())
        except (ValueError, RecursionError) as error:
            raise InvalidRequest(f"The body is not JSON: {error}") from None
        given, warnings = parse_arguments(body, _RestQuery)
        found = await _caller_of(request).run(lambda client: run_query(client, given))
    except RecallError as error:
        return JSONResponse({"error": str(error)}, _STATUS.get(type(error), 500))
    results = [result_of(hit) | {"file": encoded(hit.file)} for hit in found.hits]
    return JSONResponse({"results": results} | ({"warnings": warnings} if warnings else {}))


def _caller_of(request: Any) -> Requester:
    caller: Requester = request.scope[_CALLER]
    return caller


def _bearer_token(header: str | None) -> str | None:
    if header is None:
        return None
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Forbidden("Send a group's token as `Authorization: Bearer TOKEN`")
    return token.strip()


def _refused(status: int, message: str) -> Response:
    body = {"jsonrpc": "2.0", "error": {"code": -32003, "message": message}, "id": None}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
