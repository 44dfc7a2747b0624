from hypothesis import given
from hypothesis import strategies as st

from recalld.cli.args import Option, by_flag, parse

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
