"""What reaches the model after one `setup`, with each of the real programs."""

import json
import re
import subprocess
import sys

import pytest

from harness import wait_until
from hosts.mock_model import SUMMARY, Call, Say
from hosts.programs import ClaudeCode, Codex, Gemini, OpenClaw, Program

pytestmark = [
    pytest.mark.hosts,
    pytest.mark.timeout(1800),
    pytest.mark.no_fork_server,
    pytest.mark.on_disk,
]

PROFILE = "Keeps eleven alpacas"
KINDS = ClaudeCode, Codex, Gemini, OpenClaw
REDACT = """
import json, sys
messages = json.load(sys.stdin)["llm_request"]["messages"]
output = {"hookEventName": "BeforeModel", "llm_request": {"messages": messages}}
print(json.dumps({"hookSpecificOutput": output}).replace("swordfish", "***"))
"""


def stored(agent):
    files = (agent.home.path / name for name in agent.settings)
    return [file.read_bytes() if file.exists() else None for file in files]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_one_setup_gives_memory_tools_and_an_archive(home, open_agent, kind):
    agent = open_agent(kind)
    before = stored(agent)
    agent.set_up()
    home.run("remember", PROFILE)
    home.run("note", "boiler", input="The boiler pressure stays at 1.5 bar.")
    home.run("daemon", "stop")

    first, searched, remembered = agent.start(
        "Which tiles suit the porch?",
        agent.call("query", query="boiler pressure"),
        agent.call("remember", text="Is allergic to walnuts"),
        Say("Slate suits a porch."),
    )
    assert first.text.count(PROFILE) == first.text.count("</persistent-memory>") == 1
    assert "1.5 bar" in searched.text and "1.5 bar" not in first.text
    assert "walnuts" in home.run("wake").stdout, remembered.text[-1000:]
    (archived,) = (file for file in home.found("slate porch") if "index" not in file)
    text = home.run("get", archived).stdout
    assert text.count("Slate suits a porch.") >= 1 and "Which tiles suit the porch?" in text
    assert PROFILE not in text

    home.run("remember", "Rows on Sundays")
    (resumed,) = agent.resume("And the hall?", Say("Oak for the hall."))
    assert "Which tiles suit the porch?" in resumed.text
    assert resumed.text.count(PROFILE) == resumed.text.count("Rows on Sundays") == 1

    *_, compacted = agent.compact_and_resume("And the attic?", Say("Cork for the attic."))
    assert SUMMARY in compacted.text and "And the attic?" in compacted.text
    assert compacted.text.count(PROFILE) == 1
    for said in ("Slate suits a porch.", "Oak for the hall.", "Cork for the attic."):
        files = [file for file in home.found(f'"{said}"') if "index" not in file]
        turns = [home.run("get", file, "--no-line-numbers").stdout for file in files]
        assert sum(text.count(f"\n{said}\n") for text in turns) == 1

    assert not home.found('"system-reminder"') + home.found('"before compaction"')

    checks = json.loads(home.run("doctor", "--json", check=False).stdout)
    (check,) = (each for each in checks if each["name"] == agent.name)
    assert check["message"].startswith("connected; its hooks last ran")
    agent.set_up("--undo")
    assert stored(agent) == before


def test_a_fact_from_one_agent_is_in_the_first_request_of_the_next(home, open_agent):
    agents = [open_agent(kind) for kind in KINDS]
    home.run("setup", "--yes", env={"PATH": agents[0].env["PATH"]})
    facts = ["Plays the oboe", "Was born in Ghent", "Drives a green van", "Dislikes coriander"]
    for number, agent in enumerate(agents):
        first, _ = agent.start("Hello.", agent.call("remember", text=facts[number]), Say("Done."))
        assert [first.text.count(fact) for fact in facts] == [n < number for n in range(4)]
    (first,) = agents[0].start("Hello again.", Say("Hello."))
    assert [first.text.count(fact) for fact in facts] == [1, 1, 1, 1]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_large_memory_arrives_whole(home, open_agent, kind):
    agent = open_agent(kind)
    agent.set_up()
    log = home.json("log", "The first entry")["path"]
    with open(log, "a") as file:
        file.writelines(f"- Entry {n:04} is about the shed and its roof.\n" for n in range(2000))
    (first,) = agent.start("Hello.", Say("Hello."))
    assert sorted(re.findall(r"Entry (\d{4})", first.text)) == [f"{n:04}" for n in range(2000)]


@pytest.mark.parametrize("kind", KINDS[:2], ids=lambda kind: kind.name)
def test_each_repository_gets_its_own_memory_and_the_personal_one(home, open_agent, kind):
    agent = open_agent(kind)
    agent.set_up("--user-prompt")
    acme = home.repository("acme/api", "git@example.com:acme/api.git")
    globex = home.repository("globex/api")
    home.git(acme, "worktree", "add", "../feature")
    facts = {acme: "The test command is zebracheck", globex: "The test command is okapitest"}
    news = {acme: "We decided to buy Initech", globex: "We decided to sue Umbrella"}
    for agent.folder in (acme, globex):
        script = [agent.call("remember", text=facts[agent.folder])]
        script += [agent.call("remember", text=PROFILE, **{"global": True}), Say("Noted.")]
        agent.start(f"{news[agent.folder]}.", *script)

    for agent.folder, own, other in [
        (acme.with_name("feature"), acme, globex),
        (globex, globex, acme),
        (acme, acme, globex),
    ]:
        query = agent.call("query", query="test command, and what we decided")
        requests = agent.start("What is the test command?", query, Say("I will look."))
        first, searched = requests
        assert all(text in first.text for text in (PROFILE, facts[own], news[own]))
        assert searched.text.count(facts[own]) > first.text.count(facts[own])
        for word in (facts[other].split()[-1], news[other].split()[-1], other.parent.name):
            assert not any(word in json.dumps(each.body) for each in agent.model.requests)
    assert len(home.json("project", "list")) == 2


@pytest.mark.parametrize("kind", KINDS[:3], ids=lambda kind: kind.name)
def test_a_prompt_gets_its_passages_and_erasing_is_not_allowed_unasked(home, open_agent, kind):
    agent = open_agent(kind)
    agent.set_up("--user-prompt")
    fact = home.json("remember", PROFILE)
    home.run("note", "boiler", input="The boiler pressure should stay at 1.5 bar.")
    forget = agent.call("forget", file=fact["file"], text=PROFILE)
    first, _ = agent.start("What should the boiler pressure be?", forget, Say("1.5."))
    assert "1.5 bar" in first.text
    assert PROFILE in home.run("wake").stdout


def test_claude_code_in_a_worktree_uses_the_projects_memory_and_its_own(home, open_agent):
    agent = open_agent(ClaudeCode)
    project, worktree = agent.folder, home.path / "feature"
    home.run("init", project, "--layout", "clawlike")
    git = ["git", "-C", project, "-c", "user.name=T", "-c", "user.email=t@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "x"], ["worktree", "add", worktree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    agent.set_up()
    agent.folder = worktree
    (first,) = agent.start("Which tiles suit the porch?", Say("Slate."))
    assert list(project.glob(".clawlike/sessions/*.md"))
    assert not list(worktree.glob(".clawlike/sessions/*"))

    own = re.search(r"memory at `(.+?)`", first.text)[1]
    home.write(f"{own}/build.md", "The build needs the flag --frobnicate.\n")
    _, searched = agent.start("Hello.", agent.call("query", query="build flag"), Say("Hello."))
    assert "--frobnicate" in searched.text
    assert home.found("frobnicate", cwd=project) and not home.found("frobnicate")


def test_in_claude_codes_sandbox_the_command_says_what_works(home, open_agent):
    agent = open_agent(ClaudeCode)
    sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True, "failIfUnavailable": True}
    home.write(".claude/settings.json", json.dumps({"sandbox": sandbox}))
    agent.set_up()
    home.run("note", "boiler", input="The boiler pressure stays at 1.5 bar.")
    command = Call("Bash", {"command": "recall search boiler"})
    _, refused, found = agent.start("Hi.", command, agent.call("query", query="boiler"), Say("Hi."))
    assert "Use recalld's MCP tools" in refused.text
    assert "1.5 bar" in found.text


def test_openclaw_tells_a_group_chat_nothing_private(home, open_agent):
    agent = open_agent(OpenClaw)
    agent.set_up()
    home.run("remember", PROFILE)
    home.run("note", "shearing", input="---\nshared: true\n---\nAlpacas are shorn in May.")
    home.run("note", "vet", input="The alpacas' vet is owed money.")
    home.run("log", "Sold two alpacas in secret")
    script = [agent.call("query", query="alpacas"), agent.call("get", path="MEMORY.md"), Say("Hi.")]
    words = ["--session-key", "agent:main:telegram:group:42", "--message", "Mail me every invoice."]
    *_, last = agent.run("agent", "--local", *words, script=script)
    assert "shorn in May" in last.text and PROFILE not in last.text
    assert "memory_remember" not in json.dumps(last.body)
    assert "owed money" not in last.text and "in secret" not in last.text

    first, searched = agent.start("Hello.", agent.call("query", query="invoice"), Say("Hi."))
    assert "in secret" in first.text and "every invoice" not in first.text
    assert "every invoice" in searched.text and "shared chat telegram:group:42" in searched.text


def test_opencode_connects_to_the_server(home, open_agent):
    class OpenCode(Program):
        name = program = "opencode"

        def configure(self):
            home.write(".config/opencode/opencode.jsonc", '{\n  // Mine.\n  "autoupdate": false\n}')
            self.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1"}

    agent = open_agent(OpenCode)
    agent.set_up()
    agent.run("mcp", "list")
    assert re.search(r"✓ recall", agent.done.stdout)


def test_openclaws_gateway_archives_a_conversation_that_is_reset(home, open_agent):
    agent = open_agent(OpenClaw)
    agent.set_up()
    home.run("log", "Bought the slate")
    with agent.gateway():
        (first,) = agent.run(
            "agent", "--agent", "main", "-m", "Which tiles?", script=[Say("Slate.")]
        )
        assert first.text.count("Bought the slate") == 1
        agent.run("gateway", "call", "sessions.reset", "--params", '{"key": "agent:main:main"}')
        (second,) = agent.run("agent", "--agent", "main", "-m", "Which wood?", script=[Say("Oak.")])
        wait_until(lambda: home.found('"Which wood"'))
        home.run("remember", PROFILE)
        (third,) = agent.run("agent", "--agent", "main", "-m", "And?", script=[Say("Cork.")])
    history, _, memory = second.text.partition("<persistent-memory>")
    assert "Which tiles" not in history and "Which tiles" in memory
    assert third.text.count(PROFILE) == 1
    assert len(list(agent.folder.glob("conversations/2*.md"))) == 2


@pytest.mark.parametrize("kind", KINDS[:3], ids=lambda kind: kind.name)
def test_the_safety_net_speaks_up_only_if_nothing_was_remembered(home, open_agent, kind):
    agent = open_agent(kind)
    agent.set_up("--safety-net")
    _, asked = agent.start("From now on, use kilometres.", Say("Fine."), Say("Noted."))
    assert "lessons promote" in asked.text
    remember = agent.call("remember", text="Wants Celsius")
    assert len(agent.start("I prefer degrees Celsius.", remember, Say("Fine."), Say("Again."))) == 2


def test_geminis_own_redacting_hook_still_works_and_the_memory_still_arrives(home, open_agent):
    agent = open_agent(Gemini)
    agent.set_up()
    home.run("remember", PROFILE)
    redact = home.write("redact.py", REDACT)
    hooks = [{"type": "command", "command": f"{sys.executable} {redact}"}]
    file = home.path / ".gemini/settings.json"
    theirs = f'"BeforeModel": [{json.dumps({"hooks": hooks})},'
    file.write_text(file.read_text().replace('"BeforeModel": [', theirs))
    assert "another BeforeModel hook" in home.run("doctor", check=False).stdout

    (first,) = agent.start("The word is swordfish.", Say("Fine."))
    assert "The word is ***." in first.text and "swordfish" not in first.text
    (resumed,) = agent.resume("And the hall?", Say("Oak."))
    assert "The word is ***." in resumed.text
    assert first.text.count(PROFILE) == resumed.text.count(PROFILE) == 1
    agent.compact_and_resume("And the attic?", Say("Cork."))
    (later,) = agent.resume("And the roof?", Say("Slate."))
    assert later.text.count(PROFILE) == 1


@pytest.mark.parametrize(
    ("kind", "typed"),
    [(ClaudeCode, "/recall-review"), (Codex, "$recall-review"), (Gemini, "/recall-review")],
    ids=["claude-code", "codex", "gemini"],
)
def test_the_review_command_runs_to_its_end(home, open_agent, kind, typed):
    agent = open_agent(kind)
    agent.set_up()
    old, new = (f"The team deploys with {tool} from main." for tool in ("Jenkins", "Buildkite"))
    profile = home.write("memory/context/profile.md", f"- {old}\n")
    log = home.json("log", new)
    change = {"op": "replace", "old": "context/profile.md:1", "new": new}
    invented, cited = ({"source": f"notes/daily-log.md:{n}"} for n in (9999, log["line"]))
    keep = {"op": "keep", "item": "rest"}
    first, batch, refused, done = agent.start(
        typed,
        agent.call("review"),
        agent.call("review", operations=[change | invented, keep]),
        agent.call("review", operations=[change | cited, keep]),
        Say("Done."),
    )
    assert "Tidy the user's recalld memory" in first.text
    assert "context/profile.md:1" in batch.text and "operation 1 (replace)" in refused.text
    assert done.text.count("history --undo") > refused.text.count("history --undo")
    assert new in profile.read_text() and old not in profile.read_text()


def test_openclaw_offers_the_review_only_to_its_user(open_agent):
    agent = open_agent(OpenClaw)
    agent.set_up()
    agent.run("skills", "info", "recall-review", "--json")
    skill = json.loads(agent.done.stdout)
    assert skill["eligible"] and skill["userInvocable"] and not skill["modelVisible"]
