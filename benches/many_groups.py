"""What many groups cost: one group's search, memory and threads, with 1 group and with 200."""

import random
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from measuring import MB, duration, megabytes, print_header, print_row, run_process
from recalld.engine.models.calibration import NOTES, QUESTIONS
from scratch import Scratch

COUNTS = 1, 200
FILES_PER_GROUP = 20
ROUNDS = 40


def add_groups(scratch: Scratch, count: int) -> Path:
    """Returns the first group's client."""
    for group in range(count):
        chosen = random.Random(group)
        folder = scratch.home / "groups" / f"g{group}"
        folder.mkdir(parents=True)
        for number in range(FILES_PER_GROUP):
            (folder / f"{number}.md").write_text("\n\n".join(chosen.choices(NOTES, k=25)))
    scratch.run("groups", "add", scratch.home / "groups")
    endpoints = [scratch.run("groups", "endpoint", f"g{group}").strip() for group in range(count)]
    scratch.settle()
    return Path(endpoints[0]) / "recall"


def main() -> None:
    with ExitStack() as stack:
        daemons = [stack.enter_context(Scratch()) for _ in COUNTS]
        clients = [add_groups(*pair) for pair in zip(daemons, COUNTS, strict=True)]
        # In turns, so that the machine's noise falls on both alike.
        rounds = [
            [run_process([client, "search", "--json", question], {}).seconds for client in clients]
            for question in QUESTIONS * ROUNDS
        ]
        one, many = map(median, zip(*rounds, strict=True))
        memory = [each.daemon.memory_info().rss for each in daemons]
        further = (memory[1] - memory[0]) / (COUNTS[1] - COUNTS[0]) / MB
        print_header(f"Groups of {FILES_PER_GROUP} notes", *(f"{n} of them" for n in COUNTS), "")
        print_row("A group's search", duration(one), duration(many), f"{many / one:.2f}×")
        print_row("Resident memory", *map(megabytes, memory), f"{further:.2f} MB a group")
        print_row("Threads", *(each.daemon.num_threads() for each in daemons), "")


if __name__ == "__main__":
    main()
