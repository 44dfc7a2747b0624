"""The viewer in Chromium. They are in one module, so that one browser serves them all."""

import base64
import re
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from conditions import require
from recalld.features.places.unsettled import note_pairs
from recalld.text.files.folder import Folder
from transcript_samples import Claude
from viewer_client import open_viewer

BROWSER = "chromium-headless-shell"
PROFILE = "memory/context/profile.md"
FACTS = "# Profile\n\n## Health\n\n- My dentist is Dr Okafor.\n- I am allergic to walnuts.\n"
UNTRUSTED = """# Untrusted <i>marmot</i>

<script>document.title = "ran"</script>

- A marmot <img src="/fetched" onerror="document.title = 'ran'"> and ![a picture](/fetched.png).
- [A link](javascript:document.title='ran') <iframe src="/fetched"></iframe>
"""
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
VIOLATIONS = """async (options) => (await axe.run(options)).violations.map(
    (violation) => `${violation.help}: ${violation.nodes[0].html}`,
)"""

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    require(BROWSER)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which(BROWSER), args=["--disable-gpu"]
        ).new_context()


@pytest.fixture
def page(browser, viewer):
    """It fails the test on a script's error, or on any request to somewhere else."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def profile(viewer):
    file = viewer.home.path / PROFILE
    before = file.read_text()
    file.write_text(FACTS)
    yield file
    file.write_text(before)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def edit(page, words):
    fact = page.locator(".fact", has_text=words)
    fact.get_by_text("Edit").click()
    return fact


def test_search_says_when_no_hit_is_likely_to_answer(viewer, page):
    viewer.home.write("memory/garden.md", "# Garden\n\nThe fence was painted green.\n")
    page.goto(viewer.url("/", q="Which insurer covers the submarine behind the fence in Norway?"))
    expect(page.locator("main")).to_contain_text("Nothing found is likely to answer this")


def test_search_by_keyboard_from_typing_to_the_passage(viewer, page):
    filler = "".join(f"## Week {n}\n\n{'Nothing much happened. ' * 40}\n\n" for n in range(20))
    note = f"---\ndate: 2026-03-02\n---\n# Pottery\n\n{filler}## Glazes\n\nThe celadon cracked.\n"
    viewer.home.write("memory/pottery.md", note)
    page.goto(viewer.url("/health"))
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.wait_for_load_state()
    page.keyboard.type("celadon cracking")
    expect(page).to_have_url(re.compile(r"q=celadon\+cracking"))
    page.reload()
    hit = page.locator(".hits > li").first
    expect(hit.get_by_role("heading")).to_have_text("Pottery › Glazes")
    expect(hit.locator("mark")).to_have_text(["celadon", "cracked"])
    expect(hit).to_contain_text("2 Mar 2026")
    expect(page.get_by_role("searchbox")).to_be_focused()
    for key in ("ArrowDown", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(hit.get_by_text("The passage dwells on them")).to_be_visible()
    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".passage mark").first).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Week 0")).not_to_be_in_viewport()


def test_filters_pages_and_a_deeper_look(viewer, page):
    for n in range(12):
        viewer.home.write(
            f"memory/birds/2025-01-{n + 10}.md", f"A heron stood at pond {n * 111}.\n"
        )
    page.goto(viewer.url("/", q="heron", mode="keyword"))
    hits = page.locator(".hits > li")
    expect(hits).to_have_count(10)
    page.get_by_role("link", name="Next").click()
    expect(hits).to_have_count(2)
    page.get_by_text("Filters").click()
    page.get_by_label("Since").fill("whenever")
    expect(page.locator(".failure")).to_contain_text("whenever")
    page.get_by_label("Since").fill("2025-01-19")
    expect(hits).to_have_count(3)
    page.get_by_label("Path").fill("birds/")
    page.get_by_label("Deeper").check()
    expect(page).to_have_url(re.compile("mode=deep&path=birds"))
    expect(hits.first).to_contain_text("Close in meaning")
    page.get_by_label("Collection").select_option("global")
    expect(page.get_by_role("link", name="search without the filters")).to_be_visible()


def test_links_wikilinks_and_backlinks(viewer, page):
    filler = "Text.\n\n" * 80
    viewer.home.write("memory/clay/Kiln notes.md", f"# Kiln\n\n{filler}## Firing\n\nCone six.\n")
    links = "[[Kiln notes#Firing|how to fire]], [the kiln](clay/Kiln%20notes.md) and [[Raku]]"
    viewer.home.write("memory/studio.md", f"# Studio\n\nSee {links}.\n")
    page.goto(viewer.url("/read", file="qmd://memory/studio.md"))
    page.get_by_role("link", name="how to fire").click()
    expect(page.get_by_role("heading", name="Firing")).to_be_in_viewport()
    page.locator("aside").get_by_role("link", name="Studio").click()
    page.get_by_role("link", name="the kiln").click()
    expect(page.locator("h1")).to_have_text("Kiln")
    page.go_back()
    page.get_by_role("link", name="Raku").click()
    expect(page.locator("main")).to_contain_text("No note is named Raku")


def test_the_reader_follows_a_save_and_a_removal(viewer, page):
    file = viewer.home.write("memory/live.md", "First.\n")
    page.goto(viewer.url("/read", file="qmd://memory/live.md"))
    file.write_text("Second.\n")
    expect(page.locator(".note")).to_have_text("Second.")
    file.unlink()
    expect(page.locator("h1")).to_have_text("Not found")
    file.write_text("Back.\n")
    expect(page.locator(".note")).to_have_text("Back.")


def test_a_5_mb_log_opens_at_the_passage(viewer, page):
    entries = [f"- Entry {n}: {'the same as ever, ' * 13}\n" for n in range(21_000)]
    file = viewer.home.write("memory/big.md", "".join(entries))
    assert file.stat().st_size > 5e6
    page.goto(viewer.url("/read", file="qmd://memory/big.md", line=15_001))
    expect(page.get_by_text("Entry 15000:")).to_be_in_viewport()
    assert page.locator("li").count() < 300
    page.get_by_role("link", name="Last").first.click()
    expect(page.locator("li").last).to_contain_text("Entry 20999:")
    file.unlink()


def test_an_untrusted_note_stays_text(viewer, page, profile):
    profile.write_text(UNTRUSTED)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for view, fields in (("/", {"q": "marmot"}), ("/memory", {}), ("/read", {"file": PROFILE})):
        page.goto(viewer.url(view, **fields))
        expect(page.locator("main")).to_contain_text("<img src=")
        assert page.locator("main :is(script, img, iframe, i, [href^=javascript])").count() == 0
    # Had the renderer let them through, the policy would stop them.
    blocked = page.evaluate("""() => new Promise((done) => {
        document.addEventListener("securitypolicyviolation", (event) => done(event.blockedURI));
        document.body.append(Object.assign(document.createElement("script"), {
            textContent: "document.title = 'ran'",
        }));
    })""")
    assert blocked == "inline" and page.title() != "ran"
    assert not [url for url in requests if "fetched" in url]
    assert page.goto(f"{viewer.origin}/memory").status == 401


def test_add_correct_forget_and_undo(viewer, page, profile):
    page.goto(viewer.url("/memory"))
    page.get_by_label("A new fact").fill("The spare key is under the fern.")
    page.keyboard.press("Enter")
    expect(page.locator("#flash")).to_contain_text("Added to memory/context/profile.md")
    assert "The spare key is under the fern." in profile.read_text()

    fact = edit(page, "walnuts")
    fact.get_by_role("textbox").fill("I am allergic to pecans.")
    press(fact, "Save")
    expect(page.locator("#flash")).to_contain_text("Corrected")
    corrected = profile.read_text()
    assert "pecans" in corrected and "walnuts" not in corrected

    press(edit(page, "Okafor"), "Forget")
    expect(page.locator("#flash")).to_contain_text("Removed")
    assert "Okafor" not in profile.read_text()
    press(page, "Undo")
    expect(page.locator("#flash")).to_contain_text("Undone")
    assert profile.read_text() == corrected


def test_a_new_fact_offers_to_replace_an_old_one(viewer, page, profile):
    page.goto(viewer.url("/memory"))
    page.get_by_label("A new fact").fill("My dentist is Dr Lund.")
    press(page, "Add")
    expect(page.locator("#flash .quoted").first).to_contain_text("Okafor")
    press(page.locator("#flash form", has_text="Replace it").first, "Replace it")
    expect(page.locator(".fact", has_text="dentist")).to_have_count(1)
    assert "Okafor" not in profile.read_text() and profile.read_text().count("Lund") == 1
    page.goto(viewer.url("/", q="who was my dentist before"))
    page.locator(".hits > li", has_text="No longer true").first.get_by_role("link").click()
    expect(page.locator(".change del").first).to_contain_text("Okafor")


def test_erasing_asks_first_and_leaves_nothing(viewer, page, profile):
    profile.write_text(f"{FACTS}- The safe opens with xylophone.\n")
    page.goto(viewer.url("/memory"))
    press(edit(page, "xylophone"), "Erase…")
    expect(page.locator("h1")).to_have_text("Erase for good?")
    assert "xylophone" in profile.read_text() and "xylophone" not in page.url
    press(page, "Erase")
    expect(page.locator("#flash")).to_contain_text("Erased")
    assert profile.read_text() == FACTS
    assert "xylophone" not in viewer.home.run("history").stdout + page.content()

    viewer.home.run("remember", "The alarm's word is marzipan.")
    viewer.home.run("forget", "profile", "The alarm's word is marzipan.")
    page.goto(viewer.url("/timeline"))
    press(page.locator(".change", has_text="marzipan").first, "Erase…")
    press(page, "Erase")
    expect(page.locator("#flash")).to_contain_text("Erased")
    assert "marzipan" not in viewer.home.run("history").stdout + page.content()


@pytest.mark.parametrize("button", ["Save", "Forget"])
def test_a_change_to_a_fact_that_moved_on_shows_both_texts(viewer, page, profile, button):
    page.goto(viewer.url("/memory"))
    fact = edit(page, "walnuts")
    fact.get_by_role("textbox").fill("I am allergic to pecans.")
    profile.write_text(moved_on := FACTS.replace("walnuts", "walnuts and hazelnuts"))
    press(fact, button)
    expect(page.locator("#seen")).to_have_text("I am allergic to walnuts.")
    expect(page.locator("#now")).to_have_text("I am allergic to walnuts and hazelnuts.")
    expect(page.locator("#now mark")).to_have_text("and hazelnuts")
    assert profile.read_text() == moved_on
    page.get_by_role("button", name="the current text").click()
    expect(page.locator("#flash")).to_be_visible()
    assert "walnuts" not in profile.read_text()
    assert ("pecans" in profile.read_text()) == (button == "Save")


def test_memory_shows_what_the_budget_cuts_after_a_save(viewer, page, profile):
    page.goto(viewer.url("/memory"))
    expect(page.locator(".cut")).to_have_count(0)
    lines = [f"- Fact {n} is {'rather long, ' * 80}really.\n" for n in range(120)]
    profile.write_text("".join(lines))
    expect(page.locator(".cut")).to_contain_text("lines cut")
    expect(page.locator(".fact")).to_have_count(100)
    given = viewer.home.run("wake").stdout
    is_cut = [text.strip().endswith("Cut") for text in page.locator(".fact > p").all_inner_texts()]
    assert is_cut == [line not in given for line in lines[:100]] and any(is_cut)
    page.get_by_label("Words of a fact").fill("fact 117")
    press(page, "Filter")
    expect(page.locator(".fact")).to_have_count(1)
    page.get_by_role("link", name="As the agent sees it").click()
    assert page.locator("pre").text_content() == given.rstrip("\n")


def test_lessons_and_findings_are_settled(viewer, page, profile):
    profile.write_text(f"{FACTS}- I am allergic to walnuts!\n")
    for lesson in ("Answer briefly.", "Use many emoji."):
        viewer.home.run("lessons", "add", lesson, "--reason", "Asked twice")
    page.goto(viewer.url("/memory/review"))
    expect(page.locator(".finding", has_text="emoji")).to_contain_text("Why: Asked twice")
    for words, choice in (("Answer briefly", 0), ("many emoji", 1), ("walnuts", 0)):
        finding = page.locator(".finding", has_text=words)
        finding.get_by_role("button").nth(choice).click()
        expect(finding).to_have_count(0)
    text = profile.read_text()
    assert "Answer briefly." in text and "emoji" not in text and text.count("walnuts") == 1
    assert viewer.home.json("lessons", "list") == []


def test_a_day_shows_its_log_conversations_and_changes(viewer, page, profile):
    home = viewer.home
    home.write("memory/notes/2026-02-20.md", "- Ordered **seeds**.\n")
    home.run("import", Claude(home.path / "a.jsonl").talk("When to sow?", "In `March`.").path)
    home.run("remember", "The greenhouse key is blue.")
    page.goto(viewer.url("/timeline"))
    expect(page.locator("[aria-current=date]")).to_have_text(str(date.today().day))
    change = page.locator(".change", has_text="greenhouse").last
    expect(change).to_contain_text(home.json("history", "greenhouse")[0]["by"])
    press(change, "Undo")
    expect(change).to_contain_text("Undone")
    assert "greenhouse" not in profile.read_text()

    page.get_by_label("Another day").fill("2026-02-20")
    press(page, "Go")
    expect(page.locator(".note strong")).to_have_text("seeds")
    page.get_by_role("link", name="26 Feb 2026: 1 item").click()
    page.locator(".conversation h4 a").click()
    turns = [re.compile(r"User.*When to sow\?", re.S), re.compile("Assistant.*In March", re.S)]
    expect(page.locator(".turn")).to_have_text(turns)


def test_health_shows_a_problem_with_its_fix(viewer, page):
    viewer.home.write(".codex/config.toml", "")
    page.goto(viewer.url("/health"))
    for words in ("256 dimensions", "recall setup codex", "devteam", str(viewer.home.memory)):
        expect(page.locator("main")).to_contain_text(words)
    expect(page.get_by_text("No problems")).to_have_count(0)
    folder = viewer.home.write("usb/a.md", "Text.").parent
    viewer.home.run("collection", "add", folder)
    shutil.rmtree(folder)
    expect(page.locator(".checks .failure")).to_contain_text("recall collection remove")
    viewer.home.run("collection", "remove", "usb")


def test_an_empty_memory_and_a_stopped_viewer_say_what_to_do(home, page):
    home.env["RECALLD_MODEL"] = "none"
    with open_viewer(home, "--no-open") as viewer:
        for view, advice in (
            ("/", "recall collection add"),
            ("/timeline", "recall log"),
            ("/memory/review", "will be listed here"),
            ("/memory", "recall remember"),
        ):
            page.goto(viewer.url(view))
            expect(page.locator(".empty")).to_contain_text(advice)
        home.write("memory/a.md", "Text.\n")
        other = page.context.new_page()
        other.goto(viewer.url("/read", file="memory/a.md"))
        page.goto(viewer.url("/health"))
        expect(page.get_by_text("pid")).to_be_visible()
        home.run("daemon", "stop")
        expect(page.get_by_role("heading", name="recalld is not running")).to_be_visible()
        expect(page.get_by_text("pid")).to_be_hidden()
        expect(other.get_by_text("this page may be out of date")).to_be_visible()
        other.close()
        assert viewer.get("/memory/stamp").status == 503, "an open tab started the daemon again"
    expect(page.get_by_text("The viewer has stopped")).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_every_view_is_accessible_and_fits(viewer, page, profile, scheme, width):
    table = f"| Kind | Notes |\n|---|---|\n| {'wide' * 40} | [[Kiln]] |\n"
    viewer.home.write("memory/mixed.md", f"# Mixed\n\n## A\n\n- [ ] walnuts\n\n## B\n\n{table}")
    viewer.home.run("lessons", "add", "Answer briefly.")
    viewer.home.run(
        "remember", "My dentist is Dr Ann Okafor.", "--replaces", "My dentist is Dr Okafor."
    )
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 700})
    axe = Axe().axe_script
    # A second theme and width change only what these rules look at.
    rules = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "target-size"]
    options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if scheme == "dark" else {})

    def check():
        page.evaluate(f"{axe}; null")
        assert page.evaluate(VIOLATIONS, options) == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url

    for view, fields in (
        ("/", {"q": "walnuts", "since": "2020"}),
        ("/read", {"file": "memory/mixed.md", "line": 5, "q": "walnuts"}),
        ("/memory/review", {}),
        ("/timeline", {}),
        ("/health", {}),
    ):
        page.goto(viewer.url(view, **fields))
        check()
    page.goto(viewer.url("/memory"))
    press(edit(page, "Okafor"), "Forget")
    expect(page.locator("#flash")).to_be_visible()
    fact = edit(page, "walnuts")
    check()
    profile.write_text("- I am allergic to walnuts and hazelnuts.\n")
    press(fact, "Save")
    expect(page.locator("#now")).to_be_visible()
    check()


def flash(page):
    return page.locator("#flash")


@pytest.mark.parametrize("then", ["Drives a Volvo.", "Drives a Volvo. It is red."])
def test_erasing_a_change_leaves_the_current_fact(viewer, page, profile, then):
    profile.write_text("- Drives a Volvo.\n")
    between = f"Drives a Fiat {len(then)}."
    viewer.home.run("remember", between, "--replaces", "Drives a Volvo.")
    viewer.home.run("remember", then, "--replaces", between)
    page.goto(viewer.url("/timeline"))
    first = page.locator(".change", has=page.locator("ins", has_text=between))
    expect(first.get_by_role("button", name="Undo")).to_have_count(0)
    press(first, "Erase…")
    press(page, "Erase")
    expect(flash(page)).to_contain_text("No note was changed")
    expect(first).to_have_count(0)
    assert profile.read_text() == f"- {then}\n"


def test_a_fact_that_is_gone_is_not_taken_for_its_neighbour(viewer, page, profile):
    profile.write_text("- I am allergic to walnuts.\n- I am allergic to shrimp.\n")
    page.goto(viewer.url("/memory"))
    fact = edit(page, "walnuts")
    viewer.home.run("forget", profile, "I am allergic to walnuts.")
    press(fact, "Forget")
    expect(page.locator("main")).to_contain_text("This fact is gone")
    expect(page.locator("main button")).to_have_count(0)
    assert "shrimp" in profile.read_text() and "shrimp" not in page.content()


def test_erasing_a_fact_that_was_reworded_meanwhile_is_refused(viewer, page, profile):
    profile.write_text("- The hut opens with kumquat.\n")
    page.goto(viewer.url("/memory", q="kumquat"))
    press(edit(page, "kumquat"), "Erase…")
    viewer.home.run("remember", "Hut: kumquat", "--replaces", "The hut opens with kumquat.")
    press(page, "Erase")
    expect(page.locator("#now")).to_have_text("Hut: kumquat")
    press(page, "Erase the current text…")
    press(page, "Erase")
    expect(flash(page)).to_contain_text("Erased from memory/context/profile.md")
    left = profile.read_text(), page.url, page.content(), viewer.home.run("history").stdout
    assert "kumquat" not in "".join(left)


def test_a_form_that_is_sent_twice_acts_once(viewer, page, profile):
    def send_twice(scope, name, said):
        button = scope.get_by_role("button", name=name, exact=True)
        button.evaluate("""(button) => fetch(
            button.hasAttribute("formaction") ? button.formAction : button.form.action,
            { method: "POST", body: new URLSearchParams(new FormData(button.form, button)) },
        )""")
        button.dblclick()
        expect(flash(page)).to_contain_text(said)
        expect(flash(page).get_by_role("button", name="Undo")).to_be_visible()

    profile.write_text("- Hums.\n- Hums.\n- Rows.\n")
    viewer.home.run("lessons", "add", "Sing less.")
    page.goto(viewer.url("/memory"))
    fact = page.locator(".fact").first
    fact.get_by_text("Edit").click()
    send_twice(fact, "Forget", "Removed")
    assert profile.read_text().count("Hums.") == 1
    send_twice(page, "Undo", "Undone")
    (fact := edit(page, "Rows.")).get_by_role("textbox").fill("Sails.")
    send_twice(fact, "Save", "Corrected")
    page.goto(viewer.url("/memory/review"))
    send_twice(page.locator(".finding", has_text="Sing less."), "Drop it", "dropped")
    assert profile.read_text().startswith("- Hums.\n- Hums.\n- Sails.\n")


def test_a_lesson_is_accepted_only_as_shown_and_can_be_taken_back(viewer, page, profile):
    viewer.home.run("lessons", "add", "Always ask first.")
    page.route("**/stamp?*", lambda route: None)  # The page must not learn of the save in time.
    page.goto(viewer.url("/memory/review"))
    profile.write_text(waiting := profile.read_text().replace("Always", "Never"))
    press(page.locator(".finding", has_text="Always ask"), "Accept it")
    expect(page.locator("h1")).to_have_text("Nothing was changed")
    page.get_by_role("link", name="Go back").click()
    for choice in ("Accept it", "Drop it"):
        press(page.locator(".finding", has_text="Never ask"), choice)
        expect(page.locator(".finding", has_text="Never ask")).to_have_count(0)
        press(flash(page), "Undo")
        expect(flash(page)).to_contain_text("Undone")
        assert profile.read_text().count("Never ask first.") == waiting.count("Never ask first.")
        assert [each["text"] for each in viewer.home.json("lessons", "list")] == [
            "Never ask first."
        ]


def test_a_fact_may_move_but_not_change_by_a_letter(viewer, page, profile):
    page.goto(viewer.url("/memory"))
    (fact := edit(page, "walnuts")).get_by_role("textbox").fill("I eat walnuts.")
    profile.write_text(FACTS.replace("walnuts", "WALNUTS"))
    press(fact, "Save")
    expect(page.locator("#now")).to_have_text("I am allergic to WALNUTS.")
    profile.write_text(profile.read_text().replace("- My", "- Hums.\n- My"))
    press(page, "Replace the current text")
    expect(flash(page)).to_contain_text("Corrected")
    assert profile.read_text().endswith("- Hums.\n- My dentist is Dr Okafor.\n- I eat walnuts.\n")


def test_paragraphs_and_nested_items_go_whole(viewer, page, profile):
    kept = "Name: Dana\nTown: Leeds\n\n"
    nested = "- Tom\n  - Rows.\n- Mia\n  - Fears the dark attic.\n- Bo\n  - Hums.\n"
    profile.write_text(f"{kept}I walk the dog before\nwork on most days.\n\n{nested}")
    page.goto(viewer.url("/memory"))
    expect(page.locator(".fact")).to_have_count(9)
    (fact := edit(page, "walk the dog")).get_by_role("textbox").fill("I walk the cat\nat noon.")
    press(fact, "Save")
    expect(flash(page)).to_contain_text("Corrected")
    assert "\nI walk the cat\nat noon.\n" in profile.read_text()
    press(edit(page, "walk the cat"), "Forget")
    expect(page.locator(".fact")).to_have_count(8)
    for name, button, count in (("Bo", "Forget", 6), ("Mia", "Erase…", 4)):
        fact = page.locator(".fact", has=page.locator("> p", has_text=re.compile(f"^{name}$")))
        fact.get_by_text("Edit").click()
        press(fact, button)
        if button != "Forget":
            expect(page.locator(".verbatim")).to_contain_text("dark attic")
            press(page, "Erase")
        expect(page.locator(".fact")).to_have_count(count)
    assert profile.read_text().split() == f"{kept}- Tom - Rows.".split()
    assert "attic" not in viewer.home.run("history").stdout


def test_the_timeline_findings_and_budget_follow_changes(viewer, page, profile):
    for view, command, shown in (
        ("/timeline", ["log", "Fed the newts."], "Fed the newts."),
        ("/memory/review", ["lessons", "add", "Mind the newts."], "Mind the newts."),
        ("/memory", ["log", "Counted the newts, " * 200], None),
    ):
        page.goto(viewer.url(view))
        tokens = shown or page.locator(".budget strong").inner_text()
        viewer.home.run(*command)
        if shown:
            expect(page.locator("main")).to_contain_text(shown)
        else:
            expect(page.locator(".budget strong")).not_to_have_text(tokens)
    (viewer.home.memory / "notes/daily-log.md").unlink()


def test_the_highlight_stays_on_its_passage(viewer, page):
    file = viewer.home.write("memory/moving.md", text := "## A\n\nThe ocarina is blue.\n")
    page.goto(viewer.url("/", q="ocarina", mode="keyword"))
    file.write_text(f"One.\n\nTwo.\n\n{text}")
    page.locator(".result").click()
    expect(page.locator(".passage")).to_have_text(["A", "The ocarina is blue."])
    file.write_text(f"One.\n\nTwo.\n\nThree.\n\n{text}")
    expect(page.locator(".note")).to_contain_text("Three.")
    expect(page.locator(".passage")).to_have_text(["A", "The ocarina is blue."])
    file.write_text("Other.\n\n" * 9)
    expect(page.locator(".callout")).to_contain_text("is gone")
    expect(page.locator(".passage")).to_have_count(0)


def test_a_conversation_is_on_each_of_its_days_in_any_folder(viewer, page):
    monday = datetime(2025, 6, 2, 12, tzinfo=UTC)
    transcript = Claude(viewer.home.path / "long.jsonl", time=monday).talk("Plan the pond", "Yes.")
    transcript.time = monday + timedelta(2)
    viewer.home.run("import", transcript.talk("And now?", "Dig.").path)
    page.goto(viewer.url("/timeline", place="group-family", day="2025-06-03"))
    page.get_by_label("Folder").select_option("memory")
    press(page, "Show")
    expect(page.locator(".day h2")).to_have_text("Tuesday, 3 Jun 2025")
    expect(page.locator(".conversation")).to_contain_text("pond")


def test_filters_work_with_no_query_and_take_a_path_as_it_is_shown(viewer, page):
    viewer.home.write("memory/moths/2019-05-01.md", "---\ntags: [night]\n---\nA hawk moth.\n")
    viewer.home.write("memory/moths/2019-06-01.md", "A tiger moth.\n")
    for fields, count in (
        ({"path": "moths/"}, 2),
        ({"path": "moths/", "since": "2019-06"}, 1),
        ({"tags": "night"}, 1),
        ({"q": "moth", "path": "memory/moths/2019-06-01.md:1"}, 1),
    ):
        page.goto(viewer.url("/", **fields))
        expect(page.locator(".result")).to_have_count(count)


def test_a_notes_own_pictures_load_and_no_others(viewer, page):
    for path in ("memory/trip/plan a.png", "memory/attachments/map.png", "groups/devteam/x.png"):
        viewer.home.write(path, PIXEL)
    viewer.home.write("memory/trip/unnamed.png", PIXEL)
    others = "![](../../groups/devteam/x.png) ![far](https://pictures.example/a.png)"
    viewer.home.write("memory/trip/a.md", f"![](plan%20a.png) ![[map.png|200]] {others}\n")
    page.goto(viewer.url("/read", file="memory/trip/a.md"))
    widths = page.locator(".note img").evaluate_all("(all) => all.map((x) => x.naturalWidth)")
    assert widths == [1, 1, 0] and page.locator(".note img").nth(1).bounding_box()["width"] == 200
    assert viewer.get("/read/picture", file="memory/trip/a.md", name="unnamed.png").status == 404


def test_long_tables_long_code_and_empty_notes(viewer, page):
    rows = "".join(f"| {n} | {'wide ' * 40} |\n" for n in range(400))
    table = viewer.home.write("memory/table.md", f"| Number | Text |\n|---|---|\n{rows}")
    page.goto(viewer.url("/read", file="memory/table.md", line=390))
    expect(page.locator("th")).to_have_text(["Number", "Text"])
    expect(page.locator(".passage td").first).to_have_text("387")
    table.unlink()

    code = "".join(f"x{n} = {n}\n" for n in range(150))
    viewer.home.write("memory/code.md", f"```python\n{code}tapir = 2**10\n```\n")
    page.goto(viewer.url("/", q="tapir", mode="keyword"))
    expect(page.locator(".excerpt")).to_have_text("tapir = 2**10")
    page.locator(".result").click()
    expect(page.locator("pre mark")).to_be_in_viewport()

    viewer.home.write("memory/blank.md", "")
    page.goto(viewer.url("/read", file="qmd://memory/blank.md"))
    expect(page.locator("main")).to_contain_text("This file has no text yet")


def test_a_note_looks_as_in_an_editor(viewer, page):
    viewer.home.write("memory/Glaze.md", "# Glaze recipes\n")
    text = "It ==held **well**==.[^1] %%aside%%\n\n<!-- one\n\ntwo -->\n\n- [ ]\n\n[^1]: Mostly.\n"
    code = "```python\nreturn 'x'\n```\n"
    viewer.home.write("memory/rich.md", f'---\nup: "[[Glaze]]"\n---\n{text}\n{code}')
    page.goto(viewer.url("/read", file="memory/rich.md"))
    expect(page.locator("mark.written")).to_have_text("held well")
    expect(page.locator(".task.open")).to_have_count(1)
    expect(page.locator("pre .keyword")).to_have_text("return")
    expect(page.locator(".note")).not_to_contain_text(re.compile("aside|two"))
    page.locator("sup a").click()
    expect(page.locator(".footnote:target")).to_contain_text("Mostly.")
    page.locator(".fields").get_by_role("link", name="Glaze").click()
    expect(page.locator("h1")).to_have_text("Glaze recipes")


def test_back_returns_to_the_place_in_the_results(viewer, page):
    for n in range(10):
        viewer.home.write(f"memory/owls/{n}.md", f"# Owl {n}\n\nAn owl sat on post {n * 37}.\n")
    page.set_viewport_size({"width": 800, "height": 400})
    page.goto(viewer.url("/", q="owl", mode="keyword"))
    page.locator(".result").nth(8).click()
    expect(page.locator(".note")).to_be_visible()
    page.go_back()
    expect(page.locator(".result").nth(8)).to_be_focused()
    expect(page.locator(".result").nth(8)).to_be_in_viewport()


def test_a_change_opens_at_its_line(viewer, page, profile):
    viewer.home.run("remember", "Owns a theremin.")
    profile.write_text("Filler.\n\n" * 20 + profile.read_text())
    page.goto(viewer.url("/timeline"))
    page.locator(".change", has_text="theremin").get_by_role("link").click()
    expect(page.locator(".passage")).to_have_text("Owns a theremin.")


def test_long_names_and_large_text_fit_a_phone(viewer, page, profile):
    name = "Unbreakable" * 9
    viewer.home.write(f"{name}/context/profile.md", f"## {name}\n- {name} yak\n")
    viewer.home.run("init", name)
    page.set_viewport_size({"width": 340, "height": 700})
    browser = page.context.new_cdp_session(page)
    browser.send("Page.setFontSizes", {"fontSizes": {"standard": 30}})
    place = {"place": name[:80]}
    for view, fields in (
        ("/", {"q": "yak", "path": "context"}),
        ("/", {}),
        ("/read", {"file": f"{name[:80]}/context/profile.md"}),
        *((view, place) for view in ("/memory", "/memory/review", "/timeline", "/health")),
    ):
        assert page.goto(viewer.url(view, **fields)).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
    shutil.rmtree(viewer.home.path / name)
    viewer.home.run("collection", "remove", name[:80])


@pytest.mark.parametrize("button", ["Delete", "Erase"])
def test_a_conversation_is_deleted_after_a_question_and_stays_gone(viewer, page, button):
    said = Claude(viewer.home.path / f"{button}.jsonl", time=datetime(2024, 4, 4, 12, tzinfo=UTC))
    (session,) = viewer.home.json("import", said.talk(f"{button} my gecko", button).path)[
        "sessions"
    ]
    page.goto(viewer.url("/read", file=session["path"], q="gecko"))
    press(page, "Delete or erase…")
    assert viewer.home.found("gecko")
    press(page, button)
    expect(flash(page)).to_contain_text(f"{button}d", ignore_case=True)
    expect(page.locator(".day h2")).to_contain_text("4 Apr 2024")
    viewer.home.run("import", said.path)
    assert viewer.home.found("gecko") == [] and "gecko" not in page.url


@pytest.mark.parametrize("button", ["Remove", "Erase"])
def test_a_project_is_opened_and_removed(viewer, page, button):
    repository = viewer.home.path / f"code/{button.lower()}me"
    subprocess.run(["git", "init", "-q", repository], check=True)
    viewer.home.run("remember", "Builds with bazelisk.", cwd=repository)
    page.goto(viewer.url("/memory/projects"))
    page.get_by_role("link", name=repository.name).click()
    expect(page.locator(".fact")).to_contain_text(["Builds with bazelisk."])
    page.get_by_role("link", name="Projects").click()
    press(page.locator(".change", has_text=repository.name), "Remove…")
    press(page, button)
    expect(flash(page)).to_contain_text(f"{button}d {repository.name}")
    expect(page.locator(".change")).to_have_count(0)
    assert viewer.home.found("bazelisk") == []


def test_health_shows_sync_and_its_unsettled_pairs_are_settled(viewer, page, tmp_path):
    pair = "Parks in the north yard.", "Keeps the van at Bo's."
    file = viewer.home.write("twin/context/profile.md", "".join(f"- {text}\n" for text in pair))
    folder = viewer.home.path / "twin"
    viewer.home.run("init", folder)
    subprocess.run(["git", "init", "-q", "--bare", tmp_path], check=True)
    page.goto(viewer.url("/health"))
    viewer.home.run("sync", "setup", tmp_path, "--yes", "--name", "laptop", "--dir", folder)
    expect(page.locator("#sync")).to_contain_text(re.compile("as laptop.*In step", re.S))
    viewer.home.run("sync", "off", "--dir", folder)

    note_pairs(Folder(folder), "context/profile.md", [pair])
    page.goto(viewer.url("/memory/review", place="twin"))
    finding = page.locator(".finding", has_text="machines")
    expect(finding.locator(".quoted")).to_have_count(2)
    finding.get_by_role("button").first.click()
    expect(finding).to_have_count(0)
    assert sum(text in file.read_text() for text in pair) == 1
