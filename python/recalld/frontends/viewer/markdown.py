"""A note as HTML. Notes are untrusted: nothing in one runs, and nothing in one is fetched."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from recalld.base._core import Query
from recalld.frontends.viewer.excerpts import marked, plain, without_table

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_WIKILINK = re.compile(r"!?\[\[([^\[\]|\n]{1,300}?)(?:\\?\|([^\[\]\n]{1,300}))?\]\]")
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|bmp)(?:#|$)", re.IGNORECASE)
_TASK = re.compile(r"\[([ xX])\] ")
_CALLOUT = re.compile(r"\[!([\w-]{1,30})\][+-]? ?")
_BLOCKS = ("paragraph_open", "heading_open", "tr_open", "fence", "code_block")
_DIRECTED = ("paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open", "td_open")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


class Passage(NamedTuple):
    """The lines to point out, and the query whose words to mark in them."""

    first: int
    last: int
    query: Query | None = None


class Renderer:
    def __init__(self, url: Callable[..., str]) -> None:
        self._url = url
        options = {"html": True, "breaks": True, "linkify": True}
        self._parser = parser = MarkdownIt("js-default", options, renderer_cls=_Html)
        parser.disable("html_block")
        parser.block.ruler.at("reference", _link_definition)
        parser.inline.ruler.before("link", "wikilink", _wikilink)
        assert parser.linkify
        parser.linkify.set({"fuzzy_link": False})  # `notes.md` is no site in Moldova.
        parser.validateLink = _is_allowed  # type: ignore[method-assign]

    def inline(self, text: str, file: str) -> Markup:
        """A fact, or another short text that stands in a line."""
        tokens = self._parser.parseInline(without_table(text))
        self._adapt_inline(tokens[0], file, None)
        return self._html(tokens)

    def blocks(
        self,
        text: str,
        file: str,
        line: int = 1,
        passage: Passage | None = None,
        *,
        below: int = 1,
        title: str | None = None,
    ) -> Markup:
        """`text` starts at `line`. Its headings rank `below` that level; `title` isn't repeated."""
        tokens = self._parser.parse(text)
        if tokens and tokens[0].tag == "h1" and plain(tokens[1].content) == plain(title or ""):
            del tokens[:3]
        top = min((int(t.tag[1]) for t in tokens if t.type == "heading_open"), default=1)
        query: Query | None = None
        is_mixed = _RIGHT_TO_LEFT.search(text) is not None
        for number, token in enumerate(tokens):
            if token.type.startswith("heading_"):
                token.tag = f"h{min(int(token.tag[1]) - top + below + 1, 6)}"
            elif token.type == "inline":
                self._adapt_inline(token, file, query)
            elif alignment := token.attrs.pop("style", None):  # The page's policy allows no style.
                token.attrSet("class", str(alignment).removeprefix("text-align:"))
            if token.type in _DIRECTED and is_mixed:
                token.attrSet("dir", "auto")
            if token.type in _BLOCKS and token.map:
                first, last = line + token.map[0], line + token.map[1] - 1
                # A tight list's paragraphs have no element.
                is_bare = token.hidden and tokens[number - 1].type == "list_item_open"
                shown = tokens[number - 1] if is_bare else token
                shown.attrSet("data-line", first)
                if token.type == "heading_open":
                    shown.attrSet("id", f"line-{first}")
                query = None
                if passage and first <= passage.last and last >= passage.first:
                    shown.attrSet("class", "passage")
                    query = token.meta["query"] = passage.query
        return self._html(tokens)

    def _html(self, tokens: list[Token]) -> Markup:
        return Markup(self._parser.renderer.render(tokens, self._parser.options, {}))

    def _adapt_inline(self, inline: Token, file: str, query: Query | None) -> None:
        for number, token in enumerate(inline.children or ()):
            token.meta["query"], token.meta["is_first"] = query, number == 0
            if token.type != "link_open":
                continue
            target = str(token.attrs["href"])
            if _WEB.match(target):
                token.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
            else:
                to, _, section = (unquote(part).strip() for part in target.partition("#"))
                token.attrs["href"] = self._url("/read/link", file=file, to=to, section=section)


def _is_allowed(url: str) -> bool:
    return bool(
        _WEB.match(url) or url.startswith(("qmd://", "data:image/")) or not _SCHEME.match(url)
    )


def _link_definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A footnote such as `[^1]: Ibid.` looks like one, but is text."""
    is_footnote = state.src.startswith("[^", state.bMarks[start] + state.tShift[start])
    return not is_footnote and reference(state, start, end, silent)


def _wikilink(state: StateInline, silent: bool) -> bool:
    found = _WIKILINK.match(state.src, state.pos, state.posMax)
    if found is None or state.linkLevel:
        return False
    if not silent and found[0][0] == "!" and _PICTURE.search(found[1]):
        state.push("image", "img", 0).attrs = {"src": found[1]}
    elif not silent:
        state.push("link_open", "a", 1).attrs = {"href": quote(found[1], safe="#")}
        state.push("text", "", 0).content = found[2] or found[1].lstrip("#").replace("#", " › ")
        state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


class _Html(RendererHTML):
    """Each method is the rule for the tokens of its name."""

    def text(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token, sign = tokens[idx], ""
        content = token.content
        if token.meta.get("is_first") and (task := _TASK.match(content)):
            state = "open" if task[1] == " " else "done"
            sign = f'<span class="task {state}" role="img" aria-label="{state}"></span>'
            content = content[task.end() :]
        elif token.meta.get("is_first") and (callout := _CALLOUT.match(content)):
            sign = f'<span class="badge">{callout[1].capitalize()}</span> '
            content = content[callout.end() :]
        return sign + str(marked(content, token.meta.get("query")))

    def code_inline(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f"<code>{marked(tokens[idx].content, tokens[idx].meta.get('query'))}</code>"

    def html_inline(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f'<span class="markup">{escape(tokens[idx].content)}</span>'

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        source = str(token.attrs["src"])
        name = token.content or ("embedded" if source.startswith("data:") else source)
        return f'<span class="image">Image: {escape(name)}</span>'

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        code = marked(token.content, token.meta.get("query"))
        return f"<pre{self.renderAttrs(token)}><code>{code}</code></pre>\n"

    code_block = fence

    def table_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return '<div class="scrolls" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</table></div>\n"
