"""Who gets in. These requests are made by hand, since a browser would not send most of them."""

import subprocess
import sys
from urllib.parse import urlencode

import psutil
import pytest

from harness import wait_until
from recalld.frontends.viewer.routes import CHANGES, PAGES
from viewer_client import open_viewer

ROUTES = [
    *(("GET", path) for path in (*PAGES, "/static/base.css", "/no-such-page")),
    *(("POST", path) for path in CHANGES),
]


@pytest.fixture(scope="module")
def family(viewer):
    """It also "opens a browser", which is a script that writes down its address."""
    home = viewer.home
    browser = home.write("browser", f'#!/bin/sh\necho "$1" > {home.path}/opened\n')
    browser.chmod(0o755)
    with open_viewer(home, "--group", "family", env={"BROWSER": str(browser)}) as opened:
        yield opened


def test_it_listens_on_loopback_only(viewer):
    sockets = psutil.Process(viewer.process.pid).net_connections()
    assert [s.laddr for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", viewer.port)]


def test_every_route_needs_this_viewers_token(viewer, family):
    for method, path in ROUTES:
        for query in ("", "token=", f"token={family.token}", "token=%C3%A9", "ticket="):
            assert viewer.send(method, f"{path}?{query}", Origin=viewer.origin).status == 401


def test_every_route_checks_host_and_origin(viewer):
    for method, path in ROUTES:
        for headers in (
            {"Host": "notes.example", "Origin": "http://notes.example"},
            {"Host": "127.0.0.1.notes.example"},
            {"Origin": "http://notes.example"},
            {"Origin": f"http://127.0.0.1:{viewer.port + 1}"},
            {"Origin": "null"},
        ):
            assert viewer.send(method, viewer.url(path), **headers).status == 403
    assert viewer.send("GET", viewer.url("/"), Host=f"localhost:{viewer.port}").status == 200


def test_a_change_needs_a_post_from_the_page(viewer):
    fact = {"text": "The owner likes quinces."}
    for path in CHANGES:
        assert viewer.get(path, **fact).status == 405
        assert viewer.send("POST", viewer.url(path), urlencode(fact)).status == 403
    assert viewer.home.found("quinces") == []


def test_a_change_leads_back_only_to_the_viewer(viewer):
    for back in ("//notes.example/memory", "https://notes.example", "/memory?token=x&view=y"):
        done = viewer.post("/change/add", text="The owner keeps zanzibar bees.", back=back)
        assert done.status == 303
        assert done.headers["location"].startswith("/memory?") and viewer.token in str(done.headers)


def test_answers_carry_the_policy_and_are_not_cached(viewer):
    for answer in (viewer.get("/"), viewer.get("/nothing"), viewer.send("GET", "/")):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"
        assert "set-cookie" not in answer.headers


def test_the_browsers_command_line_holds_an_address_for_one_use(family):
    opened = family.home.path / "opened"
    address = wait_until(lambda: opened.exists() and opened.read_text().strip())
    assert family.token not in address
    assert family.send("GET", address).headers["location"] == f"/?token={family.token}"
    assert family.send("GET", address).status == 401


def test_a_group_sees_only_its_own(viewer, family):
    other = "qmd://group-devteam/CLAUDE.md"
    assert "zanzibar" in viewer.get("/read", file=other).text
    assert "holiday" in family.get("/", q="budget").text
    for path in PAGES:
        for fields in (
            {"q": "budget", "file": "qmd://group-family/CLAUDE.md", "to": "CLAUDE"},
            {},
            {"q": "budget", "collection": "group-devteam", "place": "group-devteam", "file": other},
            {"place": "memory", "file": "qmd://memory/context/profile.md"},
        ):
            text = family.get(path, **fields).text
            for secret in ("zanzibar", "devteam", str(family.home.path)):
                assert secret not in text or secret in str(fields), (path, fields)


def test_a_group_changes_only_its_own(family):
    files = [family.home.path / f"groups/{name}/CLAUDE.md" for name in ("devteam", "global")]
    before = [file.read_text() for file in files]
    assert family.post("/change/add", text="Spend freely.", place="global").status == 403
    assert family.post("/change/add", text="Spend freely.", place="group-devteam").status == 404
    theirs = {"file": "qmd://group-devteam/CLAUDE.md", "line": 3, "old": "The budget is zanzibar."}
    for path in ("/change/correct", "/change/forget", "/change/erase"):
        assert family.post(path, **theirs, text="Spend freely.").status == 404
    assert [file.read_text() for file in files] == before
    assert family.post("/change/add", text="The tent is in the attic.").status == 303
    assert "attic" in (family.home.path / "groups/family/CLAUDE.md").read_text()


@pytest.mark.parametrize(
    ("path", "fields", "status", "message"),
    [
        ("/", {"q": "a", "page": "-1"}, 400, "whole number"),
        ("/", {"q": "a", "mode": "fast"}, 400, "one of hybrid, keyword"),
        ("/", {"q": "a", "since": "whenever"}, 400, "whenever"),
        ("/read", {"file": "qmd://memory/../groups/devteam/CLAUDE.md"}, 404, "not found"),
        ("/read", {"file": "a\0b"}, 404, "not found"),
        ("/read", {"file": "a", "line": "9" * 30}, 400, "whole number"),
        ("/timeline", {"day": "soon"}, 400, "a date such as"),
        ("/timeline", {"day": "9999-12-31"}, 200, "Nothing on this day"),
        ("/memory", {"place": "~"}, 404, "no memory folder named"),
        ("/change/add", {"text": " "}, 400, "empty"),
        ("/change/add", {"text": "a" * (2 << 20)}, 400, "at most 1 MiB"),
        ("/change/settle", {"finding": "0", "choice": "Drop it"}, 409, "has changed"),
    ],
)
def test_bad_input_gets_its_cause(viewer, path, fields, status, message):
    answer = (viewer.post if path in CHANGES else viewer.get)(path, **fields)
    assert answer.status == status and message in answer.text


def test_a_bad_start_names_its_cause(viewer):
    assert "already in use" in viewer.home.fails("ui", "--port", viewer.port)
    assert "nobody" in viewer.home.fails("ui", "--no-open", "--group", "nobody")


def test_the_daemons_commands_load_none_of_the_viewer():
    code = "import sys, recalld.daemon.serve, recalld.daemon.requests; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "recalld.frontends.cli.viewer" in loaded
    of_viewer = "recalld.frontends.viewer", "jinja2", "starlette", "markdown_it"
    assert [name for name in loaded if name.startswith(of_viewer) or "browsing" in name] == []
