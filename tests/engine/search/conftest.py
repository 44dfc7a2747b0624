from itertools import count

import pytest

_numbers = count()


class Notes:
    """A collection of its own in a daemon that several tests share."""

    def __init__(self, home, files):
        self.home, self.name = home, f"c{next(_numbers)}"
        self.root = home.path / self.name
        self.root.mkdir()
        for name, text in files.items():
            self.write(name, text)
        home.run("collection", "add", self.root, "--name", self.name)

    def write(self, name, text):
        return self.home.write(self.root / name, text)

    def hits(self, *args, command="search"):
        hits = self.home.json(command, "-c", self.name, *args)
        return [hit | {"name": hit["file"].split("/", 3)[3]} for hit in hits]

    def names(self, *args, **options):
        return [hit["name"] for hit in self.hits(*args, **options)]


@pytest.fixture(scope="module")
def shared_home(open_home):
    with open_home() as home:
        yield home


@pytest.fixture
def notes(shared_home):
    return lambda files: Notes(shared_home, files)
