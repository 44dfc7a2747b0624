import json
import os
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalld.base._core import chunk
from recalld.base.days import from_day_number

LONGEST_PASSAGE = 1800
MARKUP = [
    *("# h", "## 2026-01-02", "===", "---", "+++", "```", "~~~", "> ", "- ", "1. ", "    ", "\t"),
    *("| a | b |", "|---|---|", "**Ann**: hi", "title: x", "<div>", "[a]: b", "日本語。", "\u2028"),
    *("\n", "\n", "\n\n", "word " * 70, "x" * 1900),
]


def check(text):
    """Every non-blank line is in a passage, in order, and each span matches the text."""
    lines = text.split("\n")
    passages = chunk(text).passages
    for passage in passages:
        spanned = "\n".join(lines[passage.start_line - 1 : passage.end_line])
        assert len(passage.text.encode()) <= LONGEST_PASSAGE or not passage.text.strip("\n")
        assert passage.text.count("\n") == passage.end_line - passage.start_line
        has_long_line = any(len(line.encode()) >= LONGEST_PASSAGE for line in spanned.split("\n"))
        assert passage.text in spanned if has_long_line else passage.text == spanned
    assert "".join("".join(p.text for p in passages).split()) == "".join(text.split())


def spans(text):
    return [(p.start_line, p.end_line, p.heading) for p in chunk(text).passages]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=5), max_size=60).map("".join))
def test_passages_cover_any_text_exactly(text):
    check(text.replace("\r", ""))


@pytest.mark.skipif(
    "COMMONMARK_EXAMPLES" not in os.environ, reason="needs the specification's JSON"
)
def test_the_examples_of_the_commonmark_specification():
    examples = json.loads(Path(os.environ["COMMONMARK_EXAMPLES"]).read_bytes())
    texts = [each["markdown"] if isinstance(each, dict) else each for each in examples]
    assert texts
    for text in (*texts, "\n".join(texts)):
        check(text)


def test_both_kinds_of_heading_make_the_path():
    text = "Top\n===\n\none\n\nSub\n---\n\ntwo\n\n### Deep `x`\nthree\n\n# Next\nfour\n"
    assert spans(text) == [
        (1, 4, "Top"),
        (6, 9, "Top > Sub"),
        (11, 12, "Top > Sub > Deep x"),
        (14, 15, "Next"),
    ]


def test_a_fence_is_whole_and_holds_no_headings():
    code = "".join(f"# comment {n} of the script\n\n" for n in range(40))
    assert spans(f"```sh\n{code}```\n") == [(1, 82, "")]


@pytest.mark.parametrize(
    ("head", "item", "opening"),
    [
        ("", "- item {}\n  goes on for a while in a second line\n", "- item"),
        ("", "**Ann**: turn {}\nand a second line of the same turn\n", "**Ann**"),
        ("| a | b |\n|---|---|\n", "| row {} | some words in a cell |\n", "| "),
    ],
)
def test_lists_turns_and_tables_break_between_their_items(head, item, opening):
    passages = chunk(head + "".join(map(item.format, range(200)))).passages
    assert len(passages) > 5 and all(p.text.startswith(opening) for p in passages)


def test_frontmatter_gives_title_date_and_tags():
    note = chunk(
        '---\nTitle: "A: b"\ndate: 3 March 2026\ntags:\n  - One\n  - "#two"\n---\n# H\ntext'
    )
    assert (note.title, str(from_day_number(note.day)), note.tags) == (
        "A: b",
        "2026-03-03",
        ["one", "two"],
    )
    assert [(p.start_line, p.is_frontmatter) for p in note.passages] == [(1, True), (8, False)]


def test_an_edit_changes_only_the_passages_around_it():
    rng = random.Random(7)
    lines = [f"- {n} " + "word " * rng.randint(3, 30) for n in range(2000)]
    before = {p.text for p in chunk("\n".join(lines)).passages}
    for at in (*rng.sample(range(2000), 40), 0, 2000):
        edited = "\n".join([*lines[:at], "- a line that is new", *lines[at:]])
        assert 1 <= len({p.text for p in chunk(edited).passages} - before) <= 4
