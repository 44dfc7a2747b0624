"""One request: decode it, work out its scope, run it, answer."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from recalld import __version__
from recalld.api.call import OPERATIONS, Call
from recalld.errors import Forbidden, InvalidRequest, RecallError, Unavailable, describe
from recalld.protocol import framing
from recalld.protocol.base import PROTOCOL_VERSION, Envelope
from recalld.server.connection import Connection
from recalld.server.installation import INSTALLATION
from recalld.server.listener import OWNER_DOOR, Door
from recalld.service import Service

log = logging.getLogger(__name__)


class _Named(msgspec.Struct):
    op: str


_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_name = msgspec.json.Decoder(_Named).decode


def serve_request(service: Service, door: Door, connection: Connection) -> None:
    _guarded(connection, partial(_admit, service, door, connection))


def _admit(service: Service, door: Door, connection: Connection) -> None:
    envelope = _decode_envelope(connection.request)
    # Only a client that can start a daemon names a version.
    if door == OWNER_DOOR and (version := envelope.client_version or envelope.replace_older_than):
        _make_way_if_outdated(service, version)
    if service.listener.stopping:
        connection.finish(framing.STOPPING)
        return
    if envelope.protocol != PROTOCOL_VERSION:
        raise InvalidRequest(
            f"This daemon speaks protocol {PROTOCOL_VERSION}, not {envelope.protocol}; upgrade it"
        )
    group = door.group
    if group is None and (door.needs_token or envelope.token is not None):
        group = service.endpoints.group_of(envelope.token)
        if group is None:
            raise Forbidden("Invalid token; the owner issues one with `recall groups token NAME`")
        # Only now is the caller known, so only now can it queue behind its own requests.
        answer = partial(_answer, service, group, envelope, connection)
        task = partial(_guarded, connection, answer)
        if not service.listener.lanes.submit(group, task, connection.received):
            raise Unavailable("Too many requests are waiting; try again")
    else:
        _answer(service, group, envelope, connection)


def _make_way_if_outdated(service: Service, client_version: str) -> None:
    if INSTALLATION.has_changed():
        service.make_way_for_new_code()
    elif _is_newer(client_version):
        log.info("making way for version %s", client_version)
        service.listener.withdraw()


def _answer(
    service: Service, group: str | None, envelope: Envelope, connection: Connection
) -> None:
    name = _decode_name(envelope.request).op
    if name not in OPERATIONS:
        raise InvalidRequest(f"Unknown op {name[:100]!r}; see docs/protocol.md")
    request = msgspec.json.decode(envelope.request, type=OPERATIONS[name].request)
    world = service.refresh()
    call = Call(service, world.owner if group is None else world.group_scope(group), connection)
    call = call.as_group(envelope.group)
    scope = world.narrow(call.scope, envelope)
    cwd = Path(envelope.cwd) if envelope.cwd and scope.host_paths else None
    try:
        reply = msgspec.json.encode(replace(call, scope=scope, cwd=cwd).run(request))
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
    if version == __version__:
        return False
    theirs, ours = ([int(n) for n in re.findall(r"\d{1,9}", v)[:3]] for v in (version, __version__))
    return theirs > ours
