"""Every request, the right that it needs, its handler, and what that handler is given.

A table imports its handlers when it is first needed, so that the daemon starts quickly.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from recalld.api.parts import Parts
from recalld.base.errors import InvalidRequest
from recalld.engine.access.caller import Caller
from recalld.engine.access.scope import Right
from recalld.protocol import (
    agents,
    conversations,
    find,
    folders,
    history,
    memory,
    projects,
    tiers,
    upkeep,
)
from recalld.protocol.base import Request

if TYPE_CHECKING:
    from recalld.features.history.eraser import Store

READ, WRITE, ADMIN = Right.READ, Right.WRITE, Right.ADMIN

Argument = Callable[[Parts, Caller], object]

INDEX: Argument = Parts.index
PLACES: Argument = Parts.places
DATED_INDEX: Argument = lambda parts, caller: parts.places(caller).index_on_users_day()
HISTORY: Argument = Parts.history
REGISTRY: Argument = lambda parts, caller: parts.registry
ENDPOINTS: Argument = lambda parts, caller: parts.endpoints
WORK: Argument = lambda parts, caller: parts.work
HEALTH: Argument = lambda parts, caller: parts.work.summariser_health
WATCH: Argument = lambda parts, caller: parts.transcript_watch
DELIVERIES: Argument = lambda parts, caller: parts.deliveries
STOP: Argument = lambda parts, caller: parts.stop_daemon
STORES: Argument = lambda parts, caller: erasable_stores()

FOR_SHARED_CHATS = frozenset(
    {
        *(find.Search, find.Get, find.MultiGet, find.GetLinks, find.ListFiles),
        *(memory.Wake, memory.Log, memory.Hook, memory.ConfirmHook, upkeep.Ping),
        *(agents.SearchMemory, agents.GetMemory),
    }
)
"""Any other request is refused there: what strangers say must not change the owner's facts."""


class Operation(NamedTuple):
    request: type[Request[Any]]
    right: Right
    handler: Callable[..., Any]
    arguments: Sequence[Argument]
    """The handler takes these, and then the request."""


def erasable_stores() -> list["Store"]:
    """Every module that keeps users' text, besides the history and the index."""
    from recalld.features.archive.cold_tier import erasing as cold_tier
    from recalld.features.archive.conversations import erasing as conversations
    from recalld.features.facts import superseded
    from recalld.features.hooks import sent
    from recalld.features.lessons import erasing as lessons

    return [lessons, conversations, cold_tier, sent, superseded]


def _engine_operations() -> list[Operation]:
    from recalld.engine.search import documents, links, searching
    from recalld.features.folders import collections, groups
    from recalld.features.upkeep import indexing, models, status

    configuring, grouping = [INDEX, REGISTRY], [INDEX, REGISTRY, ENDPOINTS]
    return [
        Operation(find.Search, READ, searching.search, [DATED_INDEX]),
        Operation(find.Get, READ, documents.get, [INDEX]),
        Operation(find.MultiGet, READ, documents.multi_get, [INDEX]),
        Operation(find.GetLinks, READ, links.get_links, [INDEX]),
        Operation(find.ListFiles, READ, documents.list_files, [INDEX]),
        Operation(folders.ListCollections, READ, collections.list_collections, configuring),
        Operation(folders.AddCollection, ADMIN, collections.add_collection, configuring),
        Operation(folders.RemoveCollection, ADMIN, collections.remove_collection, configuring),
        Operation(folders.RenameCollection, ADMIN, collections.rename_collection, configuring),
        Operation(folders.ConfigureCollection, ADMIN, collections.configure, configuring),
        Operation(folders.ListContexts, READ, collections.list_contexts, [INDEX]),
        Operation(folders.AddContext, ADMIN, collections.add_context, configuring),
        Operation(folders.RemoveContext, ADMIN, collections.remove_context, configuring),
        Operation(folders.AddGroups, ADMIN, groups.add_groups, grouping),
        Operation(folders.RemoveGroups, ADMIN, groups.remove_groups, [REGISTRY, ENDPOINTS]),
        Operation(folders.ListGroups, ADMIN, groups.show_groups, grouping),
        Operation(folders.OpenEndpoint, ADMIN, groups.open_endpoint, grouping),
        Operation(folders.CloseEndpoint, ADMIN, groups.close_endpoint, [REGISTRY, ENDPOINTS]),
        Operation(folders.IssueToken, ADMIN, groups.issue_token, grouping),
        Operation(upkeep.Ping, READ, status.ping, []),
        Operation(upkeep.GetStatus, READ, status.get_status, [*grouping, HEALTH]),
        Operation(upkeep.GetModel, READ, models.get_model, [INDEX]),
        Operation(upkeep.SetModel, ADMIN, models.set_model, configuring),
        Operation(upkeep.Update, READ, indexing.update, configuring),
        Operation(upkeep.Embed, READ, indexing.embed, [INDEX]),
        Operation(upkeep.Touch, READ, indexing.touch, [INDEX]),
        Operation(upkeep.Cleanup, ADMIN, indexing.cleanup, [INDEX]),
        Operation(upkeep.Shutdown, ADMIN, indexing.shutdown, [STOP]),
    ]


def _memory_operations() -> list[Operation]:
    from recalld.features.changes import as_of, erase, timeline, undo
    from recalld.features.facts import initialise, operations
    from recalld.features.hooks import chat_tools, events
    from recalld.features.lessons import lessons
    from recalld.features.review import operations as review
    from recalld.features.wake import wake

    return [
        Operation(memory.Init, ADMIN, initialise.initialise, [PLACES, HISTORY]),
        Operation(memory.Remember, WRITE, operations.remember, [PLACES, HISTORY]),
        Operation(memory.Log, WRITE, operations.log, [PLACES]),
        Operation(memory.CreateNote, WRITE, operations.note, [PLACES]),
        Operation(memory.Forget, WRITE, erase.forget_or_erase, [PLACES, HISTORY, STORES]),
        Operation(history.EraseChange, WRITE, erase.erase_change, [PLACES, HISTORY, STORES]),
        Operation(memory.UndoForget, WRITE, undo.undo_forget, [PLACES, HISTORY]),
        Operation(history.ListChanges, WRITE, timeline.list_changes, [PLACES, HISTORY]),
        Operation(history.CountChanges, WRITE, timeline.count_changes, [PLACES, HISTORY]),
        Operation(history.UndoChange, WRITE, undo.undo_change, [PLACES, HISTORY]),
        Operation(history.GetAsOf, WRITE, as_of.get, [PLACES, HISTORY]),
        Operation(memory.Wake, READ, wake.wake, [PLACES, HISTORY]),
        Operation(memory.Brief, READ, review.brief, [PLACES, HISTORY]),
        Operation(memory.Review, READ, review.review, [PLACES, HISTORY]),
        Operation(memory.ApplyReview, WRITE, review.apply_review, [PLACES, HISTORY]),
        Operation(memory.AddLesson, WRITE, lessons.add_lesson, [PLACES, HISTORY]),
        Operation(memory.ListLessons, READ, lessons.list_lessons, [PLACES]),
        Operation(memory.PromoteLesson, WRITE, lessons.promote_lesson, [PLACES, HISTORY]),
        Operation(memory.RejectLesson, WRITE, lessons.reject_lesson, [PLACES, HISTORY]),
        Operation(memory.Hook, READ, events.answer, [PLACES, HISTORY, WORK, DELIVERIES]),
        Operation(memory.ConfirmHook, READ, events.confirm, [DELIVERIES]),
        Operation(agents.SearchMemory, READ, chat_tools.search_memory, [PLACES]),
        Operation(agents.GetMemory, READ, chat_tools.get_memory, [PLACES]),
    ]


def _conversation_operations() -> list[Operation]:
    from recalld.features.archive.conversations import importing, operations, removal, thread
    from recalld.features.hooks import sent

    forget_sent: Argument = lambda parts, caller: sent.forget_all
    return [
        Operation(conversations.Import, WRITE, importing.import_transcripts, [PLACES, WORK]),
        Operation(conversations.ListSessions, READ, operations.list_sessions, [PLACES]),
        Operation(conversations.Checkpoint, WRITE, operations.checkpoint, [PLACES, WORK, WATCH]),
        Operation(conversations.FindThread, READ, thread.find_thread, [PLACES]),
        Operation(conversations.DeleteConversation, WRITE, removal.delete, [PLACES, forget_sent]),
        Operation(conversations.GetUsage, READ, operations.get_usage, [INDEX]),
        Operation(conversations.Compact, WRITE, operations.compact, [PLACES, WORK]),
        # It writes nothing, but an anonymous reader must not keep the owner's model busy.
        Operation(conversations.Summarise, WRITE, operations.summarise, [INDEX, HEALTH]),
    ]


def _cold_tier_operations() -> list[Operation]:
    from recalld.features.archive.cold_tier import operations

    return [
        Operation(tiers.Archive, WRITE, operations.archive, [PLACES, HEALTH]),
        Operation(tiers.Restore, WRITE, operations.restore, [PLACES]),
        Operation(tiers.ListArchived, READ, operations.list_archived, [PLACES]),
        Operation(tiers.ListDailyLogs, READ, operations.list_daily_logs, [PLACES]),
        Operation(tiers.ImportArchive, ADMIN, operations.import_archive, [PLACES]),
    ]


def _sync_operations() -> list[Operation]:
    from recalld.features.sync import joining, syncing
    from recalld.protocol import sync

    return [
        Operation(sync.Sync, ADMIN, syncing.sync, [PLACES, HISTORY, STORES]),
        Operation(sync.SetUpSync, ADMIN, joining.set_up, [PLACES, HISTORY, STORES]),
        Operation(sync.StopSync, ADMIN, joining.stop, [PLACES]),
        Operation(sync.GetSync, ADMIN, syncing.get_states, [PLACES]),
    ]


def _browsing_operations() -> list[Operation]:
    from recalld.features.browsing import days, facts, files, pages
    from recalld.protocol import browsing

    return [
        Operation(browsing.GetPage, READ, pages.get_page, [INDEX]),
        Operation(browsing.GetStamp, READ, pages.get_stamp, [INDEX]),
        Operation(browsing.ListRecent, READ, files.list_recent, [INDEX]),
        Operation(browsing.ListPlaces, READ, facts.list_places, [PLACES]),
        Operation(browsing.ListFacts, READ, facts.list_facts, [PLACES]),
        Operation(browsing.FindFact, READ, facts.find_fact, [PLACES, HISTORY]),
        Operation(browsing.GetPicture, READ, pages.get_picture, [INDEX]),
        Operation(browsing.GetPlaceStamp, READ, files.get_place_stamp, [PLACES, HISTORY]),
        Operation(browsing.GetActivity, READ, days.get_activity, [PLACES]),
        Operation(browsing.GetDay, READ, days.get_day, [PLACES]),
    ]


def _project_operations() -> list[Operation]:
    from recalld.features.projects import managing, removal

    return [
        Operation(projects.ListProjects, READ, managing.list_projects, [PLACES]),
        Operation(projects.ShowProject, READ, managing.show, [PLACES]),
        Operation(projects.RenameProject, ADMIN, managing.rename, [PLACES]),
        Operation(projects.ConfigureProject, ADMIN, managing.configure, [PLACES]),
        Operation(projects.LinkProject, ADMIN, managing.link, [PLACES, HISTORY]),
        Operation(projects.RemoveProject, ADMIN, removal.remove, [PLACES, HISTORY]),
    ]


TABLES = (
    _engine_operations,
    _memory_operations,
    _conversation_operations,
    _cold_tier_operations,
    _browsing_operations,
    _project_operations,
    _sync_operations,
)


def name_of(request: type[Request[Any]]) -> str:
    return str(request.__struct_config__.tag)


def every_operation() -> dict[str, Operation]:
    return {name_of(each.request): each for table in TABLES for each in table()}


@cache
def find_operation(name: str) -> Operation:
    for table in TABLES:
        for operation in table():
            if name_of(operation.request) == name:
                return operation
    raise InvalidRequest(f"Unknown op {name[:100]!r}; see docs/reference/protocol.md")
