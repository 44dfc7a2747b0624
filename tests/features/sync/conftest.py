import itertools

import pytest

from recalld.protocol.sync import SetUpSync
from sync_simulation import by_hand_only, git

_numbers = itertools.count()


@pytest.fixture(scope="module")
def two_homes(open_home):
    with open_home() as laptop, open_home() as desktop:
        for home in (laptop, desktop):
            by_hand_only(home)
        yield laptop, desktop


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def apart(two_homes, open_memory):
    """A memory on each of two machines, with no sync set up."""
    name = f"memory{next(_numbers)}"
    return [open_memory(home, "openclaw", home.path / name) for home in two_homes]


@pytest.fixture
def pair(apart, remote):
    """They share two facts and a remote."""
    apart[0].run("remember", "Lives in Leeds.")
    apart[0].run("remember", "Drinks tea.")
    for memory, name in zip(apart, ("laptop", "desktop"), strict=True):
        memory.home.client().call(SetUpSync(str(remote), str(memory.root), name))
    yield apart
    for memory in apart:
        memory.run("sync", "off", check=False)
