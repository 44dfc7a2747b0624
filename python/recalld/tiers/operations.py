"""The cold tier's requests."""

from datetime import date

from recalld.api.call import Call
from recalld.conversations.operations import summariser_for
from recalld.errors import NotFound
from recalld.memory.place import Place
from recalld.memory.places import find_place
from recalld.protocol import tiers as messages
from recalld.search.periods import parse_period
from recalld.summaries.summariser import Summariser
from recalld.tiers import listing
from recalld.tiers.archiver import Archiver
from recalld.tiers.takeover import take_over

SHORTEST_HOLD_DAYS = 2


def archive(call: Call, request: messages.Archive) -> messages.Moved:
    place = find_place(call, request.dir, write=True)
    return archive_place(place, summariser_for(call, request.skip_llm), request)


def archive_place(
    place: Place, summariser: Summariser, request: messages.Archive
) -> messages.Moved:
    usual = place.call.service.config.archive.days
    days = usual if request.days is None else request.days
    result = _archiver(place).archive(
        days, max(usual, SHORTEST_HOLD_DAYS), summariser, request.dry_run
    )
    result.warnings = summariser.warnings
    return _shown(place, result)


def restore(call: Call, request: messages.Restore) -> messages.Moved:
    place = find_place(call, request.dir, write=True)
    first, last, _ = parse_period(request.date, date.today())
    moves = _archiver(place).restore(first, last)
    if not moves:
        raise NotFound(f"No archived log of {request.date}; `recall archive --list` shows them")
    return _shown(place, messages.Moved(moves))


def list_archived(call: Call, request: messages.ListArchived) -> messages.ArchivedLogs:
    place = find_place(call, request.dir)
    return listing.list_archived(place, _archiver(place), request)


def list_daily_logs(call: Call, request: messages.ListDailyLogs) -> messages.DailyLogs:
    return listing.list_daily_logs(find_place(call, request.dir), request)


def import_archive(call: Call, request: messages.ImportArchive) -> messages.TakenOver:
    place = find_place(call, request.dir, write=True)
    return take_over(_archiver(place), call.host_path(request.database))


def _archiver(place: Place) -> Archiver:
    return Archiver(place.folder, place.layout, place.data_dir / "archive.db")


def _shown(place: Place, result: messages.Moved) -> messages.Moved:
    if result.moved and not result.dry_run:
        place.index(*(path for move in result.moved for path in (move.source, move.path)))
    for move in result.moved:
        move.source, move.path = place.shown(move.source), place.shown(move.path)
    for kept in result.kept:
        kept.path = place.shown(kept.path)
    return result
