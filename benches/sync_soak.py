"""Machines that sync, through long runs of random writes. It needs `tests` on the module path."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness import Home
from sync_simulation import OverGit, Simulation, UnderTool
from sync_tools import copier

CHECK_EVERY = 1000
TOOL_ROUNDS = 20


@contextmanager
def open_homes(names: str) -> Iterator[list[Home]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rb"))).resolve()
        yield [stack.enter_context(closing(Home(folder / name, "none"))) for name in names]


def check(simulation: Simulation, started: float) -> None:
    simulation.converge()
    simulation.check_files()
    simulation.check_histories()
    lines = len(simulation.added - simulation.removed)
    print(f"{lines} lines agree after {time.monotonic() - started:.0f} s", flush=True)


def over_git(operations: int, seed: int) -> None:
    """Three machines and one remote, with outages and kills."""
    started = time.monotonic()
    with open_homes("abc") as homes:
        simulation = OverGit(homes, homes[0].path.parent / "remote.git", seed)
        for done in range(0, operations, CHECK_EVERY):
            simulation.run(min(CHECK_EVERY, operations - done), kill_every=200)
            check(simulation, started)
        print(*(f"{name}: {n}" for name, n in simulation.counts.most_common()), sep="\n")


def under_a_tool(seed: int) -> None:
    started = time.monotonic()
    with open_homes("ab") as homes:
        print(f"Seed {seed}: ", end="", flush=True)
        simulation = UnderTool(homes, copier([home.memory for home in homes]), seed)
        simulation.run(TOOL_ROUNDS)
        check(simulation, started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", type=int, nargs="?", default=10_000)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("--tool", type=int, nargs="+", metavar="SEED", help="with conflict copies")
    given = parser.parse_args()
    for seed in given.tool or ():
        under_a_tool(seed)
    if not given.tool:
        over_git(given.operations, given.seed)


if __name__ == "__main__":
    main()
