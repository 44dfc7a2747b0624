"""Command: `import`."""

from typing import get_args

from recalld.base.errors import InvalidRequest, NotFound
from recalld.frontends.cli.conversations import SKIP_LLM
from recalld.frontends.cli.memory import DIR
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation, Invocation
from recalld.frontends.terminal.console import one_line, size_text
from recalld.protocol.conversations import Extra, Import, Imported, ImportedSession

_EXTRAS: tuple[Extra, ...] = get_args(Extra)
_MOST_LISTED = 20
_LEFT_OUT = {
    "tools": ("tool call", ""),
    "thinking": ("thought", ""),
    "injected": ("text", " that a program added or a file held"),
    "sidechains": ("message", " of subagents"),
    "background": ("conversation", " that another tool ran in the background"),
}


def import_(invocation: Invocation) -> int:
    if not isinstance(invocation, DaemonInvocation):
        return _from_agents(invocation)
    request = _request(invocation, invocation.words(1), invocation.args.flag("dry-run"))
    return _report(invocation, invocation.call.run(request), {})


def _from_agents(invocation: Invocation) -> int:
    """In the caller's process, whose environment says where the agents keep their histories."""
    from recalld.client import Client
    from recalld.features.agents.table import AGENTS

    args, out = invocation.args, invocation.out
    if args.flag("group"):
        raise InvalidRequest("To import into a group's memory, name its folder with --dir")
    agents = {str(path): a.title for a in AGENTS.values() for path in a.transcript_paths()}
    client = Client(index=args.text("index"), on_progress=out.progress)
    client = client.within(args.text("project"), global_=args.flag("global"))
    plan = client.call(_request(invocation, list(agents), dry_run=True)) if agents else Imported()
    # An agent that was never used has an empty folder, which is no error.
    plan.errors = [error for error in plan.errors if not error.startswith("No transcripts")]
    if not plan.found and not plan.errors:
        known = ", ".join(agent.title for agent in AGENTS.values() if agent.transcripts)
        raise NotFound(f"Found no history of {known}; name a transcript, a folder or an export")
    if args.flag("dry-run") or not plan.found or (args.flag("json") and not args.flag("yes")):
        return _report(invocation, plan, agents)
    if not args.flag("json"):
        _report(invocation, plan, agents)
    if not args.flag("yes") and not invocation.confirmed("Import them?", "Nothing was imported"):
        return 0
    out.flush()
    done = client.call(_request(invocation, [each.path for each in plan.found], dry_run=False))
    return _report(invocation, done, agents) or int(bool(plan.errors))


def _request(invocation: Invocation, paths: list[str], dry_run: bool) -> Import:
    args = invocation.args
    names = [name.strip().lower() for given in args.all("include") for name in given.split(",")]
    if unknown := [name for name in names if name not in _EXTRAS]:
        raise InvalidRequest(f"--include takes any of {', '.join(_EXTRAS)}; got {unknown[0]!r}")
    include = [extra for extra in _EXTRAS if extra in names]
    return Import(
        paths, args.text("dir"), include, args.flag("skip-llm"), dry_run, args.flag("restore")
    )


def _report(invocation: Invocation, reply: Imported, agents: dict[str, str]) -> int:
    out = invocation.out
    for message in (*reply.warnings, *reply.errors):
        out.warn(message)
    if not invocation.printed_json(reply):
        for line in _planned(reply, agents) if reply.found else [*_done(reply), *_left_out(reply)]:
            out.print(one_line(line))
    return int(bool(reply.errors))


def _planned(reply: Imported, agents: dict[str, str]) -> list[str]:
    lines = []
    for each in reply.found:
        whose = f"{agents[each.path]}: " if each.path in agents else ""
        large = f" ({size_text(each.bytes)})" if each.bytes else ""
        lines.append(f"{whose}{_counted(each.sessions, 'session')} in {each.path}{large}")
    return [*lines, f"What is not archived yet goes into {_where(reply)}"]


def _where(reply: Imported) -> str:
    return reply.folder + " and each repository's project" * reply.by_project


def _done(reply: Imported) -> list[str]:
    if len(reply.sessions) > _MOST_LISTED:
        grown = [each.new_turns for each in reply.sessions if each.new_turns]
        empty = sum(each.path is None for each in reply.sessions)
        same = len(reply.sessions) - len(grown) - empty
        new = f"{_counted(sum(grown), 'new turn')} in {_counted(len(grown), 'conversation')}"
        return [f"{_where(reply)}: {new}; {same:,} up to date, {empty:,} with no turns to archive"]
    return list(map(_listed, reply.sessions))


def _left_out(reply: Imported) -> list[str]:
    counts = {kind: reply.left_out[kind] for kind in _LEFT_OUT if kind in reply.left_out}
    things = (_counted(n, _LEFT_OUT[kind][0]) + _LEFT_OUT[kind][1] for kind, n in counts.items())
    extras = dict.fromkeys(kind.replace("background", "sidechains") for kind in counts)
    return [f"Left out {', '.join(things)}; see --include {','.join(extras)}"] if counts else []


def _listed(session: ImportedSession) -> str:
    if session.path is None:
        return f"{session.transcript}: no turns to archive"
    news = _counted(session.new_turns, "new turn") if session.new_turns else "up to date"
    return f"{session.path}: {news}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


COMMANDS = [
    Command(
        "Conversations",
        "import",
        "[TRANSCRIPT…]",
        "Archive agents' transcripts or chat exports; with none named, find them and ask",
        import_,
        [
            DIR,
            Option("--include", "WHAT", f"Also keep: {', '.join(_EXTRAS)}"),
            Option("--dry-run", help="Only count the sessions"),
            Option("--restore", help="Write conversations again that you deleted"),
            Option("-y --yes", help="Import what is found without asking"),
            SKIP_LLM,
            JSON,
        ],
        local_without_words=True,
    ),
]
