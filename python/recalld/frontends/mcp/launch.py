"""`recall mcp --http`: opening the port, and going into the background."""

import errno
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

from recalld.base.daemon_lock import is_locked, lock_holder, take_lock
from recalld.base.errors import Conflict, InvalidRequest, Unavailable
from recalld.base.instance import Instance
from recalld.client import Client
from recalld.config.store import load_config
from recalld.features.agents.table import server_name
from recalld.frontends.mcp.admission import Admission, can_tell_users, is_loopback, own_token
from recalld.frontends.terminal.command import Invocation

DEFAULT_PORT = 8181
STOP_SECONDS = 10.0


def serve(ctx: Invocation, name: str) -> None:
    group, collections = ctx.args.text("group"), ctx.args.all("collection")
    if group is not None or collections:  # A misspelt name should fail now, not in every call.
        Client(index=ctx.instance.name, group=group, collections=collections or None).ping()
    _serve_http(ctx, name, group, collections)


def stop(ctx: Invocation) -> None:
    pid = stop_background(ctx.instance)
    ctx.out.print("Not running." if pid is None else f"Stopped MCP server (PID {pid}).")


def stop_background(instance: Instance) -> int | None:
    """Returns the pid of the server that was running, if one was."""
    background = background_of(instance)
    if not is_locked(background) or (pid := lock_holder(background)) is None:
        return None
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        while is_locked(background) and lock_holder(background) == pid:
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)
    return pid


def _serve_http(ctx: Invocation, name: str, group: str | None, collections: list[str]) -> None:
    host = (ctx.args.text("host") or os.environ.get("QMD_HOST") or "localhost").strip("[]")
    port = ctx.args.integer("port")
    config = load_config(ctx.instance.config_file)
    background = background_of(ctx.instance)
    if ctx.args.flag("daemon") and take_lock(background) is None:
        pid = lock_holder(background)
        raise Conflict(f"Already running (PID {pid}). Run '{ctx.run.program} mcp stop' first.")
    listeners = _listen(host, DEFAULT_PORT if port is None else port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listeners[0].getsockname()[1]}/mcp"
    if (config.groups.path or not is_loopback(host)) and not config.mcp.publish:
        ctx.out.warn("Callers without a token see no collection until mcp.publish lists it")
    token = None
    if group is None and is_loopback(host) and not can_tell_users():
        token = own_token(ctx.instance)
        entry = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
        ctx.out.print("This system cannot tell you from its other users. Give your agent this:")
        ctx.out.json({"mcpServers": {server_name(ctx.instance): entry}})
        ctx.out.flush()
    if ctx.args.flag("daemon"):
        if pid := os.fork():
            background.lock_file.write_text(str(pid))
            ctx.out.print(f"Started on {url} (PID {pid})\nLogs: {background.log_file}")
            return
        _detach(background.log_file)
    ctx.out.warn(f"MCP server listening on {url}")

    from recalld.frontends.mcp.http import HttpSettings, serve_http

    admission = Admission.configured(config.mcp, host)
    settings = HttpSettings(name, ctx.instance.name, group, collections, admission, token)
    serve_http(settings, listeners)


def _listen(host: str, port: int) -> list[socket.socket]:
    """On every address of `host`: clients differ in which `localhost` they try."""
    if port > 65535:
        raise InvalidRequest(f"--port takes a number up to 65535; got {port}")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InvalidRequest(f"Cannot resolve --host {host}; give an address") from None
    listeners: list[socket.socket] = []
    for family, address in sorted({(entry[0], entry[4][0]) for entry in found}):
        try:
            listeners.append(socket.create_server((address, port), family=family))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise Conflict(f"Port {port} already in use. Try another with --port.") from None
            if not listeners:
                reason = os.strerror(error.errno or errno.EIO)
                raise Unavailable(f"Cannot listen on {host}:{port} ({reason})") from None
        port = listeners[0].getsockname()[1]
    return listeners


def background_of(instance: Instance) -> Instance:
    """The instance, with the lock and the log of its background MCP server."""
    return instance._replace(
        lock_file=instance.lock_file.with_suffix(".mcp.lock"),
        log_file=instance.log_file.with_suffix(".mcp.log"),
    )


def _detach(log_file: Path) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log = os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
