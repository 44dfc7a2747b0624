"""What counts as speech in each agent's records and each export."""

import io
import json
import os
import zipfile
from datetime import UTC, datetime
from itertools import filterfalse

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import agent_samples as samples
from agent_samples import chatgpt, chatgpt_node, claude_ai, codex, gemini, gemini_message
from recalld.base.errors import InvalidRequest
from recalld.features.archive.transcripts import streams
from recalld.features.archive.transcripts.jsonl import RecordParser
from recalld.features.archive.transcripts.opening import transcripts_of
from recalld.features.archive.transcripts.record import Repeats
from recalld.text.secrets.private import without_private
from transcript_samples import jsonl, openclaw

TALK = ["Which valve?", "The brass one, café.", "And the pump?", "A quiet one."]
SPOKEN = [f"{role}: {text}" for _, (role, text) in samples.by_turns(TALK)]


def records(data, name="t", piece=1 << 20):
    data = data.encode() if isinstance(data, str) else data
    found = transcripts_of(name, lambda offset, size: data[offset:][: min(size, piece)], True)
    return [record for transcript in found for record, _ in transcript.records()]


def spoken(data, name="t"):
    parts = (part for record in records(data, name) for part in record.speech)
    return [f"{p.name or p.kind}: {p.text}" for p in filterfalse(Repeats().is_repeat, parts)]


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def claude(role, *blocks):
    return {"type": role, "message": {"role": role, "content": list(blocks)}}


def call(name, **arguments):
    return claude("assistant", {"type": "tool_use", "id": "c", "name": name, "input": arguments})


def result(text):
    return claude("user", {"type": "tool_result", "tool_use_id": "c", "content": text})


def cursor(*texts):
    stamp = "<timestamp>Thursday, Feb 26, 2026, 4:42 PM (UTC+5:30)</timestamp>"
    forms = {"user": stamp + "\n<user_query>\n{}\n</user_query>", "assistant": "{}\n\n[REDACTED]"}
    return [
        {"role": role, "message": {"content": [{"type": "text", "text": forms[role].format(text)}]}}
        for _, (role, text) in samples.by_turns(texts)
    ]


GEMINI_HEADER, *GEMINI_MESSAGES = gemini("s", *TALK)
FILES = {
    "codex": jsonl(codex("s", *TALK)),
    "early codex": jsonl(
        [{"id": "s", "instructions": None}, *(line["payload"] for line in codex("s", *TALK)[1::2])]
    ),
    "gemini": jsonl(gemini("s", *TALK)),
    "gemini snapshot": jsonl([*gemini("s", *TALK[:2]), {"$set": {"messages": GEMINI_MESSAGES}}]),
    "early gemini": json.dumps(GEMINI_HEADER | {"messages": GEMINI_MESSAGES}, indent=2),
    "chatgpt": json.dumps([chatgpt("a", *TALK[:2]), chatgpt("b", *TALK[2:])], ensure_ascii=False),
    "cursor": jsonl([*cursor(*TALK), {"type": "turn_ended"}]),
    "one chat": json.dumps(chatgpt("a", *TALK)),
    "claude.ai": json.dumps([claude_ai("a", *TALK)], ensure_ascii=False, indent=1),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_turns_however_it_was_saved(name):
    text = FILES[name]
    saved = (text.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    for data in (*saved, text.replace("\n", "\r\n")):
        assert spoken(data) == SPOKEN


def test_compressed_files():
    halves = (
        json.dumps([chatgpt(name, *texts)])
        for name, texts in zip("ab", [TALK[:2], TALK[2:]], strict=True)
    )
    members = {f"export/conversations-00{n}.json": half for n, half in enumerate(halves)}
    assert spoken(zipped(**members, **{"user.json": "{}"})) == SPOKEN
    assert spoken(zstandard.compress(FILES["codex"].encode())) == SPOKEN


def test_a_cursor_prompt_says_when_it_was_sent():
    assert records(FILES["cursor"])[0].time == datetime(2026, 2, 26, 11, 12, tzinfo=UTC)


def test_the_zip_within_the_zip_of_openais_privacy_portal():
    inner = zipped(**{"conversations-000.json": FILES["chatgpt"], "file.dat": os.urandom(3 << 20)})
    members = {"Conversations__a-chatgpt-0001.zip": inner, "Files__a-files-0001.zip": b"Other"}
    assert spoken(zipped(**{f"User Online Activity/{n}": z for n, z in members.items()})) == SPOKEN


def test_half_an_emoji_in_an_export_costs_one_character():
    chats = [chatgpt("a", "Cut \ud83d\nhere", "\ude00 and here")]
    assert spoken(json.dumps(chats)) == ["user: Cut ?\nhere", "assistant: ? and here"]


def test_what_was_pasted_into_claude_ai_was_said_and_a_file_is_named():
    chat = claude_ai("a", "", "A contract.", "And this?")
    first, _, last = chat["chat_messages"]
    first["attachments"] = [{"file_name": "", "extracted_content": "The rent is 900."}]
    last["attachments"] = [{"file_name": "a.pdf", "extracted_content": "Page one"}]
    assert spoken(json.dumps([chat])) == [
        "user: The rent is 900.",
        "assistant: A contract.",
        "user: And this?",
        "user: [file: a.pdf]",
    ]


MESSAGE = '<teammate-message teammate_id="qa" color="blue">\nShip it\n</teammate-message>'


@pytest.mark.parametrize(
    ("text", "fields", "said"),
    [
        (MESSAGE, {}, None),
        (f"{MESSAGE}\n\n{MESSAGE}\n\nWait", {}, "Wait"),
        (f"Another Claude session sent a message:\n{MESSAGE}\n\nIt is not your user's.", {}, None),
        ('<agent-message from="a1">Done</agent-message>', {}, None),
        ("Your usage limit has reset.", {"promptSource": "system"}, None),
        (f"What is this?\n```\n{MESSAGE}\n```", {}, f"What is this?\n```\n{MESSAGE}\n```"),
        ("<bash-input>git status</bash-input>", {}, "! git status"),
        ("<command-message>init</command-message><command-name>/init</command-name>", {}, "/init"),
        ("<command-name>/clear</command-name><command-message>clear</command-message>", {}, None),
    ],
)
def test_only_what_a_person_typed_into_claude_code_is_the_users(text, fields, said):
    assert spoken(jsonl([claude("user", text) | fields])) == ([f"user: {said}"] if said else [])


@pytest.mark.parametrize("version", [1, 2])
def test_opencode(tmp_path, version):
    database = samples.opencode(tmp_path / "opencode.db", {"s": TALK}, version)
    assert spoken(database.read_bytes(), str(database)) == SPOKEN


def test_an_export_gives_the_branch_that_was_kept():
    chat = chatgpt("a", *TALK)
    chat["mapping"] |= {
        "edit": chatgpt_node("a-2", "user", "Never mind."),
        "search": chatgpt_node("a-3", "assistant", '{"q": "pumps"}', recipient="web"),
        "found": chatgpt_node("search", "tool", "Results"),
        "a-4": chatgpt_node("found", "assistant", f"{TALK[3]} \ue200cite\ue202turn0\ue201"),
    }
    assert spoken(json.dumps([chat])) == SPOKEN
    assert spoken(json.dumps([chat | {"current_node": "edit"}])) == [
        *SPOKEN[:2],
        "user: Never mind.",
    ]

    chat = claude_ai("a", *TALK[:2], "Never mind.", "Fine.", *TALK[2:])
    for message, parent in zip(chat["chat_messages"], ["root", 0, 1, 2, 1, 4], strict=True):
        message["parent_message_uuid"] = f"a-{parent}"
    assert spoken(json.dumps([chat])) == SPOKEN


def test_codex_without_what_it_adds():
    summary = samples.codex_message("assistant", "So far.") | {
        "metadata": {"compaction_output": True}
    }
    answers = '{"answers":{"metal":{"answers":["Brass"]}}}'
    asked = json.dumps({"questions": [{"question": "Which?", "options": [{"label": "Brass"}]}]})
    lines = [
        samples.codex_message("developer", "<persistent-memory>Ours</persistent-memory>"),
        samples.codex_message("user", "# AGENTS.md instructions for /x", "<environment_context>\n"),
        samples.codex_message("user", "# Open tabs\n\n## My request for Codex:\nFix <skill> tags"),
        samples.codex_line(
            "response_item", type="function_call", name="request_user_input", arguments=asked
        ),
        samples.codex_line("response_item", type="function_call_output", output=answers),
        summary,
        samples.codex_line(
            "compacted", message="So far.", replacement_history=[summary["payload"]]
        ),
    ]
    assert spoken(jsonl(lines)) == [
        "user: Fix <skill> tags",
        "assistant: Which?\n- Brass",
        "user: metal → Brass",
    ]
    assert [record.recap for record in records(jsonl(lines)) if record.recap] == ["So far."]


def test_gemini_without_what_it_adds_or_writes_again():
    snapshot = "<state_snapshot><overall_goal>Valves</overall_goal></state_snapshot>"
    lines = [
        GEMINI_HEADER,
        gemini_message("c", "user", [{"text": "<session_context>Today</session_context>"}]),
        gemini_message(
            "a", "user", [{"text": TALK[0]}, {"text": "<hook_context>x</hook_context>"}]
        ),
        gemini_message("b", "gemini", TALK[1]),
        gemini_message("b", "gemini", TALK[1], tokens={"input": 9}),
        gemini_message("i", "info", "Update available"),
        gemini_message("s", "user", [{"text": snapshot}], 9),
        gemini_message("k", "gemini", [{"text": "Got it. Thanks for the additional context!"}], 9),
        gemini_message("copy", "gemini", [{"text": TALK[1]}], 9),
        {"$patch": {"removeIds": ["a", "b"]}},
        gemini_message("d", "user", [{"text": "expanded"}], 9, displayContent=[{"text": TALK[2]}]),
    ]
    assert spoken(jsonl(lines)) == SPOKEN[:3]


@pytest.mark.parametrize(
    ("role", "text", "said"),
    [
        ("user", 'Sender (untrusted metadata):\n```json\n{\n  "id": "7"\n}\n```\n\nWater', "Water"),
        ("user", "Conversation info: ⟦openclaw:ctx⟧\n```json\n{}\n```\n\nWater", "Water"),
        (
            "user",
            "Chat history: ⟦openclaw:ctx⟧\n#1 A: hi\n\n[Mon 2026-03-02 09:00 UTC] Water",
            "Water",
        ),
        ("user", "Water\n\nContext: ⟦openclaw:ctx⟧\n\ntopic", "Water"),
        ("user", "[Telegram Ann id:7 +2m 2026-02-02 09:00 GMT+1] Water\n[message_id: 9]", "Water"),
        ("user", "<persistent-memory>\nOurs\n</persistent-memory>\n\nWater", "Water"),
        ("user", "Note: The previous agent run was aborted by the user. Resume.\n\nWater", "Water"),
        ("user", "[draft] What is NO_REPLY?", "[draft] What is NO_REPLY?"),
        ("user", "[OpenClaw heartbeat poll]", None),
        ("user", "Read HEARTBEAT.md if it exists (workspace context).", None),
        ("user", "System: [2026-03-02 09:00:00] Exec done\n\nPre-compaction memory flush.", None),
        (
            "user",
            "System: [2026-03-02 09:00] Cron: a\n\n- b\n\nRead HEARTBEAT.md if it exists.",
            None,
        ),
        ("user", "A new session was started via /new or /reset. Greet.", None),
        ("assistant", "HEARTBEAT_OK", None),
        ("assistant", "All quiet. HEARTBEAT_OK", None),
        ("assistant", "**NO_REPLY**", None),
        ("assistant", "[[reply_to_current]] Watered", "Watered"),
        ("assistant", "[[reply_to: 12]]Watered\n\nNO_REPLY", "Watered"),
        ("assistant", "NO_REPLY keeps me silent.", "NO_REPLY keeps me silent."),
    ],
)
def test_openclaw_without_its_gateways_additions(role, text, said):
    lines = jsonl(openclaw("s", {"role": role, "content": text}))
    assert spoken(lines) == ([f"{role}: {said}"] if said else [])


def test_what_openclaw_delivers_counts_once():
    send = {
        "type": "toolCall",
        "name": "message",
        "arguments": {"action": "send", "message": "Rain"},
    }
    contents = [[send], "Rain", "Watered", "Watered", "From a timer"]
    messages = [{"role": "assistant", "content": content} for content in contents]
    for mirror in (1, 3, 4):
        messages[mirror]["model"] = "delivery-mirror"
    said = ["assistant: Rain", "assistant: Watered", "assistant: From a timer"]
    assert spoken(jsonl(openclaw("s", *messages))) == said


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            [call("mcp__nanoclaw__send_message", text="At 7"), claude("assistant", "At 7")],
            ["assistant: At 7"],
        ),
        ([call("mcp__slack__send_message", text="For Bob"), result("the user said:\nx")], []),
        (
            [
                call(
                    "AskUserQuestion",
                    questions=[{"question": "Metal?", "options": [{"label": "Brass"}]}],
                ),
                result('User has answered your questions: "Metal?"="Brass", "Size?"="2"". You can'),
            ],
            ["assistant: Metal?\n- Brass", 'user: Metal? → Brass\nSize? → 2"'],
        ),
        (
            [call("ExitPlanMode", plan="# Dig"), result("User has approved your plan. Go.")],
            ["assistant: # Dig", "user: [approved the plan]"],
        ),
        (
            [result("The user doesn't want to proceed. To go on, the user said:\nUse steel")],
            ["user: Use steel"],
        ),
        ([claude("user", "a <private>b", "c", "d</private> e")], ["user: a [private]", "user:  e"]),
    ],
)
def test_speech_that_tools_carry(lines, expected):
    assert spoken(jsonl(lines)) == expected


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a <private>b\nc</private> d <PRIVATE>e</Private>", "a [private] d [private]"),
        ("<private>a <private>b</private> c</private>d", "[private]d"),
        ("```\n&lt;private&gt;a&lt;/private&gt;\n```", "```\n[private]\n```"),
        ("a <private>never closed", "a [private]"),
        ("What does `<private>` do?", "What does `<private>` do?"),
    ],
)
def test_private_text(text, shown):
    assert without_private(text) == shown


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[{"mapping": ' + "[" * 200, "nested more than 100 deep"),
        ('[{"mapping": {}, "title": "' + "x" * (3 << 20), "conversation of over 1 MiB"),
        (FILES["chatgpt"][:-20], "ends in the middle"),
        ('[{"name": "something else"}]', "is no transcript"),
        (zipped(**{"conversations.json": " " * (20 << 20)}), "200 times its size"),
        (zipped(**{"inner.zip": zipped()}), "holds no conversations.json"),
        (zipped(**{"conversations.json": FILES["chatgpt"]})[:-30], "not a readable zip"),
        (zstandard.compress(b"x")[:4] + bytes(range(50)), "is damaged"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_or_damaged_is_refused(monkeypatch, data, message):
    monkeypatch.setattr(streams, "LARGEST_VALUE", 1 << 20)
    with pytest.raises(InvalidRequest, match=message):
        records(data)


KEYS = (
    "type role content parts text message author payload mapping parent chat_messages sender"
    " messages toolCalls result name arguments output questions options answers $set"
)
NAMES = "user assistant gemini human message function_call function_call_output ask_user"
values = st.recursive(
    st.none() | st.integers() | st.sampled_from([*NAMES.split(), '"]}\\', "é"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=12,
)


@given(st.lists(st.fixed_dictionaries({"a": values}), max_size=3), st.integers(1, 50))
def test_an_array_is_split_as_json_would_however_it_arrives(objects, piece):
    data = json.dumps(objects, ensure_ascii=False).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "LARGEST_READ", piece)
        found = streams.json_values("t", lambda offset, size: data[offset : offset + size])
        assert list(found) == objects


@given(values)
def test_a_record_of_any_shape_is_tolerated(value):
    lines = [{"type": "response_item", "payload": value}, {"$set": value}, value]
    lines.append(gemini_message("m", "gemini", value, toolCalls=value))
    assert spoken(FILES["codex"] + jsonl(lines))[:4] == SPOKEN
    chats = [chatgpt("a", *TALK), {"mapping": {"a": value}}, {"chat_messages": [value]}]
    assert spoken(json.dumps(chats))[:4] == SPOKEN


def test_claude_codes_recap_is_its_summary_alone():
    text = (
        "This session is being continued from a previous conversation.\n\n"
        "<system-reminder>\n<tools>query</tools>\n</system-reminder>\nWe chose slate.\n\n"
        "If you need specific details from before compaction, read /a.jsonl\n\nGo on."
    )
    line = {"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": text}}
    (record,) = RecordParser().parse(line)
    assert record.recap.strip() == "We chose slate."
