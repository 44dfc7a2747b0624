"""`groups …`."""

import json
import shlex

from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.protocol.folders import (
    AddGroups,
    CloseEndpoint,
    Groups,
    IssueToken,
    ListGroups,
    OpenEndpoint,
    RemoveGroups,
)


def add(ctx: DaemonInvocation) -> None:
    print_groups(ctx, ctx.call.run(AddGroups(ctx.words(1, 1)[0], ctx.args.text("main"))))


def list_(ctx: DaemonInvocation) -> None:
    print_groups(ctx, ctx.call.run(ListGroups()))


def remove(ctx: DaemonInvocation) -> None:
    ctx.words(0, 0)
    ctx.call.run(RemoveGroups())
    ctx.out.print("✓ No longer watching groups")


def endpoint(ctx: DaemonInvocation) -> None:
    from recalld.features.folders.endpoints import mount_entry

    (name,) = ctx.words(1, 1)
    if ctx.args.flag("remove"):
        ctx.call.run(CloseEndpoint(name))
        ctx.out.print(f"✓ Removed the endpoint of {name}")
        return
    opened = ctx.call.run(OpenEndpoint(name))
    if ctx.printed_json(opened):
        return
    if ctx.args.flag("mount"):
        ctx.out.print("Docker:\n  -v ", shlex.quote(f"{opened.path}:{opened.container_path}:ro"))
        ctx.out.print("NanoClaw additionalMounts entry:\n  ", json.dumps(mount_entry(opened)))
    else:
        ctx.out.print(opened.path)


def token(ctx: DaemonInvocation) -> None:
    issued = ctx.call.run(IssueToken(ctx.words(1, 1)[0], ctx.args.flag("revoke")))
    if not ctx.printed_json(issued):
        ctx.out.print(issued.token or f"✓ Revoked the token of {issued.group}")
    if issued.token and not issued.listen:
        ctx.out.warn(
            'For the client to use it over TCP, set listen = "PORT" under [groups] in the config'
        )


def print_groups(ctx: DaemonInvocation, listed: Groups) -> None:
    if ctx.printed_json(listed):
        return
    if listed.path is None:
        ctx.out.print("No groups folder is watched. Add one with `recall groups add DIR`.")
        return
    ctx.out.print(f"Groups in {listed.path} ({len(listed.groups)}):")
    for group in listed.groups:
        notes = [
            f"{group.documents} files",
            *["main"] * group.main,
            *["endpoint"] * bool(group.endpoint),
        ]
        ctx.out.print(f"  {group.name} (qmd://{group.collection}/): {', '.join(notes)}")


COMMANDS = [
    Command(
        "Folders",
        "groups add",
        "DIR",
        "Watch a NanoClaw groups folder",
        add,
        [Option("--main", "NAME", "The main group (default: as NanoClaw's database says)"), JSON],
    ),
    Command("Folders", "groups list", "", "List the groups", list_, [JSON]),
    Command(
        "Folders", "groups remove", "", "Stop watching groups, and close their endpoints", remove
    ),
    Command(
        "Folders",
        "groups endpoint",
        "NAME",
        "Print the folder to mount into that group's container",
        endpoint,
        [
            Option("--mount", help="Print the Docker flag and the NanoClaw entry"),
            Option("--remove", help="Close and delete it"),
            JSON,
        ],
    ),
    Command(
        "Folders",
        "groups token",
        "NAME",
        "Issue a group's token, revoking the one before",
        token,
        [Option("--revoke", help="Only revoke"), JSON],
    ),
]
