"""The links, tags and aliases that the core reads in a note."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.base import _core
from recalld.base.errors import NotFound
from recalld.text.sections import find_section


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("#a, **#B** and #c/d_e.\n- #todo-later\n> #quoted", "a b c/d_e quoted todo-later"),
        ("# Plan #draft\n\n#café #日本 #हिन्दी #✅ #y1984", "café draft y1984 हिन्दी ✅ 日本"),
        ("Issue #12, C# and \\#x, a.html#top, [[#Heading]], [a #b](c), #!/bin/sh, &#35;y", ""),
        ("`#code`\n\n```\n#fenced\n```\n\n    #indented\n\n<!-- #comment -->", ""),
    ],
)
def test_inline_tags(text, tags):
    assert _core.chunk(text).inline_tags == tags.split()


@pytest.mark.parametrize(
    "header",
    [
        "aliases: [A b, C]",
        "Aliases:\n  - A b\n  - 'C'",
        "alias: A b, C",
        "x: a: b\naliases:\n- A b\n- C",
    ],
)
def test_aliases_in_each_spelling(header):
    assert _core.chunk(f"---\n{header}\n---\nText.").aliases[-2:] == ["A b", "C"]


def test_any_text_has_links_on_its_own_lines_and_sections_within_it():
    pieces = [
        "[[",
        "]]",
        "[",
        "](",
        ")",
        "|",
        "#",
        "# ",
        "^a",
        "a",
        "é",
        "%",
        "\n",
        "---\n",
        "`",
        "!",
    ]

    @given(st.lists(st.sampled_from(pieces), max_size=40).map("".join))
    def check(text):
        lines = text.split("\n")
        for link in _core.links(text):
            assert "[" in lines[link.line - 1] and (link.target or link.section)
        for section in ("a", "^a", "a#é", "#"):
            with suppress(NotFound):
                found = find_section(text, section)
                assert 0 <= found.start < found.stop <= len(lines)

    check()


def test_a_footnote_is_no_link():
    text = "It held,[^1] as [planned].\n\n[^1]: Mostly\n\n[planned]: plan.md\n"
    assert [link.target for link in _core.links(text)] == ["plan.md"]
