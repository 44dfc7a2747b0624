"""`sync`, `sync setup`, `sync off` and `merge`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from recalld.base.errors import InvalidRequest
from recalld.frontends.cli.memory import DIR
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation, Invocation
from recalld.frontends.terminal.console import BOLD, ago, one_line
from recalld.protocol.sync import GetSync, SetUpSync, StopSync, Sync, Synced

_MOST_LISTED = 10


def sync(ctx: DaemonInvocation) -> int:
    ctx.words(0, 0)
    synced = ctx.call.run(Sync(ctx.args.text("dir"), ctx.run.env.get("SSH_AUTH_SOCK")))
    if not ctx.printed_json(synced):
        _print(ctx, synced)
    return _warn(ctx, synced)


def set_up(ctx: Invocation) -> int:
    """In the caller's process, where git may ask for a password once."""
    from recalld.client import Client

    args, out = ctx.args, ctx.out
    count = 0 if args.flag("no-git") else 1
    url = next(iter(ctx.words(count, count)), None)
    request = SetUpSync(url, args.text("dir"), args.text("name"))
    request.conversations = not args.flag("no-conversations")
    request.private_projects = args.flag("private-projects")
    request.ssh_auth_sock = os.environ.get("SSH_AUTH_SOCK")
    if not url and not request.conversations:
        raise InvalidRequest("With --no-git, your own tool decides whether conversations are sent")
    if url and sys.stdin.isatty() and shutil.which("git"):
        subprocess.run(["git", "ls-remote", "--", url, "HEAD"], capture_output=True)
    client = Client(index=args.text("index"), group=args.text("group"))
    plan = client.call(replace(request, dry_run=True))
    is_json = args.flag("json")
    for sentence in () if is_json else plan.sentences:
        out.print(one_line(sentence))
    if args.flag("dry-run") or (is_json and not args.flag("yes")):
        ctx.printed_json(plan)
        return 0
    if not args.flag("yes") and not ctx.confirmed("Set up sync?", "Nothing was sent"):
        return 0
    out.flush()
    plan = client.call(request)
    assert plan.synced
    if not ctx.printed_json(plan):
        _print(ctx, plan.synced)
    return _warn(ctx, plan.synced)


def off(ctx: DaemonInvocation) -> None:
    ctx.words(0, 0)
    state = ctx.call.run(StopSync(ctx.args.text("dir")))
    if not ctx.printed_json(state):
        ctx.out.print(f"✓ recalld no longer syncs {one_line(state.dir)}; its files stay")


def merge(ctx: Invocation) -> None:
    from recalld.features.sync.driver import merge_files

    base, ours, theirs, *name = map(Path, ctx.words(3, 4))
    for first, second in merge_files(base, ours, theirs, *name):
        ctx.out.warn(f"Both sides changed one fact, so both stay: {first!r} and {second!r}")


def print_sync_status(ctx: DaemonInvocation) -> None:
    """For `status`, whose problems say why a sync failed."""
    for state in ctx.call.run(GetSync()).memories if ctx.call.is_owner else ():
        ctx.out.print("\n", ctx.out.style("Synced memory", BOLD), f"\n  {one_line(state.dir)}")
        ctx.out.print(f"  With:     {one_line(state.remote or 'your sync tool')}")
        ctx.out.print(f"  Machine:  {state.machine}\n  Synced:   {ago(state.last_synced)}")
        if state.ahead or state.behind:
            ctx.out.print(f"  Commits:  {state.ahead} ahead, {state.behind} behind")


def _print(ctx: Invocation, synced: Synced) -> None:
    out, state = ctx.out, synced.state
    lists = {
        "Received": synced.received,
        "Folded in": synced.folded,
        "Settled the conflict markers in": synced.settled,
    }
    for verb, paths in lists.items():
        for path in paths[:_MOST_LISTED]:
            out.print(f"{verb} {one_line(path)}")
        if paths[_MOST_LISTED:]:
            out.print(f"…and {len(paths) - _MOST_LISTED:,} more")
    if synced.sent:
        out.print(f"Sent {synced.sent} commit{'s' * (synced.sent != 1)}")
    if state and state.remote:
        out.print(f"✓ {one_line(synced.dir)} is in step with {one_line(state.remote)}")
    elif not synced.warnings:
        out.print(f"✓ {one_line(synced.dir)} has no conflict copies or markers left")
    if state is None:
        out.print("No remote is set up. To sync over git: recall sync setup URL")
    if count := synced.unsettled:
        facts = "1 fact was" if count == 1 else f"{count} facts were"
        out.print(f"{facts} changed on two machines, and both versions stay; see `recall review`")


def _warn(ctx: Invocation, synced: Synced) -> int:
    for warning in synced.warnings:
        ctx.out.warn(one_line(warning))
    return int(bool(synced.warnings))


COMMANDS = [
    Command(
        "Remember",
        "sync",
        "",
        "Merge with your other machines now, and settle conflict copies and markers",
        sync,
        [DIR, JSON],
    ),
    Command(
        "Remember",
        "sync setup",
        "[URL]",
        "Keep this memory in step with a git remote of yours",
        set_up,
        [
            Option("--no-git", help="In place of URL: Syncthing or the like syncs the folder"),
            Option("--name", "NAME", "What the history calls this machine (its host name)"),
            Option("--no-conversations", help="Keep the archived conversations here"),
            Option("--private-projects", help="Send private projects too"),
            Option("--dry-run", help="Only say what would leave the machine"),
            Option("-y --yes", help="Go ahead without asking"),
            DIR,
            JSON,
        ],
        local=True,
    ),
    Command("Remember", "sync off", "", "Stop syncing this memory", off, [DIR, JSON]),
    Command(
        "Remember",
        "merge",
        "BASE OURS THEIRS [PATH]",
        "Merge two versions of a note by fact, into OURS; git runs this",
        merge,
        local=True,
    ),
]
