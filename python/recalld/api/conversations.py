"""Handlers for conversations. Their code is loaded on first use, for a quick start."""

import logging
from functools import cache

from recalld import jobs
from recalld.api.call import Call, operation
from recalld.conversations import UNREAD_FOLDER
from recalld.conversations.background import FINISHING
from recalld.protocol import conversations as messages
from recalld.scope import Right
from recalld.service import Service

log = logging.getLogger(__name__)

FINISHING_SECONDS = 15.0
"""`daemon stop` kills a daemon after 20."""


@operation(messages.Import, Right.WRITE)
def import_transcripts(call: Call, request: messages.Import) -> messages.Imported:
    from recalld.conversations import operations

    return operations.import_transcripts(call, request)


@operation(messages.ListSessions, Right.READ)
def list_sessions(call: Call, request: messages.ListSessions) -> messages.Sessions:
    from recalld.conversations import operations

    return operations.list_sessions(call, request)


@operation(messages.Checkpoint, Right.WRITE)
def checkpoint(call: Call, request: messages.Checkpoint) -> messages.Closed:
    from recalld.conversations import operations

    return operations.checkpoint(call, request)


@operation(messages.FindThread, Right.READ)
def find_thread(call: Call, request: messages.FindThread) -> messages.Thread:
    from recalld.conversations import thread
    from recalld.memory.places import find_place

    return thread.find_thread(find_place(call, request.dir), request)


@operation(messages.GetUsage, Right.READ)
def get_usage(call: Call, request: messages.GetUsage) -> messages.Usage:
    from recalld.conversations import operations

    return operations.get_usage(call, request)


@operation(messages.Compact, Right.WRITE)
def compact(call: Call, request: messages.Compact) -> messages.Compacted:
    from recalld.conversations import operations

    return operations.compact(call, request)


# It writes nothing, but an anonymous reader must not be able to keep the owner's model busy.
@operation(messages.Summarise, Right.WRITE)
def summarise(call: Call, request: messages.Summarise) -> messages.Summarised:
    from recalld.conversations import operations

    return operations.summarise(call, request)


@jobs.every(1.0)
def watch_transcripts(service: Service) -> None:
    _resume_accepted_transcripts_once(service)
    config = service.config.conversations
    if config.watch_groups or config.watch:
        from recalld.conversations.watch import WATCH

        WATCH.poll_if_due(service)


def finish_accepted_transcripts() -> None:
    """Before the daemon stops. What takes too long is left for the next one."""
    if not FINISHING.wait_until_idle(FINISHING_SECONDS):
        log.warning("stopping with transcripts unread; the next start goes on with them")


@cache
def _resume_accepted_transcripts_once(service: Service) -> None:
    if any((service.instance.data_dir / UNREAD_FOLDER).glob("*.json")):
        from recalld.conversations import unattended

        unattended.resume(service)
