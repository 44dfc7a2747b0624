"""Handlers for the cold tier. Their code is loaded on first use."""

from recalld import jobs
from recalld.api.call import Call, operation
from recalld.protocol import tiers as messages
from recalld.scope import Right
from recalld.service import Service


@operation(messages.Archive, Right.WRITE)
def archive(call: Call, request: messages.Archive) -> messages.Moved:
    from recalld.tiers import operations

    return operations.archive(call, request)


@operation(messages.Restore, Right.WRITE)
def restore(call: Call, request: messages.Restore) -> messages.Moved:
    from recalld.tiers import operations

    return operations.restore(call, request)


@operation(messages.ListArchived, Right.READ)
def list_archived(call: Call, request: messages.ListArchived) -> messages.ArchivedLogs:
    from recalld.tiers import operations

    return operations.list_archived(call, request)


@operation(messages.ListDailyLogs, Right.READ)
def list_daily_logs(call: Call, request: messages.ListDailyLogs) -> messages.DailyLogs:
    from recalld.tiers import operations

    return operations.list_daily_logs(call, request)


@operation(messages.ImportArchive, Right.ADMIN)
def import_archive(call: Call, request: messages.ImportArchive) -> messages.TakenOver:
    from recalld.tiers import operations

    return operations.import_archive(call, request)


@jobs.every(3600.0)
def finish_interrupted_edits(service: Service) -> None:
    """Like every job, it also runs as the daemon starts."""
    from recalld.files import edit

    edit.finish_interrupted_edits(service.instance.data_dir)


@jobs.every(2.0)
def archive_nightly(service: Service) -> None:
    if service.config.archive.nightly:
        from recalld.tiers.nightly import NIGHTLY

        NIGHTLY.start_if_due(service)
