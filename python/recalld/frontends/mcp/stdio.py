"""MCP on stdin and stdout. The client sends each message to the daemon, with the session so far."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from recalld.api.call import Call
from recalld.base.errors import InvalidRequest, RecallError, describe
from recalld.client import Client
from recalld.engine.access.caller import NoPeer
from recalld.frontends.terminal.command import DaemonInvocation
from recalld.frontends.terminal.console import Styled
from recalld.protocol.base import PROTOCOL_VERSION, Envelope, Exit, ReplyT, Request

_ROOTS_ID = "recalld-roots"
_ASK_FOR_ROOTS = f'{{"jsonrpc":"2.0","id":"{_ROOTS_ID}","method":"roots/list"}}'
_ROOTS_MAY_BE_NEW = ("notifications/initialized", "notifications/roots/list_changed")


class Session(msgspec.Struct):
    """The client keeps it, so it gives no rights. A later release must still read it."""

    opening: str | None = None
    """The `initialize` request."""
    has_roots: bool = False
    roots: list[str] = []


class _Message(msgspec.Struct):
    id: Any = None
    method: Any = None
    params: Any = None
    result: Any = None


def serve_line(ctx: DaemonInvocation, name: str) -> Exit:
    session = msgspec.json.decode(ctx.run.state or "{}", type=Session)
    caller, line = ctx.call.caller, ctx.run.line
    if caller.cwd is not None:
        project = ctx.run.env.get("CLAUDE_PROJECT_DIR", "")
        start = Path(project) if os.path.isabs(project) else caller.cwd
        caller = replace(caller, cwd=_working_folder(start, session.roots))
    client = LocalClient(ctx.call.with_caller(caller), ctx.args.all("collection") or None)
    if line is None:  # A misspelt name has failed by now, and not in every call.
        return Exit(0, line_by_line=True)
    try:
        message = msgspec.json.decode(line, type=_Message)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidRequest(f"Not a JSON-RPC message: {error}") from None

    if message.method is not None and message.id is not None:
        # Only now: the SDK takes a second to import, and most of the daemon's memory.
        from recalld.frontends.mcp.server import answer_request

        is_opening = message.method == "initialize"
        answer = answer_request(name, client, line, None if is_opening else session.opening)
        ctx.out.print(Styled(answer))
        if is_opening and msgspec.json.decode(answer, type=_Message).result:
            session = Session(line, message.params["capabilities"].get("roots") is not None)
    elif message.method in _ROOTS_MAY_BE_NEW and session.has_roots and ctx.call.cwd is not None:
        ctx.out.print(_ASK_FOR_ROOTS)
    elif message.id == _ROOTS_ID:
        session.roots = _folders_of(message.result)
    return Exit(0, state=msgspec.json.encode(session).decode())


def _working_folder(start: Path, roots: list[str]) -> Path | None:
    """Editors start their servers in `/` or the home folder, and name the project as a root."""
    if not roots or any(start.is_relative_to(root) for root in roots):
        return None if Path.home().resolve().is_relative_to(start) else start
    return Path(roots[0]) if len(set(roots)) == 1 else None


def _folders_of(result: Any) -> list[str]:
    try:
        uris = [urlsplit(root["uri"]) for root in result["roots"]]
    except (TypeError, KeyError, ValueError, AttributeError):
        return []
    paths = [unquote(uri.path) for uri in uris if uri.scheme in ("file", "")]
    return [os.path.realpath(p) for p in paths if os.path.isabs(p) and os.path.isdir(p)]


class LocalClient(Client):
    """The Python client inside the daemon, with an agent's rights within those of `call`."""

    def __init__(self, call: Call, collections: list[str] | None) -> None:
        self._envelope = Envelope(
            PROTOCOL_VERSION, msgspec.Raw(), audience="agent", collections=collections
        )
        self._agent = call.narrowed(self._envelope)

    def call(self, request: Request[ReplyT]) -> ReplyT:
        try:  # Making a request checks none of its limits; decoding one does.
            request = msgspec.json.decode(msgspec.json.encode(request), type=type(request))
        except (msgspec.DecodeError, UnicodeEncodeError) as error:
            raise InvalidRequest(f"Malformed request: {error}") from None
        kind, name = self._envelope.client_kind, self._envelope.client_name
        caller = replace(self._agent.caller, peer=NoPeer(), kind=kind, name=name)
        try:
            return self._agent.with_caller(caller.within(self._envelope)).run(request)
        except OSError as error:
            raise RecallError(describe(error, caller.scope.host_paths)) from None
