"""Each repository has a memory of its own, beside the personal one."""

import itertools
import json
import re
import shutil
from datetime import datetime

import pytest

from mcp_client import stdio_session
from recalld.engine.access.checkouts import normalised_origin
from transcript_samples import Claude, days_ago
from wire import exchange

pytestmark = pytest.mark.on_disk

_numbers = itertools.count()


class Checkout:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder

    def run(self, *args, **options):
        return self.home.run(*args, cwd=self.folder, **options).stdout

    def json(self, *args):
        return self.home.json(*args, cwd=self.folder)

    def found(self, *args):
        return self.home.found(*args, cwd=self.folder)

    @property
    def name(self):
        return self.json("project", "show")["name"]

    def transcript(self, said, time=None, **fields):
        file = self.home.path / f"transcripts/s{next(_numbers)}.jsonl"
        talk = Claude(file, time=time or days_ago(0), cwd=str(self.folder))
        return talk.user(said, **fields).assistant("Noted.")

    def talk(self, said, **options):
        talk = self.transcript(said, **options)
        given = {"session_id": talk.session, "transcript_path": str(talk.path)}
        self.run("hook", "session-end", input=json.dumps(given))
        return talk


@pytest.fixture(scope="module")
def site(open_home):
    with open_home() as home:
        home.run("init")
        home.run("remember", "Prefers tabs.")
        yield home


@pytest.fixture
def clone(site):
    """Makes a checkout whose folder is called `api`, as are all the others."""

    def make(has_origin=True, home=site):
        client = f"client{next(_numbers)}"
        origin = has_origin and f"https://user:secret@example.com/{client}/api.git"
        return Checkout(home, home.repository(f"{client}/api", origin))

    return make


def holding(home, word):
    """The files of the home that have the word, in their bytes or their name."""
    files = (f for f in home.path.rglob("*") if f.is_file() and "transcripts" not in f.parts)
    ours = (file for file in files if "models" not in file.parts)
    return [f for f in ours if word in str(f) or word.encode() in f.read_bytes().lower()]


@pytest.mark.parametrize(
    "url",
    [
        "git@GitHub.com:Acme/API.git",
        "https://name:pass@github.com/acme/api/",
        "ssh://git@ssh.github.com:443/acme/api.git",
    ],
)
def test_an_origin_is_the_same_however_it_is_spelled(url):
    assert normalised_origin(url) == "github.com/acme/api"


@pytest.mark.parametrize("has_origin", [True, False])
def test_clones_worktrees_and_moves_are_one_project_and_namesakes_are_two(site, clone, has_origin):
    first, other = clone(has_origin), clone(has_origin)
    before = sorted(first.folder.rglob("*"))
    assert "Prefers tabs" in first.run("wake") and not first.json("project", "show")["is_stored"]
    written = first.json("remember", "The tests run with tox.")
    other.run("remember", "The tests run with nox.")
    assert written["path"] == f"{site.memory}/projects/{first.name}/context/project.md"
    assert first.name != other.name and sorted(first.folder.rglob("*")) == before
    assert not [file for file in holding(site, "secret") if ".git" not in file.parts]

    site.git(first.folder, "worktree", "add", "../feature")
    site.git(first.folder, "clone", ".", "../copy")
    for name in ("api/src", "feature", "copy"):
        woken = site.run("wake", cwd=first.folder.parent / name).stdout
        assert "tox" in woken and "Prefers tabs" in woken and "nox" not in woken
    first.folder = first.folder.rename(first.folder.with_name("moved"))
    assert "tox" in first.run("wake")


def test_a_repository_keeps_its_memory_when_it_gets_an_origin(site, clone):
    first = clone(has_origin=False)
    first.run("remember", "Deploys on Tuesdays.")
    site.git(first.folder, "remote", "add", "origin", "git@example.com:late/api.git")
    first.run("log", "Pushed.")
    elsewhere = site.repository("late/elsewhere", "https://example.com/late/api")
    assert "Tuesdays" in site.run("wake", cwd=elsewhere).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_marker_makes_a_project_of_a_folder_or_of_part_of_a_repository(site, clone, encoding):
    whole, name = clone(), f"thesis{next(_numbers)}"
    part = Checkout(site, site.write(whole.folder / "web/.recall-project", "").parent)
    folder = site.write(f"{name}/.recall-project", f"{name}\r\n".encode(encoding)).parent
    assert part.name == f"{whole.name}-web" and Checkout(site, folder).name == name
    part.run("remember", "Bundles with vite.")
    assert part.found("vite") and not whole.found("vite")


def test_the_users_own_projects_folder_stays_personal(site, clone):
    api = clone()
    note = site.write(f"memory/projects/{api.name}/plan.md", "Paint the quince tree.\n")
    api.run("remember", "Lints with ruff.")
    assert api.name == f"{note.parent.name}-2" and list(note.parent.iterdir()) == [note]
    assert clone().found("quince") == [f"memory/projects/{note.parent.name}/plan.md"]
    assert "would not be indexed" in site.fails("remember", "x", "--to", f"projects/{api.name}/a")


@pytest.mark.parametrize(
    "files",
    [["context/profile.md"], ["MEMORY.md", "memory/2026-01-02.md"], [".clawlike/context/USER.md"]],
)
def test_a_repositorys_files_are_no_memory_until_init(site, clone, files):
    api = clone()
    written = [site.write(api.folder / name, "- Someone else's.\n") for name in files]
    site.git(api.folder, "add", ".")
    path = site.json("remember", "My salary is 90,000.", cwd=api.folder / "src")["path"]
    assert path.startswith(str(site.memory)) and "Someone" not in api.run("wake")
    assert all(file.read_text() == "- Someone else's.\n" for file in written)
    api.run("init", ".")
    client = api.folder.parent.name
    assert api.json("remember", f"Bills {client}.")["path"].startswith(str(api.folder))
    if "MEMORY.md" not in files:  # An OpenClaw workspace is no project.
        assert "Prefers tabs" in api.run("wake") and not clone().found(client)


def test_a_fact_is_written_for_all_projects_or_moved(clone):
    first, other = clone(), clone()
    assert "--global --move" in first.run("remember", "Takes oolong.")
    assert "oolong" not in other.run("wake")
    first.run("remember", "Takes oolong.", "--global", "--move")
    first.run("log", "Moved house.", "--global")
    assert re.search(r'memory="personal"(?s:.*)oolong(?s:.*)Moved house', other.run("wake"))
    assert "oolong" in other.run("brief")
    assert "Already in" in first.run("remember", "Takes oolong.")
    assert first.run("wake").count("oolong") == 1
    assert "oolong" in str(other.json("remember", "Takes no oolong at noon.")["similar"])
    other.run("remember", "Takes sencha.", "--replaces", "Takes oolong.")
    other.run("remember", "Takes sencha.", "--move")
    assert "sencha" in other.run("wake") and "sencha" not in first.run("wake")
    assert "Nothing moved" in first.home.fails(
        "remember", "Unheard of.", "--move", cwd=first.folder
    )


def test_an_agent_writes_and_searches_through_mcp(site, clone):
    first, other = clone(), clone()
    other.run("remember", "The queue is Kafka.")
    with stdio_session(site, cwd=first.folder) as session:
        assert first.name in session.call("remember", text="The queue is Redis.").content[0].text
        session.call("remember", text="Reads Portuguese.", **{"global": True})
        assert session.found("Redis") and not session.found("Kafka")
        assert session.found("Kafka", project=other.name)
        hits = session.call("query", query="Kafka", allProjects=True, compact=True)
        assert f"From the project {other.name}" in hits.content[0].text
    assert "Portuguese" in other.run("wake") and not other.found("Redis")
    unplaced = {"op": "search", "query": "Kafka", "mode": "keyword"}
    assert "Kafka" not in str(exchange(site.instance().socket, unplaced, audience="agent"))


def test_a_start_prefers_the_same_branch_and_gives_each_part_its_share(site, clone):
    api = clone()
    api.talk("We decided to shard the ledger.", time=days_ago(9))
    site.git(api.folder, "checkout", "-b", "fix")
    api.talk("We decided to patch the parser.", time=days_ago(3))
    assert "parser" in api.run("wake") and "ledger" not in api.run("wake")
    site.git(api.folder, "checkout", "main")
    facts = "".join(f"- Module {number} has its own owner.\n" for number in range(2000))
    for name in "abcdefgh":
        text = f"---\ncontract: Modules.\n---\n{facts}"
        site.write(f"memory/projects/{api.name}/context/{name}.md", text)
    woken = api.run("wake", "--budget", 3000)
    assert all(each in woken for each in ("shard the ledger", "Prefers tabs", "Module 0"))
    assert "Module 10 " in woken, "what the other parts do not need goes to this one"
    assert "parser" in site.run("thread", "patch the parser").stdout
    assert "parser" not in clone().run("thread", "patch the parser", check=False)


def test_import_sends_each_conversation_to_the_project_that_it_began_in(site, clone, tmp_path):
    first, other = clone(), clone()
    first.run("init", "--layout", "clawlike")
    nowhere, deleted = Checkout(site, site.path), Checkout(site, site.path / "deleted/billing")
    talks = [first.transcript("About okapis."), other.transcript("About tapirs.")]
    talks += [nowhere.transcript("About lemurs."), deleted.transcript("Yaks.", gitBranch="main")]
    for talk in talks:
        shutil.copy(talk.path, tmp_path)
    first.run("import", tmp_path)
    for word, collection in [
        ("okapis", first.json("project", "show")["dir"][6:]),
        ("tapirs", f"project-{other.name}"),
        ("lemurs", "memory"),
        ("yaks", "project-billing"),
    ]:
        assert {file.split("/")[0] for file in site.found(word)} == {collection}


def test_a_session_follows_its_folder_when_that_becomes_a_repository(site):
    folder = Checkout(site, site.write("fresh/a.txt", "").parent)
    talk = folder.talk("Start on the gecko tracker.")
    site.repository("fresh")
    given = {"session_id": talk.session, "transcript_path": str(talk.talk("More.").path)}
    folder.run("hook", "stop", input=json.dumps(given))
    assert {file.split("/")[0] for file in site.found("gecko")} == {"project-fresh"}


def test_renaming_and_linking_lose_nothing(site, clone):
    first, other = clone(), clone()
    for each, word in ((first, "walrus"), (other, "narwhal")):
        each.run("remember", f"The mascot is a {word}.")
        each.run("log", f"Fed the {word}.")
        each.talk(f"We decided to name the {word}.")
    assert "taken" in site.fails("project", "rename", first.name, other.name)
    assert "Cannot call" in site.fails("project", "rename", first.name, "../up")
    first.run("project", "rename", first.name, "arctic")
    assert first.name == "arctic" and "walrus" in first.run("history")
    other.run("project", "private")
    former = other.name
    other.run("project", "link", "arctic")
    assert other.json("project", "show")["is_private"] and other.name == "arctic"
    assert not (site.memory / "projects" / former).exists()
    for word in ("walrus", "narwhal"):
        assert f"mascot is a {word}" in other.run("wake") and first.found(f'"fed the {word}"')
        assert word in first.run("thread", f"name the {word}")
    assert "arctic" not in clone().run("project", "list")


@pytest.mark.parametrize("kind", ["folder", "tree", "removed first"])
def test_erasing_leaves_none_of_its_text_and_it_stays_gone(site, clone, kind):
    api, other = clone(), clone()
    word = f"zqx{kind[:4]}"
    if kind == "tree":
        api.run("init", "--layout", "clawlike")
    other.run("remember", f"Stays beside the {kind}.")
    api.run("remember", f"The code is {word}a.")
    api.run("remember", f"The code is {word}b.", "--replaces", f"The code is {word}a.")
    other.run("remember", f"Misfiled {word}c.", "--global")
    api.run("remember", f"Misfiled {word}c.", "--move")
    api.run("log", f"Logged {word}.")
    api.run("lessons", "add", f"Mind {word}.")
    talk = api.talk(f"We decided on {word}.", time=days_ago(-1))
    unread = api.transcript(f"Never archived {word}.", time=days_ago(1))
    api.run("hook", "session-start", input='{"session_id": "s"}')
    site.settle()
    name = api.name
    if kind == "removed first":
        assert site.json("project", "remove", name)["kept_in"] and not site.found(word)
    for answer in ("", "n\n"):
        assert "[y/N]" in site.fails("project", "remove", name, "--erase", input=answer)
    assert holding(site, word)
    site.run("project", "remove", name, "--erase", input="Yes\n")
    assert holding(site, word) == []

    assert "removed projects" in site.run("import", talk.path, unread.path).stderr
    given = {"session_id": talk.session, "transcript_path": str(talk.path)}
    api.run("hook", "stop", input=json.dumps(given))
    assert holding(site, word) == [] and f"beside the {kind}" in other.run("wake")
    api.talk("A new start.", time=datetime.now().astimezone())
    assert api.found('"new start"') and api.json("history") == []


def test_erasing_a_personal_fact_reaches_every_project_and_shows_none(site, clone):
    first, other = clone(), clone()
    first.run("remember", "The safe opens with zqyplum.", "--global")
    other.run("project", "private")
    other.run("log", "Heard of Initech.")
    other.run("hook", "session-start", input='{"session_id": "s"}')
    first.run("forget", "profile.md", "The safe opens with zqyplum.", "--erase")
    assert holding(site, "zqyplum") == []
    other.run("log", "Told Initech of zqypear.")
    first.run("remember", "The code is zqypear.")
    assert "Initech" not in first.run("forget", "project.md", "The code is zqypear.", "--erase")


def test_a_project_whose_folder_is_gone_can_still_be_erased(site, clone):
    api, renamed = clone(), clone()
    api.run("remember", "The buyer is zqyibis.")
    renamed.run("remember", "Builds with Buck.")
    name, old_name = api.name, renamed.name
    site.run("project", "rename", old_name, "renamed-anew")
    assert "not found" in site.fails("project", "remove", old_name, "--erase", "--yes")
    assert renamed.json("history")
    site.settle()
    shutil.rmtree(site.memory / "projects" / name)
    assert holding(site, "zqyibis")
    site.run("project", "remove", name, "--erase", "--yes")
    assert holding(site, "zqyibis") == []


def test_reading_another_repository_does_not_put_it_into_searches(site, clone):
    first, other = clone(), clone()
    other.run("remember", "Builds with Bazel.")
    (other.folder / "README.md").write_text("The zqymerger is in June.\n")
    first.run("wake", "--dir", other.folder)
    assert not first.found("zqymerger") and other.found("zqymerger")


def test_a_projects_review_shows_the_personal_facts_that_it_may_change(site, clone):
    api, old = clone(), "I write all my code in the editor Vim."
    new = "I now write all my code in the editor Helix."
    api.run("remember", old, "--global")
    api.run("log", new)
    log = site.memory / "projects" / api.name / "notes" / "daily-log.md"
    shutil.copy(log, log.with_stem("daily-log.sync-conflict-20260301-101010-ABCDEFG"))
    (finding,) = api.json("review")["findings"]
    fact, line = finding["lines"]
    assert (fact["text"], fact["path"]) == (old, f"{site.memory}/context/profile.md")
    assert line["path"] == str(log) and "* qmd://memory/context/profile.md:" in api.run("review")

    source = f"project-{api.name}/notes/daily-log.md:{line['line']}"  # As a search names it.
    answer = [{"op": "add", "new": "Has a Helix config.", "source": source}]
    api.run("review", "--apply", "-", input=json.dumps([*answer, {"op": "keep", "item": "rest"}]))
    assert old not in api.run("review") and "Helix" not in site.run("wake").stdout


def test_conversations_of_earlier_releases_go_to_their_projects(home, clone):
    first, other = clone(home=home), clone(home=home)
    home.run("init")
    for each, said in ((first, "We decided on herons."), (other, "We decided on egrets.")):
        home.run("import", each.transcript(said).path, "--global")
    gone = clone(home=home)
    home.run("import", talk := gone.transcript("We decided on ibises.").path, "--global")
    talk.unlink()
    shutil.rmtree(gone.folder)
    for file in (home.memory / "conversations").glob("2*.md"):
        file.write_text(re.sub(r"(?m)^(audience|cwd): .*\n", "", file.read_text()))
    home.run("daemon", "stop")
    (home.instance().index_dir / "conversations-attributed").unlink()
    woken = first.run("wake")
    assert "herons" in woken and "egrets" not in woken
    assert other.found("egrets") and not first.found("egrets")
    assert home.found("ibises") and not first.found("ibises")
