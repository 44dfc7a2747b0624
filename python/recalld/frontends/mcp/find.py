"""qmd's four tools, with its parameters and the shape of its answers."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import quote

from msgspec import Meta

from recalld.base.errors import InvalidRequest, NotFound
from recalld.client import Client
from recalld.engine.search.syntax import MOST_SEARCHES, is_typed
from recalld.frontends.mcp.tools import Answer, Parameters, Resource, Tool
from recalld.frontends.terminal.hit_formats import (
    Style,
    compact_hits,
    number_lines,
    snippet,
    truncated,
)
from recalld.frontends.terminal.readable_hits import dates
from recalld.protocol.find import Document, Documents, Hit, Hits, Tier

Count = Annotated[int, Meta(ge=0)]
LineNumbers = Annotated[bool, Meta(description="Prefix each line with its number")]
MaxLines = Annotated[Count | None, Meta(description="At most this many lines of a file")]
MinScore = Annotated[float, Meta(description="From 0 to 1; 0.5 and up is a confident hit")]


class TypedSearch(Parameters):
    type: Annotated[
        Literal["lex", "vec", "hyde"],
        Meta(description="lex: keywords; vec: a question; hyde: an imagined answer"),
    ]
    query: str


class QueryParameters(Parameters):
    query: Annotated[
        str | None, Meta(description='A question or keywords; "a phrase" and -word work')
    ] = None
    searches: Annotated[
        Annotated[list[TypedSearch], Meta(max_length=MOST_SEARCHES)] | None,
        Meta(description="Instead of query: several searches, whose hits are merged"),
    ] = None
    limit: Annotated[int, Meta(ge=1, description="How many hits")] = 10
    min_score: MinScore = 0
    candidate_limit: Annotated[Count | None, Meta(description="How many hits to rescore")] = None
    collections: Annotated[list[str] | None, Meta(description="Only these collections")] = None
    project: Annotated[str | None, Meta(description="Search this project instead")] = None
    all_projects: Annotated[bool, Meta(description="Also search the other projects")] = False
    intent: Annotated[str | None, Meta(description="What you are after; steers ranking")] = None
    rerank: Annotated[bool, Meta(description="Rescore with a transformer")] = True
    path: Annotated[str | None, Meta(description="Only paths that start with this")] = None
    since: Annotated[str | None, Meta(description="Only from this date on: YYYY-MM-DD")] = None
    until: Annotated[str | None, Meta(description="Only up to this date: YYYY-MM-DD")] = None
    tags: Annotated[list[str] | None, Meta(description="Only files with these tags")] = None
    tier: Annotated[Tier | None, Meta(description="Only the working set, or cold storage")] = None
    passages: Annotated[bool, Meta(description="One hit per passage; false: per file")] = True
    compact: Annotated[
        bool, Meta(description="About 60 tokens a hit; pass a hit's FILE:FROM:COUNT to `get`")
    ] = False


def run_query(client: Client, given: QueryParameters) -> Hits:
    text = given.query or ""
    if bool(text) == bool(given.searches):
        raise InvalidRequest("Give either 'query' (plain text) or 'searches' (typed), and not both")
    return client.within(given.project, all_projects=given.all_projects).search(
        text if is_typed(text) else text.replace("\n", " "),
        mode="deep",
        searches=[(search.type, search.query) for search in given.searches or ()],
        intent=given.intent,
        limit=given.limit,
        min_score=given.min_score,
        collections=given.collections or (),
        path=given.path,
        since=given.since,
        until=given.until,
        tags=given.tags or (),
        tier=given.tier,
        passages=given.passages,
        rerank=given.rerank,
        candidate_limit=given.candidate_limit,
    )


def result_of(hit: Hit) -> dict[str, Any]:
    return {
        "docid": hit.docid,
        "file": short_name(hit.file),
        "title": hit.title,
        "score": round(hit.score, 2),
        "context": hit.context,
        "line": hit.line,
        # qmd numbers the header too. It gets the number before, so that the others are true.
        "snippet": number_lines(snippet(hit), hit.start_line - 1),
        "collection": hit.collection,
        "start_line": hit.start_line,
        "end_line": hit.end_line,
        "heading": hit.heading,
        "date": hit.date,
        "tier": hit.tier,
    } | ({"table_header": hit.table_header} if hit.table_header else {})


def short_name(uri: str) -> str:
    return uri.removeprefix("qmd://")


def encoded(uri: str) -> str:
    return "qmd://" + quote(short_name(uri), safe="/!'()*")


def as_resource(document: Document, text: str, line_numbers: bool = True) -> Resource:
    text = number_lines(text, document.start_line) if line_numbers else text
    context = f"<!-- Context: {document.context} -->\n\n" if document.context else ""
    return Resource(encoded(document.file), context + text)


def _dated_snippet(hit: Hit, result: dict[str, Any]) -> str:
    """When hits disagree, their dates tell which one holds."""
    name = f"{result['file']} ({'' if hit.is_dated else 'saved '}{dates(hit)})"
    return "\n".join(filter(None, (name, hit.context, result["snippet"])))


def query(client: Client, given: QueryParameters) -> Answer:
    found = run_query(client, given)
    results = [result_of(hit) for hit in found.hits]
    asked = given.query or min(given.searches or (), key=lambda s: s.type != "lex").query
    if not results:
        return Answer([f'No results found for "{asked}"', *found.warnings], {"results": []})
    if given.compact:
        # No structured form, which some clients would show in its place or as well.
        return Answer([compact_hits(found.hits, Style(query=asked)), *found.notes()])
    summary = [f'Found {len(results)} result{"s" * (len(results) > 1)} for "{asked}":\n']
    summary += [f"{r['docid']} {r['score']:.0%} {r['file']} - {r['title']}" for r in results]
    # Gemini CLI shows its model only the text, and other agents only the structured form.
    passages = "\n\n".join(map(_dated_snippet, found.hits, results))
    return Answer(["\n".join(summary), *found.notes(), passages], {"results": results})


class GetParameters(Parameters):
    file: Annotated[
        str,
        Meta(description="A path, docid, note's name or [[wikilink]]; :FROM[:COUNT] may follow"),
    ]
    from_line: Annotated[int | None, Meta(description="The first line, counted from 1")] = None
    max_lines: MaxLines = None
    line_numbers: LineNumbers = True


def get(client: Client, given: GetParameters) -> Answer:
    document = client.get(given.file, from_line=given.from_line, max_lines=given.max_lines)
    return Answer([as_resource(document, document.text, given.line_numbers)])


class MultiGetParameters(Parameters):
    pattern: Annotated[str, Meta(description="A glob, or paths and docids separated by commas")]
    max_lines: MaxLines = None
    max_bytes: Annotated[Count, Meta(description="Skip larger files")] = 65536
    line_numbers: LineNumbers = True


def multi_get(client: Client, given: MultiGetParameters) -> Answer:
    try:
        found = client.multi_get(
            given.pattern, max_lines=given.max_lines, max_bytes=given.max_bytes or 65536
        )
    except NotFound as error:
        found = Documents([], [str(error)])  # In qmd, a miss here is no failure of the tool.
    content: list[str | Resource] = ["\n".join(["Errors:", *found.errors])] if found.errors else []
    content += [
        f"[SKIPPED: {short_name(document.file)} - {document.skipped}]"
        if document.skipped
        else as_resource(document, truncated(document), given.line_numbers)
        for document in found.documents
    ]
    return Answer(content)


def status(client: Client, given: Parameters) -> Answer:
    found = client.status()
    unembedded, has_vectors = max(found.passages - found.vectors, 0), bool(found.model.active)
    lines = [
        "Index Status:",
        f"  Total documents: {found.documents}",
        f"  Needs embedding: {unembedded}",
        f"  Vector index: {'yes' if has_vectors else 'no'}",
        f"  Collections: {len(found.collections)}",
    ]
    collections = []
    for each in sorted(found.collections, key=lambda each: -(each.updated or 0)):
        path = each.path or f"qmd://{each.name}/"
        lines.append(f"    - {each.name}: {path} ({each.documents} docs)")
        updated = datetime.fromtimestamp(each.updated or 0, UTC).isoformat(timespec="milliseconds")
        collections.append(
            {
                "name": each.name,
                "path": path,
                "pattern": each.pattern,
                "documents": each.documents,
                "lastUpdated": updated.replace("+00:00", "Z"),
            }
        )
    lines += [f"  Problem: {problem.message}" for problem in found.problems]
    structured = {
        "totalDocuments": found.documents,
        "needsEmbedding": unembedded,
        "hasVectorIndex": has_vectors,
        "collections": collections,
    }
    return Answer(["\n".join(lines)], structured)


TOOLS = [
    Tool(
        "query",
        "Search the notes and memory by keywords and by meaning. It always sees what is on disk "
        "now. Each hit holds a passage with its line numbers; `get` reads around it.",
        QueryParameters,
        query,
    ),
    Tool("get", "Read a file, or some of its lines, by path, docid or name.", GetParameters, get),
    Tool("multi_get", "Read several files at once.", MultiGetParameters, multi_get),
    Tool("status", "List the collections, with their sizes and any problems.", Parameters, status),
]
