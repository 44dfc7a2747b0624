"""From one agent's JSON to a `Record`. The formats are unstable, so no field is relied on."""

from collections.abc import Iterator

from recalld.engine.access.nanoclaw import CONTAINER_FOLDERS
from recalld.features.transcripts.record import (
    Json,
    Part,
    Record,
    blocks_of,
    name_at,
    object_at,
    parse_time,
    sum_at,
    text_at,
    text_of,
)
from recalld.features.transcripts.wrappers import assistant_parts, is_chat_envelope, user_parts

_CLAUDE_BOOKKEEPING = {"file-history-snapshot", "queue-operation"}
_OPENCLAW_BOOKKEEPING = {"compaction", "model_change", "thinking_level_change", "custom_message"}
_NOT_A_PERSON = {"task-notification", "peer", "coordinator"}


def parse_record(value: object) -> Record | None:
    """None for JSON that no known agent writes."""
    if not isinstance(value, dict) or not (kind := name_at(value, "type")):
        return None
    has_message = isinstance(value.get("message"), dict)
    if (
        (kind == "message" and has_message)
        or (kind == "session" and "id" in value and ("version" in value or "cwd" in value))
        or (kind in _OPENCLAW_BOOKKEEPING and "id" in value)
    ):
        return _openclaw(value, kind)
    if (
        (kind in ("user", "assistant") and has_message)
        or kind in _CLAUDE_BOOKKEEPING
        or not value.keys().isdisjoint(("sessionId", "parentUuid", "leafUuid"))
    ):
        return _claude(value, kind)
    return None


def _claude(value: Json, kind: str) -> Record:
    cwd = text_at(value, "cwd")
    record = Record(
        "nanoclaw" if cwd in CONTAINER_FOLDERS else "claude-code",
        id=text_at(value, "uuid"),
        session=text_at(value, "sessionId") or text_at(value, "session_id"),
        cwd=cwd,
        time=parse_time(value.get("timestamp")),
        is_sidechain=value.get("isSidechain") is True,
        is_compaction=value.get("subtype") == "compact_boundary",
    )
    message = object_at(value, "message")
    if kind == "user":
        content = message.get("content")
        record.parts = _said_by_user(content, _is_injected(value))
        if isinstance(content, str) and is_chat_envelope(content):
            record.agent = "nanoclaw"
    elif kind == "assistant":
        record.model = text_at(message, "model")
        is_placeholder = value.get("isApiErrorMessage") is True or record.model == "<synthetic>"
        record.parts = _said_by_assistant(message.get("content"), is_placeholder)
        record.context_tokens = sum_at(
            object_at(message, "usage"),
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        )
    elif kind == "attachment":
        attachment = object_at(value, "attachment")
        if attachment.get("type") == "queued_command":
            is_typed = attachment.get("commandMode", "prompt") == "prompt"
            is_injected = not is_typed or _is_injected(attachment)
            record.parts = _said_by_user(attachment.get("prompt"), is_injected)
        else:
            record.parts = _said_by_user(text_of(attachment.get("content")), is_injected=True)
    elif kind in ("ai-title", "custom-title"):
        record.title = text_at(value, "customTitle") or text_at(value, "aiTitle")
        record.title_is_chosen = kind == "custom-title"
    elif kind == "summary":
        # It may describe another session; `id` says which message it is about.
        record.title, record.id = text_at(value, "summary"), text_at(value, "leafUuid")
    return record


def _is_injected(value: Json) -> bool:
    return (
        value.get("isMeta") is True
        or value.get("isCompactSummary") is True
        or text_at(object_at(value, "origin"), "kind") in _NOT_A_PERSON
    )


def _openclaw(value: Json, kind: str) -> Record:
    message = object_at(value, "message")
    record = Record(
        "openclaw",
        id=text_at(value, "id"),
        time=parse_time(value.get("timestamp")) or parse_time(message.get("timestamp")),
        is_compaction=kind == "compaction",
    )
    role, content = name_at(message, "role"), message.get("content")
    if kind == "session":
        record.session, record.cwd = record.id, text_at(value, "cwd")
    elif kind in ("custom_message", "compaction"):
        injected = text_at(value, "summary") or value.get("content")
        record.parts = _said_by_user(injected, is_injected=True)
    elif role == "user":
        record.parts = _said_by_user(content, is_injected=False)
    elif role == "assistant":
        record.model = text_at(message, "model")
        record.parts = _said_by_assistant(content, record.model == "delivery-mirror")
        usage = object_at(message, "usage")
        record.context_tokens = sum_at(usage, "input", "cacheRead", "cacheWrite")
    elif role == "toolresult":
        call, failed = text_at(message, "toolCallId"), message.get("isError") is True
        tool = text_at(message, "toolName")
        record.parts = [Part("tool_result", text_of(content), tool, None, call, failed)]
    return record


def _said_by_user(content: object, is_injected: bool) -> list[Part]:
    parts: list[Part] = []
    for block in blocks_of(content):
        kind = name_at(block, "type")
        if kind == "tool_result":
            call, failed = text_at(block, "tool_use_id"), block.get("is_error") is True
            parts.append(Part("tool_result", text_of(block.get("content")), "", None, call, failed))
        elif is_injected:
            parts.append(Part("injected", text_at(block, "text")))
        elif kind == "text":
            parts.extend(user_parts(text_at(block, "text")))
        elif kind in ("image", "document"):
            parts.append(Part("user", f"[{kind}]"))
    return list(_tidy(parts))


def _said_by_assistant(content: object, is_injected: bool) -> list[Part]:
    parts: list[Part] = []
    for block in blocks_of(content):
        kind, text = name_at(block, "type"), text_at(block, "text")
        if kind == "text":
            parts.extend([Part("injected", text)] if is_injected else assistant_parts(text))
        elif kind == "thinking":
            parts.append(Part("thinking", text_at(block, "thinking")))
        elif kind in ("tool_use", "toolcall"):
            arguments = object_at(block, "input") or object_at(block, "arguments")
            name, call = text_at(block, "name"), text_at(block, "id")
            parts.append(Part("tool_call", "", name, arguments, call))
    return list(_tidy(parts))


def _tidy(parts: list[Part]) -> Iterator[Part]:
    for part in parts:
        if part.kind in ("tool_call", "tool_result"):
            yield part
        elif part.text and not part.text.isspace():
            part.text = tidy_text(part.text)
            yield part


def tidy_text(text: str) -> str:
    """Without blank lines at either end. The first line keeps its indentation."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]
