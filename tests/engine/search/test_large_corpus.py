"""In a large corpus, a search skips common words at first, and runs on two threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from conditions import word

FILLER = 21_000
FERRIES = 80


@pytest.fixture(scope="module")
def large(open_home):
    with open_home() as home:
        for file in range(10):
            lines = (f"# Entry\n\nharbour {word((file, n))}\n\n" for n in range(FILLER // 10))
            home.write(f"memory/logs/{file}.md", "".join(lines))
        for number in range(FERRIES):
            home.write(f"memory/boats/{number}.md", f"ferry {word(number)} {word(-number - 1)}\n")
        home.write("memory/boats/both.md", "ferry harbour\n")
        home.write("memory/boats/other.md", "ferry timetable\n")
        home.write("memory/rare.md", "A lighthouse.\n")
        home.write("memory/Harbour.md", "Where the boats lie.\n")
        home.run("embed")
        yield home


def test_a_common_word_ranks_the_passages_that_hold_the_other_word(large):
    best, second = large.search("-n", "2", "ferry harbour")
    assert best["file"] == "qmd://memory/boats/both.md"
    assert best["score"] > second["score"]


def test_a_common_word_finds_passages_itself_where_the_other_word_has_too_few(large):
    found = large.found("lighthouse harbour")
    assert found[0] == "memory/rare.md"
    assert sum("/logs/" in file for file in found) == 10
    filtered = large.search("--path", "logs", "ferry harbour")
    assert len(filtered) == 10


def test_a_common_word_names_a_note(large):
    assert large.found("harbour")[0] == "memory/Harbour.md"


@pytest.mark.parametrize("query", ["ferry harbour timetable", "a beacon for ships"])
def test_a_search_answers_the_same_while_another_has_the_threads(large, query):
    alone = large.search("--explain", query)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda _: large.search("--explain", query), range(24)))
    assert alone
    assert together == [alone] * 24
