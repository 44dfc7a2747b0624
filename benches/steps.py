"""Each step's share of a build and of a search. The daemon's code runs in this process, timed."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from measuring import duration, print_header, print_row, run_process
from recalld.api.call import Call
from recalld.base import _core
from recalld.daemon.assembly import Daemon
from recalld.daemon.installation import Installation
from recalld.daemon.listener import Listener
from recalld.engine.access.caller import Caller
from recalld.engine.models.static import StaticModel
from recalld.engine.search import retrieval
from recalld.engine.search.ranking import Ranking
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.frontends.cli.run import run_in_daemon
from recalld.protocol.base import Run
from recalld.protocol.upkeep import Embed
from scratch import RECALL, Scratch

BUILD = {
    "Walk the folders": [(_core.Shard, "scan")],
    "Read, hash, chunk, and index the words": [(_core.Shard, "absorb")],
}
SEARCH = {
    "Read file events, and check the root": [(ScopedIndex, "fresh_targets")],
    "Tokenise, and read dates": [(StaticModel, "read"), (retrieval.DateSignals, "of")],
    "Find and measure candidates (Rust)": [(_core, "search")],
    "Weigh them": [(Ranking, "__init__"), (Ranking, "scores")],
    "Fetch passages, and compare for copies": [(_core.Candidates, "pick")],
}


@contextmanager
def timing(steps: dict[str, list[tuple[Any, str]]]) -> Iterator[Counter[str]]:
    spent: Counter[str] = Counter(dict.fromkeys(steps, 0))

    def wrap(step: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **options: Any) -> Any:
            started = time.perf_counter()
            try:
                return work(*args, **options)
            finally:
                spent[step] += time.perf_counter() - started

        return timed

    with ExitStack() as stack:
        for step, places in steps.items():
            for owner, name in places:
                stack.enter_context(
                    mock.patch.object(owner, name, wrap(step, getattr(owner, name)))
                )
        started = time.perf_counter()
        yield spent
        spent["rest"] = time.perf_counter() - started - spent.total()


def report(scratch: Scratch, questions: list[str]) -> None:
    searches = [["search", "--json", question] for question in questions * 10]
    scratch.run("daemon", "start")
    # The daemon answers `--version`, with next to no work.
    commands = ["true"], [RECALL, "--version"]
    turns = [[run_process(each, scratch.env).seconds for each in commands] for _ in searches]
    empty, round_trip = map(sum, zip(*turns, strict=True))
    scratch.run("daemon", "stop")
    shutil.rmtree(scratch.instance.index_dir)
    with mock.patch.dict("os.environ", scratch.env):
        search = _run_here(scratch, searches)
    search["Parse the command, and write JSON"] = search.pop("rest")
    search["Start and end any process"] = empty
    search["The client, the socket and thread hand-over"] = round_trip - empty
    _print("Steps of a search, mean", search, len(searches))


def _run_here(scratch: Scratch, searches: list[list[str]]) -> Counter[str]:
    daemon = Daemon(scratch.instance, Installation(), Listener(lambda *_: None))
    indexer = daemon.parts.indexer
    call = Call(daemon.parts, Caller(daemon.parts.registry.current.scope_of(None)))
    with timing(BUILD) as build:
        daemon.start()
        call.run(Embed())
    build["Embed, on several threads, and load the model"] = build.pop("rest")
    _print("Steps of a first build", build, 1)
    while any(map(indexer.maintenance.is_pending, indexer.all)):
        time.sleep(0.5)
    with timing(SEARCH) as search:
        for words in searches:
            assert run_in_daemon(call, Run(words)).exit_code == 0
    daemon.stop()
    return search


def _print(title: str, spent: Counter[str], runs: int) -> None:
    print_header(title, "Time", "Share")
    for step, seconds in spent.items():
        print_row(step, duration(seconds / runs), f"{seconds / spent.total():.0%}")
