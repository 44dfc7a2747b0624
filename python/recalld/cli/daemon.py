"""`recall daemon …`. These run outside the daemon, so they work when it does not."""

import os
import signal
import time
from contextlib import suppress

from recalld.cli.args import Option
from recalld.cli.command import JSON, Invocation, command
from recalld.client.connection import Connector
from recalld.errors import Forbidden, Unavailable
from recalld.instance import Instance
from recalld.protocol.upkeep import Ping, Shutdown
from recalld.server import launch

GRACE_SECONDS = 20.0


@command("Index", "daemon start", "", "Start the daemon", [JSON], local=True)
def start(ctx: Invocation) -> None:
    pong = Connector(index=own_instance(ctx).name).call(Ping())
    if not ctx.printed_json(pong):
        ctx.out.print(f"recalld {pong.version} is running (pid {pong.pid})")


@command("Index", "daemon stop", "", "Stop the daemon", local=True)
def stop(ctx: Invocation) -> None:
    ctx.out.print("recalld stopped" if stop_daemon(own_instance(ctx)) else "recalld is not running")


@command("Index", "daemon restart", "", "Stop the daemon and start it again", [JSON], local=True)
def restart(ctx: Invocation) -> None:
    stop_daemon(own_instance(ctx))
    start(ctx)


@command(
    "Index", "daemon status", "", "Say whether the daemon runs; exit 1 if not", [JSON], local=True
)
def status(ctx: Invocation) -> None:
    pong = Connector(index=own_instance(ctx).name, autostart=False, timeout=5).call(Ping())
    if not ctx.printed_json(pong):
        ctx.out.print(f"recalld {pong.version} is running (pid {pong.pid})")


@command(
    "Index",
    "daemon logs",
    "",
    "Show the end of the daemon's log",
    [Option("-n --lines", "N", "How many lines (default 50)")],
    local=True,
)
def logs(ctx: Invocation) -> None:
    with suppress(FileNotFoundError):
        lines = own_instance(ctx).log_file.read_text(errors="replace").splitlines()
        for line in lines[-(ctx.args.integer("lines", 1) or 50) :]:
            ctx.out.print(line)


def stop_daemon(instance: Instance) -> bool:
    """Returns once it is gone, and says whether one was running. A hung daemon is killed."""
    deadline = time.monotonic() + GRACE_SECONDS
    pid = launch.lock_holder(instance)
    is_killed = False
    was_running = is_told = _tell_to_stop(instance)
    while launch.is_locked(instance):
        was_running, holder = True, launch.lock_holder(instance)
        if is_told and pid is not None and holder != pid:
            break  # Another command has started the next one.
        # One that is just starting has no socket yet.
        pid, is_told = holder, is_told or _tell_to_stop(instance)
        if time.monotonic() > deadline:
            if pid is None:
                raise Unavailable(f"Cannot stop the process that holds {instance.lock_file}")
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGUSR1)  # It logs where it hangs.
                time.sleep(0.1)
                os.kill(pid, signal.SIGKILL)
            is_killed = True
        time.sleep(0.01)
    if is_killed:
        launch.record_death_if_any(
            instance, f"did not stop in {GRACE_SECONDS:.0f} s and was killed"
        )
    return was_running


def _tell_to_stop(instance: Instance) -> bool:
    try:
        Connector(socket=instance.socket, timeout=2).call(Shutdown())
    except Unavailable:
        return False
    return True


def own_instance(ctx: Invocation) -> Instance:
    """The instance, if this caller may start and stop its daemon."""
    ctx.words(0, 0)
    if ctx.args.flag("group"):
        raise Forbidden("Not allowed here: a group cannot control the daemon")
    if os.environ.get("RECALLD_SOCKET"):
        raise Forbidden("RECALLD_SOCKET is set, which never starts or stops a daemon; unset it")
    return ctx.instance
