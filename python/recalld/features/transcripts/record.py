"""One line of a transcript, whichever agent wrote it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Agent = Literal["claude-code", "nanoclaw", "openclaw"]
Kind = Literal["user", "assistant", "thinking", "tool_call", "tool_result", "injected"]
Json = dict[str, Any]


@dataclass(slots=True)
class Part:
    kind: Kind
    text: str
    name: str = ""
    """The tool, or the sender of a message in a group chat."""
    arguments: Json | None = None
    call_id: str = ""
    failed: bool = False


@dataclass(slots=True)
class Record:
    agent: Agent
    id: str = ""
    session: str = ""
    cwd: str = ""
    time: datetime | None = None
    """In the local time zone."""
    parts: list[Part] = field(default_factory=list)
    is_sidechain: bool = False
    title: str = ""
    title_is_chosen: bool = False
    """By a person, and not by the agent."""
    model: str = ""
    context_tokens: int = 0
    is_compaction: bool = False


def text_at(value: Json, key: str) -> str:
    found = value.get(key)
    return found if isinstance(found, str) else ""


def name_at(value: Json, key: str) -> str:
    """A type or a role, however a script that converted the file has spelled it."""
    return text_at(value, key).strip().lower()


def object_at(value: Json, key: str) -> Json:
    found = value.get(key)
    return found if isinstance(found, dict) else {}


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
