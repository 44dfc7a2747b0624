"""Search hits in each of qmd's output formats, and in ours."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from recalld.base import _core
from recalld.frontends.terminal import readable_hits
from recalld.frontends.terminal.console import BOLD, DIM, GREEN, YELLOW, Console, one_line
from recalld.protocol.find import Document, Hit

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}
_XML_ESCAPES = str.maketrans(_ENTITIES | {"\ufffe": "\ufffd", "\uffff": "\ufffd"})
_STARTS_FORMULA = re.compile(r"[\t\r]|[\s\ufeff]*+[-=+@－＝＋＠]")
# Spreadsheets also split at semicolons and tabs, which would let a formula start a cell.
_SPLITS_CELLS = re.compile(r'[,;\t"\r\n]')


def xml_text(text: str) -> str:
    return text.translate(_XML_ESCAPES)


def number_lines(text: str, start: int = 1) -> str:
    return "\n".join(f"{number}: {line}" for number, line in enumerate(text.split("\n"), start))


def csv_row(fields: Iterable[object]) -> str:
    texts = ("" if field is None else str(field) for field in fields)
    return ",".join(quoted(text) if _SPLITS_CELLS.search(text) else _inert(text) for text in texts)


def quoted(text: str) -> str:
    return _in_quotes(_inert(text))


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, in quotes too, unless `'` leads it."""
    return f"'{text}" if _STARTS_FORMULA.match(text) else text


def _in_quotes(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def truncated(document: Document) -> str:
    """Its text, with qmd's notice if `multi-get` cut it short."""
    left = document.total_lines - (document.text.count("\n") + 1)
    return f"{document.text}\n\n[... truncated {left} more lines]" if left > 0 else document.text


def snippet(hit: Hit) -> str:
    """The passage under qmd's header."""
    count = hit.end_line - hit.start_line + 1
    around = f"{hit.start_line - 1} before, {hit.total_lines - hit.end_line} after"
    return f"@@ -{hit.start_line},{count} @@ ({around})\n{hit.text}"


@dataclass(frozen=True)
class Style:
    """What the flags ask of every format."""

    query: str = ""
    min_score: float = 0.0
    line_numbers: bool = False
    full_path: bool = False
    index: str | None = None
    cwd: Path | None = None
    editor_uri: str | None = None

    def name(self, uri: str, path: str) -> str:
        if not self.full_path:
            return f"{uri}?index={self.index}" if self.index else uri
        inside = self.cwd is not None and Path(path).is_relative_to(self.cwd)
        return f"./{os.path.relpath(path, self.cwd)}" if inside else path

    def content(self, hit: Hit) -> str:
        if hit.body is not None:
            return number_lines(hit.body) if self.line_numbers else hit.body
        header, _, text = snippet(hit).partition("\n")
        return f"{header}\n{number_lines(text, hit.start_line) if self.line_numbers else text}"


def _print_if_none(out: Console, hits: list[Hit], style: Style) -> None:
    if not hits:
        threshold = " above minimum score threshold" if style.min_score else ""
        out.print(f"No results found{threshold}.")


def _text(out: Console, hits: list[Hit], style: Style) -> None:
    """qmd's layout, which its callers parse, unless a person is reading."""
    _print_if_none(out, hits, style)
    words = [word for word in re.findall(r"\w+", style.query.lower()) if len(word) > 1]
    query = _core.Query(style.query, False)
    for position, hit in enumerate(hits):
        lowered = hit.text.lower()
        has_line = out.is_terminal or any(word in lowered for word in words)
        name = one_line(style.name(hit.file, hit.path)) + f":{hit.line}" * has_line
        if out.colour and hit.path.startswith("/"):
            name = out.link(name, style.editor_uri or "file://{path}", hit.path, hit.line)
        docid = "" if style.full_path else f" {hit.docid}"
        out.print("\n\n" if position else "", name, out.style(docid, DIM))
        if out.is_terminal:
            path = one_line(readable_hits.SEPARATOR.join(readable_hits.heading_path(hit)))
            out.print(*readable_hits.marked(out, query, path, BOLD))
        else:
            out.print(f"Title: {one_line(hit.title)}")
        if hit.context:
            out.print(out.style(f"Context: {hit.context}", DIM))
        if hit.tier == "cold":
            out.print(out.style("Tier: cold", DIM))
        colour = GREEN if hit.score >= 0.7 else YELLOW if hit.score >= 0.4 else DIM
        date = f"   Date: {readable_hits.dates(hit)}" * out.is_terminal
        out.print("Score: ", out.style(f"{round(hit.score * 100):3}%", colour), date)
        if hit.explain is not None:
            shares = ", ".join(f"{signal} {share:+.3f}" for signal, share in hit.explain.items())
            out.print(out.style(f"Explain: {shares}", DIM))
        out.print()
        if out.is_terminal:
            readable_hits.print_passage(out, query, hit)
        else:
            out.print(style.content(hit))


def compact_hits(hits: list[Hit], style: Style) -> str:
    query = _core.Query(style.query, False)

    def name(hit: Hit) -> str:
        full = style.name(hit.file, hit.path)
        return full if style.index else full.removeprefix("qmd://")

    return "\n".join(readable_hits.compact(hit, name(hit), query) for hit in hits)


def _compact(out: Console, hits: list[Hit], style: Style) -> None:
    _print_if_none(out, hits, style)
    if hits:
        out.print(compact_hits(hits, style))


class _JsonHit(Struct, kw_only=True, omit_defaults=True):
    """qmd's keys, in its order, and then ours."""

    docid: str | None = None
    score: float
    file: str
    line: int
    title: str
    context: str | None = None
    snippet: str | None = None
    body: str | None = None
    collection: str
    path: str
    start_line: int
    end_line: int
    heading: str
    date: str
    tier: str
    ended: str | None = None
    table_header: str | None = None
    explain: dict[str, float] | None = None


def _json(out: Console, hits: list[Hit], style: Style) -> None:
    def row(hit: Hit) -> _JsonHit:
        content = style.content(hit)
        return _JsonHit(
            docid=None if style.full_path else hit.docid,
            score=round(hit.score, 2),
            file=style.name(hit.file, hit.path),
            line=hit.line,
            title=hit.title,
            context=hit.context or None,
            snippet=content if hit.body is None else None,
            body=None if hit.body is None else content,
            collection=hit.collection,
            path=hit.path,
            start_line=hit.start_line,
            end_line=hit.end_line,
            heading=hit.heading,
            date=hit.date,
            tier=hit.tier,
            ended=hit.ended,
            table_header=hit.table_header,
            explain=hit.explain,
        )

    out.json([row(hit) for hit in hits])


def _files(out: Console, hits: list[Hit], style: Style) -> None:
    for hit in hits:
        fields = [hit.docid, f"{hit.score:.2f}", style.name(hit.file, hit.path)]
        context = f",{quoted(hit.context)}" if hit.context else ""
        out.print(csv_row(fields[style.full_path :]), context)


def _csv(out: Console, hits: list[Hit], style: Style) -> None:
    out.print("docid,score,file,title,context,line,snippet")
    for hit in hits:
        docid = "" if style.full_path else hit.docid
        fields = [docid, f"{hit.score:.4f}", style.name(hit.file, hit.path), hit.title]
        # A snippet starts with our own `@@ -`, which scripts expect and which no formula can be.
        content = style.content(hit)
        last = _in_quotes(content) if hit.body is None else csv_row([content])
        out.print(csv_row([*fields, hit.context, hit.line]), ",", last)


def _markdown(out: Console, hits: list[Hit], style: Style) -> None:
    for hit in hits:
        out.print(f"---\n# {hit.title}\n**file:** `{style.name(hit.file, hit.path)}`")
        if not style.full_path:
            out.print(f"**docid:** `{hit.docid}`")
        if hit.context:
            out.print(f"**context:** {hit.context}")
        out.print(f"\n{style.content(hit)}\n")


def _xml(out: Console, hits: list[Hit], style: Style) -> None:
    out.print("<results>", end="\n" if hits else "")
    for hit in hits:
        values = {"docid": None if style.full_path else hit.docid}
        values |= {
            "name": style.name(hit.file, hit.path),
            "title": hit.title,
            "context": hit.context,
        }
        attributes = "".join(
            f' {key}="{xml_text(value)}"' for key, value in values.items() if value
        )
        out.print(f"<file{attributes}>\n{xml_text(style.content(hit))}\n</file>\n")
    out.print("</results>")


def _vimgrep(out: Console, hits: list[Hit], style: Style) -> None:
    for hit in hits:
        line = hit.text.split("\n")[: hit.line - hit.start_line + 1][-1]
        out.print(f"{one_line(hit.path)}:{hit.line}:1:{line.strip()}")


HIT_FORMATS: dict[str, Callable[[Console, list[Hit], Style], None]] = {
    "cli": _text,
    "compact": _compact,
    "json": _json,
    "csv": _csv,
    "md": _markdown,
    "xml": _xml,
    "files": _files,
    "vimgrep": _vimgrep,
}
