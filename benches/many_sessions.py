"""What 500 and 5,000 sessions cost to import and to import again, and as many logs to archive.

The sessions are synthetic. With `--per-day 5000` they share one page of the catalog, which is the
worst case. Times are the daemon's processor time. Exits 1 if ten times the input takes over twelve
times as long.
"""

import argparse
import json
import sys
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from large_transcript import Session
from measuring import (
    cpu_seconds,
    duration,
    megabytes,
    memory_of,
    peak_memory,
    print_header,
    print_row,
)
from scratch import Scratch

MOST_GROWTH = 1.2
DAY_SECONDS = 86_400
UNINDEXED = '[collections.memory]\npath = "~/memory"\nignore = ["**"]\n'


def write_transcripts(folder: Path, count: int, per_day: int) -> Path:
    folder.mkdir()
    session = Session(folder)
    for number in range(count):
        session.path = folder / f"s{number}.jsonl"
        session.started -= DAY_SECONDS // per_day
        session.grow(1, 1)
    return folder


def write_export(folder: Path, count: int, per_day: int) -> Path:
    """The same conversations, as claude.ai exports them."""

    def message(line: dict) -> dict:
        sender = "human" if line["type"] == "user" else "assistant"
        content = line["message"]["content"]
        return line | {"sender": sender, "content": content, "created_at": line["timestamp"]}

    def chat(file: Path) -> str:
        lines = map(json.loads, file.read_text().splitlines())
        return json.dumps({"uuid": file.stem, "chat_messages": list(map(message, lines))})

    chats = map(chat, sorted(write_transcripts(folder, count, per_day).iterdir()))
    export = folder.with_name("conversations.json")
    export.write_text(f"[{','.join(chats)}]")
    return export


def write_logs(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(count):
        day = date.today() - timedelta(30 + number)
        (folder / f"{day}.md").write_text(f"## Pump {number}\n\n- Replaced seal {number}.\n")


def measure(count: int, options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """For each step, its seconds and by how much it raised the daemon's peak memory."""
    with Scratch("" if options.indexed else UNINDEXED) as bench:
        place = bench.home / "memory"
        place.mkdir(exist_ok=True)
        bench.run("init", place, "--layout", options.layout)
        write = write_export if options.export else write_transcripts
        source = write(bench.home / "transcripts", count, options.per_day)
        (warm := Session(bench.home / "warm.jsonl")).grow(1, 0.9)
        bench.run("import", warm.path, "--dir", place)
        bench.settle()
        pid = bench.daemon.pid

        def cost(step: Callable[[], str], expected: str) -> tuple[float, float]:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
            seconds, memory = cpu_seconds(pid), memory_of(pid, "VmRSS")
            assert expected in (printed := step()), printed[-500:]
            bench.settle()
            return cpu_seconds(pid) - seconds, peak_memory(pid) - memory

        def import_() -> str:
            return bench.run("import", source, "--dir", place)

        costs = {"Import": cost(import_, f"in {count:,} conversations")}
        costs["Import again"] = cost(import_, f"{count:,} up to date")
        if options.layout == "plain":
            write_logs(place / "notes", count)
            bench.settle()
            last = str(date.today() - timedelta(30))
            costs["Archive logs"] = cost(lambda: bench.run("archive", "--dir", place), last)
        return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=5000)
    parser.add_argument("--per-day", type=int, default=10)
    parser.add_argument("--layout", default="plain")
    parser.add_argument("--export", action="store_true", help="from one export, not from files")
    parser.add_argument("--indexed", action="store_true", help="with the cost of indexing")
    options = parser.parse_args()
    counts = options.sessions // 10, options.sessions
    few, many = (measure(count, options) for count in counts)
    columns = [f"{count:,}" for count in counts]
    print_header("Sessions", *columns, "Ratio", *(f"Extra memory, {each}" for each in columns))
    ratios = {step: many[step][0] / few[step][0] for step in few}
    for step, ratio in ratios.items():
        seconds, memory = zip(few[step], many[step], strict=True)
        print_row(step, *map(duration, seconds), f"{ratio:.1f}", *map(megabytes, memory))
    return int(max(ratios.values()) > 10 * MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
