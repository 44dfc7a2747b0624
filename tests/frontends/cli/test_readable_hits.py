"""Hits for a person at a terminal, and in brief for an agent."""

import re

import pytest

from mcp_client import stdio_session
from recalld.text.tokens import estimate_tokens
from wire import exchange

FILLER = "The shelves were swept and the floor was washed. " * 7
KILN = (
    f"# Kiln\n\n## Firing\n\n{FILLER}\nWe fired the **celadon** [[Cups|bowls]].\x1b[2J {FILLER}\n"
)


@pytest.fixture(scope="module")
def home(open_home):
    with open_home() as home:
        home.env["RECALLD_MODEL"] = "none"
        home.write("memory/2026-03-04 kiln.md", KILN)
        home.write("memory/2026-03-05.md", "## Оплата\n\n" + "Мы купили новую машину. " * 20)
        home.write("groups/family/a.md", "otter")
        home.run("groups", "add", "groups")
        yield home


def on_terminal(home, *args, **env):
    request = {"op": "run", "args": args, "stdout_tty": True, "env": env}
    return "".join(text for kind, text in exchange(home.instance().socket, request) if kind == "O")


def test_a_terminal_gets_the_date_the_headings_and_marked_words(home):
    shown = on_terminal(home, "search", "firing celadon")
    assert re.findall(r"\x1b\[1;33m(\w+)", shown) == ["Firing", "Firing", "fired", "celadon"]
    assert "\x1b[2J" not in shown
    lines = on_terminal(home, "search", "firing celadon", NO_COLOR="1").split("\n")
    assert lines[1] == "Kiln > Firing" and lines[2].endswith("%   Date: 2026-03-04")
    assert lines[9].startswith("6  We fired the **celadon** [[Cups|bowls]].␛[2J")


def test_a_compact_hit_is_short_and_leads_to_its_passage(home):
    head, excerpt = home.run("search", "--compact", "celadon bowls").stdout.splitlines()
    reference, _, date, place = head.split(" | ")
    assert (date, place) == ("2026-03-04", "Kiln > Firing")
    assert excerpt.startswith("  …We fired the celadon bowls.") and excerpt.endswith("…")
    assert home.json("get", reference)["text"] == KILN.rstrip("\n")
    for query in ("celadon", "машина"):
        assert 45 <= estimate_tokens(home.run("search", "--format", "compact", query).stdout) <= 61


def test_mcp_has_the_compact_form(home):
    with stdio_session(home) as session:
        result = session.call("query", query="celadon bowls", compact=True, rerank=False)
    assert result.structured_content is None
    (text,) = (each.text for each in result.content if " | " in each.text)
    assert text.startswith("memory/2026-03-04 kiln.md:1:6 | ") and "…We fired the celadon" in text


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("memroy", "memory"), ("MEM", "memory"), ("family", "group-family"), ("group-xyz", None)],
)
def test_a_wrong_collection_suggests_the_near_one(home, typed, hint):
    suggestion = f"Did you mean {hint}?\n" if hint else ""
    assert home.fails("search", "a", "-c", typed) == f"Collection not found: {typed}\n{suggestion}"


def test_only_a_readable_collection_is_suggested(home):
    assert "mean" not in home.fails("search", "a", "-c", "memroy", "--group", "family")
