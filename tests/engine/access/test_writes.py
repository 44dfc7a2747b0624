"""Where each caller's memory commands may write."""

import shutil
import threading

import pytest

from conditions import word
from wire import ask


@pytest.fixture(scope="module")
def site(open_home, open_nanoclaw):
    with open_home() as home:
        site = open_nanoclaw(home)
        for folder in ("boss", "family", "dev", "global"):
            site.write(f"{folder}/CLAUDE.md", f"# {folder}\n")
        home.write("memory/MEMORY.md", "# Mine\n")
        home.write("recipes/MEMORY.md", "# Recipes\n")
        home.configure("""
            collections.recipes.path = "~/recipes"
            groups.share = { family = ["recipes", "memory"], boss = ["recipes"] }
        """)
        site.add("--main", "boss")
        yield site


WRITABLE = {
    "boss": {"group-boss", "global", "memory"},
    "family": {"group-family"},
    None: {"group-boss", "group-family", "global", "memory", "recipes"},
}


@pytest.mark.parametrize("caller", WRITABLE)
def test_a_caller_writes_only_where_the_table_of_rights_says(site, caller):
    socket = site.socket(caller) if caller else site.home.instance().socket
    for collection in WRITABLE[None]:
        fact = word((caller, collection))
        answer = ask(socket, {"op": "remember", "text": fact, "dir": f"qmd://{collection}"})
        landed = [uri.partition("/")[0] for uri in site.home.found(fact)]
        if collection in WRITABLE[caller]:
            assert landed == [collection]
        else:
            assert landed == [] and answer["code"] in ("forbidden", "not_found")


def test_a_write_never_follows_a_link_even_one_swapped_in_meanwhile(site):
    real, aside, link = (site.groups / "family" / name for name in ("CLAUDE.md", ".aside", ".link"))
    theirs = site.groups / "dev/CLAUDE.md"
    link.symlink_to(theirs)
    socket, written = site.socket("family"), []

    def remember():
        for number in range(100):
            written.append(ask(socket, {"op": "remember", "text": f"Fact {word(number)}"}))

    writer = threading.Thread(target=remember)
    writer.start()
    while writer.is_alive():
        for old, new in ((real, aside), (link, real), (real, link), (aside, real)):
            old.rename(new)
        link.unlink()
        link.symlink_to(theirs)
    assert len(written) == 100 and "Internal error" not in str(written)
    assert theirs.read_text() == "# dev\n"


def test_under_nanoclaw_2_global_memory_outlasts_the_deletion_of_its_folder(nanoclaw):
    for group in ("boss", "family"):
        nanoclaw.write(f"{group}/CLAUDE.local.md", "# Notes\n")
    nanoclaw.write("global/CLAUDE.md", "# Old\n")
    nanoclaw.home.write(nanoclaw.checkout / "package.json", '{"version": "2.0.64"}')
    nanoclaw.add("--main", "boss")
    nanoclaw.home.run("remember", "--global", "Otters hold hands", **nanoclaw.inside("boss"))
    shutil.rmtree(nanoclaw.groups / "global")
    (uri,) = nanoclaw.found("family", "otters")
    assert uri.startswith("global/durable/")
