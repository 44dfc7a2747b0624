"""Runs labelled sets through the real daemon, and measures them (docs/internals/ranking.md)."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from labelled import (
    Question,
    inner_path,
    ndcg_at_10,
    open_set,
    passage_measures,
    rank_of,
    read_questions,
    recall_at_5,
)
from recalld.engine.search.ranking import WEIGHTS
from recalld.protocol.find import Hit, Search
from scratch import Scratch

MODES = {"keyword": "keyword", "vector": "vector", "search": "hybrid", "query": "deep"}
NOT_IN_SEARCH = ("deep", "intent", "context")
MEASURES = (
    "R@5",
    "nDCG@10",
    "lines",
    "first",
    "top5",
    "newer",
    "sure",
    "sure_right",
    "absent_quiet",
)
PASSAGES = 30


class OpenSet:
    def __init__(self, folder: Path, scratch: Scratch, every: int) -> None:
        self._name, self._scratch = folder.name, scratch
        self._questions = read_questions(folder)[::every]
        self._has_lines = any(any(q.relevant.values()) for q in self._questions)
        for name in dict.fromkeys(question.collection for question in self._questions):
            scratch.run("collection", "add", folder / "docs" / name, "--name", name)
        self._status = scratch.settle()

    def describe(self) -> str:
        status = self._status
        sizes = f"{status['documents']} files, {status['passages']} passages"
        model = status["model"]["active"]
        return f"{self._name}: {len(self._questions)} questions, {sizes}; {model}"

    def measure(self, show_misses: bool, **options: Any) -> dict[str, float]:
        values: dict[str, list[float]] = defaultdict(list)
        for question in self._questions:
            measures: dict[str, float] = {}
            if question.relevant:
                files = self._hits(question, **options)
                measures["R@5"] = recall_at_5(files, question)
                measures["nDCG@10"] = ndcg_at_10(files, question)
            if self._has_lines or not question.relevant:
                passages = self._hits(question, passages=True, limit=PASSAGES, **options)
                measures |= passage_measures(passages, question)
                if show_misses and 0 in (measures.get("first"), measures.get("absent_quiet")):
                    _print_miss(question, passages)
            for name, value in measures.items():
                values[name].append(value)
        return {name: fmean(each) for name, each in values.items()}

    def _hits(self, question: Question, **options: Any) -> list[Hit]:
        request = Search(question.query, collections=[question.collection], **options)
        found = self._scratch.client.call(request)
        if found.warnings:
            raise SystemExit(f"{question.query}: {found.warnings[0]}")
        return found.hits


def _print_miss(question: Question, passages: list[Hit]) -> None:
    print(f"{question.query} (the evidence is at rank {rank_of(passages, question.relevant) + 1})")
    for hit in passages[:1]:
        print(f"  {hit.score:.2f} {inner_path(hit)}:{hit.start_line} {hit.text[:160]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, help="folders or tar archives")
    parser.add_argument("--mode", action="append", choices=MODES, help="the default is all")
    parser.add_argument("--ablation", action="store_true", help="`search` without each signal")
    parser.add_argument("--misses", action="store_true", help="show each wrong first passage")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="every Nth question")
    arguments = parser.parse_args()
    runs: dict[str, dict[str, Any]] = {
        mode: {"mode": MODES[mode]} for mode in arguments.mode or MODES
    }
    if arguments.ablation:
        signals = (signal for signal in WEIGHTS if signal not in NOT_IN_SEARCH)
        runs |= {f"search without {signal}": {"without": [signal]} for signal in signals}
    for path in arguments.sets:
        with Scratch() as scratch:
            labelled = OpenSet(open_set(path), scratch, arguments.every)
            print(labelled.describe(), flush=True)
            rows = {label: labelled.measure(arguments.misses, **run) for label, run in runs.items()}
        columns = [name for name in MEASURES if any(name in row for row in rows.values())]
        print("\n| |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
        for label, row in rows.items():
            cells = (f"{row[name]:.3f}" if name in row else "" for name in columns)
            print(f"| {label} |", " | ".join(cells), "|")
        print(flush=True)


if __name__ == "__main__":
    main()
