"""Transcripts as agents write them."""

import json
from datetime import UTC, datetime, timedelta

NOON = datetime(2026, 2, 26, 12).astimezone()


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def days_ago(days):
    return datetime.now().astimezone().replace(hour=12, minute=0) - timedelta(days)


class Claude:
    """A Claude Code session that grows on disk, a second at a time."""

    def __init__(self, path, session=None, time=NOON, cwd="/projects/garden"):
        self.path, self.session, self.time, self.cwd = path, session or path.stem, time, cwd
        self.count = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")

    def record(self, kind, **fields):
        self.count += 1
        self.time += timedelta(seconds=1)
        stamp = self.time.astimezone(UTC).isoformat(timespec="milliseconds")
        return {
            "parentUuid": None,
            "isSidechain": False,
            "cwd": self.cwd,
            "sessionId": self.session,
            "type": kind,
            "uuid": f"u{self.count}",
            "timestamp": stamp.replace("+00:00", "Z"),
            **fields,
        }

    def write(self, text):
        with self.path.open("a", encoding="utf-8") as file:
            file.write(text)
        return self

    def add(self, kind, **fields):
        return self.write(jsonl([self.record(kind, **fields)]))

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks, usage=None, **fields):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        message = {"role": "assistant", "model": "claude-test", "content": content, "usage": usage}
        return self.add("assistant", message=message, **fields)

    def tool(self, name, arguments, output, failed=False):
        call = f"call{self.count}"
        self.assistant({"type": "tool_use", "id": call, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        return self.user([result])

    def talk(self, *texts):
        """The user and the assistant by turns."""
        for number, text in enumerate(texts):
            (self.assistant if number % 2 else self.user)(text)
        return self


def openclaw(session, *messages):
    start = {"type": "session", "version": 3, "id": session, "cwd": "/home/claw"}
    return [
        start,
        *(
            {"type": "message", "id": f"m{n}", "timestamp": NOON.isoformat(), "message": message}
            for n, message in enumerate(messages)
        ),
    ]


def small_talk(number):
    """About 70 tokens that state nothing worth keeping."""
    things = "roses", "tulips", "hedges", "ferns", "maples", "lilies", "mosses"
    pairs = ((things[(number + n) % 7], things[n]) for n in range(4))
    remarks = (f"The {a} along the path look much like the {b} this week." for a, b in pairs)
    return f"{' '.join(remarks)} That was remark {number}."
