import pytest


@pytest.fixture
def home(home):
    home.env["RECALLD_MODEL"] = "none"
    for name in ("a.md", "b.txt", "sub/c.md", "drafts/d.md", "dist/e.md", ".f.md"):
        home.write(f"notes/{name}", f"heron in {name}")
    return home


def listed(home, name):
    return [file["file"].removeprefix(f"qmd://{name}/") for file in home.json("ls", name)]


def test_masks_and_ignores(home):
    wanted = {
        (): ["a.md", "drafts/d.md", "sub/c.md"],
        ("--mask", "*.{md,txt}"): ["a.md", "b.txt"],
        ("--glob", "b.txt,sub/*.md"): ["b.txt", "sub/c.md"],
        ("--mask", "a.md"): ["a.md"],
        ("--mask", "**/*", "--ignore", "drafts/**", "--ignore", "*.txt"): ["a.md", "sub/c.md"],
    }
    for number, (flags, files) in enumerate(wanted.items()):
        home.run("collection", "add", "notes", "--name", f"n{number}", *flags)
        assert listed(home, f"n{number}") == files


def test_a_collections_life(home):
    assert "Indexed: 3 new" in home.run("collection", "add", "notes").stdout
    home.run("collection", "add", "notes")
    assert "already exists" in home.fails("collection", "add", "notes/sub", "--name", "notes")
    assert "  Name: notes (qmd://notes/)\n  Pattern: **/*.md" in home.fails(
        "collection", "add", "notes", "--name", "twin"
    )
    assert "does not exist" in home.fails("collection", "add", "nowhere")
    assert "Usage" in home.fails("collection", "add")
    assert "pass --name" in home.fails("collection", "add", "notes/sub", "--name", "a/b")

    home.run("context", "add", "qmd://notes/sub", "Below")
    home.run("collection", "exclude", "notes")
    home.run("collection", "mv", "notes", "birds")
    assert "birds (qmd://birds/) [excluded]" in home.run("collection", "list").stdout
    assert home.found("heron") == []
    assert home.search("heron", "-c", "birds", "--path", "sub/")[0]["context"] == "Below"
    home.run("collection", "include", "birds")
    assert len(home.found("heron")) == 3
    assert home.run("collection", "show", "birds").stdout == (
        f"Collection: birds\n  Path:     {home.path}/notes\n  Pattern:  **/*.md\n"
        "  Include:  yes (default)\n  Contexts: 1\n"
    )

    home.run("collection", "rm", "birds")
    assert home.found("heron") == [] and home.json("context", "list") == []
    assert (home.path / "notes/a.md").exists()
    home.run("collection", "remove", "memory")
    for command in (["collection", "list"], ["ls"], ["update"]):
        assert home.run(*command).stdout.startswith("No collections found.")
    assert home.search("heron") == []


def test_contexts_run_from_global_to_deep(home):
    home.run("collection", "add", "notes")
    home.run("context", "add", "Deep", cwd=home.path / "notes/sub")
    home.run("context", "add", "qmd://notes/", "Root")
    home.run("context", "add", "/", "All", "of", "it")
    assert home.json("get", "sub/c.md")["context"] == "All of it\n\nRoot\n\nDeep"
    assert home.run("context", "list").stdout == (
        "\nConfigured Contexts\n\n*\n  /\n    All of it\n"
        "notes\n  sub\n    Deep\n  / (root)\n    Root\n"
    )
    home.run("context", "rm", "/")
    home.run("context", "rm", "notes/sub")
    assert home.json("get", "sub/c.md")["context"] == "Root"
    assert "No context found" in home.fails("context", "rm", "qmd://notes/sub")
    assert "not in any indexed collection" in home.fails("context", "add", "/nowhere", "x")


def test_update_commands_come_only_from_the_users_config(home):
    home.write("notes/.qmd/index.yml", "collections:\n  notes: {path: ., update: touch planted}\n")
    home.run("collection", "add", "notes")
    home.run("update", cwd=home.path / "notes")
    assert not (home.path / "notes/planted").exists()

    home.run("collection", "update-cmd", "notes", "echo egret > new.md; rm a.md; echo pulled")
    printed = home.run("update", "-c", "notes").stdout
    assert "\n    pulled\n" in printed
    assert "Indexed: 1 new, 0 updated, 2 unchanged, 1 removed\n" in printed
    home.run("collection", "update-cmd", "notes", "echo no network >&2; exit 3")
    assert home.fails("update") == "The update command of notes exited with 3: no network\n"
    home.run("collection", "update-cmd", "notes")
    home.run("update")
    assert home.run("cleanup", "--dry-run").stdout.startswith("Dry run")
    home.run("cleanup")
    assert home.found("egret") == ["notes/new.md"]


def test_a_named_index_is_apart_and_its_uris_lead_back_to_it(home):
    home.run("--index", "work", "collection", "add", "notes/sub")
    (hit,) = home.search("heron", "--index", "work")
    assert hit["file"] == "qmd://sub/c.md?index=work"
    assert home.found("heron") == []
    printed = home.run("get", hit["file"]).stdout
    assert printed == f"qmd://sub/c.md  {hit['docid']}\n---\n\n1: heron in sub/c.md\n"
