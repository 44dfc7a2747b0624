"""Clients that talk nonsense, stall, vanish or crowd in."""

import json
import random
import struct
import subprocess
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditions import after, daemon_of, in_foreground, word
from harness import RECALL, wait_until
from recalld.daemon.listener import MOST_INCOMPLETE
from recalld.protocol.framing import LARGEST_REQUEST, FrameDecoder
from wire import ask, connect, frame, read_frames, request_frame

SEARCH = {"op": "search", "query": "otter", "mode": "keyword"}


@pytest.fixture(scope="module")
def served(open_home):
    with open_home() as home:
        home.write("memory/a.md", "An otter.\n")
        home.write("memory/big.md", "A long line of noise.\n" * 40_000)
        # The soft limit that a Mac starts with.
        with in_foreground(home, *after("ulimit -S -n 256")):
            home.run("update")
            yield home


@pytest.fixture
def address(served):
    """Afterwards the daemon still answers, and has closed what it opened."""
    daemon = daemon_of(served)
    descriptors = daemon.num_fds()
    yield served.instance().socket
    assert served.found("otter") == ["memory/a.md"]
    wait_until(lambda: daemon.num_fds() <= descriptors + 4)


BAD_INPUT = {
    "http": (b"GET / HTTP/1.1\r\n\r\n", "over the limit"),
    "random": (random.Random(0).randbytes(1000), "over the limit"),
    "oversized": (b"Q" + struct.pack(">I", LARGEST_REQUEST + 1), "over the limit"),
    "wrong kind": (frame(b"D", b"{}"), "must be a request"),
    "empty": (frame(b"Q"), "Malformed"),
    "not utf-8": (frame(b"Q", b'{"protocol":1,"request":{"op":"\xff"}}'), "Malformed"),
    "nested": (frame(b"Q", b'{"protocol":1,"request":' + b"[" * 100_000), "Malformed"),
    "no op": (request_frame({}), "Malformed"),
    "unknown op": (request_frame({"op": "dance"}), "Unknown op"),
    "unknown field": (request_frame(SEARCH | {"colour": 1}), "colour"),
    "wrong type": (request_frame(SEARCH | {"limit": "ten"}), "limit"),
    "surrogate": (request_frame(SEARCH | {"query": "\ud800"}), "Malformed"),
    "newer protocol": (request_frame(SEARCH, protocol=2), "speaks protocol 1"),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_a_clear_error(address, name):
    data, expected = BAD_INPUT[name]
    with connect(address) as connection:
        connection.sendall(data)
        ((kind, payload),) = read_frames(connection)
    failure = json.loads(payload)
    assert (kind, failure["code"]) == ("!", "invalid") and expected in failure["message"]


@given(st.lists(st.binary(max_size=20), max_size=5), st.integers(1, 30))
def test_frames_survive_any_split(payloads, size):
    stream, decoder, taken = b"".join(frame(b"Q", p) for p in payloads), FrameDecoder(20), []
    for start in range(0, len(stream), size):
        decoder.feed(stream[start : start + size])
        taken += iter(decoder.take, None)
    assert taken == [(b"Q", payload) for payload in payloads]


def test_clients_that_stall_hold_nobody_up(address):
    with ExitStack() as held:
        stalled = [held.enter_context(connect(address)) for _ in range(MOST_INCOMPLETE + 1)]
        slow, request = stalled[-1], request_frame(SEARCH)
        slow.sendall(request[:3])
        for _ in range(10):
            held.enter_context(connect(address)).sendall(
                request_frame({"op": "get", "ref": "big.md"})
            )
        assert "Too many unfinished" in read_frames(stalled[0])[0][1]
        assert ask(address, SEARCH)["hits"]
        slow.sendall(request[3:])
        assert read_frames(slow)[-1][0] == "R"


def test_unfinished_requests_cannot_fill_the_memory(address):
    almost_whole = frame(b"Q", bytes(LARGEST_REQUEST))[:-1]
    with ExitStack() as held:
        connections = [held.enter_context(connect(address)) for _ in range(10)]
        for connection in connections:
            connection.sendall(almost_whole)
        assert "Too many unfinished" in read_frames(connections[0])[0][1]


@pytest.mark.soak
def test_a_client_that_never_asks_is_dropped(address):
    with connect(address) as connection:
        assert "No request within" in read_frames(connection)[0][1]


def test_clients_that_vanish_leave_nothing_behind(address):
    whole = request_frame({"op": "run", "args": ["get", "big.md"]})
    for sent in [b"", whole[:3], whole[:-1], whole] * 10:
        with connect(address) as connection, suppress(BrokenPipeError):
            connection.sendall(sent)
    assert ask(address, SEARCH)["hits"]


def test_200_clients_at_once(address):
    with ExitStack() as held:
        connections = [held.enter_context(connect(address)) for _ in range(200)]
        for connection in connections:
            connection.sendall(request_frame(SEARCH))
        replies = [json.loads(read_frames(connection)[-1][1]) for connection in connections]
    assert [len(reply["hits"]) for reply in replies] == [1] * 200


def test_40_searches_during_a_build_all_answer(served):
    for number in range(1000):
        served.write(f"new/{number}.md", f"{word(number)} is here.\n" * 50)
    (served.path / "new").rename(served.memory / "new")
    command = [RECALL, "search", "otter", "--json"]
    clients = [subprocess.Popen(command, env=served.env, stdout=subprocess.PIPE) for _ in range(40)]
    for client in clients:
        assert json.loads(client.communicate()[0])[0]["file"] == "qmd://memory/a.md"
        assert client.returncode == 0
