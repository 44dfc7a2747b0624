"""Fuzzes the transcript reader, and the markdown that is made of what it reads.

Usage: python benches/fuzz/transcripts.py SECONDS [LIBFUZZER OPTIONS]
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=[f"recalld.features.{name}" for name in ("transcripts", "summaries", "conversations")]
):
    from recalld.base.errors import InvalidRequest
    from recalld.features.archive.conversations import document, naming
    from recalld.features.archive.conversations.context import measure
    from recalld.features.archive.summaries.extractive import extract
    from recalld.features.archive.transcripts.jsonl import JsonLines, read_last_turn
    from recalld.protocol.conversations import Turn
    from recalld.text.secrets.masking import mask_secrets
    from recalld.text.summary_format import to_markdown

TEXTS = (
    "We decided on brass valves. TODO: order 12 by Friday.\n```sh\nexport TOKEN=a1b2c3d4e5\n```",
    "<system-reminder>x</system-reminder><command-args>y</command-args><internal>z</internal>",
    '<context timezone="UTC" /><messages><message sender="A">1 &lt; 2</message></messages>',
    'Sender (untrusted metadata):\n```json\n{}\n```\n<message to="b">hi</message>',
    "## User — 2026-01-02 03:04 <!-- t:0123456789ab -->\n<!-- /recalld -->\n~~~",
)


def claude_line(role: str, text: str) -> dict[str, object]:
    blocks = [
        {"type": "text", "text": text},
        {"type": "tool_use", "id": "c", "name": "Write", "input": {"file_path": "a"}},
        {"type": "tool_result", "tool_use_id": "c", "content": "ok", "is_error": False},
    ]
    message = {"role": role, "content": blocks, "usage": {"input_tokens": 9}}
    return {"type": role, "uuid": "u", "timestamp": "2026-01-02T03:04:05Z", "message": message}


def jsonl(*records: object) -> bytes:
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def seeds() -> list[bytes]:
    openclaw = {"role": "user", "content": "hi", "timestamp": 1767323045000}
    queued = {"type": "queued_command", "prompt": "hi", "origin": {"kind": "human"}}
    files = [
        jsonl(claude_line("user", TEXTS[0]), claude_line("assistant", TEXTS[1])),
        jsonl(
            {"type": "session", "id": "s", "version": 3}, {"type": "message", "message": openclaw}
        ),
        jsonl({"type": "attachment", "sessionId": "s", "attachment": queued}),
        jsonl({"type": "system", "subtype": "compact_boundary", "parentUuid": None}),
    ]
    files.append(files[1].decode().replace("\n", "\r\n").encode("utf-16"))
    return [b"\0" + file for file in files] + [b"\1" + text.encode() for text in TEXTS]


def check(data: bytes) -> None:
    """An odd first byte makes the rest a message's text; random bytes seldom get past the JSON."""
    is_text, data = data[:1] and data[0] % 2, data[1:]
    if is_text:
        text = data.decode(errors="replace")
        data = jsonl(claude_line("user", text), claude_line("assistant", text))

    def read(offset: int, size: int) -> bytes:
        return data[offset : offset + size]

    try:
        found = list(JsonLines("fuzz", read).records())
    except InvalidRequest:
        return
    for count, (_, position) in enumerate(found[:3], 1):
        assert list(JsonLines("fuzz", read).records(position)) == found[count:], "resuming differs"
    read_last_turn("fuzz", read)
    measure(JsonLines("fuzz", read), None, 1000)
    entries = []
    for record, _ in found:
        time = document.minute(record.time) if record.time else "2026-01-02 03:04"
        for part in (part for part in record.parts if part.kind in ("user", "assistant")):
            key, label = f"{len(entries):012x}", part.kind.capitalize()
            entries.append(
                document.ArchivedTurn(key, label, mask_secrets(part.text), time, part.name)
            )
    head = document.Head("s", 1, "claude-code", naming.title_from(entries))
    summary = extract([Turn(entry.label.lower(), entry.text) for entry in entries], 5)
    text = document.render_head(head, "2026-01-02") + document.render_entries(entries)
    text = document.with_summary(text, to_markdown(summary))
    text.encode()
    assert document.parse_head(text), "the marker was lost"
    assert not document.edited_summary(text), "the summary looks edited"
    read_back = [(entry.key, entry.label) for entry in document.parse_entries(text)]
    assert read_back == [(entry.key, entry.label) for entry in entries], "turns were forged or lost"


def main() -> None:
    if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    corpus = Path(tempfile.mkdtemp(prefix="recalld-fuzz-"))
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [f"-max_total_time={sys.argv[1]}", "-timeout=20", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[2:], str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
