"""The transcript reader by itself."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.base.errors import InvalidRequest
from recalld.features.archive.conversations import document
from recalld.features.archive.summaries.extractive import extract
from recalld.features.archive.transcripts import jsonl as reader
from recalld.features.archive.transcripts.jsonl import read_last_turn
from recalld.text.secrets.masking import mask_secrets
from transcript_samples import Claude, jsonl


def lines_of(data, piece=1 << 20):
    data = data.encode() if isinstance(data, str) else data
    return reader.JsonLines("t", lambda offset, size: data[offset : offset + min(size, piece)])


def spoken(transcript, position=0):
    parts = (part for record, _ in transcript.records(position) for part in record.parts)
    return [
        f"{part.name}: {part.text}" if part.name else part.text
        for part in parts
        if part.kind in ("user", "assistant")
    ]


def said(role, content, **fields):
    return {"type": role, "message": {"role": role, "content": content}, **fields}


def queued(prompt, mode):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
    return {"type": "attachment", "sessionId": "s", "attachment": attachment}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (said("user", "<system-reminder>be good</system-reminder>\nhello"), ["hello"]),
        (said("user", "What is a <system-reminder> tag?"), ["What is a <system-reminder> tag?"]),
        (said("user", "See `<bash-input>x</bash-input>`"), ["See `<bash-input>x</bash-input>`"]),
        (
            said("user", "```\n<bash-input>x</bash-input>\n```"),
            ["```\n<bash-input>x</bash-input>\n```"],
        ),
        (said("user", "<command-name>/clear</command-name><command-args></command-args>"), []),
        (
            said("user", "<command-name>/fix</command-name><command-args>the tap</command-args>"),
            ["/fix the tap"],
        ),
        (said("user", "<local-command-stdout>\x1b[1mok</local-command-stdout>"), []),
        (said("user", "[Request interrupted by user]"), []),
        (said("user", "skill text", isMeta=True), []),
        (said("user", "earlier, in short", isCompactSummary=True), []),
        (said("user", [{"type": "image"}, {"type": "text", "text": "this"}]), ["[image]", "this"]),
        (said("user", "\n\n    indented\r\nnext\n"), ["    indented\nnext"]),
        (said(" User", [{"type": "TEXT", "text": "hello"}]), ["hello"]),
        (queued("also the gate", "prompt"), ["also the gate"]),
        (queued("task done", "task-notification"), []),
        (said("assistant", "API Error", isApiErrorMessage=True), []),
        (said("assistant", "<internal>hm</internal>Yes."), ["Yes."]),
        (said("assistant", '<message to="family">Dinner at 7</message>'), ["Dinner at 7"]),
        (
            said(
                "user",
                '<context timezone="UTC" />\n<messages>\n'
                '<message sender="A &amp; B" time="9:00">is 1 &lt; 2? ```</message>\n'
                '<message sender="C" time="9:01">``` &amp;lt;</message>\n</messages>',
            ),
            ["A & B: is 1 < 2? ```", "C: ``` &lt;"],
        ),
        (said("user", '<context timezone="UTC" /><task>water</task>'), ["Scheduled task: water"]),
    ],
)
def test_only_what_was_said_counts(record, expected):
    assert spoken(lines_of(jsonl([record]))) == expected


TEXTS = ["café", "Ċ਀Ā one\u2028line", "third"]
CLEAN = jsonl(said("user", text) for text in TEXTS)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  "),
        CLEAN.rstrip(),
        '{"type":"new-kind","sessionId":"s"}\n[1]\n' + CLEAN,
    ],
)
def test_a_transcript_reads_the_same_however_it_was_saved(data):
    transcript = lines_of(data)
    assert (spoken(transcript), transcript.damaged) == (TEXTS, 0)
    _, after_first = next(each for each in transcript.records() if each[0].parts)
    assert spoken(transcript, after_first) == TEXTS[1:]


def test_bad_characters_cost_only_themselves():
    half_an_emoji = json.dumps(said("user", "cut \ud83d here")).encode()
    windows = jsonl([said("user", "café")]).encode("cp1252")
    assert spoken(lines_of(half_an_emoji + b"\n" + windows)) == ["cut ? here", "café"]


@given(st.integers(2, len(CLEAN.encode())), st.integers(1, 200))
def test_a_transcript_cut_anywhere_resumes_without_loss(cut, piece):
    data = CLEAN.encode()
    before = lines_of(data[:cut], piece)
    position = max((end for _, end in before.records()), default=0)
    assert spoken(before) + spoken(lines_of(data, piece), position) == TEXTS
    assert before.damaged == 0


def test_an_endless_line_is_skipped_and_counted(monkeypatch):
    monkeypatch.setattr(reader, "LONGEST_LINE", 1000)
    transcript = lines_of(jsonl([said("user", "x" * 5000), said("user", "next")]), 300)
    assert (spoken(transcript), transcript.damaged) == (["next"], 1)


@pytest.mark.parametrize(
    "data",
    ["# Notes\n", "word", '{"a": 1}\n', '{\n  "type": "user"\n}', b"\x89PNG\r\n\0\0", "[" * 99999],
)
def test_other_files_are_refused(data):
    with pytest.raises(InvalidRequest, match="is no transcript"):
        spoken(lines_of(data))


def test_an_endless_file_that_is_no_transcript_is_refused():
    for filler in (b"\0", b"word\n"):
        with pytest.raises(InvalidRequest):
            list(reader.JsonLines("t", lambda _, size, f=filler: (f * size)[:size]).records())


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["type", "text", "content", "role", "usage", "input"]), inner
        )
    ),
)


@given(st.sampled_from(["user", "assistant", "message", "attachment", "summary"]), json_values)
def test_a_record_of_any_shape_is_tolerated(kind, value):
    fields = dict.fromkeys(["message", "attachment", "timestamp", "uuid", "sessionId"], value)
    assert spoken(lines_of(jsonl([{"type": kind, **fields}]) + CLEAN))[-3:] == TEXTS


def test_the_last_turn_comes_from_the_end_alone(tmp_path):
    session = Claude(tmp_path / "s.jsonl").talk("old", "older")
    session.tool("Read", {}, "x" * 3_000_000).user("From now on use metres")
    session.tool("Write", {"file_path": "/m/USER.md"}, "ok")
    session.tool("Edit", {"file_path": "/m/denied.md"}, "no", failed=True).assistant("Noted.")
    data, sizes = session.path.read_bytes(), []

    def read(offset, size):
        sizes.append(len(data[offset : offset + size]))
        return data[offset : offset + size]

    turn = read_last_turn("s", read)
    assert (turn.prompt, turn.reply) == ("From now on use metres", "Noted.")
    assert turn.written_files == ["/m/USER.md"]
    assert sum(sizes) < len(data) / 5


@pytest.mark.parametrize(
    "unit",
    ["`", " ", "a1", "<internal ", "---\n", "## ", "> ", "://a:", "curl -u a", "eyJa1a.", "pw "],
)
def test_a_long_run_of_anything_is_read_masked_and_summarised(unit):
    """A pattern that took quadratic time would run into the suite's time limit."""
    text = f"start {unit * (300_000 // len(unit))}</a> end"
    (read,) = spoken(lines_of(jsonl([said("assistant", text)])))
    entry = document.ArchivedTurn("0" * 12, "User", mask_secrets(read), "2026-01-02 03:04")
    turns = list(document.spoken_turns(document.render_entries([entry])))
    assert turns[0].content.startswith("start") and extract(turns, 3).text


tricky_lines = st.sampled_from(
    [
        "## User",
        "<!-- t:0123456789ab -->",
        "## x <!-- t:0123456789ab -->",
        "```",
        "~~~~",
        "---",
        "a",
        "",
    ]
)


@given(st.lists(st.tuples(st.booleans(), st.lists(tricky_lines).map("\n".join)), max_size=5))
def test_no_text_can_forge_or_hide_a_turn(turns):
    entries = [
        document.ArchivedTurn(
            f"{n:012x}", "User" if is_user else "Assistant", text, "2026-01-02 03:04"
        )
        for n, (is_user, text) in enumerate(turns)
    ]
    read = document.parse_entries(document.render_entries(entries))
    assert [(each.key, each.label) for each in read] == [(e.key, e.label) for e in entries]
