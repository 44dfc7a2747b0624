import json
import os
import re
import socket
import sys

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import is_alive, wait_until
from mcp_client import http_server, http_session
from recalld.config.schema import McpConfig
from recalld.frontends.mcp.admission import Admission, is_own_user
from recalld.frontends.mcp.server import offered

ZEBRA = {"searches": [{"type": "lex", "query": "zebra"}], "rerank": False}


def send(url, route, body=None, **headers):
    method = "GET" if body is None else "POST"
    # Loading the certificates would take longer than the request, which needs none.
    with httpx2.Client(verify=False, trust_env=False, timeout=60) as client:
        return client.request(method, url.replace("/mcp", route), json=body, headers=headers)


@pytest.fixture(scope="module")
def home(open_home):
    with open_home() as home:
        for folder in ("memory", "public", "groups/family", "groups/dev"):
            home.write(f"{folder}/a note.md", f"A zebra in {folder}.\n")
        home.configure(
            '[mcp]\npublish = ["public", "group-dev"]\n'
            'allowed_hosts = ["notes.lan"]\nallowed_origins = ["https://app.example"]\n'
        )
        home.run("collection", "add", "public")
        home.run("groups", "add", "groups")
        yield home


@pytest.fixture(scope="module")
def url(home):
    with http_server(home) as url:
        yield url


def token_of(home, group):
    return home.json("groups", "token", group)["token"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_without_a_token_only_what_is_published_and_never_a_group(home, url, mode):
    with http_session(url, mode=mode) as session:
        assert session.found("zebra") == ["public/a note.md"]
        assert "not found" in session.fails("get", file="group-dev/a note.md")
        assert "not found" in session.fails("get", file="memory/a note.md")
        status = session.call("status")
        assert [each["name"] for each in status.structured_content["collections"]] == ["public"]
        assert str(home.path) not in status.model_dump_json()


def test_without_a_token_nothing_writes(url):
    writing = offered(may_write=True).keys() - offered(may_write=False).keys()
    assert writing
    with http_session(url) as session:
        assert not writing & session.tools().keys()
        for tool in writing:
            assert "needs a group's token" in session.fails(tool)


def test_a_container_with_its_token_has_its_groups_rights(home, url):
    with http_session(url, token_of(home, "family"), "host.docker.internal:8181") as session:
        assert session.found("zebra") == ["group-family/a note.md"]
        assert "not found" in session.fails("get", file="group-dev/a note.md")
        assert session.tools().keys() == offered(may_write=True).keys()
        assert str(home.path) not in session.call("status").model_dump_json()


def test_no_host_path_is_taken_even_for_a_readable_file(home, url):
    for token, folder in ((None, "public"), (token_of(home, "dev"), "groups/dev")):
        with http_session(url, token) as session:
            for path in (home.path / folder / "a note.md", f"~/{folder}/a note.md"):
                assert "Document not found" in session.fails("get", file=str(path))
                (answer,) = session.call("multi_get", pattern=str(path)).content
                assert "No files matched" in answer.text


def test_a_bad_token_is_refused_rather_than_taken_for_none(home, url):
    revoked, current = token_of(home, "dev"), token_of(home, "dev")
    assert send(url, "/query", ZEBRA, Authorization=f"bearer {current}").status_code == 200
    for header in (f"Bearer {revoked}", "Bearer wrong", "Bearer", f"Basic {current}"):
        for route in ("/mcp", "/query"):
            answer = send(url, route, ZEBRA, Authorization=header)
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    with pytest.raises(ExceptionGroup), http_session(url, revoked) as session:
        session.tools()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example:8181"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "http://localhost.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "NOTES.lan:8181"}, 200),
        ({"Host": "[::1]:8181"}, 200),
        ({"Host": "172.17.0.1:8181"}, 200),
        ({"Origin": "http://localhost:3000"}, 200),
        ({"Origin": "https://app.example"}, 200),
    ],
)
def test_host_and_origin(url, headers, status):
    assert send(url, "/health", **headers).status_code == status
    assert send(url, "/query", ZEBRA, **headers).status_code == status
    assert (send(url, "/mcp", {}, **headers).status_code == 403) == (status == 403)


@given(st.text("abc.:@/[]#? 127localhost", max_size=20))
def test_no_prefix_lets_a_foreign_name_in(prefix):
    admission = Admission.configured(McpConfig(), "localhost")
    assert admission.refusal(f"{prefix}page.example", None)
    assert admission.refusal("localhost", f"http://{prefix}page.example")


def test_qmds_plain_routes(url):
    assert send(url, "/health").json()["status"] == "ok"
    for route in ("/query", "/search"):
        (hit,) = send(url, route, ZEBRA).json()["results"]
        assert hit["file"] == "qmd://public/a%20note.md"
    assert send(url, "/query", {}).status_code == 400
    assert send(url, "/query", [1]).status_code == 400
    assert send(url, "/query", ZEBRA | {"collections": ["memory"]}).status_code == 404


def test_a_taken_port_is_one_line(home, url):
    port = re.search(r":(\d+)/", url)[1]
    message = home.fails("mcp", "--http", "--port", port)
    assert message == f"Port {port} already in use. Try another with --port.\n"


def test_a_groups_server_serves_only_that_groups_token(home):
    with http_server(home, "--group", "dev") as url:
        assert send(url, "/query", ZEBRA).status_code == 401
        other = f"Bearer {token_of(home, 'family')}"
        assert send(url, "/query", ZEBRA, Authorization=other).status_code == 401
        with http_session(url, token_of(home, "dev")) as session:
            assert session.found("zebra") == ["group-dev/a note.md"]


def test_naming_collections_widens_nobodys_view(home):
    with http_server(home, "-c", "group-dev", "-c", "memory") as url:
        with http_session(url) as session:
            assert session.found("zebra") == []
        with http_session(url, token_of(home, "family")) as session:
            assert session.found("zebra") == []
        with http_session(url, token_of(home, "dev")) as session:
            assert session.found("zebra") == ["group-dev/a note.md"]


def test_in_the_background_without_groups_only_loopback_sees_the_unpublished(open_home):
    with open_home() as home:
        home.write("memory/a.md", "zebra")
        started = home.run("mcp", "--http", "--daemon", "--port", "0").stdout
        url, pid = re.match(r"Started on (\S+) \(PID (\d+)\)", started).groups()
        with http_session(url) as session:
            assert session.found("zebra") == ["memory/a.md"]
        with http_session(url, host="host.docker.internal") as session:
            assert session.found("zebra") == []
        home.configure("not toml")
        home.kill_daemon()
        down = send(url, "/query", ZEBRA)
        assert down.status_code == 503 and str(home.path) not in down.text
        home.configure("")
        assert f"Already running (PID {pid})" in home.fails("mcp", "--http", "--daemon")
        assert home.run("mcp", "stop").stdout == f"Stopped MCP server (PID {pid}).\n"
        wait_until(lambda: not is_alive(int(pid)))
        assert home.run("mcp", "stop").stdout == "Not running.\n"


def test_a_token_writes_to_its_own_group_only(home, url):
    with http_session(url, token_of(home, "family")) as session:
        session.call("remember", text="The spare key is with Ines.")
        (file,) = session.found("Ines")
        assert file.startswith("group-family/")
        for elsewhere in (
            {"global": True},
            {"to": "../dev/a note.md"},
            {"to": str(home.memory / "x.md")},
        ):
            session.fails("remember", text="Intrusion.", **elsewhere)
    assert home.found("Intrusion") == []


@pytest.fixture
def private(open_home):
    with open_home() as home:
        home.env["RECALLD_MODEL"] = "none"
        home.write("memory/a.md", "zebra")
        yield home


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_of_the_machine_gets_only_what_is_published(private):
    def ask_as(uid):
        os.seteuid(uid)
        try:
            connection = socket.socket()
        finally:
            os.seteuid(0)
        body = json.dumps(ZEBRA)
        with connection:
            connection.connect(("127.0.0.1", httpx2.URL(url).port))
            head = f"POST /query HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(body)}"
            connection.sendall(f"{head}\r\n\r\n{body}".encode())
            return connection.makefile().read()

    with http_server(private) as url:
        assert "memory/a.md" in ask_as(0)
        assert ask_as(65534).startswith("HTTP/1.1 401")
        private.write("public/b.md", "zebra")
        private.configure('mcp.publish = ["public"]\ncollections.public.path = "~/public"')
        answer = ask_as(65534)
        assert "public/b.md" in answer and "memory/a.md" not in answer


def test_a_connection_that_was_closed_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert is_own_user(*ends)
        assert not is_own_user(*ends)
        assert not is_own_user(server.getsockname(), ("127.0.0.1", 9))


def test_where_users_cannot_be_told_apart_it_prints_an_entry_with_a_token(private):
    elsewhere = (
        "import sys, types, recalld.__main__ as m, recalld.frontends.mcp.admission as u;"
        "u.sys = types.SimpleNamespace(platform='darwin'); sys.exit(m.main())"
    )
    words = "client", "recall", "mcp", "--http", "--daemon", "--port", "0"
    printed = private.run("-c", elsewhere, *words, program=sys.executable).stdout
    entry = json.loads(re.search(r"(?s)\{.*\}", printed)[0])["mcpServers"]["recall"]
    assert send(entry["url"], "/query", ZEBRA).status_code == 401
    assert "memory/a.md" in send(entry["url"], "/query", ZEBRA, **entry["headers"]).text
    assert (private.instance().data_dir / "mcp-token").stat().st_mode & 0o077 == 0
