"""Speed and memory beside qmd, the floor and ripgrep (docs/internals/figures.md)."""

import argparse
import hashlib
import itertools
import multiprocessing
import platform
import random
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import psutil

import agent_waits
import details
import fixed_costs
import targets
import watching
from labelled import open_set, read_questions
from measuring import (
    Run,
    duration,
    folder_size,
    megabytes,
    memory_of,
    peak_memory,
    percentile,
    print_header,
    print_row,
    run_process,
)
from peer import qmd_command
from scratch import Scratch, copy_notes, scratch_environment

SIZES = {"usual": 10, "ten-times": 1}
"""Every how manieth file of the set each takes."""
PARTS = "agent", *SIZES, "fixed-costs", "watching"
BUILDS = 3
PEER_SEARCHES = 15
PEER_EDITS = 3
WRITES_PER_SECOND = 20


class Contest:
    """Both programs, over the same folder."""

    def __init__(self, scratch: Scratch, files: list[Path], questions: list[str]) -> None:
        self.scratch, self.files, self.questions = scratch, files, questions
        self.folder = scratch.home / "notes"
        self.peer_home = scratch.home / "peer"
        self._words = (f"zebra{number}x" for number in itertools.count())
        self._random = random.Random(1)

    def theirs(self, *args: object) -> Run:
        return run_process([*qmd_command(), *args], scratch_environment(self.peer_home))

    def run(self) -> None:
        self.peer_home.mkdir()
        adding = "collection", "add", self.folder, "--name", "notes"
        their_build = self.theirs(*adding)
        build = median(self._build(adding) for _ in range(BUILDS))
        _compare("First build, from no daemon to keywords and vectors", build, their_build.seconds)
        started = time.perf_counter()
        status = self.scratch.settle()
        assert status["vectors"] == status["passages"] > 0, status
        print_row("Background work after it", duration(time.perf_counter() - started), "", "")
        sizes = peak_memory(self.scratch.daemon.pid), their_build.peak_bytes
        print_row("Peak memory, background work included", *map(megabytes, sizes), "")

        # In turns, so that the machine's noise falls on both alike.
        asked = self.questions[:PEER_SEARCHES]
        turns = [(self.theirs("search", "--json", q).seconds, self._searches(50)) for q in asked]
        their_search = median(theirs for theirs, _ in turns)
        search = median(seconds for _, ours in turns for seconds in ours)
        _compare("Search, whole process, median", search, their_search)
        sizes = folder_size(self.scratch.instance.index_dir), folder_size(self.peer_home)
        print_row("Index on disk", *map(megabytes, sizes), f"{sizes[0] / sizes[1]:.2f} of its size")

        their_edit = median(self._edit(is_peer=True) for _ in range(PEER_EDITS))
        _compare("Append a line and find it", median(self._edit() for _ in range(100)), their_edit)
        busy = percentile(self._searches_during_writes(), 0.99)
        ratio = f"{busy / search:.1f}× our median"
        print_row(
            f"Search, 99th percentile, {WRITES_PER_SECOND} writes a second",
            duration(busy),
            "",
            ratio,
        )
        print(f"\n{status['documents']} files, {status['passages']} passages")

    def compare_query(self) -> None:
        """Last, since the reranker stays in memory."""
        self.scratch.timed("query", self.questions[-1])
        turns = [
            (self.scratch.timed("query", "--json", q), self.theirs("search", "--json", q))
            for q in self.questions[:PEER_SEARCHES]
        ]
        ours, theirs = (median(run.seconds for run in runs) for runs in zip(*turns, strict=True))
        print_header("With the reranker", "recalld", "qmd", "")
        _compare("Warm `query`, against qmd's keyword search", ours, theirs)
        private = memory_of(self.scratch.daemon.pid, "RssAnon")
        print_row("Private memory", megabytes(private), "", "")

    def _build(self, adding: tuple[object, ...]) -> float:
        self.scratch.run("daemon", "stop")
        self.scratch.instance.config_file.write_text("")
        shutil.rmtree(self.scratch.instance.index_dir, ignore_errors=True)
        return self.scratch.timed(*adding).seconds + self.scratch.timed("embed").seconds

    def _searches(self, count: int) -> list[float]:
        asked = itertools.islice(itertools.cycle(self.questions), count)
        return [self.scratch.timed_search(question) for question in asked]

    def _searches_during_writes(self) -> list[float]:
        writer = multiprocessing.Process(target=_keep_writing, args=[self.files], daemon=True)
        writer.start()
        try:
            return self._searches(3000)
        finally:
            writer.kill()

    def _edit(self, is_peer: bool = False) -> float:
        word, note = next(self._words), self._random.choice(self.files)
        with note.open("a") as file:
            file.write(f"\nA line about {word}.\n")
        runs = [self.theirs("update")] if is_peer else []
        runs.append((self.theirs if is_peer else self.scratch.timed)("search", "--json", word))
        docid = hashlib.sha256(note.read_bytes()).hexdigest()[:6]
        assert docid in runs[-1].output, "the new line was not found"
        return sum(run.seconds for run in runs)


def _keep_writing(files: list[Path]) -> None:
    chosen = random.Random(2)
    for number in itertools.count():
        with chosen.choice(files).open("a") as file:
            file.write(f"\nAnother line, number {number}, about nothing much.\n")
        time.sleep(1 / WRITES_PER_SECOND)


def _compare(label: str, ours: float, theirs: float) -> None:
    print_row(label, duration(ours), duration(theirs), f"{theirs / ours:.1f}× faster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set: a folder or a tar archive")
    parser.add_argument("--only", choices=PARTS, action="append", help="these parts; repeatable")
    parser.add_argument("--details", action="store_true", help="also the further figures")
    arguments = parser.parse_args()
    folder = open_set(arguments.set)
    questions = [question.query for question in read_questions(folder)]
    print(f"{platform.platform()}, {psutil.cpu_count()} cores")
    parts = arguments.only or PARTS
    if "agent" in parts:
        agent_waits.report(folder / "docs", questions)
    for size in (size for size in SIZES if size in parts):
        with Scratch() as scratch:
            files = copy_notes(folder / "docs", scratch.home / "notes", SIZES[size])
            log = targets.write_log(scratch.home / "notes") if size == "ten-times" else None
            contest = Contest(scratch, files, questions)
            print_header(f"Size: {size}", "recalld", "qmd", "")
            contest.run()
            if log:
                scratch.settle()
                targets.report(scratch, log, questions)
            contest.compare_query()
            if arguments.details:
                details.report(scratch, contest.peer_home, files, questions)
    for name, part in (("fixed-costs", fixed_costs), ("watching", watching)):
        if name in parts and sys.platform == "linux":
            part.report()


if __name__ == "__main__":
    main()
