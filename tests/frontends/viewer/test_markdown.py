"""Whatever a note holds, its HTML has only our own elements, attributes and addresses."""

from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.frontends.viewer.excerpts import marked, plain
from recalld.frontends.viewer.markdown import Passage, Renderer

RENDERER = Renderer(lambda view, **fields: f"{view}?{urlencode(fields)}")
ELEMENTS = {
    *("p", "br", "hr", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "blockquote", "pre", "code"),
    *("a", "em", "strong", "s", "mark", "span", "div", "table", "thead", "tbody", "tr", "th", "td"),
}
ATTRIBUTES = {
    *("class", "id", "data-line", "href", "title", "rel", "target", "start"),
    *("role", "aria-label", "tabindex"),
}
PIECES = [
    *("<script>", "</script>", "<img src=x onerror=a()>", "<!--", "-->", "<b ", '"', "'", ">", "&"),
    *("[a](", "![a](", ")", "[[", "]]", "|", "[a]: ", "[a]", "<", "javascript:a()", "JaVa&#115;"),
    *(
        "cript:a",
        "data:text/html,a",
        "data:image/png;base64,AA",
        "//a.example",
        "https://a.example",
    ),
    *("\n", "\n\n", "```", "`", "# ", "- [ ] ", "> [!a] ", "\n|:-:|\n", "**", " ", "\\", "word"),
]


class Checker(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in ELEMENTS and dict(attributes).keys() <= ATTRIBUTES
        assert dict(attributes).get("href", "http").startswith(("/read/link?", "http", "mailto:"))


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_nothing_in_a_note_becomes_active(text):
    passage = Passage(1, 99, ["word", "script", "<", "amp"])
    Checker().feed(RENDERER.blocks(text, "qmd://a/b.md", 1, passage))
    Checker().feed(RENDERER.inline(text, "qmd://a/b.md"))
    Checker().feed(marked(plain(text), passage.words))


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("see notes.md", "see notes.md"),
        ("see https://a.example/x.", '<a href="https://a.example/x" rel="noopener noreferrer"'),
        ("[[Kiln#Firing|the kiln]]", ">the kiln</a>"),
        ("`[[Kiln]]`", "<code>[[Kiln]]</code>"),
        ("[run](javascript:a())", "[run](javascript:a())"),
        ("![A cat](https://a.example/cat.png)", "Image: A cat"),
        ("![[cat.png|300]]", "Image: cat.png"),
        ("- [x] Paid", 'aria-label="done"></span>Paid'),
    ],
)
def test_what_people_write_is_shown(text, html):
    assert html in RENDERER.blocks(text, "qmd://a/b.md")


def test_only_whole_words_are_marked_where_a_script_has_spaces():
    assert marked("cat <cats> 黑猫警长", ["cat", "猫"]) == (
        "<mark>cat</mark> &lt;cats&gt; 黑<mark>猫</mark>警长"
    )
