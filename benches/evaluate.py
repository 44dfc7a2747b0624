"""Runs labelled sets through the real daemon, and measures them (docs/internals/ranking.md)."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

from labelled import Question, evidence_lines, ndcg_at_10, open_set, read_questions, recall_at_5
from recalld.engine.search.ranking import WEIGHTS
from recalld.protocol.find import Search
from scratch import Scratch

MODES = {"keyword": "keyword", "vector": "vector", "search": "hybrid", "query": "deep"}
NOT_IN_SEARCH = ("deep", "intent")


class OpenSet:
    def __init__(self, folder: Path, scratch: Scratch) -> None:
        self.name, self.questions, self._scratch = folder.name, read_questions(folder), scratch
        self.has_lines = any(any(q.relevant.values()) for q in self.questions)
        for name in dict.fromkeys(question.collection for question in self.questions):
            scratch.run("collection", "add", folder / "docs" / name, "--name", name)
        self._status = scratch.settle()

    def describe(self) -> str:
        status = self._status
        sizes = f"{status['documents']} files, {status['passages']} passages"
        return f"{self.name}: {len(self.questions)} questions, {sizes}; {status['model']['active']}"

    def columns(self) -> list[str]:
        return [f"{self.name} {name}" for name in self._measures()]

    def warm_transformer(self) -> None:
        while self._scratch.client.call(Search("warm up", "deep")).warnings:
            self._scratch.settle()

    def measure(self, **options: Any) -> list[float]:
        rows = [self._one(question, options) for question in self.questions]
        return [
            fmean(v for row in rows if (v := row[name]) is not None) for name in self._measures()
        ]

    def _measures(self) -> tuple[str, ...]:
        return ("R@5", "lines") if self.has_lines else ("nDCG@10",)

    def _one(self, question: Question, options: dict[str, Any]) -> dict[str, float | None]:
        def hits(**more: Any) -> list[Any]:
            request = Search(question.query, collections=[question.collection], **options, **more)
            return self._scratch.client.call(request).hits

        if not self.has_lines:
            return {"nDCG@10": ndcg_at_10(hits(), question)}
        lines = evidence_lines(hits(passages=True, limit=30), question)
        return {"R@5": recall_at_5(hits(), question), "lines": lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, help="folders or tar archives")
    parser.add_argument("--no-query", action="store_true", help="skip the transformer")
    parser.add_argument("--no-ablation", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        sets = [OpenSet(open_set(path), stack.enter_context(Scratch())) for path in arguments.sets]
        print(*(each.describe() for each in sets), "", sep="\n")
        columns = [column for each in sets for column in each.columns()]
        print("| |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))

        def row(label: str, **options: Any) -> None:
            values = [value for each in sets for value in each.measure(**options)]
            print(f"| {label} |", " | ".join(f"{value:.3f}" for value in values), "|", flush=True)

        for label, mode in MODES.items():
            if mode == "deep" and arguments.no_query:
                continue
            for each in sets if mode == "deep" else ():
                each.warm_transformer()
            row(label, mode=mode)
        for signal in () if arguments.no_ablation else WEIGHTS:
            if signal not in NOT_IN_SEARCH:
                row(f"search without {signal}", without=[signal])


if __name__ == "__main__":
    main()
