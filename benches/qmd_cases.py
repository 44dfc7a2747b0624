"""What `compare_qmd.py` runs, in order. `~` is each side's own scratch home."""

from typing import NamedTuple


class Case(NamedTuple):
    line: str
    difference: str = ""
    """Its row in the table of differences in docs/guides/qmd.md."""
    differs_in: str = ""
    """Those of `exit stdout stderr` that differ."""
    says: str = ""
    """What both say on stderr. Without it, they only agree on whether they write there."""
    only: str = ""
    """A regular expression for the part of stdout that callers read, if not all of it."""


# The short notes fit in qmd's snippet, so that whole outputs can be compared.
NOTES = {
    "notes/orchard.md": "# Orchard\nkiwi kiwi kiwi, picked in May",
    "notes/trips/lisbon.md": "# Lisbon\nOne kiwi eaten on the tram, on the long way up the hill",
    "notes/odd name.md": '# Quotes "and" R&D\nwalrus & friends, "tusks" <b>',
    "notes/a,b.md": "# Comma\nnarwhal",
    "notes/long.md": "# Long\n\n"
    + "".join(f"Line {n} of filler.\n" for n in range(9))
    + "ocelot\n",
    "notes/front.md": "---\ntitle: From frontmatter\n---\n# From heading\n\npangolin\n",
    "notes/big.md": "# Big\n" + "padding words here\n" * 200,
    "notes/plain.txt": "not markdown",
    "notes/empty.md": "",
    "notes/.hidden/secret.md": "hidden",
    "notes/node_modules/x/readme.md": "a dependency",
    "work/plan.md": "# Plan\nheron budget",
    "work/todo.txt": "# Todo\nheron feeding",
}

# #1ca027 is the docid of orchard.md.

FORMATS = ("", "--json", "--csv", "--md", "--files")
COUNTS = (
    r"^(?:  Total: .*|  Vectors: .*|  \w+ \(qmd://.*|    (?:Pattern|Files|Contexts): .*|      /.*)"
)
LEX = '"searches": [{"type": "lex", "query": "heron"}], "rerank": false'

CASES = [
    Case("--version", only=r"^qmd 2\.8\.3 \("),
    Case("--help", only=r"one or more collections"),
    Case("", only=r"^Usage:"),
    Case("frobnicate", says="Unknown command: frobnicate"),
    *map(Case, ("collection list", "ls", "context list", "update", "search kiwi --json")),
    # Collections.
    Case("collection add ~/notes"),
    Case("collection add work --name job --mask '*.{md,txt}'"),
    Case("collection add work --name plans --glob plan.md,other.md"),
    Case("collection add work --name notes", says="already exists"),
    Case(
        "collection add notes --name again", says="Name: notes (qmd://notes/)\n  Pattern: **/*.md"
    ),
    Case("collection add ~/notes", "Adding again", "exit stdout stderr"),
    Case("collection add missing", says="does not exist"),
    Case("collection add", says="Usage: qmd collection add"),
    Case("collection rename plans drafts"),
    Case("collection mv drafts job", says="already exists"),
    Case("collection rm drafts"),
    Case("collection remove drafts", says="Collection not found: drafts"),
    Case("collection exclude job"),
    Case("collection list"),
    Case("search heron"),
    Case("search budget -c job"),
    Case("collection include job"),
    Case("collection update-cmd job 'echo pulled'"),
    Case("collection show job"),
    Case("update", "Update counts", "stdout"),
    Case("update"),
    Case("collection update-cmd job 'exit 3'"),
    Case("update", "Failed update command", "exit stdout stderr"),
    Case("collection update-cmd job"),
    Case("collection list --json", "More JSON", "stdout"),
    Case("collection show nope", says="Collection not found: nope"),
    Case("collection nope", says="Unknown"),
    # Contexts.
    Case("context add qmd://notes 'Personal notes'"),
    Case("context add qmd://notes/trips 'Travel, \"abroad\"'"),
    Case("context add ~/work 'The job'"),
    Case("context add / Everything"),
    Case("context list"),
    Case("search tram --json"),
    Case("context rm /"),
    Case("context rm qmd://job"),
    Case("context rm qmd://job", says="No context found for: qmd://job"),
    Case("context add qmd://nope x", says="Collection not found: nope"),
    Case("context add /nowhere x", says="Path is not in any indexed collection"),
    Case("context", "Help", "exit stdout stderr"),
    Case("collection show notes"),
    Case("status", only=COUNTS),
    # Searching.
    *(Case(f"search kiwi {flags}") for flags in FORMATS),
    *(Case(f"search tram --full-path {flags}") for flags in FORMATS),
    *(Case(f"search walrus --full {flags}") for flags in FORMATS),
    *(Case(f"search zzzqqq {flags}") for flags in (*FORMATS, "--xml")),
    Case("search kiwi --xml", only=r"^</?file.*|^@@.*"),
    Case("search walrus --xml", "XML", "stdout"),
    Case("search narwhal --files", "CSV", "stdout"),
    Case("search narwhal --csv"),
    Case("--json -n 1 search kiwi"),
    Case("search --format json --all -- kiwi"),
    Case("search kiwi --json --csv"),
    Case("search 'kiwi -tram' --files"),
    Case("search '\"picked in May\"' --files"),
    *(Case(f"search {word} --files") for word in ("budg", "pick", "TRAMS", "trâm", "lisbon")),
    Case("search -- '-kiwi -tram'"),
    Case("search budget --files -c notes -c job"),
    Case("search kiwi --min-score 1.5"),
    Case("search walrus --full --line-numbers"),
    Case("search walrus --line-numbers", "Line numbers", "stdout"),
    Case("search ocelot", "Snippets", "stdout"),
    Case("search pangolin --json", "Titles", "stdout", only='"title".*'),
    Case("search 'where is the walrus' --files", "Matching", "stdout"),
    Case("search tram --unheard-of value --files", "Unknown flags", "stdout stderr"),
    Case("search kiwi -n many --files", "Bad values", "exit stdout stderr"),
    Case("search tram --explain", "Explain", "stdout"),
    Case("search kiwi -c nope --json", says="Collection not found: nope"),
    Case("search kiwi --format nope", says="--format"),
    Case("search", says="Usage: qmd search"),
    Case("vsearch", says="Usage: qmd vsearch"),
    Case("query", says="Usage: qmd query"),
    Case("query 'lex: tram' --no-rerank --json", "Progress", "stderr"),
    Case("query 'lex: tram\nplain line'", says="Line 2"),
    Case("query 'lex: tram\nlex:'", says="must include text"),
    Case("query 'intent: a\nintent: b\nlex: tram'", says="nly one intent"),
    Case("query 'intent: alone'", says="intent:"),
    Case("query 'expand: a\nlex: tram'", says="expand:"),
    Case("query 'lex: \"tram' --no-rerank", says="nmatched double quote"),
    Case("query 'vec: tram -kiwi' --no-rerank", says="not supported"),
    # Reading.
    Case("get qmd://notes/long.md"),
    Case("get notes/long.md:3:2"),
    Case("get long.md:11"),
    Case("get ~/notes/long.md --from 4 -l 3 --no-line-numbers"),
    Case("get 'notes/odd name.md' --full-path"),
    Case("get '#1ca027'"),
    Case("get 1ca027"),
    Case("get notes/long.md --json", "More JSON", "stdout"),
    Case("get notes/lisbonn.md", says="Document not found: notes/lisbonn.md"),
    Case("get", says="Usage: qmd get"),
    *(Case(f"multi-get 'trips/*' {flags}") for flags in (*FORMATS, "--xml")),
    *(Case(f"multi-get 'notes/long.md, 1ca027' -l 2 {flags}") for flags in (*FORMATS, "--xml")),
    *(Case(f"multi-get 'notes/o*' --full-path {flags}") for flags in (*FORMATS, "--xml")),
    *(Case(f"multi-get 'notes/b*.md' --max-bytes 1024 {f}") for f in (*FORMATS, "--xml")),
    Case("multi-get long.md --no-line-numbers --json"),
    Case("multi-get 1ca027 --json"),
    Case("multi-get long.md,nope.md --json", says="File not found: nope.md"),
    Case("multi-get nope.md,nor.md --json", says="File not found: nor.md"),
    Case("multi-get 'nope*'", says="No files matched pattern: nope*"),
    *map(Case, ("ls", "ls notes", "ls qmd://notes/trips", "ls notes/none")),
    Case("ls nope", says="Collection not found: nope"),
    # Another index.
    Case("--index work collection add work"),
    Case("--index work search budget --json"),
    Case("get 'qmd://work/plan.md?index=work'"),
    Case("cleanup --dry-run", only=r"^Dry run.*"),
    Case("cleanup", only=r"\A✓"),
    Case("mcp stop", only=r"^Not running"),
    Case("skill show", "Missing commands", "exit stdout stderr"),
]

MCP_CASES = [
    *(Case(f"schema {tool}") for tool in ("query", "get", "multi_get", "status")),
    Case(f'query {{{LEX}, "collections": ["notes"]}}'),
    Case(
        f"query {{{LEX.replace('heron', 'tram')}}}",
        only=r'^(?!.*"(?:snippet|score|collection|\w+_line|heading|date|tier)").*',
    ),
    Case(f"query {{{LEX.replace('heron', 'tram')}}}", "Line numbers", "stdout"),
    Case("query {}", says="'searches'"),
    Case(f'query {{"query": "x", {LEX}}}', says="'searches'"),
    Case('get {"file": "notes/odd name.md"}'),
    Case('get {"file": "notes/long.md:3", "maxLines": 2}'),
    Case('get {"file": "#1ca027", "fromLine": 2, "lineNumbers": false}'),
    Case('get {"file": "nope.md"}', says="Document not found: nope.md"),
    Case('multi_get {"pattern": "notes/l*", "maxLines": 2}'),
    Case(
        'multi_get {"pattern": "notes/long.md,nope.md"}', only=r'File not found: nope\.md|"uri".*'
    ),
    Case('multi_get {"pattern": "nope*"}'),
    Case(
        "status {}",
        only=r'^ +"(?:totalDocuments|hasVectorIndex|name|path|pattern|documents|lastUpdated)".*',
    ),
]

HTTP_CASES = [
    Case("/health | - | -"),
    Case(
        f"/query | - | {{{LEX.replace('heron', 'walrus')}}}",
        only=r'^ +"(?:docid|file|title|context|line)".*',
    ),
    Case(f"/search | - | {{{LEX.replace('heron', 'zzzqqq')}}}"),
    Case("/query | - | {}", says="searches"),
    Case("/health | Origin: https://example.com | -", says="Origin not allowed"),
    Case("/health | Host: example.com | -", says="Host not allowed"),
    Case("/health | Host: host.docker.internal | -", "HTTP callers", "exit stdout stderr"),
]
