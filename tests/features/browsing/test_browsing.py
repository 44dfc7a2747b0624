import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalld.features.browsing.pages import LONGEST_LINE, PAGE_CHARACTERS
from recalld.protocol.browsing import (
    GetPage,
    GetStamp,
    ListRecent,
)

NOTE = "---\ntags: [clay]\n---\n# Kiln\n\n## Firing\n\n- Cône six, slowly.\n"
BLOCKS = {
    "heading": "\n## A heading\n\n",
    "items": "- An item of a list.\n" * 900,
    "prose": "\n" + "A line of a paragraph.\n" * 800,
    "code": "\n```\n" + "# a line of code\n" * 4500 + "```\n",
}


@pytest.fixture(scope="module")
def home(open_home):
    with open_home() as opened:
        opened.env["RECALLD_MODEL"] = "none"
        opened.memory.mkdir()
        yield opened


@pytest.fixture(scope="module")
def call(home):
    return home.client().call


@settings(max_examples=12)
@given(st.lists(st.sampled_from(list(BLOCKS)), min_size=3, max_size=9))
def test_the_pages_hold_each_line_once_under_its_number(home, call, blocks):
    lines = ["Start", *"".join(BLOCKS[name] for name in blocks).split("\n")]
    home.write("memory/long.md", "\n".join(lines))
    shown = []
    for number, start in enumerate(call(GetPage("memory/long.md")).starts, 1):
        page = call(GetPage("memory/long.md", start))
        (section,) = page.sections
        assert page.number == number and len(section.text) <= 2 * PAGE_CHARACTERS + 100
        own = section.text.split("\n")
        if lines[start - 1] == "# a line of code":
            assert own[0] == "```"
        shown += own[start - section.line :]
    assert shown == lines


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_another_encoding_and_line_end_give_the_same_page(home, call, encoding):
    home.write("memory/clean.md", NOTE)
    home.write("memory/other.md", NOTE.replace("\n", "\r\n").encode(encoding))
    clean, other = call(GetPage("memory/clean.md")), call(GetPage("memory/other.md"))
    assert "Cône six" in clean.sections[0].text and clean.headings[1].line == 6
    for name in ("sections", "headings", "fields", "title"):
        assert getattr(clean, name) == getattr(other, name)


def test_a_very_long_line_is_clipped_and_named(home, call):
    home.write("memory/wide.md", "One\n" + "word " * LONGEST_LINE)
    page = call(GetPage("memory/wide.md", 2))
    assert page.clipped_lines == [2] and len(page.sections[0].text) < LONGEST_LINE + 10


def test_the_stamp_follows_saves_and_removal(home, call):
    file = home.write("memory/stamped.md", "One")
    page = call(GetPage("memory/stamped.md"))
    assert call(GetStamp(page.file)).stamp == page.stamp
    file.write_text("Three")
    saved = call(GetStamp(page.file)).stamp
    file.unlink()
    assert len({page.stamp, saved, call(GetStamp(page.file)).stamp}) == 3


def test_the_last_save_is_listed_first(home, call):
    for name, year in (("newer", 61), ("newest", 62), ("new", 60)):
        os.utime(home.write(f"memory/recent/{name}.md", name), (year * 4e7,) * 2)
    assert [file.title for file in call(ListRecent(offset=1, limit=2)).files] == ["newer", "new"]
