from pathlib import Path

import pytest


class Nanoclaw:
    """A NanoClaw checkout in a scratch home."""

    def __init__(self, home):
        self.home = home
        self.checkout = home.path / "nanoclaw"
        self.groups = self.checkout / "groups"
        self._endpoints = {}

    def write(self, relative, content):
        return self.home.write(self.groups / relative, content)

    def add(self, *options):
        return self.home.json("groups", "add", self.groups, *options)

    def endpoint(self, group):
        if group not in self._endpoints:
            self._endpoints[group] = Path(self.home.run("groups", "endpoint", group).stdout.strip())
        return self._endpoints[group]

    def socket(self, group):
        return self.endpoint(group) / "recall.sock"

    def tcp(self, group):
        """The listener's address, and a new token."""
        issued = self.home.json("groups", "token", group)
        host, _, port = issued["listen"].rpartition(":")
        return (host, int(port)), issued["token"]

    def inside(self, group):
        """Options for `Home.run` and the like, to run as that group's container does."""
        return {"env": {"RECALLD_SOCKET": str(self.socket(group))}}

    def found(self, group, *args):
        return sorted(self.home.found(*args, **self.inside(group)))


@pytest.fixture(scope="session")
def open_nanoclaw():
    return Nanoclaw


@pytest.fixture
def nanoclaw(home):
    return Nanoclaw(home)
