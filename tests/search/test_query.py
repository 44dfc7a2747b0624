import json

import psutil
import pytest

from harness import is_alive, wait_until
from search.household import GIBBERISH, NOTES, PARAPHRASES


@pytest.fixture
def home(home):
    for name, text in NOTES.items():
        home.write(f"memory/{name}", text)
    return home


def rescored(home, *args):
    """The hits of a `query` that the transformer was in time for."""

    def attempt():
        done = home.run("query", "--json", "--explain", *args)
        return None if done.stderr else [json.loads(done.stdout)]

    return wait_until(attempt)[0]


def transformer(home):
    (child,) = psutil.Process(home.status()["pid"]).children()
    return child


def test_only_query_loads_the_transformer_and_fills_its_cache(home):
    home.configure("[query]\ncpu_share = 1.0\n")
    home.search("car")
    home.run("vsearch", "car")
    home.run("query", "--no-rerank", "car")
    status = home.settle()
    assert (status["query_model_loaded"], status["query_cached"]) == (False, 0)

    assert "deep" in rescored(home, "-C", 2, "brake pads")[0]["explain"]
    status = home.settle()
    assert (status["query_model_loaded"], status["query_cached"]) == (True, len(NOTES))
    for query, name in PARAPHRASES.items():
        assert rescored(home, query)[0]["file"] == f"qmd://memory/{name}", query
    assert [rescored(home, query) for query in GIBBERISH] == [[]] * len(GIBBERISH)

    (home.memory / "car.md").rename(home.memory / "renamed.md")
    (home.memory / "dog.md").unlink()
    assert home.settle()["query_cached"] == len(NOTES) - 1

    # With no background work, whatever is cached after a restart came from the disk.
    home.configure("[query]\ncpu_share = 0.0\n")
    home.run("daemon", "restart")
    rescored(home, "-C", 0, "brake pads")
    assert home.status()["query_cached"] == len(NOTES) - 1


def test_it_is_unloaded_when_idle_and_survives_being_killed(home):
    rescored(home, "brake pads")
    transformer(home).kill()
    wait_until(lambda: not home.status()["query_model_loaded"])
    assert rescored(home, "brake pads")[0]["file"] == "qmd://memory/car.md"

    pid = transformer(home).pid
    home.configure("[query]\nidle_seconds = 0.1\n")
    wait_until(lambda: not is_alive(pid))
    assert home.status()["problems"] == []


def test_a_stalled_transformer_does_not_hold_the_answer_up(home):
    rescored(home, "brake pads")
    child = transformer(home)
    child.suspend()
    done = home.run("query", "--json", "brake pads")
    assert "Not rescored" in done.stderr and "car.md" in done.stdout
    child.resume()
    home.kill_daemon()
    wait_until(lambda: not is_alive(child.pid))


def test_a_broken_or_disabled_transformer_leaves_search(home):
    home.write("broken/model.onnx", "not a network")
    home.write("broken/tokenizer.json", "{}")
    home.configure('[query]\nmodel = "~/broken"\n')
    assert home.json("query", "brake pads")[0]["file"] == "qmd://memory/car.md"
    (problem,) = wait_until(lambda: home.status()["problems"])
    assert problem["kind"] == "query_model"

    home.configure("[query]\nrerank = false\n")
    done = home.run("query", "--json", "brake pads")
    assert (done.stderr, json.loads(done.stdout)) == ("", home.search("brake pads"))
    assert not home.status()["query_model_loaded"]


def test_typed_lines_are_searched_apart_and_joined(home):
    def names(text):
        return {hit["file"][13:] for hit in home.json("query", "--no-rerank", text)}

    assert names('lex: "brake pads"\nlex: "sore throat"') == {"car.md", "doctor.md"}
    assert names("lex: automobile") == set()
    assert names("lex: sourdough\nvec: football victory") >= {"bread.md", "sport.md"}
    assert "sport.md" not in names("lex: sourdough -soccer\nvec: football victory")
