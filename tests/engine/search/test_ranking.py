import base64
import json
import os
import random
import re
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from engine.search.household import ABSENT, GIBBERISH, NOTES, PARAPHRASES
from recalld.engine.search.file_kinds import kinds_in
from recalld.features.places.layouts import LAYOUTS, NANOCLAW_2_0, NANOCLAW_2_LATER

CONFIDENT = 0.5
SENTENCE = "We moved the backup job to the new storage cluster."


def day(ago):
    return (date.today() - timedelta(ago)).isoformat()


def chatter(paragraphs, seed=1):
    words = " ".join(NOTES.values()).replace("#", "").split()
    rng = random.Random(seed)
    return "\n".join(f"- {' '.join(rng.choices(words, k=16))}" for _ in range(paragraphs))


@pytest.mark.parametrize("command", ["search", "vsearch"])
def test_a_paraphrase_finds_its_note_and_nonsense_finds_nothing(notes, command):
    memory = notes(NOTES)
    for query, name in PARAPHRASES.items():
        best = memory.hits(query, command=command)[0]
        assert (best["name"], best["score"] >= CONFIDENT) == (name, True), query
    assert [memory.hits(query, command=command) for query in GIBBERISH] == [[]] * len(GIBBERISH)
    for query in ABSENT:
        assert memory.hits("--min-score", 0.35, query, command=command) == [], query


def test_scores_compare_between_queries(notes):
    memory = notes(NOTES)
    whole, part = (memory.hits(q)[0] for q in ("brake pads", "brake volcano mongolia"))
    assert whole["name"] == part["name"] == "car.md"
    assert whole["score"] > 0.7 > 0.4 > part["score"]


def test_the_shares_of_explain_add_up_to_the_score(notes):
    for hit in notes(NOTES).hits("--explain", "mechanic at night"):
        assert sum(hit["explain"].values()) == pytest.approx(hit["score"], abs=0.01)
        assert hit["explain"]["passage"] > 0


def test_passages_gives_each_section_with_its_own_lines(notes):
    text = "".join(
        f"## Part {n}\n\nThe channel {word} matters.\n\n" for n, word in enumerate("abcde")
    )
    memory = notes({"a.md": text})
    assert len(memory.hits("channel")) == 1
    spans = {(hit["start_line"], hit["end_line"]) for hit in memory.hits("--passages", "channel")}
    assert spans == {(1 + 4 * n, 3 + 4 * n) for n in range(5)}


@pytest.mark.parametrize("query", ["backup job storage cluster", "backup", SENTENCE])
def test_todays_long_log_beats_an_old_stub(notes, query):
    log = f"# Log\n\n{chatter(250)}\n- {SENTENCE}\n{chatter(200, seed=2)}\n"
    assert len(log) > 40_000
    memory = notes({f"{day(0)}.md": log, f"{day(150)}.md": SENTENCE})
    assert memory.names(query)[:2] == [f"{day(0)}.md", f"{day(150)}.md"]


def test_the_newer_of_equals_wins_but_not_over_a_better_one(notes):
    files = {f"{day(ago)}.md": SENTENCE for ago in (900, 400, 401)}
    memory = notes(files | {f"{day(0)}.md": "The backup ran."})
    assert memory.names("backup storage cluster")[0] == f"{day(400)}.md"


def test_an_undated_file_does_not_decay(notes):
    memory = notes({"facts.md": SENTENCE, f"{day(60)}.md": SENTENCE})
    before = memory.hits("backup cluster")
    os.utime(memory.root / "facts.md", (1e9, 1e9))
    after = memory.hits("backup cluster")
    assert [(h["name"], h["score"]) for h in after] == [(h["name"], h["score"]) for h in before]
    assert after[0]["name"] == "facts.md"


def test_what_am_i_working_on_favours_the_recent(notes):
    old = "# Working on\n\nWorking on the old parser. Still working on it."
    memory = notes({f"{day(200)}.md": old, f"{day(1)}.md": f"{chatter(3)}\n- Working on invoices."})
    assert memory.names("what am I working on")[0] == f"{day(1)}.md"


@pytest.mark.parametrize(
    ("when", "name"),
    [
        ("on 3 March", "2023-03-03.md"),
        ("on March 3rd, 2023", "2023-03-03.md"),
        ("2023-03-03", "2023-03-03.md"),
        ("in May 2023", "2023-05-20.md"),
        ("yesterday", f"{day(1)}.md"),
        ("last week", f"{day(date.today().weekday() + 4)}.md"),
    ],
)
def test_a_named_time_lifts_its_notes_and_hides_none(notes, when, name):
    names = {"2023-03-03.md", "2023-05-20.md", "2023-09-01.md", f"{day(0)}.md", name}
    memory = notes({each: f"Lunch was soup number {n}x." for n, each in enumerate(sorted(names))})
    found = memory.names(f"what was lunch {when}")
    assert found[0] == name and set(found) == names


def test_a_day_can_be_asked_for_with_no_other_word(notes):
    memory = notes(
        {"log.md": f"## {day(40)}\n\nPainted the shed.\n\n## {day(1)}\n\nFixed the gate.\n"}
    )
    assert "Fixed the gate" in memory.hits("what did I do yesterday")[0]["snippet"]


def test_dates_come_from_headings_names_frontmatter_and_the_clock(notes):
    memory = notes(
        {
            "2026-01-05.md": "---\ndate: 2026-03-01\n---\notter one",
            "2026-02-10.md": "otter two",
            "header.md": "---\ndate: 2026-01-20\n---\notter three",
            "saved.md": "otter four",
            "log.md": "## 2026-01-02\n\notter five\n\n## 12 February 2026\n\notter six\n",
        }
    )
    os.utime(memory.root / "saved.md", (1e9, 1e9))
    since = memory.hits("--passages", "--since", "2026-02-01", "otter")
    assert {(h["name"], h["date"]) for h in since} == {
        ("2026-02-10.md", "2026-02-10"),
        ("log.md", "2026-02-12"),
    }
    assert memory.hits("--since", "2026-02-01", "--mode", "keyword", "five") == []
    assert memory.names("--until", "2025", "otter") == ["saved.md"]
    assert "Not a date" in memory.home.fails("search", "--since", "soonish", "otter")


def test_filters_apply_before_the_best_are_picked(notes):
    strong = {f"big/{n}.md": f"# Kiwi\n\nkiwi kiwi {n}" for n in range(300)}
    memory = notes(strong | {"small/a.md": f"---\ntags: [Fruit/green]\n---\n{chatter(4)} kiwi"})
    assert memory.names("--path", "small/", "kiwi") == ["small/a.md"]
    assert memory.names("--tag", "fruit", "kiwi") == ["small/a.md"]


def test_frontmatter_is_found_by_keyword_and_never_by_meaning(notes):
    header = "---\ntitle: {}\ntags: [household, pangolin]\nstatus: active\n---\n"
    memory = notes({name: header.format(name[:-3]) + text for name, text in NOTES.items()})
    assert memory.hits("qzxv wplk", command="vsearch") == []
    for command in ("search", "vsearch"):
        best = memory.hits("car engine oil", command=command)[0]
        assert (best["name"], best["start_line"]) == ("car.md", 6)
    assert len(memory.hits("pangolin")) == len(NOTES)
    best = memory.hits("active household mechanic")[0]
    assert (best["name"], best["start_line"]) == ("car.md", 6)


def test_copies_do_not_fill_the_top_five(notes):
    text = "The launch was delayed because the payment provider failed its audit in the spring."
    copies = {f"archive/{n}.md": f"{text} Copy {n}." for n in range(8)}
    others = {
        "a.md": "Marketing wants the launch on a Monday; the delay upsets them.",
        "b.md": "A delayed launch means that we must renew the venue.",
        "c.md": "After the launch delay we hire a second tester.",
    }
    assert set(others) < set(notes(copies | others).names("-n", 5, "launch delayed"))


def test_names_titles_and_closeness_count(notes):
    memory = notes(
        {
            "zeppelin.md": "It floats over the town at dawn.",
            "near.md": "The solar panel is on the red barn near the old well.",
            "far.md": "The solar is on the red barn near the old well panel.",
        }
    )
    assert memory.names("zeppelin") == ["zeppelin.md"]
    assert memory.names("solar panel") == ["near.md", "far.md"]


def test_a_question_about_a_speaker_prefers_their_own_words(notes):
    memory = notes(
        {
            "a.md": "**Ann**: Good morning to you.\n\n**Bob**: The budget is too small.\n",
            "b.md": "**Bob**: Good evening to you.\n\n**Ann**: The budget seems fine as it is.\n",
        }
    )
    assert memory.names("what does Ann think of the budget")[0] == "b.md"
    assert memory.names("what does Bob think of the budget")[0] == "a.md"


def test_a_folders_description_and_an_intent_break_ties(notes, shared_home):
    memory = notes(
        {"a/n.md": "Performance of the web pages.", "b/n.md": "Performance of the football team."}
    )
    assert memory.names("performance", "--intent", "browser load times")[0] == "a/n.md"
    assert memory.names("performance", "--intent", "sports results")[0] == "b/n.md"
    for folder, word in (("a", "quarterly"), ("b", "weekly")):
        shared_home.run("context", "add", f"qmd://{memory.name}/{folder}", f"{word} reports")
    assert memory.names("quarterly performance")[0] == "a/n.md"
    assert memory.names("weekly performance")[0] == "b/n.md"


def test_hot_wins_a_tie_with_cold(notes):
    memory = notes({"archive/a.md": SENTENCE, "z.md": SENTENCE})
    assert [(h["name"], h["tier"]) for h in memory.hits("backup")] == [
        ("z.md", "hot"),
        ("archive/a.md", "cold"),
    ]
    assert memory.names("--tier", "cold", "backup") == ["archive/a.md"]


def test_a_heading_leads_to_its_text_and_a_table_slice_has_its_header(notes):
    rows = "".join(f"| host{n} | somewhere in rack number {n} |\n" for n in range(60))
    memory = notes(
        {
            "title.md": "# Kiln firing\n\n---\n",
            "log.md": "## Kiln firing\n\n---\n\n## Monday\n\nIt reached cone six by noon.\n",
            "hosts.md": f"| Machine | Whereabouts |\n|---|---|\n{rows}",
        }
    )
    (hit,) = memory.hits("--passages", "kiln firing")
    assert "cone six" in hit["snippet"]
    memory.write("empty.md", "# Glaze recipes\n")
    assert memory.names("glaze") == ["empty.md"]
    best = memory.hits("--passages", "--explain", "host50 whereabouts")[0]
    assert "host50" in best["snippet"] and best["start_line"] > 1 and best["score"] > 0.7


def test_machine_data_is_not_searched_and_keeps_its_lines(notes):
    image = base64.encodebytes(random.Random(1).randbytes(3000) + b"\0" * 3).decode()
    records = "".join(f'{{"sensor": {n}, "celsius": {n * 7 % 900}}},\n' for n in range(900))
    text = f"![kiln](data:image/png;base64,iVBORw0KGgo)\n\n{image}\n{records}\nThe kiln cooled.\n"
    memory = notes({"a.md": text})
    for query in ("iVBORw0KGgo", max(re.findall(r"\w+", image), key=len), "899"):
        assert memory.hits("--mode", "keyword", query) == []
    assert memory.hits("cooled")[0]["line"] == text.count("\n")


@pytest.mark.parametrize("mark", [" (untrusted metadata):", ": ⟦openclaw:ctx⟧"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_metadata_of_a_saved_chat_message_is_not_searched(notes, mark, line_end):
    fields = '```json\n{\n  "message_id": "3203",\n  "sender": "Ida Quill"\n}\n```\n\n'
    message = f"user: Conversation info{mark}\n{fields}Sender{mark}\n{fields}The kiln cooled.\n"
    chat = f'# Session\n\n{message}assistant: Good.\n\n```json\n{{\n  "cone": 6\n}}\n```\n'
    memory = notes({"chat.md": chat.replace("\n", line_end), "user.md": "Ida Quill is a potter.\n"})
    assert [hit["name"] for hit in memory.hits("--mode", "keyword", "Ida Quill")] == ["user.md"]
    assert memory.hits("cooled")[0]["line"] == chat.splitlines().index("The kiln cooled.") + 1
    assert memory.hits("--mode", "keyword", "cone")[0]["name"] == "chat.md"


def test_a_folders_other_names_settle_day_and_month(notes):
    memory = notes({"eu/08-01-2026.md": "otter one", "us/08-01-2026.md": "otter two"})
    memory.write("eu/23-01-2026.md", "badger")
    memory.write("us/07-31-2026.md", "badger")
    assert {hit["name"]: hit["date"] for hit in memory.hits("otter")} == {
        "eu/08-01-2026.md": "2026-01-08",
        "us/08-01-2026.md": "2026-08-01",
    }


def test_a_line_that_holds_the_kind_of_answer_comes_first(notes):
    memory = notes(
        {
            "wish.md": "We should check how much the kiln costs.\n",
            "paid.md": "The kiln costs €900, delivered.\n",
        }
    )
    assert memory.names("How much does the kiln cost?")[0] == "paid.md"


@pytest.mark.parametrize("command", ["search", "query"])
def test_the_current_value_comes_first_unless_the_question_asks_about_the_past(notes, command):
    memory = notes(
        NOTES
        | {
            "2025-01-10.md": "## Savings account\n\nThe savings account balance is $400.\n",
            "2025-03-10.md": "## Money\n\nChecked the savings account: balance $650.\n",
            "2025-05-10.md": f"{chatter(2)}\n- Savings balance: $910\n",
            "2025-06-10.md": "Painted the fence, and opened an account at the library.\n",
        }
    )
    for question, name in {
        "What is my savings balance now?": "2025-05-10.md",
        "what is the savings balance": "2025-05-10.md",
        "What was the savings balance at first?": "2025-01-10.md",
        "What was the savings balance in March 2025?": "2025-03-10.md",
        "What was the savings balance before March 2025?": "2025-01-10.md",
    }.items():
        assert memory.names(question, command=command)[0] == name, question


def test_a_reply_counts_like_a_message_unless_the_question_is_about_the_user(notes):
    advice = "A budget for a kitchen needs a margin. I recommend a kitchen budget with 10% spare."
    chat = (
        "## User\n\nWe have settled on 9000 euros as our budget for redoing the kitchen.\n\n"
        f"## Assistant\n\n{advice}\n\n## User\n\nWhy did the oven trip the fuse?\n\n"
        "## Assistant\n\nThe oven tripped the fuse because it shares a circuit with the kettle.\n"
    )
    memory = notes({"chat.md": chat})
    for question, words in {
        "What is my kitchen budget?": "9000",
        "What did you recommend for the kitchen budget?": "10% spare",
        "Why did the oven trip the fuse?": "kettle",
    }.items():
        assert words in memory.hits("--passages", question)[0]["snippet"], question


def test_the_reply_that_reports_a_result_beats_the_request_for_it(notes):
    chat = (
        "## User\n\nPlease move the backup somewhere else.\n\n"
        "## Assistant\n\nDone. The backup now goes to the bucket `cold-store`, each night.\n"
    )
    hits = notes(NOTES | {"chat.md": chat}).hits("--passages", "Where does the backup go?")
    assert "cold-store" in hits[0]["snippet"]


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        ("现在的预算是多少？", "预算 400 元。", "我们把预算改成 900 元。"),
        ("Какой сейчас бюджет?", "Наш бюджет 400.", "Подняли бюджет до 900."),
        (
            "Quel est le budget maintenant ?",
            "Un budget de 400 €.",
            "On passe le budget à 900 €.",
        ),
    ],
    ids=["Chinese", "Russian", "French"],
)
def test_a_question_in_another_language_can_ask_for_what_holds_now(notes, question, old, new):
    memory = notes({"2025-01-10.md": old, "2025-05-10.md": new})
    best = memory.hits("--explain", question)[0]
    assert best["name"] == "2025-05-10.md" and best["explain"]["newer"] > 0


@pytest.mark.parametrize("question", ["Who repairs the kiln?", "Кто чинит kiln в мастерской?"])
def test_both_default_rerankers_have_a_fitted_last_layer(notes, question):
    memory = notes({"a.md": "Ida repairs the kiln.\n", "b.md": "The kiln should be repaired.\n"})
    assert (
        "tuned" in memory.hits("--passages", "--explain", question, command="query")[0]["explain"]
    )


@pytest.mark.parametrize("command", ["search", "query"])
def test_the_output_says_when_nothing_answers(notes, shared_home, command):
    memory = notes(NOTES | {"home.md": "I live in Lisbon, near the river.\n"})
    for question, is_answered in (("Where do I live?", True), ("Who insures the car?", False)):
        done = shared_home.run(command, "-c", memory.name, question)
        assert ".md" in done.stdout and ("likely to answer" not in done.stderr) == is_answered
        assert (memory.hits(question, command=command)[0]["score"] > 0.6) == is_answered


def test_a_restated_rule_replaces_the_earlier_one(notes):
    rules = {
        "2025-01-10.md": "We install packages with npm in the web repository.",
        "2025-04-02.md": "In the web repository, packages come from pnpm; we install with that.",
    }
    memory = notes(NOTES | rules)
    assert memory.names("How do we install packages in the web repository?")[0] == "2025-04-02.md"


def test_the_date_of_a_plan_is_not_the_date_of_its_passage(notes):
    log = "## Launch plan for 2027-06-01\n\nShip the kiln.\n\n## Meeting 2026-04-20\n\nMix glaze.\n"
    found = notes({"2026-03-01.md": log})
    assert [found.hits(word)[0]["date"] for word in ("kiln", "glaze")] == [
        "2026-03-01",
        "2026-04-20",
    ]


@pytest.mark.parametrize(("side", "day"), [("before", "03"), ("after", "17")])
def test_the_day_that_bounds_a_question_does_not_come_first(notes, side, day):
    days = {"03": "bowls", "10": "mugs", "17": "plates"}
    found = notes({f"2026-03-{n}.md": f"# 2026-03-{n}\n\nFired {x}.\n" for n, x in days.items()})
    assert found.names(f"What was fired {side} 2026-03-10?")[0] == f"2026-03-{day}.md"


def test_a_remark_among_measurements_is_found(notes):
    rows = [f"2025-{n % 12 + 1:02}-{n % 28 + 1:02},{80 + n % 7}.{n % 10},{n}\n" for n in range(900)]
    rows[500] = "2025-09-14,79.1,after marathon\n"
    (hit,) = notes({"weight.md": "day,kg,note\n" + "".join(rows)}).hits("marathon")
    assert hit["line"] == 502


WORKSPACE = {"SOUL.md": "Be brief.\n", "MEMORY.md": "# Memory\n\n- Ida fires on Mondays.\n"}


def test_what_the_agent_recorded_comes_before_reference_but_only_in_its_workspace(notes):
    texts = {
        "reports/suppliers.md": "We could buy glaze from Potclay.\n",
        "memory/2026-01-05.md": "In the end we agreed to buy glaze from Bathware.\n",
    }
    question = "where do we buy glaze"
    assert notes(WORKSPACE | texts).names(question)[0] == "memory/2026-01-05.md"
    assert notes(texts).names(question)[0] == "reports/suppliers.md"


def test_a_question_about_a_skill_finds_the_skill(notes):
    skill = "# Kiln control\n\nTo set the ramp rate of the kiln, run `kilnctl ramp 100`.\n"
    memory = notes(WORKSPACE | {"skills/kiln/SKILL.md": skill})
    memory.write("MEMORY.md", "# Memory\n\n- The kiln was set up in the shed.\n")
    assert memory.names("how do I set the kiln's ramp rate")[0] == "skills/kiln/SKILL.md"


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), NANOCLAW_2_0, NANOCLAW_2_LATER])
def test_ranking_knows_the_files_of_every_layout(layout):
    files = {layout.long_term, *layout.loaded_by_agent, *["SOUL.md"] * (layout.name == "openclaw")}
    own, record, long_term = kinds_in(SimpleNamespace(file=files.__contains__))
    assert long_term.is_in(layout.long_term) and record.is_in(layout.log_of(date.today()))
    for folder in (layout.notes, layout.conversations, layout.archive):
        assert own.is_in(f"{folder}/a.md") and not record.is_in(f"{folder}/a.md")


@pytest.mark.parametrize("command", ["search", "query"])
def test_a_notes_text_is_shown_in_place_of_its_frontmatter(notes, command):
    note = "---\ntitle: Billing migration\nowner: Ida\n---\nInvoices may be sent twice.\n"
    memory = notes(NOTES | {"plan.md": note})
    for options in ([], ["--passages"]):
        for query in ("what could go wrong with the billing migration", "owner Ida"):
            best = memory.hits(*options, query, command=command)[0]
            assert (best["name"], best["start_line"]) == ("plan.md", 5), query


def test_generated_data_comes_after_prose(notes):
    shape = {"type": "text", "x": 1, "y": 2, "width": 30, "text": "kiln shelf", "id": "kiln shelf"}
    drawing = json.dumps({"type": "excalidraw", "elements": [shape]}, indent="\t")
    memory = notes(
        {
            "sketch.md": f"## Text\nsketch\n\n%%\n## Drawing\n```json\n{drawing}\n```\n%%\n",
            "dump.md": f"```json\n{json.dumps([shape] * 2)}\n```\n",
            "prose.md": f"{chatter(4)}\n- The lowest shelf of the kiln is cracked.\n",
        }
    )
    assert memory.names("--mode", "keyword", "width") == ["dump.md"]
    assert memory.names("--mode", "keyword", "kiln shelf") == ["prose.md", "dump.md"]
