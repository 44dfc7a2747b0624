"""The markdown of an archived conversation (docs/reference/conversation-formats.md)."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from urllib.parse import quote

import msgspec

from recalld.base.errors import Conflict
from recalld.features.archive.transcripts.record import SCHEDULED_TASK
from recalld.protocol.conversations import Turn
from recalld.text.sentences import next_fence
from recalld.text.summary_format import flat

FORMAT_VERSION = 1
HEAD_BYTES = 16 << 10
USER, ASSISTANT = "User", "Assistant"

_SUMMARY, _END = "summary", "<!-- /recalld -->"
_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*\n", re.DOTALL)
_FIELD = re.compile(r"^(\w+):[ \t]*(.*)$", re.MULTILINE)
_GIVEN = re.compile(r"^summary_given:[ \t\"']*true", re.MULTILINE | re.IGNORECASE)
_TITLE = re.compile(r"^# +(.*)$", re.MULTILINE)
_MARKER = re.compile(r"^(## .{0,300}? )?<!-- t:([0-9a-f]{12}) -->[ \t]*$", re.MULTILINE)
_HEADING = re.compile(
    r"## ([A-Z][a-z]+(?: [a-z]+)?)(?: \((.*)\))?(?: — (\d{4}-\d\d-\d\d \d\d:\d\d))?"
)
_LOOKS_LIKE_OURS = re.compile(
    r"^(?=<!-- (?:t:|/?recalld)|## (?:.{0,300}<!-- t:|(?:User|Assistant)(?:$| [(—])))", re.MULTILINE
)
_OUR_LINE = re.compile(r"<!-- /?recalld|## Summary$|The earlier turns are in ")
_PLACE = re.compile(r"^((?:cwd|branch):)(.*)", re.MULTILINE)
_NAME = re.compile(r"(?<= \().*(?=\) — )")
_CONTROLS = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x00")


class Head(NamedTuple):
    session: str
    part: int
    agent: str
    title: str
    is_closed: bool = False
    continues: str = ""
    """The session that this one was forked from."""
    audience: str = ""
    """Whom it was for: `owner` or `chat:NAME`. Empty if the file does not say."""
    cwd: str = ""
    branch: str = ""


@dataclass(slots=True)
class ArchivedTurn:
    """One piece of a turn, or of what goes with it."""

    key: str
    label: str
    text: str
    time: str
    """Local, as `2026-02-26 14:03`."""
    name: str = ""
    line: int = 0
    """Of its marker, once it has been read from a file."""

    @property
    def is_spoken(self) -> bool:
        return self.label in (USER, ASSISTANT)

    @property
    def is_by_person(self) -> bool:
        return self.label == USER and self.name != SCHEDULED_TASK


def only_timers_prompt(entries: Sequence[ArchivedTurn], if_none: bool = False) -> bool:
    prompts = [entry for entry in entries if entry.label == USER]
    return not any(each.is_by_person for each in prompts) if prompts else if_none


def minute(moment: datetime) -> str:
    return moment.isoformat(" ", "minutes")[:16]


def render_head(head: Head, day: str) -> str:
    given = {name: getattr(head, name) for name in ("continues", "audience", "cwd", "branch")}
    more = "".join(f"{name}: {json.dumps(value)}\n" for name, value in given.items() if value)
    return (
        f"---\nrecalld: conversation/{FORMAT_VERSION}\nsession: {json.dumps(head.session)}\n"
        f"part: {head.part}\nagent: {head.agent}\ndate: {day}\n{more}---\n\n"
        f"# {flat(head.title)}\n"
    )


def render_link(name: str) -> str:
    """To the conversation, in the same folder, that holds the turns before a fork's own."""
    label = re.sub(r"[\[\]]", "", flat(name))
    return f"\nThe earlier turns are in [{label}]({quote(name)}).\n"


def parse_head(text: str) -> Head | None:
    """None for a file without our marker. Editors may have reordered and requoted the fields."""
    front = _FRONTMATTER.match(text[:HEAD_BYTES])
    fields = {key: _unquoted(value) for key, value in _FIELD.findall(front[1] if front else "")}
    version = re.fullmatch(r"conversation/(\d{1,9})", fields.get("recalld", ""))
    part = fields.get("part", "1")
    if not (front and version and fields.get("session") and re.fullmatch(r"[0-9]{1,9}", part)):
        return None
    title = _TITLE.search(text, front.end(), HEAD_BYTES)
    # A later format is never extended: to us, that file is finished.
    is_closed = fields.get("closed", "").lower() == "true" or int(version[1]) > FORMAT_VERSION
    name = title[1].strip() if title else "Conversation"
    more = (fields.get(key, "") for key in ("continues", "audience", "cwd", "branch"))
    return Head(fields["session"], int(part), fields.get("agent", ""), name, is_closed, *more)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        if value.startswith('"'):
            return msgspec.json.decode(value.encode(), type=str)
    return value.strip(" \t\"'")


def render_entries(entries: Sequence[ArchivedTurn]) -> str:
    """The pieces of one reply share a heading."""
    lines, before = [], None
    for entry in entries:
        marker = f"<!-- t:{entry.key} -->"
        speaker = entry.label, entry.name, entry.time[: 10 if entry.label == ASSISTANT else 16]
        if speaker != before:
            name = f" ({flat(entry.name)[:100]})" if entry.name else ""
            marker = f"## {entry.label}{name} — {entry.time} {marker}\n"
        lines.append(f"\n{marker}\n{contained(entry.text)}\n")
        before = speaker
    return "".join(lines)


def contained(text: str) -> str:
    """Text that cannot pose as a turn or a marker, nor swallow what follows it as code."""
    text = _LOOKS_LIKE_OURS.sub(r"\\", _CONTROLS.sub("", text))
    fence = ""
    if "```" in text or "~~~" in text:
        for line in text.split("\n"):
            fence = next_fence(line, fence)
    return f"{text}\n{fence}" if fence else text


def parse_entries(text: str) -> Iterator[ArchivedTurn]:
    """What a person wrote below a turn counts as part of it."""
    markers = list(_MARKER.finditer(text))
    label, name, time, line, counted = ASSISTANT, "", "", 1, 0
    for marker, end in zip(markers, [*(m.start() for m in markers[1:]), len(text)], strict=False):
        if heading := _HEADING.match(marker[1] or ""):
            label, name, time = heading[1], heading[2] or "", heading[3] or time
        line, counted = line + text.count("\n", counted, marker.start()), marker.start()
        yield ArchivedTurn(marker[2], label, text[marker.end() : end].strip("\n"), time, name, line)


def has_turns(text: str) -> bool:
    return _MARKER.search(text) is not None


def spoken_turns(text: str) -> Iterator[Turn]:
    return (Turn(e.label.lower(), e.text) for e in parse_entries(text) if e.is_spoken)


def own_summary(text: str) -> str:
    """The summary on top, if an agent gave it at a checkpoint or a person has edited it."""
    block, front = find_block(text, _SUMMARY), _FRONTMATTER.match(text[:HEAD_BYTES])
    if block is None or (block.is_untouched and not (front and _GIVEN.search(front[1]))):
        return ""
    return block.body.removeprefix("## Summary").strip()


def with_summary(text: str, summary: str) -> str:
    """On top, below the title. One that a person has edited stays."""
    body = f"## Summary\n\n{summary}"
    if block := find_block(text, _SUMMARY):
        return replace_block(text, block, _SUMMARY, body)
    front = _our_frontmatter(text)
    first_turn = _MARKER.search(text)
    title = _TITLE.search(text, front.end(), first_turn.start() if first_turn else len(text))
    at = title.end() if title else front.end() - 1
    return f"{text[:at]}\n\n{render_block(_SUMMARY, body)}{text[at:]}"


def with_flag(text: str, name: Literal["closed", "summary_given"]) -> str:
    front = _our_frontmatter(text)
    fields = re.sub(rf"(?m)^{name}:.*\n", "", front[1]) + f"{name}: true\n"
    return text[: front.start(1)] + fields + text[front.end(1) :]


def with_title(text: str, title: str) -> str:
    at = _our_frontmatter(text).end()
    if found := re.compile(r"\s*# +(.*)").match(text, at):
        return text[: found.start(1)] + flat(title) + text[found.end(1) :]
    return f"{text[:at]}\n# {flat(title)}\n{text[at:]}"


def with_words_changed(
    text: str, change: Callable[[str], str], change_cut: Callable[[str], str]
) -> str:
    """What was said, and none of our fields and markers.

    `change_cut` is for each line above the turns, which may quote only the start of something.
    """
    if not (front := _FRONTMATTER.match(text)):
        return change(text)
    first = _MARKER.search(text)
    start = first.start() if first else len(text)
    top = text[front.end() : start]
    was_ours = (block := find_block(top, _SUMMARY)) is not None and block.is_untouched
    lines = top.split("\n")
    top = "\n".join(line if _OUR_LINE.match(line) else change_cut(line) for line in lines)
    if was_ours and (block := find_block(top, _SUMMARY)) and not block.is_untouched:
        top = top[: block.start] + render_block(_SUMMARY, block.body) + top[block.end :]
    pieces = [_PLACE.sub(lambda found: found[1] + change(found[2]), front[0]), top]
    for marker in _MARKER.finditer(text, start):
        named = _NAME.sub(lambda found: change(found[0]), marker[0])
        pieces += change(text[start : marker.start()]), named
        start = marker.end()
    return "".join([*pieces, change(text[start:])])


def _our_frontmatter(text: str) -> re.Match[str]:
    front = _FRONTMATTER.match(text)
    if front is None or parse_head(text) is None:
        raise Conflict("The conversation's file was replaced meanwhile; import it again")
    return front


class OwnText(NamedTuple):
    """Ours, in a file that people edit: we replace it only while it is as we left it."""

    start: int
    end: int
    body: str
    is_untouched: bool


def render_block(name: str, body: str) -> str:
    return f"<!-- recalld:{name} {checksum(body)} -->\n{body}\n{_END}"


def find_block(text: str, name: str) -> OwnText | None:
    opening = re.search(rf"^<!-- recalld:{re.escape(name)} (\w+) -->", text, re.MULTILINE)
    if opening is None:
        return None
    end = text.find(_END, opening.end())
    if end < 0:
        return OwnText(opening.start(), opening.end(), "", False)
    body = text[opening.end() : end].strip()
    return OwnText(opening.start(), end + len(_END), body, checksum(body) == opening[1])


def replace_block(text: str, block: OwnText, name: str, body: str) -> str:
    if not block.is_untouched:
        return text
    return text[: block.start] + render_block(name, body) + text[block.end :]


def checksum(body: str) -> str:
    """Blind to white space, which editors and formatters change by themselves."""
    return hashlib.sha256("".join(body.split()).encode()).hexdigest()[:8]
