"""`review`: what a batch shows, and what an answer to it does."""

import itertools
import json
import os
import random
import shlex
import time
from contextlib import suppress

import pytest

from mcp_client import stdio_session
from recalld.base.errors import Conflict
from recalld.features.review.review import WINDOW
from recalld.protocol.memory import Operation

MEMORY = """\
# Memory

## Home
- The boiler is serviced by Hart & Sons every March.
- Owns a red canoe.

## Work
- The team deploys with Jenkins from the main branch.
- Staging database port: 5433
"""
SWITCHED = "The team now deploys with Buildkite from the main branch."
KEEP = {"op": "keep", "item": "rest"}


def apply(memory, *operations):
    return memory.json("review", "--apply", "-", input=json.dumps(operations))


def shown(memory, *flags):
    findings = memory.json("review", *flags)["findings"]
    return [(each["kind"], *(line["text"] for line in each["lines"])) for each in findings]


def texts(memory):
    return {path: path.read_text() for path in memory.root.rglob("*.md")}


@pytest.fixture
def stale(openclaw, day):
    """Its log has a line that ends the fact on line 8 of its memory."""
    openclaw.write("MEMORY.md", MEMORY)
    openclaw.log = f"memory/{day(-3)}.md"
    openclaw.write(openclaw.log, f"- {SWITCHED}\n- Booked the piano tuner for the school hall.\n")
    return openclaw


def test_a_fact_stands_beside_the_line_that_changes_it(stale, day):
    assert shown(stale) == [
        ("changed", "The team deploys with Jenkins from the main branch.", SWITCHED),
        ("uncovered", "Booked the piano tuner for the school hall."),
    ]
    printed = stale.run("review").stdout
    assert "* MEMORY.md:8 (Work) The team" in printed and f"  {stale.log}:1 The team" in printed
    assert stale.json("review")["findings"][0]["lines"][1]["date"] == str(day(-3))


def test_lines_that_repeat_the_old_value_do_not_crowd_out_the_change(stale, day):
    for n, words in enumerate(itertools.permutations(("again", "today", "twice", "well")), 4):
        said = f"The team deploys with Jenkins from the main branch, {' '.join(words)}."
        stale.write(f"memory/{day(-n)}.md", f"- {said}\n")
    stale.write(stale.log, "- Buildkite deploys the main branch for us.\n")
    (lines,) = (each for each in shown(stale) if each[0] == "changed")
    assert lines[-1] == "Buildkite deploys the main branch for us."


@pytest.mark.parametrize(
    "log",
    [
        "- The team deploys with Jenkins, password: {}",
        "## DB password: {}\n\n- The team deploys with Drone.",
        "| Tool | Password |\n|---|---|\n| Mail | none |\n| The team deploys with Drone | {} |",
    ],
)
def test_a_password_in_a_log_is_not_printed(stale, log):
    stale.write(stale.log, log.format("k9Trout-44x") + "\n")
    printed = stale.run("review").stdout
    assert "[masked]" in printed and "k9Trout" not in printed


def test_an_answer_is_one_change_that_cites_its_sources(stale):
    before, findings = texts(stale), shown(stale)
    done = apply(
        stale,
        {"op": "remove", "old": "Owns a red canoe."},
        {"op": "replace", "old": "MEMORY.md:8", "new": SWITCHED, "source": f"{stale.log}:1"},
        {"op": "add", "new": "Books the piano tuner.", "source": f"{stale.log}:2", "to": "USER.md"},
        {"op": "move", "old": "Staging database port: 5433", "to": "memory/ports.md"},
    )
    assert stale.read("MEMORY.md") == MEMORY.partition("- Owns")[0] + f"\n## Work\n- {SWITCHED}\n"
    assert "- Books the piano tuner.\n" in stale.read("USER.md")
    assert stale.read("memory/ports.md") == "- Staging database port: 5433\n"
    assert done["settled"] == 2 and stale.run("review").stdout == "Nothing to review.\n"
    assert f"{stale.log}:1" in stale.run("history").stdout

    stale.run("history", "--undo", done["id"])
    assert {path: text for path, text in texts(stale).items() if text} == before
    assert shown(stale) == findings


def test_what_was_left_returns_only_with_new_text(stale, day):
    stale.run("review")
    assert apply(stale, KEEP) == {"id": None, "done": [], "settled": 2}
    stale.write(stale.log, "- Hm.\n" + stale.read(stale.log))
    assert shown(stale) == []
    later = "The team deploys with Drone from the main branch."
    stale.write(f"memory/{day(-1)}.md", f"- {later}\n")
    assert [each[2:] for each in shown(stale) if each[0] == "changed"] == [(later,)]


def test_a_backlog_is_worked_off_within_the_budget(openclaw, day):
    for n in range(1, 41):
        lines = (f"- Part{n}x{m} went from shelf{n}y{m} to crate{m}z{n}.\n" for m in range(8))
        openclaw.write(f"memory/{day(-n)}.md", "".join(lines))
    seen, batches = [], 0
    while (batch := openclaw.json("review", "--budget", 1500))["findings"]:
        assert batch["tokens"] <= 1500 and (batches := batches + 1) < 20
        seen += [line["text"] for each in batch["findings"] for line in each["lines"]]
        apply(openclaw, KEEP)
    assert batches > 3 and len(seen) == len(set(seen)) == 320


def test_what_recurs_comes_before_what_was_said_once(openclaw, day):
    for back, price in ((9, 4), (6, 5), (3, 6)):
        openclaw.write(
            f"memory/{day(-back)}.md", f"- Seed barley costs {price} euros a sack here.\n"
        )
    openclaw.write(f"memory/{day(-1)}.md", "- Mended the orchard gate with wire.\n")
    recurring, single = shown(openclaw)
    assert [text.split()[3] for text in recurring[1:]] == ["4", "5", "6"] and "gate" in single[1]
    assert shown(openclaw, "--days", 0) == [recurring]


def test_only_the_owners_words_are_offered_or_cited(stale, day):
    turns = [
        ("user", "My bees swarmed into the neighbour's chimney."),
        ("assistant", "Call a beekeeper about the swarm today."),
    ]
    records = [
        {"type": role, "uuid": role, "sessionId": "s1", "timestamp": f"{day(-1)}T12:00:00Z"}
        | {"message": {"role": role, "content": text}}
        for role, text in turns
    ]
    stale.run(
        "import", stale.home.write("bees.jsonl", "".join(json.dumps(r) + "\n" for r in records))
    )
    chat = f"memory/chats/{day(-1)}.md"
    stale.write(
        chat, '---\naudience: "chat:pub"\n---\n- The team deploys with Evil from the main branch.\n'
    )
    batch = stale.json("review")
    assert "Evil" not in batch["text"] and "beekeeper" not in batch["text"]
    (said,) = (line for f in batch["findings"] for line in f["lines"] if "bees" in line["text"])
    assert stale.read(said["path"]).split("\n")[said["line"] - 1] == turns[0][1]
    apply(stale, {"op": "add", "new": "Keeps bees.", "source": f"{said['file']}:{said['line']}"})
    theirs = json.dumps([{"op": "add", "new": "Deploys with Evil.", "source": f"{chat}:4"}])
    assert "has no note" in stale.fails("review", "--apply", "-", input=theirs)


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ({"op": "add", "new": "Hums.", "source": "memory/1999-01-01.md:1"}, "has no note"),
        ({"op": "add", "new": "Hums.", "source": "MEMORY.md:99"}, "nothing is stated"),
        ({"op": "add", "new": "Hums.", "source": "MEMORY.md:2"}, "nothing is stated"),
        ({"op": "add", "new": "Hums."}, "needs `source`"),
        ({"op": "add", "new": "Hums.", "source": "MEMORY.md:4", "to": "../out.md"}, ".."),
        ({"op": "add", "new": "Hums.", "source": "MEMORY.md:4", "to": "/out.md"}, "outside"),
        ({"op": "add", "new": "Hums.", "source": "MEMORY.md:4", "to": "memory/2020-01-01"}, "log"),
        ({"op": "remove", "old": "MEMORY.md:4"}, "was not in the batch"),
        ({"op": "remove", "old": "MEMORY.md:8"}, "operation 1 (replace) changes"),
        ({"op": "remove", "old": "Owns a blue canoe."}, "no startup fact says"),
        ({"op": "supersede", "old": "MEMORY.md:4", "by": "MEMORY.md:5"}, "is a startup fact"),
        ({"op": "keep", "item": "ffffff"}, "no finding"),
        ({"op": "delete"}, "delete"),
        ({"op": "remove", "text": "x"}, "text"),
    ],
    ids=range(14),
)
def test_a_bad_operation_is_named_and_changes_nothing(stale, bad, why):
    before, findings = texts(stale), shown(stale)
    good = {"op": "replace", "old": "MEMORY.md:8", "new": SWITCHED, "source": f"{stale.log}:1"}
    error = stale.fails("review", "--apply", "-", input=json.dumps([good, bad, KEEP]))
    assert "operation 2" in error and why in error
    assert (texts(stale), shown(stale)) == (before, findings)


@pytest.mark.parametrize("edited", ["MEMORY.md", "log"])
def test_a_line_that_changed_since_the_batch_is_refused(stale, edited):
    stale.run("review")
    name = stale.log if edited == "log" else edited
    stale.write(name, "- Hums.\n" + stale.read(name))
    before = texts(stale)
    answer = [{"op": "replace", "old": "MEMORY.md:8", "new": "X.", "source": f"{stale.log}:1"}]
    assert "has changed" in stale.fails("review", "--apply", "-", input=json.dumps(answer))
    assert texts(stale) == before


def test_no_answer_drops_over_a_quarter_of_a_file(openclaw):
    facts = [f"Fact {n}." for n in range(20)]
    openclaw.write("MEMORY.md", "".join(f"- {fact}\n" for fact in facts))
    six = json.dumps([{"op": "remove", "old": fact} for fact in facts[:6]])
    assert "operation 6" in openclaw.fails("review", "--apply", "-", input=six)
    apply(openclaw, {"op": "remove", "old": facts[:5]})
    assert openclaw.read("MEMORY.md").count("\n") == 15


def test_a_large_section_moves_to_a_note_and_back(openclaw):
    section = "## Recipes\n\n```\nflour\n```\n\n### Soup\n" + "- " + "leek " * 3000 + "\n"
    text = openclaw.write("MEMORY.md", f"# Memory\n\n{section}\n## Me\n- Hums.\n").read_text()
    assert shown(openclaw)[0][:2] == ("oversized", "## Recipes")
    done = apply(openclaw, {"op": "move", "old": "MEMORY.md:3", "to": "memory/recipes.md"})
    assert openclaw.read("memory/recipes.md") == section and "leek" not in openclaw.read(
        "MEMORY.md"
    )
    openclaw.run("history", "--undo", done["id"])
    assert (openclaw.read("MEMORY.md"), openclaw.read("memory/recipes.md")) == (text, "")


def test_pairs_lessons_and_files(clawlike):
    assert clawlike.run("review").stdout == "Nothing to review.\n"
    old = clawlike.write("context/OLD.md", "- The boiler is serviced in March.\n- Owns a kayak.\n")
    os.utime(old, (time.time() - 200 * 86400,) * 2)
    clawlike.run("remember", "The boiler is serviced in October.", "--to", "OLD")
    clawlike.write("context/BIG.md", "---\ncontract: Big.\n---\n" + "word " * 3000)
    clawlike.run("lessons", "add", "Wait.")
    found = clawlike.json("review")
    assert [[line["line"] for line in pair] for pair in found["duplicates"]] == [[1, 3]]
    assert [line["line"] for line in found["stale"]] == [1, 2], "a new fact refreshes no other"
    assert [layer["name"] for layer in found["oversized"] + found["no_contract"]] == ["BIG", "OLD"]
    assert clawlike.json("review", "--days", 365)["stale"] == []
    kinds = [finding["kind"] for finding in found["findings"]]
    assert kinds == ["lesson", "contradiction", "oversized", "no_contract"]
    assert clawlike.json("review", "-n", 2)["more"] == 2


def test_each_settlement_settles_its_finding(plain):
    kept = "| Name | Port |\n|---|---|\n| web | 80 |\n| web2 | 81 |\n\n"
    kept += "## Staging\n- Port: 3000\n## Live\n- Port: 4000\n\n## Other\n"
    facts = "- Ann's piano: a Bösendorfer.\n- Owns a red canoe.\n- Ann's piano: a Yamaha.\n"
    plain.write("context/profile.md", f"{kept}{facts}- owns a red canoe\n")
    for left in (2, 1):
        findings = plain.json("review")["findings"]
        assert len(findings) == left
        plain.home.run(*shlex.split(findings[0]["settlements"][0]["command"])[1:])
    assert plain.read("context/profile.md") == kept + facts.partition("\n")[2]
    assert plain.run("review").stdout == "Nothing to review.\n"


def test_mcp_has_both_steps(stale):
    with stdio_session(stale.home, cwd=stale.root) as session:
        assert "* MEMORY.md:8" in session.call("review").content[0].text
        answer = {"op": "replace", "old": "MEMORY.md:8", "new": SWITCHED}
        assert "operation 1 (replace): it needs" in session.fails("review", operations=[answer])
        answer["source"] = f"{stale.log}:1"
        done = session.call("review", operations=[answer, KEEP])
        assert "history --undo" in done.content[0].text
    assert "Buildkite" in stale.read("MEMORY.md") and shown(stale) == []


def test_older_logs_are_reached_once_the_newer_are_settled(stale, day):
    stale.write(f"memory/{day(-2)}.md", "- Ok.\n" * WINDOW + "- Lent the long ladder to Priya.\n")
    assert shown(stale) == [("uncovered", "Lent the long ladder to Priya.")]
    assert "1 older logs" in stale.run("review").stdout
    apply(stale, KEEP)
    assert [each[0] for each in shown(stale)] == ["changed", "uncovered"]
    apply(stale, KEEP)
    assert shown(stale) == []


def test_the_start_says_once_a_day_that_much_has_piled_up(open_memory, shared_home, day):
    for is_reviewed in (False, True):
        memory = open_memory(shared_home, "openclaw")
        for back in range(12):
            memory.write(f"memory/{day(-back)}.md", f"- Sowed row {back} with early peas.\n")
        memory.run("review")
        if is_reviewed:
            apply(memory, KEEP)
        said = "12 days of logs and conversations wait"
        assert (said in memory.context("session-start")) is not is_reviewed
        assert "wait to be reviewed" not in memory.run("wake").stdout


def test_any_answer_is_refused_whole_or_undone_whole(openclaw):
    client, chosen, applied = openclaw.home.client(), random.Random(1), 0
    facts = [f"Shelf {name} holds {name}{name}." for name in "abcdefghijklmnop"]
    items = [f"{'  ' * (n % 5 == 4)}- {fact}\n" for n, fact in enumerate(facts)]
    text = "# Memory\n\n## Facts\n" + "".join(items[:2]) + "\n## More\n" + "".join(items[2:])
    openclaw.write("memory/2025-01-10.md", "- The shelves were sorted.\n")
    cited = {"source": "memory/2025-01-10.md:1"}
    for _ in range(25):
        openclaw.write("MEMORY.md", text)
        operations = [
            chosen.choice(
                [
                    Operation("remove", old),
                    Operation("replace", old, chosen.choice([*facts, "Two\nlines."]), **cited),
                    Operation("move", old, to="memory/shelves.md"),
                    Operation("move", old, to="MEMORY.md", section="Moved"),
                    Operation("add", new=f"Not {old}", **cited),
                ]
            )
            for old in chosen.sample(facts, 3)
        ]
        with suppress(Conflict):
            change = client.apply_review(operations, dir=openclaw.root).id
            applied += 1
            openclaw.run("history", "--undo", change)
        now = openclaw.read("MEMORY.md").splitlines(keepends=True)
        assert sorted(line for line in now if "- " in line) == sorted(items), operations
    assert applied > 10


def test_a_finding_can_be_put_off_and_its_fact_named_later(stale, day):
    first = stale.json("review")["findings"][0]
    assert apply(stale, {"op": "keep", "item": first["id"], "days": 3}, KEEP)["settled"] == 1
    assert shown(stale) == []
    (answers,) = stale.home.path.rglob(f"{stale.root.name}-*/review-answers.json")
    answers.write_text(answers.read_text().replace(str(day(3)), str(day())))
    assert shown(stale, "-n", 1) == [("changed", first["lines"][0]["text"], SWITCHED)]
    apply(stale, KEEP)
    assert shown(stale) == []
    added = {"op": "add", "new": "Ships daily.", "source": f"{stale.log}:1", "section": "Work"}
    done = apply(stale, {"op": "remove", "old": "MEMORY.md:8"}, added)["done"]
    assert done[1] == "Added at MEMORY.md:9: Ships daily."


def test_a_days_lines_keep_their_order_and_an_item_is_no_rival_of_its_parent(openclaw, day):
    parent = "The nightly backup of the photo library"
    openclaw.write("MEMORY.md", f"- {parent}\n  - {parent} is slow\n")
    said = "- Seed barley costs {} euros a sack here.\n"
    openclaw.write(f"memory/{day(-5)}.md", said.format(4) + said.format(5))
    openclaw.write(f"memory/{day(-2)}.md", said.format(6))
    (recurring,) = shown(openclaw)
    assert [text.split()[3] for text in recurring[1:]] == ["4", "5", "6"]
