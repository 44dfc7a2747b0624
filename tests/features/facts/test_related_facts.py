"""Which facts are near a new one, and which it outdates, with no model at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.features.facts.related_facts import related_facts


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The rent is 900 a month.", "The rent is 950 a month."),
        ("Blood type: B", "Blood type: A"),
        ("**Grafana port:** 3000", "grafana port: 3001"),
        ("2025-01-02: CI server: Jenkins.", "CI server: Buildkite."),
        ("Die Miete beträgt 900 Euro.", "Die Miete beträgt 950 Euro."),
        ("会社の住所：東京", "会社の住所：大阪"),
    ],
)
def test_it_is_outdated(old, new):
    assert related_facts(None, new, ["Hums.", old]).outdated == [1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Grafana port: 3000", "Prometheus port: 9090"),
        ("The dog is called Rex.", "The dog is a Labrador."),
        ("3 eggs go in the cake.", "4 eggs go in the cake."),
        ("I speak Polish.", "I speak Italian."),
        ("Skill: welding", "Skill: bookbinding"),
        ("I visited Peru in 2018.", "I visited Nepal in 2022."),
        ("Never deploy on a Friday.", "Never deploy on a Monday."),
        ("The server is in Lyon.", "The server is in Lyon, in rack 12."),
        ("Lars plays the cello.", "Lars quit chess."),
        ("My aunt works at the mill.", "My uncle no longer works at the mill."),
        ("The CLI supports YAML.", "The CLI now supports TOML."),
    ],
)
def test_it_still_holds(old, new):
    assert related_facts(None, new, [old]).outdated == []


def test_the_three_nearest_are_shown_though_none_is_outdated():
    stored = [
        "Hums.",
        "Dana has a cat.",
        "Dana lives in Porto.",
        "Dana rows.",
        "Dana skis.",
    ]
    nearest, outdated = related_facts(None, "Dana lives in Ghent.", stored)
    assert (len(nearest), nearest[0], outdated) == (3, 2, []) and 0 not in nearest


WORDS = "I my the is has not no longer moved to : 's 3 Ann new now stopped using do - been"
TEXTS = st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text(max_size=20)


@given(TEXTS, TEXTS)
def test_any_text_can_be_read_and_none_outdates_itself(old, new):
    assert 1 not in related_facts(None, new, [old, new]).outdated


def test_a_change_in_other_words_shows_the_fact_that_it_ends(plain):
    facts = "The bakery sold out.", "I run every morning.", "Mornings are for writing."
    lines = (f"- {fact}\n" for fact in (*facts, "I sold my guitar.", "I drive to work."))
    plain.write("context/profile.md", "".join(lines))
    similar = plain.json("remember", "Sold the Volvo this morning.")["similar"]
    assert "I drive to work." in [each["text"] for each in similar]
