"""Every writing command beside every way of saving and appending, with kills in between.

Each line that anyone writes has a number. After each operation, every line that was acknowledged
and not removed on request must be on disk, whole.
"""

import itertools
import json
import os
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from conditions import linux_only
from editors import SAVES
from recalld.base.errors import Conflict, NotFound, Unavailable

pytestmark = [linux_only, pytest.mark.on_disk]

PROFILE, LOG = "context/profile.md", "notes/daily-log.md"
OPERATIONS_PER_MEMORY = 250
LINE = re.compile(r"Line (\d+) ends \1\.")


def append_and_close(file, data):
    yield
    with open(file, "ab") as stream:
        stream.write(data)


def append_while_holding(file, data):
    with open(file, "ab", buffering=0) as stream:
        yield
        stream.write(data)
        yield


APPENDS = [append_and_close, append_while_holding]


class Trial:
    """One memory. A command's method returns the file that it writes, and the call that does it."""

    def __init__(self, home, root, chance, counts):
        self.home, self.root, self.chance, self.counts = home, root, chance, counts
        home.run("init", root, "--layout", "plain")
        home.write(root / PROFILE, "# Me\n\n## Top\n\n## End\n")
        self.client, self.numbers = home.client(), itertools.count()
        self.expected, self.facts, self.lessons, self.removals = set(), [], [], []
        self.may_repeat, self.old_day = set(), None
        self.transcript = root.with_suffix(".jsonl")
        for command in (self.log, self.import_):
            command()[1]()

    def line(self):
        number = next(self.numbers)
        return f"Line {number} ends {number}."

    def adding(self, write):
        line = self.line()

        def call():
            write(line)
            self.expected.add(line)

        return call

    def remember(self):
        def write(line):
            section = self.chance.choice(["Top", "End", None])
            self.client.remember(line, dir=self.root, section=section)
            self.facts.append(line)

        return PROFILE, self.adding(write)

    def log(self):
        return LOG, self.adding(lambda line: self.client.log(line, dir=self.root))

    def note(self):
        name = f"note{next(self.numbers)}"
        return LOG, self.adding(lambda line: self.client.note(name, line, dir=self.root))

    def import_(self):
        def write(line):
            message = {"role": "user", "content": line}
            record = {"type": "user", "uuid": line, "sessionId": "s", "message": message}
            with open(self.transcript, "a") as stream:
                print(json.dumps(record | {"timestamp": "2026-01-05T10:00:00Z"}), file=stream)
            self.may_repeat.add(line)  # In a title or a summary.
            self.home.run("import", self.transcript, "--dir", self.root)

        files = sorted(self.root.glob("conversations/2*.md"))
        return files[0] if files else LOG, self.adding(write)

    def forget(self):
        if not self.facts:
            return self.remember()
        line = self.facts.pop(self.chance.randrange(len(self.facts)))

        def call():
            self.expected.discard(line)
            self.removals.append((self.client.forget(PROFILE, line, dir=self.root).id, line))

        return PROFILE, call

    def undo(self):
        if not self.removals:
            return self.forget()
        removal, line = self.removals.pop()
        self.may_repeat.add(line)  # An editor's old buffer may have brought it back too.
        return PROFILE, lambda: (self.client.undo_forget(removal), self.expected.add(line))

    def add_lesson(self):
        def write(line):
            self.lessons.append((self.client.add_lesson(line, dir=self.root).id, line))

        return PROFILE, self.adding(write)

    def promote(self):
        if not self.lessons:
            return self.add_lesson()
        lesson, line = self.lessons.pop()
        self.may_repeat.add(line)  # It is written first, and removed second.
        return PROFILE, lambda: self.client.promote_lesson(lesson, dir=self.root)

    def reject(self):
        if not self.lessons:
            return self.add_lesson()
        lesson, line = self.lessons.pop()
        self.expected.discard(line)
        return PROFILE, lambda: self.client.reject_lesson(lesson, dir=self.root)

    def archive(self):
        name = f"notes/{1971 + next(self.numbers) % 50}-01-{self.chance.randint(10, 28)}.md"
        with open(self.root / name, "a") as stream:
            self.adding(lambda line: print(line, file=stream))()
        self.old_day = name[6:-3]
        return name, lambda: self.client.archive(dir=self.root, skip_llm=True)

    def restore(self):
        if self.old_day is None:
            return self.archive()
        day, self.old_day = self.old_day, None
        return LOG, lambda: self.client.restore(day, dir=self.root)

    def operate(self, command, style, is_killed):
        """The other program either has begun to save, or starts at any moment of the command."""
        relative, call = command(self)
        file, line, buffers = self.root / relative, self.line(), []
        pauses = [self.chance.random() * 0.008 for _ in range(8)]
        has_begun = self.chance.random() < 0.5 or command in (Trial.archive, Trial.restore)

        def steps():
            buffers.append(file.read_bytes() if style in SAVES else b"")
            yield from style(file, buffers[0] + f"- {line}\n".encode())
            self.expected.add(line)

        def write(other):
            time.sleep(pauses.pop())
            for _ in other:
                time.sleep(pauses.pop())

        def run():
            try:
                call()
            except (Conflict, NotFound) as error:
                print(f"{command.__name__} beside {style.__name__}: {error}")
                self.counts["refused"] += 1
            except (Unavailable, ConnectionError, AssertionError):
                assert is_killed

        before, other = set(self.expected), steps()
        if has_begun:
            next(other)
        with ThreadPoolExecutor() as pool:
            running = pool.submit(run), pool.submit(write, other)
            if is_killed:
                time.sleep(self.chance.random() * 0.02)
                self.home.kill_daemon()
        for each in running:
            each.result()
        if is_killed:
            self.client = self.home.client()
        self.counts.update(operations=1, kills=is_killed)
        # The documented limit: an editor read the file before our write, and saved it after.
        excused = self.expected - before - {line} if style in SAVES and not has_begun else set()
        self.account({each for each in excused if each.encode() not in buffers[0]})

    def account(self, excused):
        files = [os.path.join(top, name) for top, _, names in os.walk(self.root) for name in names]
        assert not [file for file in files if file.endswith(".tmp")]
        found = Counter()
        for file in files:
            with suppress(FileNotFoundError), open(file) as stream:
                text = stream.read()
                lines = [match[0] for match in LINE.finditer(text)]
                assert "\0" not in text
                assert len(lines) == text.count("Line ") or "/conversations/" in file
                if "conflicted copy" in file or "/conversations/" in file:
                    self.may_repeat.update(lines)
                found.update(lines)
        lost = self.expected - found.keys()
        assert lost <= excused
        assert {line for line, count in found.items() if count > 1} <= self.may_repeat
        self.counts["overwritten from an editor's old buffer"] += len(lost)
        self.expected -= lost


COMMANDS = [
    *(Trial.remember, Trial.log, Trial.note, Trial.import_, Trial.forget, Trial.undo),
    *(Trial.add_lesson, Trial.promote, Trial.reject, Trial.archive, Trial.restore),
]


LONG = [pytest.mark.soak, pytest.mark.timeout(3600)]


@pytest.mark.parametrize(
    ("seed", "operations", "kill_every"),
    [(0, 88, 22), *(pytest.param(seed, 2500, 100, marks=LONG) for seed in range(1, 5))],
)
def test_every_line_is_accounted_for(home, seed, operations, kill_every):
    home.env["RECALLD_MODEL"] = "none"
    chance, counts = random.Random(seed), Counter()
    pairs = list(itertools.product(COMMANDS, SAVES + APPENDS))
    for number in range(operations):
        if number % OPERATIONS_PER_MEMORY == 0:
            trial = Trial(home, home.path / f"memory{number}", chance, counts)
        if number % len(pairs) == 0:
            chance.shuffle(pairs)
        trial.operate(*pairs[number % len(pairs)], number % kill_every == kill_every - 1)
    print(dict(counts))
    assert counts["refused"] < operations / 10
