"""Records a release: a home that it writes, and its public surface.

Run it with the Python of an environment that has that release and the test dependencies:

    PYTHONPATH=tests python -m released.record VERSION MODEL_FOLDER
"""

import ast
import json
import os
import re
import sys
import tempfile
from contextlib import chdir, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import recalld
from harness import Home
from mcp_client import stdio_session
from released import surface
from released.stored_home import pack, unpack
from transcript_samples import Claude

CONFIG = """\
# Written by hand; commands add to it.
version = 2
model = "none"
default_collection = true
excluded = []
global_context = "The notes of a gardener"
editor_uri = "editor://{path}:{line}"
sync = { mode = "auto", wait_seconds = 20, sweep_seconds = 90 }
mcp = { publish = ["recipes"], allowed_hosts = ["nas"], allowed_origins = ["http://nas"] }
archive = { days = 30, nightly = false, at = "03:30" }

[query]
rerank = false
idle_seconds = 60

[summariser]
kind = "extractive"
url = "http://localhost:11434"
model = "small"
api_key = "unused"
timeout_seconds = 30
context_tokens = 4096

[conversations]
hooks = true
include = ["thinking"]
mask_secrets = true
git_ignore = true
context_window = 100000
idle_seconds = 600
watch_groups = false
watch = {}
watch_seconds = 10

[memory]
budget = 20000
safety_net = false
prompt_passages = 2
prompt_min_score = 0.1
sync_seconds = 0

[groups.share]
family = ["recipes"]
"""
PROFILE = """\
# Profile

## Facts

- Dana keeps bees on the roof.
- Dana rides a green bicycle.
- The cellar floods in March.

## Tools

- The spade hangs by the door.
- The shed code is on the calendar.
"""
NOON = datetime(2026, 2, 26, 12, tzinfo=UTC)

COMMAND_LINES = [
    "search walnut --json",
    "search walnut --format json --full --full-path --mode keyword --tier hot --passages",
    "search walnut --json --mode hybrid --since 2020-01 --until 2199-01-01 -n 3 -c recipes",
    "vsearch 'walnut cake' --json",
    "query walnut --json --no-rerank",
    *(f"search walnut --format {name}" for name in ("cli", "csv", "md", "xml", "files", "vimgrep")),
    "get recipes/cake.md --json",
    "multi-get 'recipes/*.md' --json",
    "ls --json",
    "ls recipes --json",
    "collection list --json",
    "collection show recipes --json",
    "collection add transcripts --name extra --json",
    "context list --json",
    "groups list --json",
    "groups endpoint family --json",
    "groups token family --json",
    "update --json",
    "embed --json",
    "status --json",
    "touch recipes/cake.md --json",
    "model --json",
    "model show --json",
    "cleanup --json",
    "daemon status --json",
    "daemon start --json",
    "doctor recipes/cake.md --json",
    *(f"init new-{name} --layout {name} --json" for name in ("plain", "openclaw", "clawlike")),
    "remember 'Dana sells honey at the market.' --json",
    "log 'TODO: order frames for the hives.' --json",
    "note hives --json < Three hives stand on the roof.",
    "forget context/profile.md 'Dana sells honey at the market.' --json",
    "forget --undo --json",
    "remember 'Dana sells wax.' --replaces 'Dana sells honey at the market.' --json",
    "history --json",
    "history wax --since yesterday -n 3 --json",
    "get context/profile.md --as-of today --json",
    "forget context/profile.md 'Dana is allergic to wasps.' --erase --json",
    "wake --json",
    "brief --json",
    "brief hives --json",
    "review --json",
    "lessons add 'Oil the shears after use.' --json",
    "lessons promote LESSON --json",
    "lessons add 'Lock the gate at night.' --reason 'a goat got in' --json",
    "lessons reject LESSON --json",
    "lessons list --all --json",
    'hook session-start < {"session_id": "s"}',
    'hook user-prompt --dir memory < {"prompt": "How many hives stand on the roof?"}',
    *(f"hook {event} < {{}}" for event in ("stop", "pre-compact", "session-end")),
    "import transcripts/pump.jsonl --include tools,thinking,sidechains,injected --json",
    "sessions --json",
    "thread 'irrigation valve' --json",
    "usage transcripts/pump.jsonl --json",
    "compact transcripts/pump.jsonl --keep 1 --json",
    "checkpoint 'The pump' --session pump --json",
    "archive --dir claw --list --json",
    "archive --dir claw --search compost --json",
    "archive --dir claw --restore 2025-03-01 --json",
    "archive --dir claw --dry-run --json",
    "links recipes/cake.md --json",
    "search tractor --all-projects --compact",
    "search tractor --project dana-orchard --json",
    "project list --json",
    "project show dana-orchard --json",
    "project private dana-orchard --json",
    "project rename dana-orchard grove --json",
    "project remove grove --json",
    "review --dir claw --json",
    'review --dir claw --apply - --json < [{"op": "keep", "item": "rest"}]',
    "wake --dir claw --shared --json",
    "sync --json",
    "sync setup --no-git --dir claw --dry-run --json",
    "sync off --json",
    "import transcripts/gossip.jsonl --restore --json",
    "conversation delete gossip --json",
    "get recipes/missing.md",
    "no-such-command",
]
REQUESTS = [
    {"op": "ping"},
    {"op": "search", "query": "walnut", "mode": "keyword", "limit": 3},
    {"op": "get", "ref": "recipes/cake.md", "from_line": 1, "max_lines": 2},
    {"op": "multi_get", "pattern": "recipes/*.md"},
    {"op": "ls", "prefix": "recipes"},
    {"op": "remember", "text": "Dana paints the fence.", "global": False},
    {"op": "log", "text": "Painted the fence."},
    {"op": "wake"},
    {"op": "run", "args": ["ls"]},
    {"op": "get", "ref": "recipes/missing.md"},
    {"op": "search", "unknown": 1},
    {"op": "note", "name": "hives", "text": "Again."},
]
TOOL_CALLS = {
    "query": {"searches": [{"type": "lex", "query": "walnut"}], "rerank": False},
    "get": {"file": "recipes/cake.md"},
    "multi_get": {"pattern": "recipes/*.md"},
    "status": {},
    "memory_search": {"query": "walnut"},
    "memory_get": {"path": "recipes/cake.md"},
    "wake": {},
    "thread": {"query": "irrigation valve"},
    "remember": {"text": "Dana grows leeks."},
    "log": {"text": "Sowed the leeks."},
    "checkpoint": {},
    "review": {},
}


def write_home(home):
    """Add each new stored format before a release is recorded."""
    home.configure(CONFIG)
    _write_memory(home)
    _write_conversations(home)
    _write_project(home)

    home.write("recipes/cake.md", "# Walnut cake\n\nBake the walnut cake for an hour.\n")
    home.write("recipes/drafts/tart.md", "# Walnut tart\n")
    home.run("collection", "add", "recipes", "--ignore", "drafts/**")
    home.run("collection", "update-cmd", "recipes", "true")
    home.run("context", "add", "qmd://recipes", "What we bake")
    home.write("attic/old.md", "# Old walnut press\n")
    home.run("collection", "add", "attic", "--follow-symlinks")
    home.run("collection", "exclude", "attic")

    home.write("claw/MEMORY.md", "# Memory\n")
    home.write("claw/memory/2025-03-01.md", "We decided to turn the compost every week.\n")
    home.write("claw/memory/2025-03-02.md", "We decided to prune the quince in winter.\n")
    home.run("init", "claw", "--layout", "openclaw")
    home.run("archive", "--dir", "claw")
    (home.path / "claw/memory/archive/2025-03-02.md").unlink()
    _write_review(home)

    home.write("nanoclaw/groups/main/CLAUDE.md", "# Main\n\n- The walnut tree is insured.\n")
    home.write(
        "nanoclaw/groups/family/CLAUDE.md", "# Family\n\n- Ben hates walnut.\n- Ben is six.\n"
    )
    home.run("groups", "add", "nanoclaw/groups", "--main", "main")
    home.run("groups", "token", "family")
    home.run("forget", "CLAUDE.md", "Ben is six.", "--group", "family")

    # Spaced as no program would write it, so only a receipt can bring it back exactly.
    home.write(".claude/settings.json", '{ "theme" :   "dark" }\n')
    home.write(".local/share/bash-completion/completions/recall", "# My own completions\n")
    home.run("setup", "claude-code")
    home.run("setup", "completions", "bash")
    home.run("sync")
    home.run("daemon", "stop")


def _write_memory(home):
    profile = home.write("memory/context/profile.md", PROFILE)
    long_ago = datetime(2025, 1, 15, 12, tzinfo=UTC).timestamp()
    os.utime(profile, (long_ago, long_ago))
    home.run("init")
    home.run("sync", "setup", "--no-git", "--name", "laptop", "--yes")
    home.run("remember", "Dana is allergic to wasps.")
    home.run("forget", "context/profile.md", "Dana rides a green bicycle.")
    home.run("forget", "context/profile.md", "The cellar floods in March.")
    # From here on, only the recovery copies hold this line.
    profile.write_text(profile.read_text().replace("- The shed code is on the calendar.\n", ""))
    home.run("remember", "Dana's vet is Dr Amin.")
    home.run("remember", "Dana's vet is Dr Weiss.", "--replaces", "Dana's vet is Dr Amin.")
    home.run("history", "--undo", home.json("remember", "Dana has a goat.")["id"])
    home.run("log", "Moved the hives.")
    home.run("lessons", "reject", home.json("lessons", "add", "Water at noon.")["id"])
    home.run("lessons", "add", "Check the frost forecast.", "--reason", "the beans froze")


def _write_conversations(home):
    def imported(name, *turns):
        session = Claude(home.path / f"transcripts/{name}.jsonl", time=NOON).talk(*turns)
        return Path(home.json("import", session.path)["sessions"][0]["path"])

    imported("valve", "Which irrigation valve should we buy?", "We decided on the brass one.")
    home.run("checkpoint", "Irrigation plan")
    pump = imported(
        "pump", "Why does the pond pump rattle?", "Its bearing is worn.", "A regrettable remark."
    )
    pump.write_text(pump.read_text().rpartition("\n## User")[0])
    imported("gossip", "What did the neighbour say about the hedge?", "Nothing kind.").unlink()
    home.run("sessions")


def _write_project(home):
    """A checkout with no commit, since the record holds only text."""
    checkout = home.write("orchard/README.md", "# Orchard\n").parent
    home.git(checkout, "init", "--template=", "-b", "main")
    home.git(checkout, "remote", "add", "origin", "https://example.com/dana/orchard.git")
    home.run("remember", "The tractor runs on diesel.", cwd=checkout)


def _write_review(home):
    home.write("claw/MEMORY.md", "# Memory\n\n- The mower is red.\n- The mower is red too.\n")
    home.write("claw/memory/2025-06-01.md", "- The seed supplier is Kings.\n")
    home.write("claw/memory/2025-07-01.md", "- All orders go to Tamar now.\n")
    ended = {"op": "supersede", "old": "memory/2025-06-01.md:1", "by": "memory/2025-07-01.md:1"}
    answer = json.dumps([ended, {"op": "keep", "item": "rest"}])
    assert home.json("review", "--dir", "claw")["findings"]
    home.run("review", "--dir", "claw", "--apply", "-", input=answer)


def describe(home):
    home.run("daemon", "start")
    socket = home.instance().socket
    candidates = _candidates(r"--[a-z][a-z-]*|-[A-Za-z]", split=True)
    flags = {
        command: surface.flags_of(socket, command, candidates) for command in _commands(socket)
    }
    described = {
        "flags": flags,
        "commands": surface.command_keys(home, COMMAND_LINES),
        "socket": surface.socket_keys(socket, map(json.dumps, REQUESTS)),
        "protocol": _without_imports(surface.protocol()),
        "python": surface.python_api(),
    }
    calls = [f"{tool} {json.dumps(arguments)}" for tool, arguments in TOOL_CALLS.items()]
    with stdio_session(home) as session:
        described["tools"] = surface.mcp_tools(session)
        described["tool calls"] = surface.mcp_keys(session, calls)
    return described


def _commands(socket):
    """Those in the help, and every other string in the release's code that works as an alias."""
    overview = surface.run_over_socket(socket, "--help")[1]
    listed = re.findall(r"^  ([a-z][a-z-]*(?: [a-z][a-z-]*)?)(?= |$)", overview, re.MULTILINE)
    names = sorted({*listed, *_candidates(r"[a-z][a-z-]*(?: [a-z-]+)?")} - {"help"})
    usages = {name: surface.usage_of(socket, name) for name in names if name.split()[0] != "help"}
    return [
        name
        for name, usage in usages.items()
        if usage and "COMMAND [OPTIONS]" not in usage
        if " " not in name or usage != surface.usage_of(socket, name.split()[0])
    ]


def _candidates(pattern, split=False):
    """The help leaves out aliases and some flags, so each string in the commands is tried."""
    files = [f for f in Path(recalld.__file__).parent.rglob("*.py") if f.parent.name == "cli"]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    strings = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    words = {word for text in strings for word in text.split()} if split else strings
    words |= {f"--{text}" for text in strings if text in ("json", "csv", "md", "xml", "files")}
    return sorted(word for word in words if re.fullmatch(pattern, word))


def _without_imports(facts):
    """What a module of the protocol only imports is no promise."""
    for module in [name for name in facts if "." not in name]:
        source = ast.parse(Path(sys.modules[f"recalld.protocol.{module}"].__file__).read_text())
        imports = (n for n in source.body if isinstance(n, ast.Import | ast.ImportFrom))
        for name in (alias.asname or alias.name for each in imports for alias in each.names):
            facts[module].discard(name)
            facts.pop(f"{module}.{name}", None)
            facts.pop(f"{module}.{name} required", None)
    return facts


@contextmanager
def _scratch_home(model):
    with tempfile.TemporaryDirectory(prefix="rd", dir="/tmp") as folder:
        home = Home(Path(folder).resolve(), model)
        home.env["TZ"] = "UTC"
        try:
            with chdir(home.path):  # This repository is a project.
                yield home
        finally:
            home.close()


def _one_subject_a_line(section):
    lines = (
        f"  {json.dumps(name)}: {json.dumps(sorted(facts))}" for name, facts in section.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def main(version, model):
    folder = Path(__file__).resolve().parent / version
    folder.mkdir(exist_ok=True)
    with _scratch_home(Path(model).resolve()) as home:
        write_home(home)
        packed = pack(home.path)
    (folder / "home.json").write_text(json.dumps(packed, indent=1, ensure_ascii=False) + "\n")
    with _scratch_home(Path(model).resolve()) as home:
        unpack(packed, home.path)
        sections = [
            f'"{name}": {_one_subject_a_line(each)}' for name, each in describe(home).items()
        ]
    (folder / "surface.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
