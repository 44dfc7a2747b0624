"""Fits the weights of ranking to labelled sets, and measures fits that left each set out.

Each agent's workspace is left out by itself, and every other set as a whole.
"""

import argparse
import hashlib
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import msgspec
import numpy as np

from labelled import UNPACKED, Lines, Question, measures, open_set, print_means, read_questions
from local_index import local_index
from recalld.base import _core
from recalld.engine.models.bert import CrossEncoder
from recalld.engine.search import confidence, weights
from recalld.engine.search.file_kinds import kinds_in
from recalld.engine.search.ranking import Ranking
from recalld.engine.search.retrieval import Retrieval
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.searching import search
from recalld.engine.search.signals import Signals
from recalld.engine.search.weights import RULES, Table, Weights
from recalld.protocol.find import Hit, Search
from regression import Choice, fit, loss, yes_or_no

CACHE = UNPACKED.parent / "fit"
BLENDS = ("hybrid", "keyword", "vector")
_WORDS = "passage around label answer"
_ALWAYS = "assistant date newer late record long_term"
_OF_PASSAGE, _OF_FILE = "user_length later", "file name proximity"
_OF_BOTH = {
    "hybrid": f"{_ALWAYS} {_WORDS} related cosine",
    "keyword": f"{_ALWAYS} {_WORDS}",
    "vector": f"{_ALWAYS} coverage related cosine",
}
_ONLY_OF = {
    "passages": {
        "hybrid": f"{_OF_PASSAGE} words number alike",
        "keyword": f"{_OF_PASSAGE} words number",
        "vector": f"{_OF_PASSAGE} alike",
    },
    "files": {"hybrid": f"{_OF_FILE} agreement", "keyword": _OF_FILE, "vector": "agreement"},
}
_OF_READING = {
    "passages": f"{_ALWAYS} {_OF_PASSAGE} {_WORDS} number related alike deep unread",
    "files": "points deep unread newer later",
}
"""`points` is the first stage as a whole. Weighing each signal anew did not carry over to files,
and nor did a head that was fitted to memory."""
SHARES = {
    "passages": {"workspaces": 1.0, "chats": 0.6},
    "files": {"workspaces": 1.0, "chats": 1.0, "documents": 2.0},
}
"""Agents ask their memory for passages, and people ask their documents for files."""
MOST_FITTED = 300
"""Questions of one set, taken evenly."""
OUTDATED_COST = 2.0
"""An outdated answer that comes first misleads, where any other miss only wastes time.
The cross-encoder and a file's BM25 prefer the fuller, older text, so there it counts twice."""
KEYWORDS = 3
COMPONENTS, COMPONENT_SCALE = 64, 0.25
"""A head has so many directions of the cross-encoder's state to choose from. The smaller their
scale, the more the fit shrinks their weights."""


class Example(NamedTuple):
    fold: str
    kind: str
    question: Question
    retrieval: Retrieval
    signals: Signals
    is_answer: np.ndarray
    is_outdated: np.ndarray
    is_in_file: np.ndarray
    is_made_up: bool
    """Only its keywords, or put to the wrong memory. It serves to fit the relevance."""


class Fold(NamedTuple):
    """What is left out together."""

    name: str
    set_name: str
    kind: str
    index: ScopedIndex
    questions: list[Question]


def folds_of(folder: Path, stack: ExitStack) -> Iterator[Fold]:
    questions = read_questions(folder)
    folders = {each.collection: folder / "docs" / each.collection for each in questions}
    index = stack.enter_context(local_index(CACHE / folder.name, folders))
    if all(kinds_in(each.shard) for each in index.indexer.all):
        for name in folders:
            asked = [each for each in questions if each.collection == name]
            yield Fold(name, folder.name, "workspaces", index, asked)
    else:
        has_lines = any(any(each.relevant.values()) for each in questions)
        yield Fold(
            folder.name, folder.name, "chats" if has_lines else "documents", index, questions
        )


def sample(questions: list[Question], most: int) -> list[Question]:
    return questions[:: -(-len(questions) // most)]


def examples_of(fold: Fold, blend: Any) -> Iterator[Example]:
    names = list(fold.index.config.collections)
    asked = [(question, False) for question in sample(fold.questions, MOST_FITTED)]
    if fold.kind != "documents" and len(names) > 1:
        for question in sample(fold.questions, MOST_FITTED // 4):
            other = names[names.index(question.collection) - 1]
            keywords = " ".join(_core.Query(question.query, True).words[-KEYWORDS:])
            asked += [
                (Question(other, question.query, {}, {}), True),
                (Question(other, keywords, {}, {}), True),
                (question._replace(query=keywords), True),
            ]
    for question, is_made_up in asked:
        retrieval = Retrieval(fold.index, Search(collections=[question.collection]))
        if signals := retrieval.measure(question.query, blend):
            count = len(signals.candidates)
            picks = signals.candidates.pick([0.0] * count, count)
            picks.sort(key=lambda pick: pick.index)
            labels = (_holds(picks, question.relevant), _holds(picks, question.outdated))
            in_file = np.array([pick.file.path in question.relevant for pick in picks])
            yield Example(
                fold.name, fold.kind, question, retrieval, signals, *labels, in_file, is_made_up
            )


def _holds(picks: list[_core.Pick], lines: Lines) -> np.ndarray:
    return np.array(
        [any(p.start_line <= n <= p.end_line for n in lines.get(p.file.path, ())) for p in picks]
    )


class Fitting:
    """Each table is fitted to the order that the tables before it give."""

    def __init__(self, examples: dict[str, list[Example]], left_out: str = "") -> None:
        self.weights = Weights(defaultdict(dict), {})
        self._tables = self.weights.tables
        self._examples = {
            blend: [each for each in listed if each.fold != left_out]
            for blend, listed in examples.items()
        }
        # The sets of one kind count alike.
        asked = [each for each in self._examples["hybrid"] if not each.is_made_up]
        sizes = Counter((each.kind, each.fold) for each in asked)
        folds = Counter(kind for kind, _ in sizes)
        self._shares = {fold: 1 / (folds[kind] * size) for (kind, fold), size in sizes.items()}

    def first_stage(self, blend: str) -> None:
        # `newer` is measured against the leaders, so it needs a first fit.
        for unit in ("passages", "passages", "files"):
            self._fit_order(blend, unit)

    def reading(self) -> None:
        self._fit_heads()
        self._tables["read files"] = first = self._tables["hybrid files"]
        self._fit_order("read", "files")
        table = self._tables["read files"]
        scale = table.pop("points")
        table |= {n: round(table.get(n, 0) + scale * w, 2) for n, w in first.items()}

    def _fit_heads(self) -> None:
        """Each cross-encoder's, together with the weights of the other signals."""
        names, read = _signals_of("read", "passages"), list(self._rankings("hybrid", False, True))
        rows = defaultdict(list)
        for _, ranking in read:
            own = ranking.rescoring.rows
            rows[ranking.rescoring.fingerprint].append(own - own.mean(axis=0))
        bases = {model: _directions(np.concatenate(own)) for model, own in rows.items()}
        choices = []
        for example, ranking in read:
            model, spread = ranking.rescoring.fingerprint, ranking.rescoring.spread
            columns = (spread(len(ranking.points)) @ b * (m == model) for m, b in bases.items())
            values = np.hstack([_values(ranking, names), *columns])
            choices += self._choices(example, ranking, values, "read", "passages")
        found = fit(choices)
        self._tables["read passages"] = _table(names, found[: len(names)]) | {"tuned": 1.0}
        for model, own in zip(bases, np.split(found[len(names) :], len(bases)), strict=True):
            self.weights.heads[model] = (bases[model] @ own).round(3).tolist()

    def confidence(self, stage: str) -> None:
        rows = []
        blend = "hybrid" if stage == "read" else stage
        for example, ranking in self._rankings(blend, False, stage == "read", made_up=True):
            best = ranking.best()
            lead = confidence.lead(ranking, best)
            rows.append((example, best, confidence.evidence(ranking, best), lead))
        # A miss in a memory that has the answer may or may not be on what was asked.
        self._fit_odds(
            f"{stage} relevance",
            [
                (example, values, bool(example.question.relevant))
                for example, best, values, _ in rows
                if example.is_in_file[best] or not example.question.relevant
            ],
        )
        relevance = partial(confidence.odds, self._tables[f"{stage} relevance"])
        self._fit_odds(
            f"{stage} first",
            [
                (
                    each,
                    {"bias": 1, "relevance": relevance(values), "lead": lead},
                    each.is_answer[at],
                )
                for each, at, values, lead in rows
                if not each.is_made_up
            ],
        )

    def _rankings(
        self, blend: str, by_file: bool, is_read: bool = False, made_up: bool = False
    ) -> Iterator[tuple[Example, Ranking]]:
        for example in self._examples[blend]:
            if example.is_made_up > made_up or (example.kind == "documents" and not by_file):
                continue
            ranking = Ranking(example.signals, self.weights, without=RULES)
            if by_file and ranking.shown:
                ranking.by_file()
            if is_read:
                example.retrieval.rescore(ranking)
            if ranking.rescoring if is_read else ranking.shown:
                yield example, ranking

    def choices(self, stage: str, unit: str) -> Iterator[Choice]:
        blend, names = "hybrid" if stage == "read" else stage, _signals_of(stage, unit)
        for example, ranking in self._rankings(blend, unit == "files", stage == "read"):
            yield from self._choices(example, ranking, _values(ranking, names), stage, unit)

    def _choices(
        self, example: Example, ranking: Ranking, values: np.ndarray, stage: str, unit: str
    ) -> Iterator[Choice]:
        """Among all the question's candidates, and against the outdated ones."""
        share, cost = self._share(example, unit), OUTDATED_COST
        cost *= 2 if stage == "read" or unit == "files" else 1
        values, is_outdated = values[ranking.shown], example.is_outdated[ranking.shown]
        is_right = (example.is_in_file if unit == "files" else example.is_answer)[ranking.shown]
        if is_right.any():
            yield Choice(values, is_right, share, example.kind == "documents")
            if not is_right[both := is_right | is_outdated].all():
                yield Choice(values[both], is_right[both], share * cost)

    def _share(self, example: Example, unit: str = "passages") -> float:
        return self._shares[example.fold] * SHARES[unit][example.kind]

    def _fit_order(self, stage: str, unit: str) -> None:
        found = fit(list(self.choices(stage, unit)))
        self._tables[f"{stage} {unit}"] = _table(_signals_of(stage, unit), found)

    def _fit_odds(self, name: str, rows: list[tuple[Example, Table, bool]]) -> None:
        choices = [yes_or_no([*row.values()], yes, self._share(e)) for e, row, yes in rows]
        self._tables[name] = _table(list(rows[0][1]), fit(choices))


def _signals_of(stage: str, unit: str) -> list[str]:
    if stage == "read":
        return _OF_READING[unit].split()
    return f"{_OF_BOTH[stage]} {_ONLY_OF[unit][stage]}".split()


def _values(ranking: Ranking, names: list[str]) -> np.ndarray:
    rows = [ranking.points if name == "points" else ranking.values(name) for name in names]
    return np.array(rows, np.float32).T


def _directions(rows: np.ndarray) -> np.ndarray:
    """Columns: the log odds, and the principal components of the state, half whitened."""
    variances, components = np.linalg.eigh(rows[:, 1:].T @ rows[:, 1:] / len(rows))
    scales = COMPONENT_SCALE / (variances[-COMPONENTS:] * variances[-1]) ** 0.25
    directions = np.zeros((rows.shape[1], 1 + COMPONENTS), np.float32)
    directions[0, 0], directions[1:, 1:] = COMPONENT_SCALE, components[:, -COMPONENTS:] * scales
    return directions


def _table(names: list[str], values: np.ndarray) -> Table:
    rounded = zip(names, values.round(2).tolist(), strict=True)
    return {name: value for name, value in rounded if value}


def fitted(examples: dict[str, list[Example]], reads: bool, left_out: str = "") -> Weights:
    fitting = Fitting(examples, left_out)
    for blend in examples:
        fitting.first_stage(blend)
        fitting.confidence(blend)
    if reads:
        fitting.reading()
        fitting.confidence("read")
    return fitting.weights


def measured(fold: Fold, tables: Weights, mode: Any, most: int) -> list[dict[str, float]]:
    def hits(question: Question, **options: Any) -> list[Hit]:
        request = Search(question.query, mode, collections=[question.collection], **options)
        return search(fold.index, request).hits

    with mock.patch.object(weights, "FITTED", tables):
        return [measures(each, partial(hits, each)) for each in sample(fold.questions, most)]


def cached(read: Callable[..., np.ndarray], store: Any) -> Callable[..., np.ndarray]:
    """The cross-encoder takes most of the time, and every fit asks it much the same."""

    def look_up(model: CrossEncoder, question: str, passages: Sequence[str]) -> np.ndarray:
        start = f"{model.fingerprint}\0{question}\0"
        keys = {text: hashlib.sha1((start + text).encode()).hexdigest() for text in passages}
        if new := [text for text, key in keys.items() if key not in store]:
            store.update(zip(map(keys.get, new), read(model, question, new), strict=True))
        return np.array([store[keys[text]] for text in passages], np.float32)

    return look_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, help="folders or tar archives")
    parser.add_argument("--write", action="store_true", help="fit to all sets, and save that")
    parser.add_argument("--ablation", action="store_true", help="`search` without each signal")
    parser.add_argument("--most", type=int, default=1000, help="questions of a set for `query`")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    saved = CACHE / "readings.pickle"
    readings = pickle.loads(saved.read_bytes()) if saved.exists() else {}
    with ExitStack() as stack:
        stack.callback(lambda: saved.write_bytes(pickle.dumps(readings)))
        read = cached(CrossEncoder.read, readings)
        stack.enter_context(mock.patch.object(CrossEncoder, "read", read))
        folds = [fold for path in arguments.sets for fold in folds_of(open_set(path), stack)]
        blends = BLENDS if arguments.write else BLENDS[:1]
        examples = {b: [each for fold in folds for each in examples_of(fold, b)] for b in blends}
        if arguments.write:
            data = msgspec.json.format(msgspec.json.encode(fitted(examples, True)), indent=1)
            weights.FILE.write_bytes(data + b"\n")
        elif arguments.ablation:
            _print_ablation(folds, examples)
        else:
            _print_left_out(folds, examples, arguments.most)


def _print_left_out(folds: list[Fold], examples: dict[str, list[Example]], most: int) -> None:
    rows = defaultdict(list)
    for fold in folds:
        tables = fitted(examples, True, left_out=fold.name)
        for command, mode, count in (("search", "hybrid", 10**6), ("query", "deep", most)):
            found = measured(fold, tables, mode, count)
            for label in {fold.set_name, fold.name}:
                rows[f"{label}, {command}"] += found
    print_means(dict(sorted(rows.items())))


def _print_ablation(folds: list[Fold], examples: dict[str, list[Example]]) -> None:
    """How much the log loss of the left-out questions rises, and its standard error."""
    rises: dict[tuple[str, str], list[float]] = defaultdict(list)
    for fold in folds:
        others = Fitting(examples, fold.name)
        others.first_stage("hybrid")
        own = Fitting({"hybrid": [each for each in examples["hybrid"] if each.fold == fold.name]})
        own.weights = others.weights
        for unit in ("passages", "files"):
            taught, asked = (list(each.choices("hybrid", unit)) for each in (others, own))
            whole = fit(taught)
            for column, name in enumerate(_signals_of("hybrid", unit) if asked else ()):
                less = fit(taught, whole, without=column)
                rises[name, f"{fold.kind}, {unit}"] += [
                    loss(each, less) - loss(each, whole) for each in asked
                ]
    columns = list(dict.fromkeys(column for _, column in rises))
    print("| Without |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for name in dict.fromkeys(name for name, _ in rises):
        values = (rises[name, column] for column in columns)
        cells = (f"{np.mean(v):.3f} ± {np.std(v) / len(v) ** 0.5:.3f}" if v else "" for v in values)
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
