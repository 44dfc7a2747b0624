"""`search`, `vsearch`, `query`, `get`, `multi-get`, `links` and `ls`."""

import time
from collections.abc import Sequence

from recalld.frontends.terminal.args import Args, Option
from recalld.frontends.terminal.command import JSON, Command, DaemonInvocation
from recalld.frontends.terminal.console import BOLD, DIM, one_line, size_text
from recalld.frontends.terminal.document_formats import DOCUMENT_FORMATS
from recalld.frontends.terminal.hit_formats import HIT_FORMATS, Style, number_lines, truncated
from recalld.protocol.find import MOST_RESULTS, Get, GetLinks, ListFiles, Mode, MultiGet, Search
from recalld.protocol.folders import ListCollections
from recalld.protocol.history import GetAsOf

_FORMAT_SWITCHES = ("csv", "md", "xml", "files", "json")
"""Of several, the first wins."""
_FORMAT = (
    Option("--format", "cli|compact|json|csv|md|xml|files|vimgrep", "The output format"),
    JSON,
    *(Option(f"--{name}") for name in _FORMAT_SWITCHES[:-1]),
)
_FULL_PATH = Option("--full-path", help="Name files by their paths on disk")
_SEARCH = (
    Option("-n --limit", "N", "How many hits (default 5; 10 for compact; 20 for json and files)"),
    Option("--all", help=f"Every hit, up to {MOST_RESULTS}"),
    Option("--min-score", "X", "Leave out hits below this score, from 0 to 1"),
    Option("-c --collection", "NAME", "Search one or more collections; repeatable"),
    Option("--path", "PREFIX", "Only paths that start with this"),
    Option("--since", "DATE", "Only passages dated then or later"),
    Option("--until", "DATE", "Only passages dated then or earlier"),
    Option("--tag", "TAG", "Only files with this tag; repeatable"),
    Option("--tier", "hot|cold", "Only the working set, or only cold storage"),
    Option("--mode", "hybrid|keyword|vector", "By words and meaning, or by one alone"),
    Option("--passages", help="One hit per passage, not per file"),
    Option("--full", help="Whole files instead of passages"),
    Option("--line-numbers", help="Number the lines"),
    _FULL_PATH,
    Option("--intent", "TEXT", "What you are after; steers the ranking only"),
    Option("--explain", help="Show each signal's share of the score"),
    Option("--no-rerank", help="query: skip the transformer"),
    Option("-C --candidate-limit", "N", "query: how many hits the transformer rescores"),
    Option("--compact", help="About 60 tokens a hit, to be followed by `get`"),
    *_FORMAT,
    Option("--no-gpu"),
    Option("--chunk-strategy", "NAME"),
)
_READ = (
    Option("-l --lines", "N", "At most this many lines"),
    Option("--no-line-numbers", help="Do not number the lines"),
    Option("--line-numbers"),
    _FULL_PATH,
)


def search(ctx: DaemonInvocation) -> None:
    _search(ctx, "hybrid")


def query(ctx: DaemonInvocation) -> None:
    _search(ctx, "deep")


def vsearch(ctx: DaemonInvocation) -> None:
    _search(ctx, "vector")


def _search(ctx: DaemonInvocation, mode: Mode) -> None:
    args = ctx.args
    text = " ".join(ctx.words(1))
    output = _format(args, list(HIT_FORMATS))
    if output == "cli" and args.flag("compact"):
        output = "compact"
    limit = args.integer("limit") or {"json": 20, "files": 20, "compact": 10}.get(output, 5)
    modes: tuple[Mode, ...] = ("hybrid", "keyword", "vector")
    request = Search(
        query=text,
        mode=args.choice("mode", modes) or mode,
        intent=args.text("intent"),
        limit=MOST_RESULTS if args.flag("all") else limit,
        min_score=args.number("min-score") or 0.0,
        collections=args.all("collection"),
        path=args.text("path"),
        since=args.text("since"),
        until=args.text("until"),
        tags=args.all("tag"),
        tier=args.choice("tier", ("hot", "cold")),
        passages=args.flag("passages"),
        full=args.flag("full"),
        explain=args.flag("explain"),
        rerank=not args.flag("no-rerank"),
        candidate_limit=args.integer("candidate-limit"),
    )
    found = ctx.call.run(request)
    for warning in found.notes() if output in ("cli", "compact") else found.warnings:
        ctx.out.warn(warning)
    HIT_FORMATS[output](ctx.out, found.hits, _style(ctx, text))


def get(ctx: DaemonInvocation) -> None:
    args = ctx.args
    ref, span = ctx.words(1, 1)[0], (args.integer("from"), args.integer("lines"))
    as_of = args.text("as-of")
    document = ctx.call.run(Get(ref, *span) if as_of is None else GetAsOf(ref, as_of, *span))
    if ctx.printed_json(document):
        return
    if args.flag("full-path"):
        ctx.out.print(one_line(_style(ctx).name(document.file, document.path)))
    else:
        ctx.out.print(f"{one_line(document.file)}  {document.docid}")
    if document.context:
        ctx.out.print(f"Folder Context: {document.context}")
    ctx.out.print("---\n")
    plain = args.flag("no-line-numbers")
    ctx.out.document(document.text if plain else number_lines(document.text, document.start_line))


def multi_get(ctx: DaemonInvocation) -> None:
    from recalld.engine.search.lookup import is_list

    args = ctx.args
    output = _format(args, list(DOCUMENT_FORMATS))
    pattern = ",".join(ctx.words(1))
    found = ctx.call.run(
        MultiGet(pattern, args.integer("lines"), args.integer("max-bytes") or 65536)
    )
    for error in found.errors:
        ctx.out.warn(error)
    for document in found.documents:
        if args.flag("full-path"):
            document.file, document.docid = _style(ctx).name(document.file, document.path), ""
        elif not is_list(pattern):
            document.file = document.file.removeprefix(f"qmd://{document.collection}/")
        document.text = truncated(document)
        if not args.flag("no-line-numbers"):
            document.text = number_lines(document.text)
    DOCUMENT_FORMATS[output](ctx.out, found.documents)


def links(ctx: DaemonInvocation) -> None:
    found, out = ctx.call.run(GetLinks(" ".join(ctx.words(1)))), ctx.out
    for warning in found.warnings:
        out.warn(warning)
    if ctx.printed_json(found):
        return
    style = _style(ctx)
    out.print(one_line(style.name(found.file, "")))
    others = dict.fromkeys(
        style.name(link.file, "") if link.file else f"{link.target}  (no such note)"
        for link in found.outgoing
        if link.file != found.file
    )
    out.print("\n", out.style(f"Links to ({len(others)}):", BOLD))
    for other in others:
        out.print("  ", one_line(other))
    places = {(link.file or "", link.line): link.text for link in found.incoming}
    out.print("\n", out.style(f"Linked from ({len({file for file, _ in places})}):", BOLD))
    for (file, line), text in places.items():
        out.print(f"  {one_line(style.name(file, ''))}:{line}\n    ", out.style(text, DIM))


def ls(ctx: DaemonInvocation) -> None:
    if not ctx.words(0, 1):
        collections = ctx.call.run(ListCollections()).collections
        if not ctx.printed_json(collections):
            hint = f"Run '{ctx.run.program} collection add .' to index files."
            ctx.out.print("Collections:\n" if collections else f"No collections found. {hint}")
            for collection in collections:
                ctx.out.print(f"  qmd://{collection.name}/  ({collection.documents} files)")
        return
    files = ctx.call.run(ListFiles(ctx.args.words[0])).files
    if ctx.printed_json(files):
        return
    if not files:
        from recalld.engine.search.scoped_index import split_uri

        name, folder = split_uri(ctx.args.words[0])
        where = f"under qmd://{name}/{folder}" if folder else f"in collection: {name}"
        ctx.out.print(f"No files found {where}")
    width = max((len(size_text(file.size)) for file in files), default=0)
    for file in files:
        is_recent = time.time() - file.modified < 180 * 86400
        when = time.strftime(
            "%b %e %H:%M" if is_recent else "%b %e  %Y", time.localtime(file.modified)
        )
        ctx.out.print(f"{size_text(file.size):>{width}}  {when}  {one_line(file.file)}")


def _format(args: Args, formats: Sequence[str]) -> str:
    return args.choice("format", formats) or next(filter(args.flag, _FORMAT_SWITCHES), "cli")


def _style(ctx: DaemonInvocation, query_text: str = "") -> Style:
    return Style(
        query=query_text,
        min_score=ctx.args.number("min-score") or 0.0,
        line_numbers=ctx.args.flag("line-numbers"),
        full_path=ctx.args.flag("full-path"),
        index=None if ctx.instance.is_default or ctx.call.scope.group else ctx.instance.name,
        cwd=ctx.call.cwd,
        editor_uri=ctx.call.config.editor_uri,
    )


COMMANDS = [
    Command(
        "Find",
        "search",
        "QUERY…",
        "Find passages by keywords and by meaning",
        search,
        _SEARCH,
        lenient=True,
    ),
    Command(
        "Find",
        "query",
        "QUERY…",
        "Search, then rescore with a transformer",
        query,
        _SEARCH,
        aliases=["deep-search"],
        lenient=True,
    ),
    Command(
        "Find",
        "vsearch",
        "QUERY…",
        "Find passages by meaning alone",
        vsearch,
        _SEARCH,
        aliases=["vector-search"],
        lenient=True,
    ),
    Command(
        "Find",
        "get",
        "REF[:FROM[:COUNT]]",
        "Print a file, named by URI, path, docid, name or wikilink",
        get,
        [
            Option("--from", "N", "Start at this line"),
            Option("--as-of", "DATE", "A memory file as it was then"),
            *_READ,
            JSON,
        ],
        lenient=True,
    ),
    Command(
        "Find",
        "multi-get",
        "GLOB|A,B",
        "Print several files",
        multi_get,
        [Option("--max-bytes", "N", "Skip larger files (default 65536)"), *_READ, *_FORMAT],
        lenient=True,
    ),
    Command("Find", "links", "NOTE", "List a note's links, and the links to it", links, [JSON]),
    Command(
        "Find",
        "ls",
        "[COLLECTION[/FOLDER]]",
        "List collections, or the files in one",
        ls,
        [JSON],
        lenient=True,
    ),
]
