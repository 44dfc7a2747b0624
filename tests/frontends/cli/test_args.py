import runpy
import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from recalld.frontends.terminal.args import Option, by_flag, parse

OPTIONS = by_flag([Option("-n --limit", "N"), Option("-c --collection", "NAME"), Option("--json")])
WORDS = st.lists(st.text(min_size=1).filter(lambda word: word[0] != "-"), min_size=1, max_size=4)


@given(WORDS, st.text(), st.data())
def test_a_flag_may_stand_anywhere_and_its_value_never_joins_the_words(words, value, data):
    at = data.draw(st.integers(0, len(words)))
    for flag in (["-c", value], [f"--collection={value}"]):
        args = parse([*words[:at], *flag, *words[at:]], OPTIONS, needed_words=1)
        assert (args.words, args.all("collection")) == (words, [value])
    unknown = parse([*words[:at], "--unknown", "value", *words[at:]], OPTIONS, needed_words=1)
    assert (unknown.words, unknown.unknown) == (words, ["--unknown"])


@given(st.lists(st.text() | st.sampled_from(["--json", "-n", "--"])))
def test_everything_after_two_dashes_is_text(words):
    args = parse(["--", *words], OPTIONS)
    assert (args.words, args.given) == (words, {})


def test_the_only_word_is_not_taken_for_an_unknown_flags_value():
    assert parse(["--unknown", "boats", "-n3"], OPTIONS, needed_words=1).words == ["boats"]


def test_the_clients_table_is_that_of_the_commands():
    script = runpy.run_path(Path(__file__).parents[3] / "build_backend/client_table.py")
    assert script["FILE"].read_text() == script["generate"](), (
        "run `python build_backend/client_table.py`"
    )


def test_the_client_takes_no_flags_value_for_a_command_or_a_flag(home):
    home.write("setup/a.md", "An otter.\n")
    home.run("collection", "add", "setup")
    assert "otter" in home.run("-c", "setup", "search", "otter").stdout
    assert "otter" in home.run("search", "--intent", "--index", "otter").stdout
    assert "otter" in home.run("--index", "other", "--index=index", "search", "otter").stdout
    # A hook always exits 0, so the exit code shows what the client took for the command.
    unknown = home.run("--intent", "hook", "nonsense", check=False)
    hook = home.run("--intent", "x", "--json", "hook", "nonsense", check=False)
    assert (unknown.returncode, hook.returncode) == (1, 0)
    home.run("daemon", "stop")
    assert "otter" in home.run("search", "--intent", "-h", "otter").stdout


def test_a_command_outside_the_daemon_loads_none_of_the_engine():
    code = "import sys, recalld.frontends.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "recalld.frontends.cli.find" in loaded
    assert [name for name in loaded if name.startswith(("recalld.engine", "recalld.api"))] == []
