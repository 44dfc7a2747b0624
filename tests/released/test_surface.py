"""All that a release offered is still offered."""

import json

import pytest

from mcp_client import stdio_session
from released import surface
from released.stored_home import go_on
from released.surface import broken_promises


@pytest.fixture
def recorded(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def socket(old_home):
    old_home.run("daemon", "start")
    return old_home.instance().socket


def test_commands_and_flags(recorded, release, socket):
    now = {
        command: surface.flags_of(socket, command, [flag.split()[0] for flag in flags])
        for command, flags in recorded["flags"].items()
        # An unknown target gets the help of `setup` itself.
        if (usage := surface.usage_of(socket, command))
        and (command in usage or not command.startswith("setup "))
    }
    editors = ("emacs", "neovim", "vim", "vscode") if release.name.startswith("0.1") else ()
    withdrawn = [f"setup {editor}: is gone" for editor in editors]
    assert sorted(broken_promises(recorded["flags"], now)) == withdrawn


def test_json_keys_of_commands_requests_and_tools(recorded, old_home, socket):
    """In one test, since each step works on what the earlier ones wrote."""
    # The keys within a list show only if it has items: a finding to remove, a summary's fact.
    profile = old_home.memory / "context/profile.md"
    profile.write_text(
        profile.read_text().replace("## Tools\n\n", "## Tools\n\n" + "- A hoe.\n" * 2)
    )
    go_on(old_home, "pump", "Remember that the pond pump draws forty watts.")
    commands, requests, calls = (recorded[name] for name in ("commands", "socket", "tool calls"))
    assert broken_promises(commands, surface.command_keys(old_home, commands)) == []
    assert broken_promises(requests, surface.socket_keys(socket, requests)) == []
    with stdio_session(old_home) as session:
        assert broken_promises(recorded["tools"], surface.mcp_tools(session)) == []
        assert broken_promises(calls, surface.mcp_keys(session, calls)) == []


def test_protocol(recorded):
    assert broken_promises(recorded["protocol"], surface.protocol()) == []


def test_python_api(recorded):
    assert broken_promises(recorded["python"], surface.python_api()) == []


def test_additions_are_allowed_and_nothing_else():
    before = {"get": ["-l", "--from"], "get required": ["ref"], "ls": []}
    assert broken_promises(before, before | {"get": ["-l", "--from", "--to"], "new": []}) == []
    assert broken_promises(before, before | {"get required": []}) == []
    assert broken_promises(before, {"get": ["-l"], "get required": ["ref", "to"]}) == [
        "get: lost --from",
        "get required: now also to",
        "ls: is gone",
    ]
