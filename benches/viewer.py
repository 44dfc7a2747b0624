"""The viewer's search beside `recall search` (docs/guides/viewer.md)."""

import argparse
import http.client
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

from labelled import open_set, read_questions
from measuring import duration, print_header, print_row, timed
from scratch import RECALL, Scratch

ROUNDS = 5


@contextmanager
def viewer_of(scratch: Scratch) -> Iterator[str]:
    """Gives the address that it printed."""
    command = [RECALL, "ui", "--no-open"]
    options = {"env": scratch.env, "cwd": scratch.home, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set: a folder or a tar archive")
    folder = open_set(parser.parse_args().set)
    questions = [question.query for question in read_questions(folder)]
    with Scratch() as scratch:
        scratch.run("collection", "add", folder / "docs", "--name", "notes")
        files = scratch.settle()["documents"]
        with viewer_of(scratch) as address:
            parts = urlsplit(address)
            connection = http.client.HTTPConnection(parts.netloc)

            def search(question: str) -> None:
                connection.request("GET", f"/results?{urlencode({'q': question})}&{parts.query}")
                assert b'class="hits"' in connection.getresponse().read(), question

            # In turns, so that the machine's noise falls on both alike; in opposite orders, so
            # that neither finds the index warm from the same question.
            pairs = list(zip(questions, reversed(questions), strict=True)) * ROUNDS
            turns = [(timed(search, one), scratch.timed_search(other)) for one, other in pairs]
    viewer, command = map(median, zip(*turns, strict=True))
    print_header(f"{files} files, {len(turns)} searches", "The viewer", "`recall search`", "")
    print_row("Median", duration(viewer), duration(command), f"{viewer / command:.1f}×")


if __name__ == "__main__":
    main()
