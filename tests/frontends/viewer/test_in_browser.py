"""The viewer in Chromium. They are in one module, so that one browser serves them all."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from conditions import require

PROFILE = "memory/context/profile.md"
FACTS = "# Profile\n\n## Health\n\n- My dentist is Dr Okafor.\n- I am allergic to walnuts.\n"
UNTRUSTED = """# Untrusted <i>marmot</i>

<script>document.title = "ran"</script>

- A marmot <img src="/fetched" onerror="document.title = 'ran'"> and ![a picture](/fetched.png).
- [A link](javascript:document.title='ran') <iframe src="/fetched"></iframe>
"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()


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
    for view, fields in (("/", {"q": "marmot"}), ("/read", {"file": PROFILE})):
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


def test_health_shows_a_problem_with_its_fix(viewer, page):
    page.goto(viewer.url("/health"))
    for words in ("256 dimensions", "devteam", str(viewer.home.memory)):
        expect(page.locator("main")).to_contain_text(words)
    folder = viewer.home.write("usb/a.md", "Text.").parent
    viewer.home.run("collection", "add", folder)
    shutil.rmtree(folder)
    expect(page.locator(".checks .failure")).to_contain_text("recall collection remove")
    viewer.home.run("collection", "remove", "usb")
