"""`mcp`, `doctor` and `setup`. They run outside the daemon, which must not load their code."""

from collections.abc import Sequence
from importlib import import_module

from recalld.cli.args import Option
from recalld.cli.command import Invocation, command

_PLAN_OPTIONS = (
    Option("--dry-run", help="Show the changes without making them"),
    Option("--undo", help="Take them back"),
)


def setup_target(name: str, usage: str, summary: str, options: Sequence[Option] = ()) -> None:
    """`setup NAME` calls `set_up(plan)` in the module of that name in `integrations.setup`."""

    @command("Integrate", f"setup {name}", usage, summary, [*options, *_PLAN_OPTIONS], local=True)
    def run(ctx: Invocation) -> None:
        from recalld.integrations.setup.plan import Plan

        plan = Plan(ctx)
        import_module(f"recalld.integrations.setup.{name.replace('-', '_')}").set_up(plan)
        plan.carry_out()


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
