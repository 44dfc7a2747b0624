"""One line of a transcript, whichever agent wrote it."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

Agent = Literal[
    "claude-code",
    "nanoclaw",
    "openclaw",
    "codex",
    "cursor",
    "gemini",
    "opencode",
    "chatgpt",
    "claude-ai",
]
Kind = Literal["user", "assistant", "thinking", "tool_call", "tool_result", "injected"]
Json = dict[str, Any]

SCHEDULED_TASK = "Scheduled task"
"""The sender of a prompt that a timer gave."""
_MOST_REMEMBERED = 8


@dataclass(slots=True)
class Part:
    kind: Kind
    text: str
    name: str = ""
    """The tool, or the sender of a message in a group chat."""
    arguments: Json | None = None
    call_id: str = ""
    failed: bool = False
    is_relayed: bool = False
    """Speech that a tool or a gateway carried. A plain message may say the same again."""
    raw: str = ""
    """The text before a wrapper was taken off. Release 0.1.0 made a turn's key of that."""


@dataclass(slots=True)
class Record:
    agent: Agent | None
    """None for JSON that no known agent writes."""
    id: str = ""
    session: str = ""
    cwd: str = ""
    branch: str = ""
    origin: str = ""
    """The URL of the repository."""
    time: datetime | None = None
    """In the local time zone."""
    parts: list[Part] = field(default_factory=list)
    is_sidechain: bool = False
    is_background: bool = False
    """Another tool runs the whole session for its own ends, and nobody takes part in it."""
    title: str = ""
    title_is_chosen: bool = False
    """By a person, and not by the agent."""
    model: str = ""
    context_tokens: int = 0
    is_compaction: bool = False
    recap: str = ""
    """The agent's own summary of the session so far."""
    is_header: bool = False
    """It describes the whole session. A fork may repeat its parent's after its own."""
    parent: str = ""
    """The session that this one was forked from."""
    is_automatic: bool = False
    """A prompt that a timer sent. Of the answer, only what is not `is_interim` reaches anyone."""
    is_interim: bool = False
    unknown_kind: str = ""
    """The type of a record that we do not know."""

    @property
    def speech(self) -> list[Part]:
        return [part for part in self.parts if part.kind in ("user", "assistant")]


class Repeats(Struct):
    """Hashes of what the assistant said since the latest prompt.

    Agents send a message with a tool and then say it again, and gateways copy replies.
    """

    latest: str = ""
    relayed: list[str] = []

    def is_repeat(self, part: Part) -> bool:
        """To be asked of all speech, in order."""
        if part.kind == "user":
            self.latest, self.relayed = "", []
            return False
        said = hashlib.sha256(part.text.encode()).hexdigest()[:12]
        is_repeat = said in self.relayed or (part.is_relayed and said == self.latest)
        if part.is_relayed and not is_repeat:
            self.relayed = [*self.relayed, said][-_MOST_REMEMBERED:]
        self.latest = said
        return is_repeat


def text_at(value: Json, key: str) -> str:
    found = value.get(key)
    return found if isinstance(found, str) else ""


def name_at(value: Json, key: str) -> str:
    """A type or a role, however a script that converted the file has spelled it."""
    return text_at(value, key).strip().lower()


def object_at(value: Json, key: str) -> Json:
    found = value.get(key)
    return found if isinstance(found, dict) else {}


def objects_at(value: Json, key: str) -> list[Json]:
    found = value.get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def parse_object(value: object) -> Json:
    """An object that may have been sent as a string of JSON; empty for anything else."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(value)
    return value if isinstance(value, dict) else {}


def sum_at(value: Json, *keys: str) -> int:
    counts = (value.get(key) for key in keys)
    return sum(int(n) for n in counts if isinstance(n, int | float) and 0 < n < 1 << 40)


def blocks_of(content: object) -> list[Json]:
    """A message's content is a string, or a list of strings and blocks."""
    items = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, str | dict)
    ]


def text_of(content: object) -> str:
    return "\n".join(filter(None, (text_at(block, "text") for block in blocks_of(content))))


def parse_time(value: object) -> datetime | None:
    """ISO 8601, or seconds or milliseconds since 1970."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value).astimezone()
        elif isinstance(value, int | float):
            moment = datetime.fromtimestamp(value / 1000 if value > 1e11 else value).astimezone()
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    return moment if 1971 <= moment.year <= 2199 else None
