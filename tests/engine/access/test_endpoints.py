"""Reaching a group's memory from a container."""

import json
import os
import shutil
import socket
import subprocess
from unittest import mock

import pytest

from conditions import require
from harness import RECALL
from recalld.config.schema import GroupsConfig
from recalld.features.folders import endpoints
from wire import ask

pytestmark = pytest.mark.on_disk

MOUNT = "/workspace/extra/recall"
PING = {"op": "ping"}


@pytest.fixture(scope="module")
def site(open_home, open_nanoclaw):
    with open_home() as home:
        site = open_nanoclaw(home)
        for group in ("family", "dev"):
            site.write(f"{group}/CLAUDE.md", f"The otter of {group}.\n")
        home.configure('groups.listen = "0"')
        site.add()
        yield site


@pytest.fixture(scope="module")
def bubblewrap():
    require("bwrap")
    bwrap = shutil.which("bwrap")
    command = [bwrap, "--unshare-all", "--ro-bind", "/", "/", "true"]
    if (tried := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"this system lets bubblewrap make no sandbox: {tried.stderr.strip()}")
    return [bwrap, "--unshare-all", "--die-with-parent", "--uid", "1000", "--setenv", "PATH", MOUNT]


def files_found(sandbox, program="recall"):
    command = [*sandbox, program, "search", "otter", "--json"]
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    return [hit["file"] for hit in json.loads(done.stdout)] if done.stdout else done.stderr


def test_the_mounted_client_searches_by_socket_from_an_empty_sandbox(site, bubblewrap):
    site.home.run("groups", "token", "family", "--revoke")
    sandbox = [*bubblewrap, "--ro-bind", site.endpoint("family"), MOUNT]
    for program in ("recall", "qmd", f"{MOUNT}/qmd"):
        assert files_found(sandbox, program) == ["qmd://group-family/CLAUDE.md"]


def test_the_mounted_client_searches_by_token_with_no_socket(site, bubblewrap):
    site.tcp("family")
    sandbox = [*bubblewrap, "--share-net"]
    # Only the loopback line: the other names a host that exists in Docker Desktop alone.
    address = (site.endpoint("family") / "address").read_text().splitlines()[0]
    sandbox += ["--ro-bind", site.home.write("address", address), f"{MOUNT}/address"]
    for name in ("recall", "recall.endpoint", "token"):
        sandbox += ["--ro-bind", site.endpoint("family") / name, f"{MOUNT}/{name}"]
    assert files_found(sandbox) == ["qmd://group-family/CLAUDE.md"]

    stolen = site.home.write("stolen", (site.endpoint("family") / "token").read_text())
    site.tcp("family")
    assert "Invalid token" in files_found([*sandbox, "--ro-bind", stolen, f"{MOUNT}/token"])


def test_a_mount_and_a_token_outlast_a_restart(site):
    folder, (_, token) = site.endpoint("family"), site.tcp("family")
    inode = folder.stat().st_ino
    site.home.run("daemon", "stop")
    assert "recall daemon start" in site.home.fails("ls", **site.inside("family"))
    site.home.run("status")
    assert folder.stat().st_ino == inode
    assert site.found("family", "otter") == ["group-family/CLAUDE.md"]
    host, _, port = (folder / "address").read_text().splitlines()[0].partition(":")
    assert host == "127.0.0.1"
    assert "pid" in ask((host, int(port)), PING, token=token)


def test_the_endpoint_lies_outside_every_group_and_only_the_owner_can_enter(site):
    folder = site.endpoint("family")
    assert not folder.is_relative_to(site.checkout)
    assert folder.parent.stat().st_mode & 0o077 == 0
    printed = site.home.run("groups", "endpoint", "family", "--mount").stdout
    assert f"-v {folder}:{MOUNT}:ro" in printed
    entry = {"hostPath": str(folder), "containerPath": "recall", "readonly": True}
    assert json.loads(printed.splitlines()[-1]) == entry
    for name in ("nobody", "../family", "global"):
        assert "Group not found" in site.home.fails("groups", "endpoint", name)


def test_tcp_needs_a_current_token(site):
    address, token = site.tcp("dev")
    assert "pid" in ask(address, PING, token=token)
    for wrong in (None, "", token[:-1], token.upper()):
        assert ask(address, PING, token=wrong)["code"] == "forbidden"
    site.home.run("groups", "token", "dev", "--revoke")
    assert ask(address, PING, token=token)["code"] == "forbidden"


def test_a_token_does_not_open_a_new_group_of_the_same_name(site):
    site.write("club/CLAUDE.md", "- The old club.\n")
    address, token = site.tcp("club")
    assert "pid" in ask(address, PING, token=token)
    shutil.rmtree(site.groups / "club")
    site.write("club/CLAUDE.md", "- The new club.\n")
    assert ask(address, PING, token=token)["code"] == "forbidden"
    assert "pid" in ask(address, PING, token=site.tcp("club")[1])


def test_on_a_groups_socket_another_groups_token_counts_for_nothing(site):
    _, token = site.tcp("dev")
    hits = ask(site.socket("family"), {"op": "search", "query": "otter"}, token=token)["hits"]
    assert [hit["collection"] for hit in hits] == ["group-family"]


def test_links_planted_through_a_writable_mount_are_not_followed(site):
    _, token = site.tcp("dev")
    folder, victim = site.endpoint("family"), site.home.write("victim", "mine")
    for name, target in (("token", "../dev/token"), ("address", victim), ("recall", victim)):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target)
    (folder / "recall.endpoint").unlink()
    os.mkfifo(folder / "recall.endpoint")
    site.home.run("groups", "endpoint", "family")
    assert victim.read_text() == "mine"
    listed = ask(site.home.instance().socket, {"op": "collection_list"}, token=token)
    assert listed["collections"][0]["name"] == "group-dev"


def test_listening_is_opt_in_and_a_taken_port_is_reported(nanoclaw):
    home = nanoclaw.home
    nanoclaw.write("family/a.md", "Hello.\n")
    nanoclaw.add()
    issued = home.run("groups", "token", "family", "--json")
    assert json.loads(issued.stdout)["listen"] is None and "listen" in issued.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        home.configure(f'[groups]\npath = "{nanoclaw.groups}"\nlisten = "{port}"')
        assert f"Cannot listen on {port}" in home.run("status").stdout
    assert nanoclaw.found("family", "hello") == ["group-family/a.md"]


def test_config_can_name_the_linux_client_and_endpoints_can_be_removed(nanoclaw):
    home = nanoclaw.home
    for group in ("family", "dev"):
        nanoclaw.write(f"{group}/a.md", "Hello.\n")
    home.configure('groups.linux_client = "~/recall-linux"')
    nanoclaw.add()
    assert "groups.linux_client" in home.fails("groups", "endpoint", "family")
    home.write("recall-linux", "another build")
    folders = [nanoclaw.endpoint(group) for group in ("family", "dev")]
    assert (folders[0] / "qmd").read_text() == "another build"
    home.run("groups", "endpoint", "family", "--remove")
    assert [folder.exists() for folder in folders] == [False, True]
    home.run("groups", "remove")
    assert not folders[1].exists()
    assert home.found("hello") == []


@pytest.mark.parametrize(
    ("platform", "listen", "has_gateway"),
    [("darwin", "0.0.0.0:7878", True), ("darwin", "7878", False), ("linux", "0.0.0.0:7878", False)],
)
def test_only_a_mac_that_listens_everywhere_names_the_gateway(
    tmp_path, platform, listen, has_gateway
):
    opened = endpoints.Endpoints(tmp_path, mock.Mock(**{"open_tcp.return_value": 7878}))
    opened.configure(GroupsConfig(listen=listen, linux_client=str(RECALL)))
    with mock.patch.object(endpoints, "sys", mock.Mock(platform=platform)):
        listed = (opened.open("dev") / "address").read_text().split()
    usual = ["127.0.0.1:7878", "host.docker.internal:7878"]
    assert listed == usual + ["_gateway:7878"] * has_gateway
