"""The result of `multi-get` in each of qmd's output formats. An empty docid is left out."""

import re
from collections.abc import Callable
from typing import Any

from recalld.frontends.terminal.console import Console, one_line
from recalld.frontends.terminal.hit_formats import csv_row, quoted, xml_text
from recalld.protocol.find import Document

RULE = "=" * 60


def _text(out: Console, documents: list[Document]) -> None:
    for document in documents:
        name = f"{one_line(document.file)}  {document.docid}".rstrip()
        out.print(f"\n{RULE}\nFile: {name}\n{RULE}\n")
        if document.context and not document.skipped:
            out.print(f"Folder Context: {document.context}\n---\n")
        out.document(f"[SKIPPED: {document.skipped}]" if document.skipped else document.text)


def _json(out: Console, documents: list[Document]) -> None:
    rows = []
    for document in documents:
        row: dict[str, Any] = {
            "file": document.file,
            "docid": document.docid,
            "title": document.title,
            "context": document.context,
        }
        row = {key: value for key, value in row.items() if value}
        row |= (
            {"skipped": True, "reason": document.skipped}
            if document.skipped
            else {"body": document.text}
        )
        rows.append(row)
    out.json(rows)


def _csv(out: Console, documents: list[Document]) -> None:
    out.print("docid,file,title,context,skipped,body")
    for d in documents:
        skipped = "true" if d.skipped else "false"
        out.print(csv_row([d.docid, d.file, d.title, d.context, skipped, d.skipped or d.text]))


def _files(out: Console, documents: list[Document]) -> None:
    for d in documents:
        notes = [d.context and quoted(d.context), d.skipped and "[SKIPPED]"]
        out.print(",".join(filter(None, [d.docid, csv_row([d.file]), *notes])))


def _markdown(out: Console, documents: list[Document]) -> None:
    for document in documents:
        out.print(f"## {one_line(document.file)}\n")
        if document.docid:
            out.print(f"**docid:** `{document.docid}`\n")
        if document.title != document.file:
            out.print(f"**Title:** {document.title}\n")
        if document.context:
            out.print(f"**Context:** {document.context}\n")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", document.text))])
        out.print(
            f"> {document.skipped}\n"
            if document.skipped
            else f"{fence}\n{document.text}\n{fence}\n"
        )


def _xml(out: Console, documents: list[Document]) -> None:
    out.print('<?xml version="1.0" encoding="UTF-8"?>\n<documents>')
    for document in documents:
        fields = {"file": document.file, "title": document.title, "context": document.context}
        fields |= (
            {"skipped": "true", "reason": document.skipped}
            if document.skipped
            else {"body": document.text}
        )
        out.print(f'  <document docid="{document.docid}">' if document.docid else "  <document>")
        for tag, value in fields.items():
            if value is not None:
                out.print(f"    <{tag}>{xml_text(value)}</{tag}>")
        out.print("  </document>")
    out.print("</documents>")


DOCUMENT_FORMATS: dict[str, Callable[[Console, list[Document]], None]] = {
    "cli": _text,
    "json": _json,
    "csv": _csv,
    "md": _markdown,
    "xml": _xml,
    "files": _files,
}
