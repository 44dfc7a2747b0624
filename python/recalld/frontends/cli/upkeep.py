"""`status`, `update`, `embed`, `touch`, `model` and `cleanup`."""

import textwrap

from recalld.frontends.cli.memory_review import print_memory_status
from recalld.frontends.cli.sync import print_sync_status
from recalld.frontends.terminal.args import Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.frontends.terminal.console import BOLD, YELLOW, ago, one_line, size_text
from recalld.protocol.folders import ListCollections
from recalld.protocol.upkeep import (
    Cleaned,
    Cleanup,
    Embed,
    GetModel,
    GetStatus,
    ModelInfo,
    SetModel,
    Touch,
    Update,
)

_COLLECTION = Option("-c --collection", "NAME", "Only this collection; repeatable")


def status(ctx: DaemonInvocation) -> None:
    found, out = ctx.call.run(GetStatus()), ctx.out
    if ctx.printed_json(found):
        return
    out.print(out.style(f"recalld {found.version}", BOLD), f" (pid {found.pid})\n")
    if found.index_path:
        out.print(f"Index: {found.index_path}\nSize:  {size_text(found.index_bytes or 0)}")
    out.print(f"Model: {_model_line(found.model)}")
    out.print(f"Sync:  {found.sync}; disk last checked in full {ago(found.last_sweep)}\n")
    out.print(out.style("Documents", BOLD))
    out.print(f"  Total:    {found.documents} files indexed\n  Passages: {found.passages}")
    out.print(f"  Vectors:  {found.vectors} embedded")
    if found.pending:
        out.print(f"  Pending:  {found.pending} items of background work")
    if newest := max((each.updated or 0 for each in found.collections), default=0):
        out.print(f"  Updated:  {ago(newest)}")
    none = f"No collections. Run '{ctx.run.program} collection add .' to index markdown files."
    out.print("\n", out.style("Collections", BOLD) if found.collections else none)
    for each in found.collections:
        out.print(f"  {each.name} (qmd://{each.name}/)\n    Pattern:  {each.pattern}")
        out.print(f"    Files:    {each.documents} (updated {ago(each.updated)})")
        if each.contexts:
            out.print(f"    Contexts: {len(each.contexts)}")
        for prefix, text in each.contexts.items():
            preview = text if len(text) <= 60 else f"{text[:57]}..."
            out.print(f"      /{prefix.strip('/')}: {one_line(preview)}")
    print_sync_status(ctx)
    if found.problems:
        out.print("\n", out.style("Problems", YELLOW))
    for problem in found.problems:
        out.print(f"  {one_line(problem.message)}")
    print_memory_status(ctx)


def update(ctx: DaemonInvocation) -> None:
    updated = ctx.call.run(Update(ctx.args.all("collection")))
    for warning in updated.warnings:
        ctx.out.warn(warning)
    if ctx.printed_json(updated):
        return
    if not updated.collections:
        hint = f"Run '{ctx.run.program} collection add .' to index markdown files."
        ctx.out.print(f"No collections found. {hint}")
        return
    ctx.out.print(f"Updating {len(updated.collections)} collection(s)...\n")
    listed = {each.name: each for each in ctx.call.run(ListCollections()).collections}
    for number, each in enumerate(updated.collections, 1):
        about = listed[each.name]
        ctx.out.print(f"[{number}/{len(updated.collections)}] {each.name} ({about.pattern})")
        if about.update:
            ctx.out.print(f"    Running update command: {about.update}")
        if each.output:
            ctx.out.print(textwrap.indent(each.output, "    "))
        ctx.out.print(f"Collection: {about.path or f'qmd://{each.name}/'} ({about.pattern})\n")
        counts = f"{each.new} new, {each.updated} updated, {each.unchanged} unchanged"
        ctx.out.print(f"Indexed: {counts}, {each.removed} removed\n")
    ctx.out.print("✓ All collections updated.")


def embed(ctx: DaemonInvocation) -> None:
    embedded = ctx.call.run(Embed(ctx.args.all("collection"), ctx.args.flag("force")))
    for warning in embedded.warnings:
        ctx.out.warn(warning)
    if not ctx.printed_json(embedded):
        mark = "" if embedded.warnings and not embedded.vectors else "✓ "
        ctx.out.print(f"{mark}{embedded.vectors} of {embedded.passages} passages have embeddings.")


def touch(ctx: DaemonInvocation) -> None:
    """Silent, since editors call it for every file that they save."""
    ctx.printed_json(ctx.call.run(Touch(ctx.words(1))).files)


def model(ctx: DaemonInvocation) -> None:
    names = ctx.words(0, 1)
    info = ctx.call.run(SetModel(names[0])) if names else ctx.call.run(GetModel())
    if not ctx.printed_json(info):
        ctx.out.print(_model_line(info))


def cleanup(ctx: DaemonInvocation) -> None:
    if ctx.args.flag("dry-run"):
        size = ctx.call.run(GetStatus()).index_bytes or 0
        if not ctx.printed_json(Cleaned(size, size)):
            ctx.out.print(f"Dry run — no changes made.\n\nWould compact {size_text(size)}")
        return
    cleaned = ctx.call.run(Cleanup())
    if not ctx.printed_json(cleaned):
        before, after = size_text(cleaned.bytes_before), size_text(cleaned.bytes_after)
        ctx.out.print(f"✓ Index compacted from {before} to {after}")


def _model_line(info: ModelInfo) -> str:
    line = f"{info.active}, {info.dimensions} dimensions" if info.active else "none, keywords only"
    if info.state in ("preparing", "unavailable"):
        line += f"; {info.name} is {info.state}"
    return f"{line} ({info.note})" if info.note else line


COMMANDS = [
    Command(
        "Index",
        "status",
        "",
        "Show what is indexed, and any problems",
        status,
        [JSON],
        lenient=True,
    ),
    Command(
        "Index",
        "update",
        "",
        "Run update commands, check the disk, and wait",
        update,
        [_COLLECTION, JSON, Option("--pull")],
        lenient=True,
    ),
    Command(
        "Index",
        "embed",
        "",
        "Wait until everything is searchable by vector",
        embed,
        [
            Option("-f --force", help="Embed everything again"),
            _COLLECTION,
            JSON,
            Option("--no-gpu"),
            Option("--chunk-strategy", "NAME"),
            Option("--max-docs-per-batch", "N"),
            Option("--max-batch-mb", "N"),
            Option("--timeout", "MINUTES"),
        ],
        aliases=["pull"],
        lenient=True,
    ),
    Command("Index", "touch", "PATH…", "Index these files or folders now", touch, [JSON]),
    Command(
        "Index",
        "model",
        "[NAME|DIR|none]",
        "Show or switch the embedding model",
        model,
        [JSON],
        aliases=["model show", "model set", "model use"],
    ),
    Command(
        "Index",
        "cleanup",
        "",
        "Compact the index now",
        cleanup,
        [Option("--dry-run", help="Change nothing"), JSON],
        lenient=True,
    ),
]
