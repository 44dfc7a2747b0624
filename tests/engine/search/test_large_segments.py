"""A large segment keeps its vectors in a graph and its text in another compression."""

import random
from statistics import fmean

import pytest

from conditions import word
from harness import wait_until
from recalld.engine.index.maintenance import SMALLEST_GRAPH_UNITS
from recalld.engine.models.calibration import NOTES, QUESTIONS
from recalld.protocol.find import Search

SECTIONS = 100
FILES = SMALLEST_GRAPH_UNITS // SECTIONS + 20


def recall_at_10(client, **filters):
    def nearest(question, *without):
        signals = ["coverage", "related", "agreement", "alike", *without]  # That leaves the cosine.
        request = Search(question, "vector", passages=True, without=signals, **filters)
        return {(hit.file, hit.start_line) for hit in client.call(request).hits[:10]}

    pairs = [(nearest(question, "graph"), nearest(question)) for question in QUESTIONS]
    return fmean(len(exact & found) / len(exact) for exact, found in pairs if exact)


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_it_answers_like_a_small_one_after_deletions_and_a_restart(home):
    chosen, words = random.Random(1), " ".join(NOTES).split()
    for number in range(FILES):
        sections = (f"## {word((number, n))}\n\n" for n in range(SECTIONS))
        text = "".join(f"{each}{' '.join(chosen.choices(words, k=12))}\n\n" for each in sections)
        home.write(f"memory/{number % 2}/{number}.md", text)
    home.run("embed")
    wait_until(lambda: home.status()["pending"] == 0, 800)
    # A graph's links take over 100 bytes a passage, beside the 256 of its vector.
    largest = max(file.stat().st_size for file in home.instance().index_dir.rglob("*.vectors"))
    assert largest > SMALLEST_GRAPH_UNITS * 356

    for number in range(0, FILES, 5):
        (home.memory / f"{number % 2}/{number}.md").unlink()
    home.run("daemon", "restart")
    client = home.client()
    assert home.settle()["embedded"] == 0
    assert recall_at_10(client) >= 0.95
    assert recall_at_10(client, path="1/") >= 0.95
    assert home.found(word((5, 3))) == []
    (hit,) = client.call(Search(word((7, 3)), "keyword")).hits
    assert hit.text.splitlines() == (home.memory / "1/7.md").read_text().splitlines()[12:15]
