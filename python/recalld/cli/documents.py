"""The result of `multi-get` in each of qmd's output formats."""

import re
from collections.abc import Callable
from typing import Any

from recalld.cli.console import Console, one_line
from recalld.cli.formats import csv_row, xml_text
from recalld.protocol.find import Document

RULE = "=" * 60


def _text(out: Console, documents: list[Document]) -> None:
    for document in documents:
        out.print(f"\n{RULE}\nFile: {one_line(document.file)}  {document.docid}\n{RULE}\n")
        if document.context:
            out.print(f"Folder Context: {document.context}\n---\n")
        out.document(f"[SKIPPED: {document.skipped}]" if document.skipped else document.text)


def _json(out: Console, documents: list[Document]) -> None:
    rows = []
    for document in documents:
        row: dict[str, Any] = {
            "file": document.file,
            "docid": document.docid,
            "title": document.title,
        }
        if document.context:
            row["context"] = document.context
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
        out.print(csv_row(filter(None, [d.docid, d.file, d.context, d.skipped and "[SKIPPED]"])))


def _markdown(out: Console, documents: list[Document]) -> None:
    for document in documents:
        out.print(
            f"## {document.file}\n\n**docid:** `{document.docid}`\n\n**Title:** {document.title}\n"
        )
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
        out.print(f'  <document docid="{document.docid}">')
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
