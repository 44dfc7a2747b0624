"""One request: decode it, work out its scope, run it, answer."""

import logging
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from recalld.api.call import Call
from recalld.api.operations import find_operation, name_of
from recalld.base.errors import Forbidden, InvalidRequest, RecallError, Unavailable, describe
from recalld.base.version import VERSION
from recalld.daemon.assembly import Daemon
from recalld.daemon.connection import Connection
from recalld.engine.access.caller import Caller
from recalld.features.folders.endpoints import OWNER_SOCKET, SocketRights
from recalld.frontends.cli.in_daemon import run_in_daemon
from recalld.protocol import framing
from recalld.protocol.base import PROTOCOL_VERSION, Envelope, Run
from recalld.protocol.history import AuthorKind
from recalld.protocol.upkeep import Ping, Shutdown

log = logging.getLogger(__name__)


class _OperationName(msgspec.Struct):
    op: str


_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_name = msgspec.json.Decoder(_OperationName).decode


def serve_request(daemon: Daemon, rights: SocketRights, connection: Connection) -> None:
    _guarded(connection, partial(_admit, daemon, rights, connection))


def _admit(daemon: Daemon, rights: SocketRights, connection: Connection) -> None:
    envelope = _decode_envelope(connection.request)
    # Only a client that can start a daemon names a version.
    if rights == OWNER_SOCKET and (
        version := envelope.client_version or envelope.replace_older_than
    ):
        _make_way_if_outdated(daemon, version)
    daemon.restart_if_index_is_damaged()
    if daemon.listener.stopping:
        connection.finish(framing.STOPPING)
        return
    if envelope.protocol != PROTOCOL_VERSION:
        raise InvalidRequest(
            f"This daemon speaks protocol {PROTOCOL_VERSION}, not {envelope.protocol}; upgrade it"
        )
    group = rights.group
    if group is None and (rights.needs_token or envelope.token is not None):
        group = daemon.parts.endpoints.group_of(envelope.token)
        if group is None:
            raise Forbidden("Invalid token; the owner issues one with `recall groups token NAME`")
        # Only now is the caller known, so only now can it queue behind its own requests.
        answer = partial(_answer, daemon, group, envelope, connection)
        task = partial(_guarded, connection, answer)
        if not daemon.listener.workers.submit(group, task, connection.received):
            raise Unavailable("Too many requests are waiting; try again")
    else:
        _answer(daemon, group, envelope, connection)


def _make_way_if_outdated(daemon: Daemon, client_version: str) -> None:
    if daemon.installation.has_changed():
        daemon.make_way_for_new_code()
    elif _is_newer(client_version):
        log.info("making way for version %s", client_version)
        daemon.listener.withdraw()


def _answer(daemon: Daemon, group: str | None, envelope: Envelope, connection: Connection) -> None:
    name = _decode_name(envelope.request).op
    kind = Run if name == name_of(Run) else find_operation(name).request
    request = msgspec.json.decode(envelope.request, type=kind)
    if kind not in (Ping, Shutdown):
        daemon.attribute_conversations_once()
    current = daemon.parts.registry.refresh()
    call = Call(daemon.parts, Caller(current.scope_of(group))).as_group(envelope.group)
    scope = current.narrow(call.scope, envelope)
    cwd = Path(envelope.cwd) if envelope.cwd and scope.host_paths else None
    author: AuthorKind = "command" if kind is Run else envelope.client_kind
    caller = Caller(
        scope,
        connection,
        cwd,
        author,
        envelope.client_name,
    )
    call = call.with_caller(caller.within(envelope))
    try:
        result = run_in_daemon(call, request) if isinstance(request, Run) else call.run(request)
        reply = msgspec.json.encode(result)
    except ConnectionError:
        raise
    except OSError as error:
        raise RecallError(describe(error, scope.host_paths)) from None
    if len(reply) > framing.LARGEST_REPLY:
        raise InvalidRequest(f"The answer is over {framing.LARGEST_REPLY >> 20} MiB; ask for less")
    connection.finish(framing.REPLY, reply)


def _guarded(connection: Connection, step: Callable[[], None]) -> None:
    try:
        step()
    except RecallError as error:
        connection.fail(error)
    except ConnectionError:
        connection.socket.close()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        connection.fail(InvalidRequest(f"Malformed request: {error}"))
    except BaseException as error:
        log.exception("a request failed")
        # Its text may hold a path, and even the owner's socket relays for other callers.
        kind = type(error).__name__
        connection.fail(
            RecallError(f"Internal error ({kind}); see `recall daemon logs` on the host")
        )


def _is_newer(version: str) -> bool:
    if version == VERSION:
        return False
    theirs, ours = ([int(n) for n in re.findall(r"\d{1,9}", v)[:3]] for v in (version, VERSION))
    return theirs > ours
