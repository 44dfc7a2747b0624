"""Hours of use in minutes: mixed writes and searches, with nothing stale and nothing growing."""

import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest

from conditions import daemon_of, word
from wire import ask

GROUPS = ("family", "dev")
FOLDERS, FILES_PER_FOLDER, LONGEST_NOTE = 10, 20, 6000
SAMPLES = 40
VOCABULARY = "garden budget dentist release holiday invoice piano server recipe meeting".split()  # noqa: SIM905
SLACK = {"memory": 20 << 20, "descriptors": 8, "threads": 6, "disk": 1 << 20}


def answer(socket, **request):
    reply = ask(socket, request)
    assert "code" not in reply and not reply.get("warnings"), (request, reply)
    return reply


class Writer:
    """Changes one folder's notes, whose total size stays level, and checks each change at once."""

    def __init__(self, root, socket, collection):
        self.root, self.socket, self.collection = root, socket, collection
        self.random, self.rounds, self.latest = random.Random(collection), 0, {}
        for folder in range(FOLDERS):
            self._fill(root / f"f{folder}")

    def round(self):
        self.rounds += 1
        folder = self.root / f"f{self.random.randrange(FOLDERS)}"
        file = folder / f"n{self.random.randrange(FILES_PER_FOLDER)}.md"
        fresh, old = word((self.collection, self.rounds)), self.latest.get(file)
        text, choice = f"{self._prose()}\n\n{fresh}\n\n", self.random.random()
        if choice < 0.6 and file.stat().st_size < LONGEST_NOTE:
            with file.open("a") as log:
                log.write(text)
            old = None
        elif choice < 0.98:
            (folder / "saving.tmp").write_text(text)
            (folder / "saving.tmp").rename(file)
        else:
            aside = folder.rename(self.root / "moved")
            assert old is None or self._holding(old) in ([], [aside / file.name])
            shutil.rmtree(aside)
            self._fill(folder)
            file.write_text(text)
        self.latest[file] = fresh
        assert self._holding(fresh) == [file]
        assert old is None or self._holding(old) == []

    def _holding(self, term):
        scope = [self.collection]
        hits = answer(self.socket, op="search", query=term, mode="keyword", collections=scope)
        return [self.root / hit["path"] for hit in hits["hits"]]

    def _fill(self, folder):
        folder.mkdir(parents=True)
        for number in range(FILES_PER_FOLDER):
            (folder / f"n{number}.md").write_text(f"{self._prose()}\n\n" * 8)

    def _prose(self):
        return " ".join(self.random.choices(VOCABULARY, k=40))


def reader(socket):
    choices = random.Random(0)

    def read():
        query = " ".join(choices.sample(VOCABULARY, 3))
        mode = choices.choice(["hybrid", "hybrid", "vector", "deep"])
        assert "hits" in ask(socket, {"op": "search", "query": query, "mode": mode})
        assert answer(socket, op="status")["problems"] == []

    return read


@pytest.mark.soak
@pytest.mark.timeout(0)
def test_mixed_writes_and_searches_leave_nothing_stale_or_growing(home, pytestconfig, capsys):
    seconds = 60 * pytestconfig.getoption("soak_minutes")
    owner, groups = home.instance().socket, home.path / "groups"
    for group in GROUPS:
        (groups / group).mkdir(parents=True)
    home.configure("sync.wait_seconds = 60")
    home.run("groups", "add", groups)
    writers = [Writer(home.memory, owner, "memory")]
    for group in GROUPS:
        socket = f"{home.run('groups', 'endpoint', group).stdout.strip()}/recall.sock"
        writers.append(Writer(groups / group, socket, f"group-{group}"))
    home.run("cleanup")  # Under constant writes, the first save would come after half a minute.
    daemon, done, samples = daemon_of(home), threading.Event(), []

    def repeat(action):
        try:
            while not done.wait(0.005):
                action()
        finally:
            done.set()

    with ThreadPoolExecutor(len(writers) + 1) as pool:
        running = [
            pool.submit(repeat, each) for each in (reader(owner), *(w.round for w in writers))
        ]
        try:
            while len(samples) < SAMPLES and not done.wait(seconds / SAMPLES):
                disk = answer(owner, op="status")["index_bytes"]
                used = daemon.memory_info().rss, daemon.num_fds(), daemon.num_threads(), disk
                samples.append(dict(zip(SLACK, used, strict=True)))
        finally:
            done.set()
    for each in running:
        each.result()

    # The first quarter is for warming up.
    quarter = SAMPLES // 4
    early, late = (
        {name: median(sample[name] for sample in part) for name in SLACK}
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    with capsys.disabled():
        print(f"\n{sum(w.rounds for w in writers)} checked writes in {seconds:.0f} s")
        for name in SLACK:
            print(
                f"{name}: {early[name]:,.0f} in the second quarter, {late[name]:,.0f} in the last"
            )
    assert [name for name in SLACK if late[name] > early[name] + SLACK[name]] == []
    status = home.settle()
    assert (status["pid"], status["documents"]) == (daemon.pid, 3 * FOLDERS * FILES_PER_FOLDER)
    assert status["vectors"] == status["passages"]
