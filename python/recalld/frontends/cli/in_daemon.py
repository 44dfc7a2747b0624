"""Running a command line in the daemon, with the rights of its caller."""

from dataclasses import replace

import msgspec

from recalld.api.call import Call
from recalld.base.errors import Forbidden, InvalidRequest
from recalld.engine.access.caller import Caller, Peer
from recalld.frontends.cli.run import dispatch
from recalld.frontends.cli.table import COMMANDS
from recalld.frontends.terminal.args import Args
from recalld.frontends.terminal.command import Command, DaemonInvocation
from recalld.frontends.terminal.console import Console
from recalld.protocol.base import PROTOCOL_VERSION, Envelope, Exit, Progress, Run


class _ConsolePeer:
    """Draws progress on the console instead of sending it as data."""

    def __init__(self, peer: Peer, console: Console) -> None:
        self.send, self.read, self._console = peer.send, peer.read, console

    def progress(self, progress: Progress) -> None:
        self._console.progress(progress)


def run_in_daemon(call: Call, run: Run) -> Exit:
    if call.scope.group is not None:
        run = _without_environment(run)
    out = Console(run, call.peer.send)

    def execute(command: Command, args: Args) -> Exit | int | None:
        if command.is_local(args, call.is_owner):
            if not call.is_owner:
                raise Forbidden(f"Not allowed here: {command.name} is for the owner, on the host")
            return Exit(0, run_locally=True)
        if call.is_owner and run.line is None and (error := call.config_error):
            out.warn(f"{error} (using the last good config)")
        scoped = call.as_group(args.text("group"))
        scoped = scoped.with_caller(replace(scoped.caller, peer=_ConsolePeer(call.peer, out)))
        scoped = scoped.with_caller(_as_asked(scoped.caller, args))
        asked = run if scoped.scope.group is None else _without_environment(run)
        invocation = DaemonInvocation(command, args, out, asked, call.instance, COMMANDS, scoped)
        return command.handler(invocation)

    return dispatch(run, out, execute, call.scope.host_paths)


def _as_asked(caller: Caller, args: Args) -> Caller:
    if args.flag("global") and (args.flag("project") or args.flag("dir")):
        other = "--dir" if args.flag("dir") else "--project"
        raise InvalidRequest(f"--global and {other} name different places; pass one of them")
    asked = Envelope(PROTOCOL_VERSION, msgspec.Raw(), chat=args.text("chat"))
    asked.project, asked.all_projects = args.text("project"), args.flag("all-projects")
    asked.is_global = args.flag("global")
    return caller.within(asked)


def _without_environment(run: Run) -> Run:
    return msgspec.structs.replace(run, env={})
