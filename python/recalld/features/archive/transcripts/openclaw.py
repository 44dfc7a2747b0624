"""OpenClaw's records, without what its gateway adds to a chat."""

import re
from collections.abc import Callable, Iterator

from recalld.features.archive.transcripts.content import said_by_assistant, said_by_user, tidy
from recalld.features.archive.transcripts.record import (
    SCHEDULED_TASK,
    Json,
    Part,
    Record,
    name_at,
    object_at,
    parse_object,
    parse_time,
    sum_at,
    text_at,
    text_of,
)
from recalld.features.archive.transcripts.tool_speech import answered
from recalld.features.archive.transcripts.wrappers import split_elements

_BOOKKEEPING = {
    *("branch_summary", "compaction", "custom", "custom_message", "label", "leaf", "model_change"),
    *("reset", "session_info", "thinking_level_change"),
}
_AUTOMATIC = re.compile(
    # The events that come first may have many lines.
    r"(?:System(?: \(untrusted\))?: (?s:.*?)\n)?(?:\[OpenClaw (?:heartbeat|exec|cron|session)"
    r"|Read HEARTBEAT\.md if it exists|Follow the heartbeat monitor|Pre-compaction memory flush"
    r"|Run the following periodic tasks|A new session was started via /new or /reset"
    r"|A scheduled reminder has been triggered|An async command you ran earlier has completed"
    r"|\[Inter-session message\]|\[System(?: Message)?\]|Continue the OpenClaw runtime event"
    r"|A (?:subagent|background) task \".{0,200}\" just |\[Queued announce messages"
    r"|OpenClaw runtime context \(internal\)|GatewayRestart:"
    r"|Your previous response was only an acknowledgement)"
)
_CONTEXT_HEADER = r"(?:⟦openclaw:ctx⟧|\(untrusted[^()\n]{0,80}\):)"
_WRAPPERS = re.compile(
    r"^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?s:.*?)(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^(?:Context: ⟦openclaw:ctx⟧|Untrusted context \(metadata.*)$(?s:.*)"
    rf"|^.{{0,120}}{_CONTEXT_HEADER}[ \t]*(?:\n```json(?s:.*?)(?:\n```$|\Z)|(?:\n.+)*+$)"
    r"|^System: \[.{0,60}Post-Compaction Audit(?s:.{0,2000}?)after memory compaction\."
    r"|^Note: The previous agent run was aborted by the user\..*"
    r"|^System(?: \(untrusted\))?: \[\d{4}-.*|^\[message_id: [^\]\n]{1,100}\]$|^Context:$(?=\n\n)"
    r"|^Delivery: .{0,200}`message` tool.*|^To send an image back, prefer the message tool.*"
    r"|^Current time: .{5,60}\(\w+(?:/[\w/+-]+)?\).{0,40}$|^Reference UTC: .*"
    r"|^Return your (?:summary|response) as plain text; it will be delivered automatically.*"
    r"|^\[Queued messages while agent was busy\]$|^---\nQueued #\d+.{0,80}$",
    re.MULTILINE,
)
_ABOUT = re.compile(r"(?m)^(?:Conversation info|Sender)\b.{0,60}\n```json\n([^`]*)```")
_TIME_STAMP = re.compile(
    r"\s*\[(?:[A-Z][^\[\]\n]{0,160} )?\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\[\]\n]{0,40}\] *"
)
_MEDIA = re.compile(r"^\[media attached[^\n]{0,2000}\]$|<media:\w+>", re.MULTILINE)
_SCHEDULED = re.compile(r"\[cron:[\w-]{1,60} ?([^\]\n]{0,200})\] *")
_SILENT = "(?:NO_REPLY|HEARTBEAT_OK|ANNOUNCE_SKIP|REPLY_SKIP)"
_REPLY_TAGS = re.compile(
    r"(?<!`)\[\[ ?(?:reply_to_current|reply_to ?:[^\]\n]{1,200}|audio_as_voice) ?\]\] ?|</?final>"
    rf"|\A\*{{0,2}}{_SILENT}\b[*.]{{0,3}}(?=\s*+\Z|\s*?\n)|^\*{{0,2}}{_SILENT}[*.]{{0,3}}\Z"
    rf"|(?<=[.!] ){_SILENT}\Z",
    re.MULTILINE,
)
_LONGEST_ACKNOWLEDGEMENT = 300
"""OpenClaw delivers no shorter text that comes with HEARTBEAT_OK."""
_NOTICES = ("✅ New session started", "✅ Session reset", "⚠️", "⚙️", "🦞 OpenClaw", "🧹")


def wrote(value: Json, kind: str) -> bool:
    return (
        (kind == "message" and isinstance(value.get("message"), dict))
        or (kind == "session" and "id" in value and ("version" in value or "cwd" in value))
        or (kind in _BOOKKEEPING and "id" in value)
    )


def parse(value: Json, kind: str) -> Record:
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
    elif kind == "session_info":
        record.id, record.title, record.title_is_chosen = "", text_at(value, "name"), True
    elif kind in ("custom_message", "compaction"):
        summary = text_at(value, "summary")
        record.recap = (
            "" if summary.startswith(("Summary unavailable", "No prior history")) else summary
        )
        record.parts = said_by_user(summary or value.get("content"), is_injected=True)
    elif role == "user":
        record.parts = _cleaned(said_by_user(content), "user", _without_wrappers)
        source = name_at(object_at(message, "provenance"), "kind")
        record.is_automatic = source in ("inter_session", "internal_system") or any(
            _AUTOMATIC.match(text) for part in record.speech for text in (part.text, part.raw or "")
        )
        for part in record.speech:
            if job := _SCHEDULED.match(part.text):
                part.raw = part.raw or part.text
                part.name, part.text = SCHEDULED_TASK, f"{job[1]}\n\n{part.text[job.end() :]}"
            elif record.is_automatic:
                part.kind = "injected"
            else:
                part.name = _guest(message)
    elif role == "assistant":
        record.model = text_at(message, "model")
        is_mirror = record.model == "delivery-mirror"
        is_notice = is_mirror and text_of(content).startswith(_NOTICES)
        record.parts = _cleaned(said_by_assistant(content, is_notice), "assistant", delivered)
        for part in record.speech:
            part.is_relayed |= is_mirror
        record.is_interim = name_at(message, "stopReason") == "tooluse"
        usage = object_at(message, "usage")
        record.context_tokens = sum_at(usage, "input", "cacheRead", "cacheWrite")
    elif role == "toolresult":
        call, failed = text_at(message, "toolCallId"), message.get("isError") is True
        record.parts = tidy(answered(text_of(content), text_at(message, "toolName"), call, failed))
    return record


def delivered(reply: str) -> str:
    """What the gateway sends to the chat."""
    text = _REPLY_TAGS.sub("", split_elements(reply, "think(?:ing)?")[0].strip())
    is_acknowledgement = "HEARTBEAT_OK" in reply and "HEARTBEAT_OK" not in text
    if is_acknowledgement and len(text) <= _LONGEST_ACKNOWLEDGEMENT:
        return ""
    return reply if text == reply.strip() else text.strip()


def _guest(message: Json) -> str:
    """Who wrote a message, if it may not be the owner. Older releases say so only in its text."""
    about, text = object_at(message, "__openclaw"), text_of(message.get("content"))
    if "senderIsOwner" in about:
        is_guest = about["senderIsOwner"] is False
    else:
        for block in reversed(_ABOUT.findall(text[:4000])):
            about = about | parse_object(block)
        is_guest = bool(about.get("is_group_chat") or about.get("group_subject"))
    keys = "senderName", "senderUsername", "senderId", "name", "label", "sender", "sender_id"
    names = (text_at(each, key) for each in (about, object_at(about, "sender")) for key in keys)
    return next(filter(None, names), "") if is_guest else ""


def _without_wrappers(prompt: str) -> str:
    text, files = _MEDIA.subn("", _WRAPPERS.sub("", _unstamped(prompt)))
    return f"{_unstamped(text)}\n\n[file]" if files else _unstamped(text)


def _unstamped(text: str) -> str:
    return text[stamp.end() :] if (stamp := _TIME_STAMP.match(text)) else text


def _cleaned(parts: list[Part], kind: str, clean: Callable[[str], str]) -> list[Part]:
    def each() -> Iterator[Part]:
        for part in parts:
            if part.kind == kind and (text := clean(part.text)) != part.text:
                if text.strip():
                    part.raw, part.text = part.raw or part.text, text
                else:
                    part.kind = "injected"
            yield part

    return tidy(each())
