"""The further figures of docs/internals/figures.md, taken from a daemon that has its index."""

import json
import multiprocessing
import random
import time
from collections import Counter
from pathlib import Path
from statistics import fmean, median
from unittest import mock

import steps
from measuring import (
    MB,
    cpu_seconds,
    duration,
    print_header,
    print_row,
    run_process,
    timed,
)
from peer import node, qmd_package
from recalld import Client
from recalld.base import _core
from recalld.base.decoding import decode
from recalld.engine.index.maintenance import SMALLEST_GRAPH_UNITS
from recalld.protocol.find import Search
from scratch import Scratch, scratch_environment

CLIENTS = 16
THROUGHPUT_SECONDS = 5
IDLE_SECONDS = 120
"""Two sweeps of a small folder. A large one is swept less often, so runs differ."""


def report(scratch: Scratch, peer_home: Path, files: list[Path], questions: list[str]) -> None:
    scratch.settle()
    texts = [decode(file.read_bytes()) for file in files]
    print_header("Further figures", "")
    seconds = sum(timed(_core.chunk, text) for text in texts)
    print_row(
        "Chunker, one thread", f"{sum(len(t.encode()) for t in texts) / MB / seconds:.0f} MB/s"
    )
    print_row("Warm query over the socket", duration(_warm_query(scratch, questions)))
    print_row("qmd's warm search, in its process", duration(_peer_warm(peer_home, questions)))
    print_row(
        f"{CLIENTS} clients at once", f"{_throughput(scratch, questions):.0f} queries a second"
    )
    print_row("Idle CPU", f"{_idle_share(scratch):.2%} of a core")
    if scratch.status()["passages"] >= SMALLEST_GRAPH_UNITS:
        _report_graph(scratch, files, questions, "")
        _churn(files)
        scratch.settle()
        _report_graph(scratch, files, questions, ", after rewriting a third of the files")
    scratch.settle()
    scratch.run("daemon", "stop")
    with mock.patch.dict("os.environ", scratch.env):
        steps.report(scratch.instance, questions)


def _warm_query(scratch: Scratch, questions: list[str]) -> float:
    return median(timed(scratch.client.call, Search(question)) for question in questions * 10)


def _peer_warm(peer_home: Path, questions: list[str]) -> float:
    script = Path(__file__).with_name("peer_warm.mjs")
    database = peer_home / ".cache" / "qmd" / "index.sqlite"
    command = [node(), script, qmd_package(), database, json.dumps(questions)]
    return median(json.loads(run_process(command, scratch_environment(peer_home)).output)) / 1000


def _idle_share(scratch: Scratch) -> float:
    before = cpu_seconds(scratch.daemon.pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(scratch.daemon.pid) - before) / IDLE_SECONDS


def _throughput(scratch: Scratch, questions: list[str]) -> float:
    end = time.monotonic() + THROUGHPUT_SECONDS
    with multiprocessing.Pool(CLIENTS) as pool:
        counts = pool.starmap(_ask_until, [(scratch.instance.socket, questions, end)] * CLIENTS)
    return sum(counts) / THROUGHPUT_SECONDS


def _ask_until(socket: Path, questions: list[str], end: float) -> int:
    client, count = Client(socket=socket), 0
    while time.monotonic() < end:
        client.call(Search(random.choice(questions)))
        count += 1
    return count


def _churn(files: list[Path]) -> None:
    for file in random.Random(3).sample(files, len(files) // 3):
        file.write_text("# Rewritten\n\n" + decode(file.read_bytes()).replace(" the ", " a "))


def _report_graph(scratch: Scratch, files: list[Path], questions: list[str], when: str) -> None:
    """The graph's ten nearest against those of an exact scan, by cosine alone."""
    others = ["coverage", "related", "agreement"]

    def recall(question: str, path: str | None) -> float:
        def nearest(*without: str) -> list[tuple[str, int]]:
            request = Search(
                question, "vector", passages=True, path=path, without=[*others, *without]
            )
            return [(hit.file, hit.start_line) for hit in scratch.client.call(request).hits][:10]

        exact = set(nearest("graph"))
        return len(exact.intersection(nearest())) / len(exact) if exact else 1.0

    paths = [str(file.relative_to(scratch.home / "notes")) for file in files]
    shares = Counter(path[:length] for path in paths for length in range(min(len(path), 40)))
    for wanted in (1.0, 0.4, 0.05):
        prefix = min(shares, key=lambda start: (abs(shares[start] / len(paths) - wanted), start))
        label = f"HNSW recall@10, in {shares[prefix] / len(paths):.0%} of the files{when}"
        print_row(label, f"{fmean(recall(q, prefix or None) for q in questions):.3f}")
