"""Records of Codex, Gemini CLI and OpenCode, and conversations of the chat services' exports."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import cycle

from transcript_samples import NOON


def moment(seconds):
    return (NOON + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def by_turns(texts, user="user", assistant="assistant"):
    return enumerate(zip(cycle([user, assistant]), texts))


def codex_line(kind, seconds=0, **payload):
    return {"timestamp": moment(seconds), "type": kind, "payload": payload}


def codex_message(role, *texts, seconds=0):
    kind = "output_text" if role == "assistant" else "input_text"
    content = [{"type": kind, "text": text} for text in texts]
    return codex_line("response_item", seconds, type="message", role=role, content=content)


def codex(session, *texts, start=0, **meta):
    lines = [codex_line("session_meta", start, id=session, cwd="/projects/garden", **meta)]
    for number, (role, text) in by_turns(texts):
        event = "user_message" if role == "user" else "agent_message"
        lines.append(codex_message(role, text, seconds=start + number))
        lines.append(codex_line("event_msg", start + number, type=event, message=text))
    return lines


def gemini_message(name, kind, content, seconds=0, **fields):
    return {"id": name, "timestamp": moment(seconds), "type": kind, "content": content, **fields}


def gemini(session, *texts):
    header = {"sessionId": session, "projectHash": "0", "startTime": moment(0), "kind": "main"}
    turns = by_turns(texts, assistant="gemini")
    return [header, *(gemini_message(f"m{n}", kind, text, n) for n, (kind, text) in turns)]


def opencode(path, sessions, version=1):
    """`sessions` maps each id to its texts."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(
            "CREATE TABLE session (id, title, directory, parent_id);"
            "CREATE TABLE message (id, session_id, time_created, data);"
            "CREATE TABLE part (id, message_id, data);"
            "CREATE TABLE session_message (session_id, type, seq, data)"
        )
        for session, texts in sessions.items():
            row = session, f"New session - {moment(0)}", "/projects/garden"
            db.execute("INSERT INTO session VALUES (?, ?, ?, NULL)", row)
            for number, (role, text) in by_turns(texts):
                name, time = f"{session}-{number}", {"created": moment(number)}
                part = {"type": "text", "text": text}
                if version == 1:
                    row = name, session, number, json.dumps({"role": role, "time": time})
                    db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
                    for each in (part, part | {"text": "Added.", "synthetic": True}):
                        db.execute(
                            "INSERT INTO part VALUES (?, ?, ?)", (name, name, json.dumps(each))
                        )
                else:
                    said = {"text": text} if role == "user" else {"content": [part]}
                    row = session, role, number, json.dumps(said | {"time": time})
                    db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?)", row)
    return path


def chatgpt_node(parent, role, text, seconds=0, **fields):
    content = {"content_type": "text", "parts": [text]}
    time = NOON.timestamp() + seconds
    message = {"author": {"role": role}, "create_time": time, "content": content, **fields}
    return {"parent": parent, "message": message}


def chatgpt(session, *texts, title="New chat"):
    mapping = {f"{session}-0": {"parent": None, "message": None}}
    for number, (role, text) in by_turns(texts):
        mapping[f"{session}-{number + 1}"] = chatgpt_node(f"{session}-{number}", role, text, number)
    last = f"{session}-{len(texts)}"
    return {"title": title, "mapping": mapping, "current_node": last, "conversation_id": session}


def claude_ai(session, *texts, title=""):
    messages = [
        {
            "uuid": f"{session}-{number}",
            "sender": sender,
            "text": "",
            "content": [{"type": "text", "text": text}],
            "created_at": moment(number),
        }
        for number, (sender, text) in by_turns(texts, "human")
    ]
    return {"uuid": session, "name": title, "created_at": moment(0), "chat_messages": messages}
