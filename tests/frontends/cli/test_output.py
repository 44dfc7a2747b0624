"""qmd's layouts, as `just compare-qmd` confirms them against the real one."""

import csv
import hashlib
import io
import json
import re
from xml.etree import ElementTree

import pytest

from harness import RECALL

ALPHA = "# Alpha\nThe limiter runs daily."
ID = "#" + hashlib.sha256(ALPHA.encode()).hexdigest()[:6]
SNIPPET = f"@@ -1,2 @@ (0 before, 0 after)\n{ALPHA}"
AWKWARD = '# "R&D", it\'s\nwalrus ]]> </file> & "tusks", ```\x1b[31m\n'
RULE = "=" * 60


@pytest.fixture(scope="module")
def home(open_home):
    with open_home() as home:
        home.env["RECALLD_MODEL"] = "none"
        home.write("notes/alpha.md", ALPHA)
        home.write('notes/sub/a,"b" & c.md', AWKWARD)
        home.write("notes/ten.md", "".join(f"line {n}\n" for n in range(1, 11)))
        home.run("collection", "add", "notes")
        home.run("context", "add", "qmd://notes", "Mine")
        yield home


def printed(home, line):
    """Stdout, with every score's digits as N."""
    done = home.run(*line.split())
    assert done.stderr == ""
    return re.sub(r"[ \d]{3}(?=%)|\b[01]\.\d+", lambda m: re.sub(r"[ \d]", "N", m[0]), done.stdout)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "",
            f"qmd://notes/alpha.md:2 {ID}\nTitle: Alpha\nContext: Mine\nScore: NNN%\n\n{SNIPPET}\n",
        ),
        ("--files", f'{ID},N.NN,qmd://notes/alpha.md,"Mine"\n'),
        ("--files --full-path", 'N.NN,./notes/alpha.md,"Mine"\n'),
        (
            "--csv --full-path",
            f"docid,score,file,title,context,line,snippet\n"
            f',N.NNNN,./notes/alpha.md,Alpha,Mine,2,"{SNIPPET}"\n',
        ),
        (
            "--md --full --line-numbers",
            f"---\n# Alpha\n**file:** `qmd://notes/alpha.md`\n**docid:** `{ID}`\n"
            "**context:** Mine\n\n1: # Alpha\n2: The limiter runs daily.\n\n",
        ),
        (
            "--format XML",
            f'<results>\n<file docid="{ID}" name="qmd://notes/alpha.md" title="Alpha" '
            f'context="Mine">\n{SNIPPET}\n</file>\n\n</results>\n',
        ),
    ],
)
def test_search_formats(home, flags, expected):
    assert printed(home, f"search limiter {flags}") == expected


def test_search_json_starts_with_qmds_keys(home):
    (hit,) = home.search("limiter")
    assert list(hit.items())[:7] == [
        ("docid", ID),
        ("score", round(hit["score"], 2)),
        ("file", "qmd://notes/alpha.md"),
        ("line", 2),
        ("title", "Alpha"),
        ("context", "Mine"),
        ("snippet", SNIPPET),
    ]
    (whole,) = home.search("limiter", "--full", "--full-path", "--explain")
    assert whole["body"] == ALPHA and whole["explain"] and not {"docid", "snippet"} & set(whole)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "No results found.\n"),
        ("--min-score 0.5", "No results found above minimum score threshold.\n"),
        ("--json", "[]\n"),
        ("--csv", "docid,score,file,title,context,line,snippet\n"),
        ("--xml", "<results></results>\n"),
        ("--md", ""),
        ("--files", ""),
        ("--format vimgrep", ""),
    ],
)
def test_no_hits(home, flags, expected):
    assert printed(home, f"search zzzqqq {flags}") == expected


def test_no_cell_is_a_formula(open_home):
    titles = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "＝1+1", '=HYPERLINK("x","y")', "@@ -1"]
    with open_home() as home:
        for number, title in enumerate(titles):
            home.write(f"memory/{number}.md", f"---\ntitle: '{title}'\n---\nwalrus\n")
        home.write("memory/body.md", " \n=2+2 walrus\n")
        home.write("memory/a;=3+3.md", "# One;=4+4\n\nwalrus\n")
        home.run("context", "add", "qmd://memory", "=5+5")

        def cells(*args):
            printed = home.run(*args).stdout
            assert ";" not in re.sub(r'"[^"]*"', "", printed)
            return [cell for row in csv.reader(io.StringIO(printed)) for cell in row]

        search = ["search", "walrus", "--all"]
        assert {f"'{title}" for title in titles} <= set(cells(*search, "--csv"))
        read = ["multi-get", "memory/*.md", "--no-line-numbers"]
        for args in ([*search, "--full"], read):
            for shown in (cells(*args, "--csv"), cells(*args, "--files")):
                assert "'=5+5" in shown
                assert [cell for cell in shown if cell.lstrip().startswith(tuple("=+-@＝"))] == []


def test_xml_and_csv_are_well_formed(home):
    name, text = 'qmd://notes/sub/a,"b" & c.md', AWKWARD.replace("\x1b", "␛").rstrip()
    (file,) = ElementTree.fromstring(home.run("search", "walrus", "--xml").stdout)
    assert (file.get("name"), file.get("title")) == (name, '"R&D", it\'s') and text in file.text
    (row,) = csv.DictReader(io.StringIO(home.run("search", "walrus", "--csv").stdout))
    assert row["file"] == name and row["snippet"].endswith(text)
    (row,) = csv.reader(io.StringIO(home.run("search", "walrus", "--files").stdout))
    assert row[2:] == [name, "Mine"]
    read = ["multi-get", name, "--no-line-numbers"]
    (document,) = ElementTree.fromstring(home.run(*read, "--xml").stdout)
    assert document.findtext("body").rstrip() == text
    (row,) = csv.DictReader(io.StringIO(home.run(*read, "--csv").stdout))
    assert row["body"].rstrip() == text
    assert "\n````\n" in home.run(*read, "--md").stdout
    assert home.json(*read)[0]["body"] == AWKWARD


@pytest.mark.parametrize(
    "reference",
    [
        "qmd://notes/alpha.md",
        "notes/alpha.md",
        "alpha.md",
        "~/notes/alpha.md",
        "./notes/alpha.md",
        ID,
        ID[1:],
    ],
)
def test_get_by_any_name(home, reference):
    assert printed(home, f"get {reference}") == (
        f"qmd://notes/alpha.md  {ID}\nFolder Context: Mine\n---\n\n"
        "1: # Alpha\n2: The limiter runs daily.\n"
    )


@pytest.mark.parametrize(
    ("line", "lines"),
    [
        ("ten.md:3:2", "3: line 3\n4: line 4\n"),
        ("ten.md:10", "10: line 10\n11: \n"),
        ("ten.md:3:2 --from 5 -l 1", "5: line 5\n"),
        ("ten.md -l 1 --no-line-numbers", "line 1\n"),
    ],
)
def test_get_ranges(home, line, lines):
    assert printed(home, f"get {line}").partition("---\n\n")[2] == lines


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "al* -l 1",
            f"\n{RULE}\nFile: alpha.md  {ID}\n{RULE}\n\nFolder Context: Mine\n---\n\n"
            "1: # Alpha\n2: \n3: [... truncated 1 more lines]\n",
        ),
        (f"{ID} --files", f'{ID},qmd://notes/alpha.md,"Mine"\n'),
        ("al* --files --full-path --max-bytes 9", './notes/alpha.md,"Mine",[SKIPPED]\n'),
    ],
)
def test_multi_get(home, line, expected):
    assert printed(home, f"multi-get {line}") == expected


def test_a_list_with_misses_succeeds(home):
    done = home.run("multi-get", "alpha.md, nope.md", "--json")
    assert done.stderr == "File not found: nope.md\n"
    assert [list(row) for row in json.loads(done.stdout)] == [
        ["file", "docid", "title", "context", "body"]
    ]
    assert home.run("multi-get", "nope.md,nor.md", "--json").stdout == "[]\n"


def test_listings_and_status(home):
    assert (
        printed(home, "ls")
        == "Collections:\n\n  qmd://memory/  (0 files)\n  qmd://notes/  (3 files)\n"
    )
    assert re.fullmatch(
        r"31 B  \w{3} [ \d]\d \d\d:\d\d  qmd://notes/alpha.md\n", printed(home, "ls notes/al")
    )
    assert printed(home, "ls notes/x") == "No files found under qmd://notes/x\n"
    listing = (
        r"notes \(qmd://notes/\)\n  Pattern:  \*\*/\*\.md\n  Files:    3\n  Updated:  \d+[sm] ago\n"
    )
    assert re.search(listing, printed(home, "collection list"))
    assert "  Total:    3 files indexed\n" in printed(home, "status")
    assert "  Vectors:  0 embedded\n" in printed(home, "status")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["search", "x", "-c", "nope", "--json"], "Collection not found: nope\n"),
        (["search"], "Usage: recall search"),
        (["serch", "x"], "Unknown command: serch; did you mean `search`?"),
        (["search", "x", "-n", "many"], "takes a whole number"),
        (["search", "x", "--format", "yaml"], "--format takes one of"),
        (
            ["get", "notes/alpah.md"],
            "Document not found: notes/alpah.md\nSimilar files:\n  qmd://notes/alpha.md\n",
        ),
        (["multi-get", "nope*"], "No files matched pattern: nope*\n"),
        (["multi-get", "a," * 300], "at most 200 names"),
        (["query", "lex: a\nplain"], "Line 2 needs a prefix"),
        (["query", "lex: a\nvec:"], "must include text"),
        (["query", "intent: a\nINTENT: b\nlex: c"], "only one intent"),
        (["query", "intent: a"], "cannot stand alone"),
        (["query", "expand: a\nlex: b"], "cannot be mixed"),
        (["query", 'lex: "a'], "Unmatched double quote"),
        (["query", "hyde: boats -sails"], "not supported in hyde"),
    ],
)
def test_errors_exit_1_with_nothing_on_stdout(home, args, message):
    assert message in home.fails(*args)


def test_typed_lines(home):
    for query in (
        "LEX: limiter\n\nintent: schedules",
        "expand: limiter",
        "lex: limiter\r\nvec: limiter",
    ):
        assert [hit["docid"] for hit in home.json("query", query, "--no-rerank")] == [ID]


def test_free_text_stays_text_and_a_flags_value_never_joins_it(home):
    assert home.found("- limiter") == home.found("--", "limiter", "--json") == ["notes/alpha.md"]
    done = home.run("search", "limiter", "--unheard-of", "walrus", "--files")
    assert done.stderr == "Ignoring unknown option --unheard-of\n"
    assert done.stdout.count("\n") == 1 and "alpha" in done.stdout


def test_what_openclaw_probes(home):
    qmd = home.path / "qmd"
    qmd.symlink_to(RECALL)
    assert home.run("--version", program=qmd).stdout.startswith("qmd 2.8.3 (recalld ")
    assert "one or more collections" in home.run("--help", program=qmd).stdout
    assert home.run(program=qmd, check=False).returncode == 1
