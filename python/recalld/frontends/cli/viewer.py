"""`ui`. The daemon never loads the viewer's code."""

from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import Command, Invocation


def ui(ctx: Invocation) -> None:
    from recalld.frontends.viewer.launch import serve

    ctx.words(0, 0)
    serve(ctx)


COMMANDS = [
    Command(
        "Find",
        "ui",
        "",
        "See, search and correct your memory in a browser",
        ui,
        [
            Option("--port", "N", "Listen on this port (default: any free one)"),
            Option("--no-open", help="Only print the address"),
        ],
        local=True,
    ),
]
