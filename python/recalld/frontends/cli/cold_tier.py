"""The command `archive`."""

from recalld.base.errors import InvalidRequest
from recalld.frontends.cli.conversations import SKIP_LLM, send
from recalld.frontends.cli.memory import DIR
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.frontends.terminal.console import BOLD, DIM, one_line
from recalld.protocol import tiers as messages

_MODES = ("list", "search", "restore", "import-db")
_OF_ARCHIVING = ("days", "dry-run", "skip-llm")


def archive(invocation: DaemonInvocation) -> None:
    args, directory = invocation.args, invocation.args.text("dir")
    if args.words:
        raise InvalidRequest(f"archive takes no {args.words[0]!r}; name a folder with --dir DIR")
    given = [name for name in (*_MODES, *_OF_ARCHIVING) if args.flag(name)]
    if len(given) > 1 and given[0] in _MODES:
        raise InvalidRequest(f"--{given[0]} and --{given[1]} don't go together")
    if args.flag("list") or args.flag("search"):
        text = args.text("search")
        _print_logs(invocation, send(invocation, messages.ListArchived, dir=directory, text=text))
    elif args.flag("restore"):
        reply = send(invocation, messages.Restore, dir=directory, date=args.text("restore"))
        _print_moves(invocation, reply, "Restored")
    elif args.flag("import-db"):
        database = args.text("import-db")
        taken = send(invocation, messages.ImportArchive, dir=directory, database=database)
        if not invocation.printed_json(taken):
            invocation.out.print(f"Rows imported: {taken.imported}, already here: {taken.known}")
    else:
        reply = send(
            invocation,
            messages.Archive,
            dir=directory,
            days=args.integer("days"),
            dry_run=args.flag("dry-run"),
            skip_llm=args.flag("skip-llm"),
        )
        _print_moves(invocation, reply, "Would archive" if reply.dry_run else "Archived")


def _print_moves(invocation: DaemonInvocation, reply: messages.Moved, verb: str) -> None:
    if invocation.printed_json(reply):
        return
    out = invocation.out
    for move in reply.moved:
        where = "where it is" if move.path == move.source else f"to {move.path}"
        out.print(one_line(f"{verb} {move.source} {where}"))
    for kept in reply.kept:
        out.print(one_line(f"Kept {kept.path}: {kept.reason}"))
    if not reply.moved and not reply.kept:
        out.print("No daily log is old enough to archive.")


def _print_logs(invocation: DaemonInvocation, reply: messages.ArchivedLogs) -> None:
    if invocation.printed_json(reply):
        return
    out, is_search = invocation.out, invocation.args.flag("search")
    for log in reply.logs:
        topics = f"  [{', '.join(log.topics)}]" if log.topics else ""
        path = log.path or "(summary only)"
        out.print(out.style(one_line(log.date), BOLD), one_line(f"  {path}{topics}"))
        out.print("  ", " ".join(log.summary.split()))
        if log.excerpt:
            out.print("  ", out.style(f"… {log.excerpt} …", DIM))
    if not reply.logs:
        out.print("No archived log matches." if is_search else "Nothing is archived.")
    elif reply.database and not is_search:
        out.print(f"\nDatabase: {one_line(reply.database)}")


COMMANDS = [
    Command(
        "Conversations",
        "archive",
        "",
        "Summarise old daily logs and move them to archive/",
        archive,
        [
            DIR,
            Option("--days", "N", "Move logs older than this (14)"),
            Option("--dry-run", help="Only show what would move"),
            SKIP_LLM,
            Option("--list", help="List what is archived"),
            Option("--search", "TEXT", "List the archived logs that hold these words"),
            Option("--restore", "DATE", "Move the logs of a date or period back"),
            Option("--import-db", "FILE", "Take over an existing archived_sessions table"),
            JSON,
        ],
    ),
]
