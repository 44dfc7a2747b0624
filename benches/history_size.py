"""What a long history costs: `remember` and `history` with 100 changes, and with 100,000."""

import random
from contextlib import ExitStack
from datetime import datetime, timedelta
from statistics import median

from measuring import duration, megabytes, print_header, print_row, run_process
from recalld.engine.models.calibration import NOTES
from recalld.features.history import changes, files, recording, saves
from recalld.features.history.changes import Removal, StoredChange
from recalld.features.places.identity import identities
from recalld.protocol.history import Author
from scratch import RECALL, Scratch

SIZES = 100, 100_000
FACTS = 50
ROUNDS = 30
MINUTE = 60_000_000


def fill(scratch: Scratch, count: int) -> None:
    """One save a minute, each of which replaces a fact. They go straight into the store."""
    chance, profile = random.Random(0), scratch.home / "memory/context/profile.md"
    lines = [f"- {chance.choice(NOTES)} (v{number})" for number in range(FACTS)]
    start = saves.now() - (count + 1) * MINUTE
    with recording.History(scratch.instance.data_dir, Author("program")).transaction() as db:
        root = profile.parent.parent
        files.see_place(db, identities(scratch.instance.data_dir).adopt(root), root, start)
        file = files.add(db, profile, root)
        file = files.keep_versions(db, file, "\n".join([*lines, ""]), start)
        for number in range(1, count + 1):
            at, old = chance.randrange(FACTS), "\n".join([*lines, ""])
            removal = Removal(at, [lines[at]], lines[at - 1])
            lines[at] = f"- {chance.choice(NOTES)} (v{FACTS + number})"
            entry = StoredChange(
                removal.lines[0][2:], lines[at][2:], at + 1, removal, author=Author("edit")
            )
            changes.add(db, file, entry, start + number * MINUTE)
            files.add_version(db, file, old, "\n".join([*lines, ""]), start + number * MINUTE)
    profile.parent.mkdir(parents=True)
    profile.write_text("\n".join([*lines, ""]))
    scratch.settle()


def commands(turn: int) -> dict[str, list[str]]:
    return {
        "remember": ["remember", f"The code of door {turn} is red."],
        "remember --replaces": [
            *("remember", f"The code of door {turn} is blue."),
            *("--replaces", f"The code of door {turn} is red."),
        ],
        "history": ["history"],
        "history WORD": ["history", f"v{FACTS + 3}"],
        "history FILE --since": ["history", "profile.md", "--since", "yesterday"],
        "wake --as-of, an hour ago": ["wake", "--as-of", str(datetime.now() - timedelta(hours=1))],
    }


def main() -> None:
    with ExitStack() as stack:
        daemons = [stack.enter_context(Scratch()) for _ in SIZES]
        for scratch, count in zip(daemons, SIZES, strict=True):
            fill(scratch, count)
        times: dict[str, list[list[float]]] = {name: [] for name in commands(0)}
        # In turns, so that the machine's noise falls on both alike.
        for turn in range(ROUNDS):
            for name, words in commands(turn).items():
                runs = (run_process([RECALL, *words], scratch.env) for scratch in daemons)
                times[name].append([run.seconds for run in runs])
        print_header("Changes in the history", *(f"{size:,}" for size in SIZES), "Ratio")
        for name, rounds in times.items():
            short, long = map(median, zip(*rounds, strict=True))
            print_row(f"`{name}`", duration(short), duration(long), f"{long / short:.2f}")
        sizes = ((each.instance.data_dir / "history.db").stat().st_size for each in daemons)
        print_row("On disk", *map(megabytes, sizes), "")


if __name__ == "__main__":
    main()
