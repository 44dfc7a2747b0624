"""`conversations/index.md`, which people curate too."""

import posixpath
import re
from urllib.parse import quote, unquote

from msgspec.structs import replace

from recalld.base import _core
from recalld.base.days import from_day_number
from recalld.features.conversations.blocks import find_block, render_block, replace_block
from recalld.features.conversations.naming import entry_name
from recalld.features.conversations.read_positions import ThreadFile
from recalld.features.conversations.store import INDEX
from recalld.protocol.conversations import Summary
from recalld.text.summary_format import LISTS, flat, to_markdown

_FOLDER = posixpath.dirname(INDEX)
_OPENING = (
    "# Conversations\n\n"
    "From the oldest on. Edit freely: an entry that you change or delete stays that way.\n"
)
_ITEMS = 5
_ENTRY_START = re.compile(r"^(?:<!-- recalld:entry/.*\n+)?##+ +(.*)", re.MULTILINE)
_LINK = re.compile(r"[(\[`\s]([^()\[\]`\s]{1,300}\.md)\b")


def with_entry(text: str, file: ThreadFile, summary: Summary) -> str:
    name = f"entry/1 {entry_name(file.session, file.part)}"
    link = posixpath.relpath(f"/{file.path}", f"/{_FOLDER}")
    brief = replace(summary, **{kind: getattr(summary, kind)[:_ITEMS] for kind in LISTS})
    body = (
        f"## {file.started} — {flat(file.title)}\n\n[{link}]({quote(link)})\n\n{to_markdown(brief)}"
    ).rstrip()
    if block := find_block(text, name):
        return replace_block(text, block, name, body)
    if file.is_catalogued and text.strip():
        return text
    text = text if text.strip() else _OPENING
    starts = _ENTRY_START.finditer(text)
    if later := next((start for start in starts if _moment(start[1]) > file.started), None):
        return f"{text[: later.start()]}{render_block(name, body)}\n\n{text[later.start() :]}"
    gap = "" if text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
    return f"{text}{gap}{render_block(name, body)}\n"


def linked_at(text: str, line: int) -> str | None:
    """The conversation that the entry around a line is about."""
    lines = text.split("\n")
    headings = [n for n, each in enumerate(lines) if each.startswith("## ")]
    start = max((n for n in headings if n < line), default=line - 1)
    end = min((n for n in headings if n > start), default=len(lines))
    link = _LINK.search("\n".join(["", *lines[line - 1 : line], *lines[start:end]]))
    return posixpath.normpath(f"{_FOLDER}/{unquote(link[1])}") if link else None


def _moment(heading: str) -> str:
    if ours := re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d", heading):
        return ours[0]
    day = _core.find_date(heading)
    return "" if day is None else from_day_number(day).isoformat()
