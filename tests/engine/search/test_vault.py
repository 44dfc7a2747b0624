"""Notes by name, links between them, and tags."""

import pytest

from recalld import InvalidRequest, NotFound

KILN = """\
---
aliases: [The oven, "Studio/Furnace"]
up: "[[Studio]]"
---
Bought in May. ^bought

## Firing

Cone 6, as [[Glazes#Celadon|the celadon]] needs.

### Cooling

- Wait a day ^wait
- Then open it

## Repairs: what's left

See [the log](../logs/Firing%20log.md#may), [[Nowhere]], [[#Firing]] and ![[kiln.png]].
`[[In code]]` and <https://example.com/Studio.md> are no links to notes.
"""
FILES = {
    "pottery/Kiln notes.md": KILN,
    "pottery/Glazes.md": "| Glaze | Kiln |\n|---|---|\n| Celadon | [[kiln NOTES\\|ours]] |\n",
    "paint/Glazes.md": "Thin layers of oil. #paint/oil\n",
    "paint/Todo.md": "Mix [[Glazes]], and dry them in [[The oven]].\n",
    "logs/Firing log.md": "# Firings of 2026\n\nUsed [it][k]. #Pottery/kiln\n\n"
    "[k]: <../pottery/Kiln notes.md>\n",
    "Studio.md": "## Rent\n\nDue monthly.\n\n```\n[[Kiln notes]] #paint\n```\n",
    "C# notes.md": "Records are classes.\n",
}


@pytest.fixture(scope="module")
def vault(open_home):
    with open_home() as home:
        for name, text in FILES.items():
            home.write(f"memory/{name}", text)
        yield home


@pytest.fixture(scope="module")
def client(vault):
    return vault.client()


def short(uri):
    return uri and uri.removeprefix("qmd://memory/")


@pytest.mark.parametrize(
    ("ref", "file"),
    [
        ("Kiln notes", "pottery/Kiln notes.md"),
        ("[[kiln notes|label]]", "pottery/Kiln notes.md"),
        ("the OVEN", "pottery/Kiln notes.md"),
        ("Studio/Furnace", "pottery/Kiln notes.md"),
        ("Firings of 2026", "logs/Firing log.md"),
        ("paint/Glazes", "paint/Glazes.md"),
        ("C# notes", "C# notes.md"),
    ],
)
def test_get_takes_a_name_an_alias_or_a_title(client, ref, file):
    document = client.get(ref)
    assert (short(document.file), document.text) == (file, FILES[file])


@pytest.mark.parametrize(
    ("ref", "first", "last"),
    [
        ("[[Kiln notes#Firing]]", 7, 14),
        ("![[Kiln notes#firing#Cooling|label]]", 11, 14),
        ("qmd://memory/pottery/Kiln notes.md#repairs-whats-left", 16, 19),
        ("Kiln notes#^bought", 5, 5),
        ("[[The oven#^wait]]", 13, 13),
        ("Kiln notes:7:2", 7, 8),
    ],
)
def test_get_takes_a_heading_or_a_block(client, ref, first, last):
    document = client.get(ref)
    assert document.start_line == first
    assert document.text.split("\n") == KILN.split("\n")[first - 1 : last]


def test_a_miss_says_what_there_is(client):
    with pytest.raises(InvalidRequest, match=r"(?s)2 notes.*paint/Glazes.md.*pottery/Glazes.md"):
        client.get("Glazes")
    with pytest.raises(NotFound, match=r"(?s)Heading not found: Fring\nIts headings:\n  Firing"):
        client.get("[[Kiln notes#Fring]]")
    with pytest.raises(NotFound, match=r"(?s)Similar files.*Kiln notes.md"):
        client.get("[[Kiln nodes]]")


def test_links_out_and_back(client):
    found = client.links("Kiln notes")
    assert [
        (each.target, each.section, short(each.file), each.line) for each in found.outgoing
    ] == [
        ("Studio", None, "Studio.md", 3),
        ("Glazes", "Celadon", "pottery/Glazes.md", 9),
        ("../logs/Firing log.md", "may", "logs/Firing log.md", 18),
        ("Nowhere", None, None, 18),
        ("", "Firing", "pottery/Kiln notes.md", 18),
    ]
    assert [(short(each.file), each.line) for each in found.incoming] == [
        ("logs/Firing log.md", 3),
        ("paint/Todo.md", 1),
        ("pottery/Glazes.md", 3),
    ]


def test_a_link_means_the_nearest_namesake(vault):
    assert vault.run("links", "paint/Glazes").stdout == (
        "qmd://memory/paint/Glazes.md\n\nLinks to (0):\n\nLinked from (1):\n"
        "  qmd://memory/paint/Todo.md:1\n    Mix [[Glazes]], and dry them in [[The oven]].\n"
    )
    assert "\n  Nowhere  (no such note)\n" in vault.run("links", "Kiln", "notes").stdout


def test_links_follow_the_disk(vault, client):
    note = vault.write("memory/Nowhere.md", "Back to [[Studio]].")
    assert [short(each.file) for each in client.links("Nowhere").incoming] == [
        "pottery/Kiln notes.md"
    ]
    assert len(client.links("Studio").incoming) == 2
    note.unlink()
    assert len(client.links("Studio").incoming) == 1


def test_inline_tags_filter_with_their_parents(client):
    def tagged(tag):
        return [short(hit.file) for hit in client.search("oil used monthly", tags=tag).hits]

    assert tagged("paint") == tagged("#paint/oil") == ["paint/Glazes.md"]
    assert tagged("pottery/KILN") == ["logs/Firing log.md"]
    assert tagged("oil") == []


@pytest.mark.parametrize("command", ["search", "query"])
def test_a_name_or_an_alias_finds_its_note_first(notes, command):
    files = {
        "a/Tide-tables.md": "Low water is at six.",
        "b.md": "---\naliases: [Tide tables, How to moor]\n---\nUse two lines.",
        "c.md": "# Tide tables\n\nOrder next year's.",
        "d.md": "## Tide tables, how to moor\n\nTide tables show how to moor by the tide.",
    }
    memory = notes(files)
    assert memory.names("tide tables", command=command) == list(files)
    first = memory.hits("How to moor?", command=command)[0]
    assert (first["name"], first["start_line"]) == ("b.md", 4)


def test_only_a_first_level_heading_is_a_title(client):
    assert [client.get(name).title for name in ("Studio", "Firing log")] == [
        "Studio",
        "Firings of 2026",
    ]
