"""Speed against the floor (a request that does nothing) and against ripgrep, with the targets."""

import itertools
import shutil
from collections.abc import Callable
from pathlib import Path
from statistics import median

import tantivy

from measuring import (
    MB,
    duration,
    megabytes,
    memory_of,
    print_header,
    print_row,
    run_process,
    timed,
)
from recalld.base import _core
from recalld.base.decoding import decode
from scratch import Scratch

FLOOR = "context", "list"
LOG_LINES = 100_000
"""5 MB, with no heading to cut at."""
MOST_PRIVATE_BYTES = 160 * MB


def write_log(folder: Path) -> Path:
    log = folder / "daily-log.md"
    lines = (f"- Entry {n}: the same long day went on and on.\n" for n in range(LOG_LINES))
    log.write_text("".join(lines))
    return log


def report(scratch: Scratch, log: Path, questions: list[str]) -> None:
    """`scratch` has the folder of `log` indexed, and is settled."""
    if not (ripgrep := shutil.which("rg")):
        raise SystemExit("The benchmark needs ripgrep (`rg`) on PATH")
    asked, numbers = itertools.cycle(questions), itertools.count()

    def floor() -> float:
        return scratch.timed(*FLOOR).seconds

    def grep() -> float:
        return run_process([ripgrep, "-il", "quokka", log.parent], scratch.env).seconds

    def search() -> float:
        return scratch.timed_search(next(asked))

    def search_plainly() -> float:
        return scratch.timed("search", next(asked)).seconds

    def append() -> float:
        word = f"quokka{next(numbers)}x"
        with log.open("a") as file:
            file.write(f"- A later entry, about {word}.\n")
        run = scratch.timed("search", "--json", word)
        assert log.name in run.output and word in run.output, "the new line was not found"
        return run.seconds

    def restart() -> float:
        scratch.run("daemon", "stop")
        return search()

    print_header("Against the floor and ripgrep", "Time", "Reference", "Ratio", "Target", "")
    rounds = 10 * len(questions)
    _compare("`search --json`, 20 hits", search, floor, "the floor", 3, rounds)
    _compare("`search`, 5 hits", search_plainly, floor, "the floor", 3, rounds)
    _compare("Append a line to the 5 MB log, and find it", append, floor, "the floor", 15, 100)
    scratch.settle()
    private = memory_of(scratch.daemon.pid, "RssAnon")
    _compare("First answer after a restart", restart, grep, "`rg -il`", 1.5, 9)
    config = scratch.instance.config_file
    before = config.read_text()
    config.write_text(before + '\n[sync]\nmode = "sweep"\n')
    assert scratch.settle()["sync"] == "sweep"
    _compare('`search --json` with `sync.mode = "sweep"`', search, grep, "`rg -il`", 0.15, 25)
    config.write_text(before)
    verdict = _verdict(private, MOST_PRIVATE_BYTES)
    most = megabytes(MOST_PRIVATE_BYTES)
    print_row("Private memory, settled", megabytes(private), "", "", most, verdict)
    alone = _plain_tantivy(log.parent, questions)
    print_row("Plain tantivy in the caller's process: top 50, no text", duration(alone), *[""] * 4)


def _compare(
    label: str,
    ours: Callable[[], float],
    reference: Callable[[], float],
    name: str,
    target: float,
    rounds: int,
) -> None:
    """In turns, so that the machine's noise falls on both alike."""
    turns = [(reference(), ours()) for _ in range(rounds)]
    base, seconds = map(median, zip(*turns, strict=True))
    ratios = f"{seconds / base:.3g}×", f"{target}×", _verdict(seconds / base, target)
    print_row(label, duration(seconds), f"{name}: {duration(base)}", *ratios)


def _verdict(value: float, most: float) -> str:
    return "met" if value <= most else "missed"


def _plain_tantivy(folder: Path, questions: list[str]) -> float:
    schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="en_stem").build()
    index = tantivy.Index(schema)
    writer = index.writer(500 << 20, 1)
    for file in folder.rglob("*.md"):
        for passage in _core.chunk(decode(file.read_bytes())).passages:
            writer.add_document(tantivy.Document(text=passage.text))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(question: str) -> None:
        words = " ".join(_core.Query(question, True).words)
        searcher.search(index.parse_query_lenient(words, ["text"])[0], 50, count=False)

    return median(timed(search, question) for question in questions * 10)
