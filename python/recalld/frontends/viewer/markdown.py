"""A note as HTML. Notes are untrusted: nothing in one runs, and only local pictures load."""

import re
from collections.abc import Callable, Container, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.footnote import footnote_plugin
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from recalld.base._core import Query
from recalld.frontends.viewer.excerpts import marked, plain, without_table
from recalld.protocol.browsing import PICTURE_TYPES

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_WIKILINK = re.compile(r"!?\[\[([^\[\]|\n]{1,300}?)(?:\\?\|([^\[\]\n]{1,300}))?\]\]")
_PICTURE = re.compile(rf"\.(?:{'|'.join(PICTURE_TYPES)})(?:#|$)", re.IGNORECASE)
_SIZE = re.compile(r"(?:^|\|)(\d{1,4})(?:x\d{1,4})?$")
_COMMENT = re.compile(r"<!--(.{0,5000}?)-->|%%(.{0,5000}?)%%", re.DOTALL)
_HIGHLIGHT = re.compile(r"(?<![=\w])==(?=[^\s=])([^\n]{1,1000}?)(?<=[^\s=])==(?!=)")
_TASK = re.compile(r"\[([ xX]?)\](?: |$)")
_CALLOUT = re.compile(r"\[!([\w-]{1,30})\][+-]? ?")
_BLOCKS = ("paragraph_open", "heading_open", "tr_open", "fence", "code_block")
_DIRECTED = ("paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open", "td_open")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")

LONGEST_COLOURED = 20_000
"""Characters. Colouring is slow, and more would hold up the page."""

_KINDS: dict[str, tuple[Container[object], ...]] = {
    "remark": (Comment,),
    "keyword": (Keyword, Name.Tag, Generic.Deleted),
    "string": (String, Generic.Inserted),
    "value": (Number, Name.Function, Name.Class, Name.Builtin),
}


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
        parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
        parser.add_render_rule("footnote_ref", _footnote_ref)
        parser.block.ruler.before("fence", "comment", _comment_block, {"alt": ["paragraph"]})
        parser.inline.ruler.before("html_inline", "comment", _comment)
        parser.inline.ruler.before("link", "highlight", _highlight)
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
                if token.tag == "code":
                    token.meta |= {"line": first + (token.type == "fence"), "passage": passage}
                elif passage and first <= passage.last and last >= passage.first:
                    shown.attrSet("class", "passage")
                    query = passage.query
        return self._html(tokens)

    def _html(self, tokens: list[Token]) -> Markup:
        return Markup(self._parser.renderer.render(tokens, self._parser.options, {}))

    def _adapt_inline(self, inline: Token, file: str, query: Query | None) -> None:
        for number, token in enumerate(inline.children or ()):
            token.meta["query"], token.meta["is_first"] = query, number == 0
            if token.type == "image":
                name = unquote(str(token.attrs["src"])).partition("#")[0]
                if _PICTURE.search(name) and not _SCHEME.match(name) and name[0] not in "/\\":
                    token.meta["address"] = self._url("/read/picture", file=file, name=name)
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


def _comment_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One that has lines of its own, and may hold blank ones."""
    begin = state.bMarks[start] + state.tShift[start]
    found = None if state.is_code_block(start) else _COMMENT.match(state.src, begin)
    last = start + found[0].count("\n") if found else end
    if found is None or last >= end or state.src[found.end() : state.eMarks[last]].strip():
        return False
    if not silent:
        state.push("comment", "", 0).content = found[1] or found[2] or ""
        state.line = last + 1
    return True


def _comment(state: StateInline, silent: bool) -> bool:
    found = _COMMENT.match(state.src, state.pos, state.posMax)
    if found and not silent:
        state.push("comment", "", 0).content = found[1] or found[2] or ""
    state.pos = found.end() if found else state.pos
    return found is not None


def _highlight(state: StateInline, silent: bool) -> bool:
    found = _HIGHLIGHT.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        state.push("highlight_open", "mark", 1).attrs = {"class": "written"}
        limit, (state.pos, state.posMax) = state.posMax, found.span(1)
        state.md.inline.tokenize(state)
        state.posMax = limit
        state.push("highlight_close", "mark", -1)
    state.pos = found.end()
    return True


def _wikilink(state: StateInline, silent: bool) -> bool:
    found = _WIKILINK.match(state.src, state.pos, state.posMax)
    if found is None or state.linkLevel:
        return False
    if not silent and found[0][0] == "!" and _PICTURE.search(found[1]):
        picture = state.push("image", "img", 0)
        picture.attrs, picture.content = {"src": quote(found[1], safe="/#")}, found[2] or ""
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
            state = "done" if task[1].strip() else "open"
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
        source, size = unquote(str(token.attrs["src"])), _SIZE.search(token.content)
        name = _SIZE.sub("", token.content) or ("embedded" if source[:5] == "data:" else source)
        if address := token.meta.get("address"):
            width = f' width="{size[1]}"' if size else ""
            return f'<img src="{escape(address)}" alt="{escape(name)}"{width}>'
        return f'<span class="image">Image: {escape(name)}</span>'

    def comment(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """An agent reads it, so it is not hidden without a trace."""
        return f'<span class="comment" title="{escape(tokens[idx].content.strip())}"></span>'

    def footnote_reference_open(
        self, tokens: Sequence[Token], idx: int, options: Any, env: Any
    ) -> str:
        label = escape(tokens[idx].meta["label"])
        return f'<div class="footnote" id="footnote-{label}"><sup>{label}</sup>'

    def footnote_reference_close(
        self, tokens: Sequence[Token], idx: int, options: Any, env: Any
    ) -> str:
        return "</div>\n"

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token, lines = tokens[idx], []
        first, last, query = token.meta["passage"] or Passage(0, 0)
        start = token.meta["line"]
        for number, pieces in enumerate(coloured_lines(token.content, token.info), start):
            if first <= number <= last:
                html = _coloured(pieces, query)
                lines.append(f'<span class="passage" data-line="{number}">{html}</span>')
            else:
                lines.append(_coloured(pieces, None))
        code = "\n".join(lines)
        return f"<pre{self.renderAttrs(token)}><code>{code}</code></pre>\n"

    code_block = fence

    def table_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return '<div class="scrolls" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</table></div>\n"


def _coloured(pieces: list[tuple[str, str]], query: Query | None) -> str:
    return "".join(
        f'<span class="{kind}">{marked(text, query)}</span>' if kind else str(marked(text, query))
        for kind, text in pieces
    )


def _footnote_ref(_: object, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
    label = tokens[idx].meta["label"]
    return f'<sup><a href="#footnote-{quote(label, safe="")}">{escape(label)}</a></sup>'


def coloured_lines(code: str, info: str) -> list[list[tuple[str, str]]]:
    """Each line's pieces, as a kind and a text. `info` is what follows the opening fence."""
    lines: list[list[tuple[str, str]]] = [[]]
    for kind, run in groupby(_pieces(code, info), key=lambda piece: piece[0]):
        first, *rest = "".join(text for _, text in run).split("\n")
        lines[-1].append((kind, first))
        lines += ([(kind, text)] for text in rest)
    return lines[:-1] if code.endswith("\n") else lines


def _pieces(code: str, info: str) -> list[tuple[str, str]]:
    if not info.strip() or len(code) > LONGEST_COLOURED:
        return [("", code)]
    try:
        tokens = get_lexer_by_name(info.split()[0], stripnl=False, ensurenl=False).get_tokens(code)
    except ClassNotFound:
        return [("", code)]
    return [
        (next((name for name, kinds in _KINDS.items() if any(kind in k for k in kinds)), ""), text)
        for kind, text in tokens
    ]
