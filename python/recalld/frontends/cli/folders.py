"""`collection …` and `context …`."""

from itertools import groupby

from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.frontends.terminal.console import ago
from recalld.protocol.folders import (
    AddCollection,
    AddContext,
    ConfigureCollection,
    ListCollections,
    ListContexts,
    RemoveCollection,
    RemoveContext,
    RenameCollection,
)

_ADD = (
    Option("--name", "NAME", "Its name (default: the folder's)"),
    Option("--glob --mask", "GLOB", "Which files (default **/*.md)"),
    Option("--ignore", "GLOB", "Which paths to leave out; repeatable"),
    Option("--follow-symlinks", help="Follow symbolic links"),
    Option("--no-gitignore", help="Also index what its .gitignore files name"),
    JSON,
)


def add(ctx: DaemonInvocation) -> None:
    args = ctx.args
    (path,) = ctx.words(1, 1)
    request = AddCollection(
        path,
        args.text("name"),
        args.text("mask"),
        args.all("ignore"),
        args.flag("follow-symlinks"),
        gitignore=not args.flag("no-gitignore"),
    )
    added = ctx.call.run(request)
    if not ctx.printed_json(added):
        ctx.out.print(f"Creating collection '{added.name}'...")
        ctx.out.print(f"Collection: {added.path} ({added.pattern})\n")
        ctx.out.print(f"Indexed: {added.documents} new, 0 updated, 0 unchanged, 0 removed")
        ctx.out.print(f"✓ Collection '{added.name}' created successfully")


def list_(ctx: DaemonInvocation) -> None:
    collections = ctx.call.run(ListCollections()).collections
    if ctx.printed_json(collections):
        return
    if not collections:
        ctx.out.print(
            f"No collections found. Run '{ctx.run.program} collection add .' to create one."
        )
        return
    ctx.out.print(f"Collections ({len(collections)}):\n")
    for each in collections:
        ctx.out.print(
            f"{each.name} (qmd://{each.name}/)", "" if each.include_by_default else " [excluded]"
        )
        ctx.out.print(f"  Pattern:  {each.pattern}")
        if each.ignore:
            ctx.out.print(f"  Ignore:   {', '.join(each.ignore)}")
        ctx.out.print(f"  Files:    {each.documents}\n  Updated:  {ago(each.updated)}\n")


def show(ctx: DaemonInvocation) -> None:
    name = ctx.call.scope.collection(ctx.words(1, 1)[0]).name
    found = next(c for c in ctx.call.run(ListCollections()).collections if c.name == name)
    if ctx.printed_json(found):
        return
    ctx.out.print(f"Collection: {name}\n  Path:     {found.path or f'qmd://{name}/'}")
    ctx.out.print(f"  Pattern:  {found.pattern}")
    ctx.out.print(f"  Include:  {'yes (default)' if found.include_by_default else 'no'}")
    if found.update:
        ctx.out.print(f"  Update:   {found.update}")
    if found.contexts:
        ctx.out.print(f"  Contexts: {len(found.contexts)}")


def remove(ctx: DaemonInvocation) -> None:
    removed = ctx.call.run(RemoveCollection(ctx.words(1, 1)[0]))
    ctx.out.print(f"✓ Removed collection '{removed.name}'\n  Deleted {removed.documents} documents")


def rename(ctx: DaemonInvocation) -> None:
    old, new = ctx.words(2, 2)
    ctx.call.run(RenameCollection(old, new))
    ctx.out.print(f"✓ Renamed collection '{old}' to '{new}'")
    ctx.out.print(f"  Virtual paths updated: qmd://{old}/ → qmd://{new}/")


def include(ctx: DaemonInvocation) -> None:
    changed = ctx.call.run(ConfigureCollection(ctx.words(1, 1)[0], include_by_default=True))
    ctx.out.print(f"✓ Collection '{changed.name}' included in default queries")


def exclude(ctx: DaemonInvocation) -> None:
    changed = ctx.call.run(ConfigureCollection(ctx.words(1, 1)[0], include_by_default=False))
    ctx.out.print(f"✓ Collection '{changed.name}' excluded from default queries")


def update_command(ctx: DaemonInvocation) -> None:
    name, *words = ctx.words(1)
    changed = ctx.call.run(ConfigureCollection(name, update=" ".join(words)))
    done = (
        f"Set update command for '{name}': {changed.update}"
        if changed.update
        else f"Cleared update command for '{name}'"
    )
    ctx.out.print(f"✓ {done}")


def add_context(ctx: DaemonInvocation) -> None:
    words = ctx.words(1)
    target, text = (".", words[0]) if len(words) == 1 else (words[0], " ".join(words[1:]))
    added = ctx.call.run(AddContext(target, text))
    where = f"Added context for: qmd://{added.collection}/{added.prefix.strip('/')}"
    if target.startswith("qmd:") and not added.prefix.strip("/"):
        where += " (collection root)"
    ctx.out.print(f"✓ {where if added.collection else 'Set global context'}\nContext: {text}")


def list_contexts(ctx: DaemonInvocation) -> None:
    contexts = ctx.call.run(ListContexts()).contexts
    if ctx.printed_json(contexts):
        return
    none = f"No contexts configured. Use '{ctx.run.program} context add' to add one."
    ctx.out.print("\nConfigured Contexts\n" if contexts else none)
    for name, entries in groupby(contexts, lambda context: context.collection):
        ctx.out.print(name or "*")
        for entry in entries:
            ctx.out.print(f"  {entry.prefix or '/ (root)'}\n    {entry.text}")


def remove_context(ctx: DaemonInvocation) -> None:
    (target,) = ctx.words(1, 1)
    ctx.call.run(RemoveContext(target))
    ctx.out.print(
        "✓ Removed global context" if target == "/" else f"✓ Removed context for: {target}"
    )


COMMANDS = [
    Command(
        "Folders", "collection add", "DIR", "Watch and index a folder", add, _ADD, lenient=True
    ),
    Command(
        "Folders",
        "collection list",
        "",
        "List the collections",
        list_,
        [JSON],
        aliases=["collection ls"],
        lenient=True,
    ),
    Command(
        "Folders",
        "collection show",
        "NAME",
        "Show one collection",
        show,
        [JSON],
        aliases=["collection info"],
        lenient=True,
    ),
    Command(
        "Folders",
        "collection remove",
        "NAME",
        "Stop indexing a folder; its files stay",
        remove,
        aliases=["collection rm"],
        lenient=True,
    ),
    Command(
        "Folders",
        "collection rename",
        "OLD NEW",
        "Rename a collection",
        rename,
        aliases=["collection mv"],
        lenient=True,
    ),
    Command("Folders", "collection include", "NAME", "Search it by default", include, lenient=True),
    Command(
        "Folders",
        "collection exclude",
        "NAME",
        "Search it only when -c names it",
        exclude,
        lenient=True,
    ),
    Command(
        "Folders",
        "collection update-cmd",
        "NAME [COMMAND]",
        "Set or clear what `update` runs first",
        update_command,
        aliases=["collection set-update"],
    ),
    Command(
        "Folders",
        "context add",
        "[TARGET] TEXT",
        "Describe a folder; / is everything",
        add_context,
        lenient=True,
    ),
    Command(
        "Folders", "context list", "", "List the descriptions", list_contexts, [JSON], lenient=True
    ),
    Command(
        "Folders",
        "context rm",
        "TARGET",
        "Remove a description",
        remove_context,
        aliases=["context remove"],
        lenient=True,
    ),
]
