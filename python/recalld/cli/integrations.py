"""`mcp`, `doctor`, `setup`, `uninstall` and `complete`. The daemon loads only the last's code."""

from collections.abc import Sequence
from importlib import import_module

from recalld.cli.args import Option
from recalld.cli.command import JSON, DaemonInvocation, Invocation, command
from recalld.cli.completion import candidates

_DRY_RUN = Option("--dry-run", help="Show the changes without making them")
_PLAN_OPTIONS = (_DRY_RUN, Option("--undo", help="Take them back"))


@command(
    "Index",
    "doctor",
    "[PATH…]",
    "Say why a search finds nothing, or why a file is not indexed",
    [JSON],
    local=True,
)
def doctor(ctx: Invocation) -> int:
    from recalld.integrations.doctor import diagnose

    return diagnose(ctx)


@command(
    "Integrate",
    "mcp",
    "",
    "Serve MCP on stdio, or over HTTP",
    [
        Option("-c --collection", "NAME", "Offer only this collection; repeatable"),
        Option("--http", help="Serve streamable HTTP at /mcp"),
        Option("--port", "N", "Its port (default 8181; 0 picks one)"),
        Option("--host", "ADDRESS", "Its address (default: loopback)"),
        Option("--daemon", help="Serve HTTP in the background"),
        Option("--no-gpu"),
    ],
    local=True,
)
def mcp(ctx: Invocation) -> None:
    from recalld.integrations.mcp import launch

    ctx.words(0, 0)
    launch.serve(ctx)


@command("Integrate", "mcp stop", "", "Stop the server of `mcp --http --daemon`", local=True)
def stop_mcp(ctx: Invocation) -> None:
    from recalld.integrations.mcp import launch

    ctx.words(0, 0)
    launch.stop(ctx)


@command("Integrate", "complete", "-- WORD…", "List what may follow, for shell completion")
def complete(ctx: DaemonInvocation) -> None:
    for candidate in candidates(ctx.call, ctx.args.words or [""]):
        ctx.out.print(candidate)


def editor_target(name: str, title: str) -> None:
    summary = f"Print an on-save hook for {title}"

    @command("Integrate", f"setup {name}", "", summary, local=True)
    def run(ctx: Invocation) -> None:
        from recalld.integrations.setup.editors import print_hook

        ctx.words(0, 0)
        print_hook(ctx, name)


def setup_target(name: str, usage: str, summary: str, options: Sequence[Option] = ()) -> None:
    """`setup NAME` calls `set_up(plan)` in the module of that name in `integrations.setup`."""

    @command("Integrate", f"setup {name}", usage, summary, [*options, *_PLAN_OPTIONS], local=True)
    def run(ctx: Invocation) -> int:
        from recalld.integrations.setup.plan import Plan

        plan = Plan(ctx)
        import_module(f"recalld.integrations.setup.{name.replace('-', '_')}").set_up(plan)
        plan.carry_out()
        return int(plan.has_failed)


setup_target("qmd", "[FILE]", "Import qmd's collections, and stand in for `qmd`")
setup_target(
    "nanoclaw",
    "[DIR]",
    "Give every NanoClaw group its own search",
    [Option("--main", "NAME", "The main group (default: as NanoClaw's database says)")],
)
setup_target("service", "", "Keep the daemon running, by systemd or launchd")
setup_target(
    "completions",
    "[bash|zsh|fish]",
    "Install shell completions",
    [Option("--print", help="Print the script instead")],
)
editor_target("vim", "Vim")
editor_target("neovim", "Neovim")
editor_target("emacs", "Emacs")
editor_target("vscode", "VS Code")


setup_target(
    "claude-code",
    "[DIR]",
    "Install hooks, the MCP server, a skill and slash commands; with DIR, for that project",
    [
        Option("--user-prompt", help="Also add the passages that bear on each prompt"),
        Option("--safety-net", help="Also notice promises that were not written down"),
    ],
)
setup_target("openclaw", "[DIR]", "Watch an OpenClaw workspace, and print its MCP entry")


@command(
    "Integrate",
    "uninstall",
    "",
    "Stop every daemon, undo every setup and remove the caches; memory and data stay",
    [_DRY_RUN],
    local=True,
)
def uninstall(ctx: Invocation) -> int:
    from recalld.integrations.setup.uninstall import uninstall_everything

    return uninstall_everything(ctx)
