"""Each step's share of a search, by the clock: the core works on other threads."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from measuring import duration, print_header, print_row
from recalld.api.call import Call
from recalld.base import _core
from recalld.base.instance import Instance
from recalld.daemon.assembly import Daemon
from recalld.daemon.installation import Installation
from recalld.daemon.listener import Listener
from recalld.engine.access.caller import Caller
from recalld.engine.models.static import StaticModel
from recalld.engine.search import confidence
from recalld.engine.search.date_signals import DateSignals
from recalld.engine.search.ranking import Ranking
from recalld.engine.search.scoped_index import ScopedIndex
from recalld.engine.search.signals import Signals
from recalld.engine.search.wording import Wording
from recalld.frontends.cli.in_daemon import run_in_daemon
from recalld.protocol.base import Run
from recalld.protocol.upkeep import Embed

STEPS = {
    "Read file events, and check the root": [(ScopedIndex, "fresh_roots")],
    "Tokenise, and read dates and wording": [
        (StaticModel, "read"),
        (DateSignals, "of"),
        (Wording, "of"),
    ],
    "Find and measure candidates, in Rust": [(_core, "search")],
    "Weigh them": [
        (Signals, "__init__"),
        (Ranking, "__init__"),
        (Ranking, "by_file"),
        (confidence, "chances"),
    ],
    "Compare the best for copies": [(_core.Candidates, "pick")],
}
REST = "Parse the command, make the hits, and write JSON"


@contextmanager
def timing() -> Iterator[Counter[str]]:
    spent: Counter[str] = Counter(dict.fromkeys(STEPS, 0))

    def wrap(step: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **options: Any) -> Any:
            started = time.perf_counter()
            try:
                return work(*args, **options)
            finally:
                spent[step] += time.perf_counter() - started

        return timed

    with ExitStack() as stack:
        for step, places in STEPS.items():
            for owner, name in places:
                stack.enter_context(
                    mock.patch.object(owner, name, wrap(step, getattr(owner, name)))
                )
        started = time.perf_counter()
        yield spent
        spent[REST] = time.perf_counter() - started - spent.total()


def report(instance: Instance, questions: list[str]) -> None:
    """`instance` has a settled index and no daemon, whose code runs in this process instead."""
    _core.limit_spare_memory()
    daemon = Daemon(instance, Installation(), Listener(lambda *_: None))
    call = Call(daemon.parts, Caller(daemon.parts.registry.current.scope_of(None)))
    daemon.start()
    call.run(Embed())

    def ask(asked: list[str]) -> None:
        for question in asked:
            assert run_in_daemon(call, Run(["search", "--json", question])).exit_code == 0

    ask(questions)
    with timing() as spent:
        ask(questions * 10)
    daemon.stop()
    print_header("Steps of a search, mean", "Time", "Share")
    for step, seconds in spent.items():
        print_row(step, duration(seconds / (10 * len(questions))), f"{seconds / spent.total():.0%}")
