"""Random histories of edits, moves and crashes leave the index as a fresh build would be."""

import hashlib
import random
import shutil
from subprocess import DEVNULL, Popen

import pytest

from conditions import word
from harness import RECALL
from recalld.base import _core
from wire import ask

pytestmark = pytest.mark.on_disk

FOLDERS = ("a", "b", "a/c", "b/c", "a/c/d", "n1.md")
WORDS = [word(number) for number in range(40)]


class History:
    def __init__(self, home, seed):
        self.home, self.random = home, random.Random(seed)
        self.socket = home.instance().socket
        home.memory.mkdir()
        home.configure("sync.wait_seconds = 60")
        home.status()

    def step(self):
        weights = {
            self.write: 25, self.append: 15, self.edit: 10, self.copy: 5, self.rename: 10,
            self.move_folder: 10, self.delete: 5, self.delete_folder: 3, self.save: 10,
            self.restart: 2, self.crash: 3,
        }  # fmt: skip
        (action,) = self.random.choices(list(weights), list(weights.values()))
        try:
            action()
        except (OSError, IndexError):
            return "nothing"  # Such as a folder moved into itself, or no file to pick.
        return action.__name__

    def files(self):
        return sorted(file for file in self.home.memory.rglob("*.md") if file.is_file())

    def _file(self):
        return self.random.choice(self.files())

    def _folder(self):
        return self.home.memory / self.random.choice(FOLDERS)

    def _place(self):
        folder = self.random.choice([self.home.memory, self._folder(), self._folder()])
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"n{self.random.randrange(4)}.md"

    def _section(self):
        words = self.random.choices(WORDS, k=self.random.randint(1, 4))
        return f"## Part\n\n{' and '.join(words * self.random.randint(1, 15))}\n\n"

    def write(self):
        self._place().write_text("".join(self._section() for _ in range(self.random.randrange(5))))

    def append(self):
        with self._file().open("a") as file:
            file.write(self._section())

    def edit(self):
        file, temporary = self._file(), self.home.memory / "saving.tmp"
        temporary.write_text(file.read_text().replace(*self.random.sample(WORDS, 2)))
        temporary.rename(file)

    def copy(self):
        shutil.copy2(self._file(), self._place())

    def rename(self):
        self._file().rename(self._place())

    def move_folder(self):
        self._folder().rename(self._folder())

    def delete(self):
        self._file().unlink()

    def delete_folder(self):
        shutil.rmtree(self._folder())

    def save(self):
        ask(self.socket, {"op": "cleanup"})

    def restart(self):
        ask(self.socket, {"op": "shutdown"})
        self.home.status()

    def crash(self):
        """In the middle of a save, if the timing will have it."""
        env = self.home.env | {"RECALLD_SOCKET": str(self.socket)}
        with Popen([RECALL, "cleanup"], env=env, stdout=DEVNULL, stderr=DEVNULL):
            ask(self.socket, {"op": "ping"})
            self.home.kill_daemon()
        try:
            self.write()
        finally:
            self.home.status()


def on_disk(history):
    files, passages = {}, []
    for file in history.files():
        if data := file.read_bytes():
            files[str(file)] = f"#{hashlib.sha256(data).hexdigest()[:6]}"
            chunks = _core.chunk(data.decode()).passages
            passages += [(str(file), each.start_line, each.end_line, each.text) for each in chunks]
    return files, passages


def holding(socket, term):
    request = {"op": "search", "query": term, "mode": "keyword", "passages": True, "limit": 10_000}
    hits = ask(socket, request)["hits"]
    return sorted((hit["path"], hit["start_line"], hit["end_line"], hit["text"]) for hit in hits)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("seed", "steps"),
    [(1, 150), *(pytest.param(seed, 1000, marks=pytest.mark.soak) for seed in (2, 3, 4))],
)
def test_after_every_step_the_index_holds_what_a_fresh_build_would(home, seed, steps):
    history, done = History(home, seed), []
    for _ in range(steps):
        done.append(history.step())
        files, passages = on_disk(history)
        listed = ask(history.socket, {"op": "ls", "prefix": "memory"})["files"]
        assert {each["path"]: each["docid"] for each in listed} == files, done
        counts = ask(history.socket, {"op": "embed"})
        assert counts["passages"] == counts["vectors"] == len(passages), done
        for term in history.random.sample(WORDS, 3):
            assert holding(history.socket, term) == sorted(p for p in passages if term in p[3]), (
                done
            )
    assert {"crash", "restart", "move_folder"} <= set(done)

    home.run("--index", "fresh", "collection", "add", "memory")
    for term in WORDS:
        assert holding(history.socket, term) == holding(home.instance("fresh").socket, term)
