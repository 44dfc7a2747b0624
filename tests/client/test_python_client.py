import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

import recalld
from recalld import Client


def python(home, code):
    return home.run("-c", code, program=sys.executable).stdout


def test_it_starts_the_daemon_and_loads_nothing_heavy(home):
    home.write("memory/a.md", "heron")
    code = """
import sys
from recalld import Client
print(Client().search("heron").hits[0].file)
print({"numpy", "model2vec_rs", "mcp", "recalld.base._core"} & set(sys.modules))
"""
    assert python(home, code) == "qmd://memory/a.md\nset()\n"


def test_the_operations(home):
    note = home.write("notes/2026-03-04.md", "# Birds\n\nA heron stood in the river.\n")
    home.write("groups/dev/a.md", "heron")
    client = home.client()
    assert client.add_collection(note.parent, name="old", ignore="x/**").ignore == ["x/**"]
    assert client.rename_collection("old", "birds").documents == 1
    assert not client.configure_collection("birds", include_by_default=False).include_by_default
    client.add_context(note.parent, "Outdoors")
    assert [context.text for context in client.contexts()] == ["Outdoors"]
    assert client.embed("birds").vectors == client.status().passages == 1
    assert client.update(["birds"]).collections[0].name == "birds"
    assert client.touch(note)[0].indexed and client.model().state == "ready"

    (hit,) = client.search("heron", collections="birds", since=date(2026, 3, 4)).hits
    assert (hit.path, hit.line, hit.context, hit.date) == (str(note), 3, "Outdoors", "2026-03-04")
    assert not client.search("heron", collections="birds", until=date(2026, 3, 3)).hits
    assert client.search(searches=[("lex", "river")], collections="birds", rerank=False).hits
    assert client.get(note, from_line=3, max_lines=1).text == "A heron stood in the river."
    assert client.multi_get("*.md").documents[0].docid == client.ls("birds")[0].docid == hit.docid
    with ThreadPoolExecutor(8) as pool:
        assert {found.docid for found in pool.map(client.get, [hit.file] * 32)} == {hit.docid}

    client.remove_context("qmd://birds")
    client.remove_collection("birds")
    assert client.cleanup().bytes_after > 0
    assert [collection.name for collection in client.collections()] == ["memory"]

    assert client.add_groups(home.path / "groups", main="dev").groups[0].main
    inside = Client(socket=client.open_endpoint("dev").path + "/recall.sock")
    with_token = home.client(token=client.issue_token("dev").token)
    for member in (inside, with_token, home.client(group="dev")):
        assert [hit.path for hit in member.search("heron").hits] == ["a.md"]
        with pytest.raises(recalld.Forbidden):
            member.shutdown()
    client.revoke_token("dev")
    with pytest.raises(recalld.Forbidden):
        with_token.ping()
    client.close_endpoint("dev")
    with pytest.raises(recalld.Unavailable):
        inside.ping()
    client.remove_groups()
    assert client.groups().path is None


def test_errors_are_the_command_lines(home):
    home.write("memory/a.md", "text")
    client = home.client()
    cases = [
        (recalld.NotFound, lambda: client.get("nope.md"), ["get", "nope.md"]),
        (
            recalld.InvalidRequest,
            lambda: client.search("a", since="x"),
            ["search", "a", "--since", "x"],
        ),
        (
            recalld.Conflict,
            lambda: client.add_collection(home.path, name="memory"),
            ["collection", "add", home.path, "--name", "memory"],
        ),
    ]
    for kind, call, args in cases:
        with pytest.raises(kind) as raised:
            call()
        assert f"{raised.value}\n" == home.fails(*args)
    for wrong in ({"mode": "psychic"}, {"limit": "ten"}, {"intent": "\ud800"}):
        with pytest.raises(recalld.InvalidRequest):
            client.search("a", **wrong)
