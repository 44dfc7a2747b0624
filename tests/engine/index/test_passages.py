"""What a passage takes from the text around it: headings, a table's header, who speaks."""

import pytest

from recalld.base._core import chunk
from recalld.base.days import iso_day


def replies(text):
    return [passage.text for passage in chunk(text).passages if passage.is_assistants]


@pytest.mark.parametrize("between", ["", "---\n", "<!-- to do -->\n", "## Empty\n"])
def test_a_heading_without_text_opens_the_next_passage(between):
    (passage,) = chunk(f"# Log\n\n## Kiln\n\n{between}\n## Glaze\n\nIt ran.\n\n## Later\n").passages
    assert (passage.start_line, passage.heading, passage.is_bare) == (1, "Log > Glaze", False)


def test_a_note_that_is_only_headings_is_marked():
    assert [p.is_bare for p in chunk("# Kiln\n\n---\n\n## Firing\n").passages] == [True]


def test_each_later_slice_of_a_table_has_its_header():
    rows = "".join(f"| host{n} | a fairly long description of it |\n" for n in range(60))
    after = "\n## Notes\n\nNothing more."
    first, *slices, last = chunk(f"| Host | Role |\n|---|---|\n{rows}{after}").passages
    assert {passage.table_header for passage in slices} == {"| Host | Role |"}
    assert first.table_header is last.table_header is None


@pytest.mark.parametrize(
    ("user", "assistant"),
    [
        ("## User\n\n", "## Assistant\n\n"),
        ("## User (10:02)\n\n", "## Assistant (10:03)\n\n"),
        ("### You said:\n", "### ChatGPT said:\n"),
        ("Human: ", "Assistant: "),
        ("user: ", "assistant: "),
        ("**User**: ", "**Andy**: "),
        ("**Ken**: ", "**Claude**: "),
        ("[10:02] **Me:** ", "[10:03] **Claude:** "),
    ],
)
def test_an_assistants_turn_is_known_in_each_form(user, assistant):
    turn = f"{user}My kiln is cracked.\n\n{assistant}Try some kiln cement.\n\n"
    found = replies(turn * 3)
    assert len(found) == 3 and all("cement" in text and "cracked" not in text for text in found)


def test_a_reply_goes_on_under_its_own_headings():
    turn = "## User\n\nHow do I fire it?\n\n## Assistant\n\nSo:\n\n# Steps\n\nHeat it slowly.\n\n"
    opening = "## User\n\nHello.\n\n## Assistant\n\nHello to you.\n\n"
    assert sum("slowly" in text for text in replies(opening + turn * 2)) == 2


@pytest.mark.parametrize(
    "text",
    [
        "**Decision**: We fire on Monday.\n\n**Reason**: The clay is dry by then.\n",
        "**User**: Ken\n**Agent**: Alfred\n**Model**: the small one\n",
        "## User guide\n\nPlug it in.\n\n## Model\n\nIt is the large kiln.\n",
        "## User\n\nKen, a potter.\n\n## Agent\n\nAlfred, who helps.\n",
        "```\nHuman: Is it hot?\nAssistant: Yes, it is.\n```\n",
    ],
)
def test_the_fields_of_a_note_are_no_turns(text):
    assert replies(text) == []


def test_a_heading_without_a_year_takes_it_from_the_headings_before():
    text = "## 2025-12-28\n\nBought clay.\n\n## Firing (Jan 3)\n\nIt cracked.\n"
    assert [iso_day(p.day) for p in chunk(text).passages] == ["2025-12-28", "2026-01-03"]


@pytest.mark.parametrize(
    ("other", "day"), [("23/01/2026", "2026-02-08"), ("07/31/2026", "2026-08-02")]
)
def test_a_notes_other_headings_settle_day_and_month(other, day):
    first, _ = chunk(f"## 08/02/2026\n\nFired.\n\n## {other}\n\nGlazed.\n").passages
    assert iso_day(first.day) == day
