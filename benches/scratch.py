"""A real daemon in a scratch home, for benchmarks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import TracebackType
from typing import Any, Self
from unittest import mock

import psutil

from measuring import Run, run_process
from recalld import Client
from recalld.base.instance import locate
from recalld.config.schema import DEFAULT_RERANKER, SENTENCE_MODEL
from recalld.engine.models import folders
from recalld.engine.models.reranker import MULTILINGUAL_RERANKER

MODELS = Path(__file__).resolve().parent.parent / "target" / "test-models"
RECALL = Path(sys.executable).parent / "recall"


def benchmark_model() -> str:
    """What `RECALLD_MODEL` names, or else the distilled model, which every machine can make."""
    rerankers = [
        ("download", name) for name in (DEFAULT_RERANKER, MULTILINGUAL_RERANKER, SENTENCE_MODEL)
    ]
    for kind, name in (("distilled", SENTENCE_MODEL), *rerankers):
        command = [sys.executable, "-m", "recalld.engine.models.prepare", kind, name, MODELS]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return os.environ.get("RECALLD_MODEL") or str(folders.prepared_folder(MODELS, SENTENCE_MODEL))


def absolute(name: str) -> Path:
    """For a path on the command line, since a `Scratch` changes the working directory."""
    return Path(name).resolve()


def scratch_environment(home: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "RECALLD_"))}
    return inherited | {"HOME": str(home)}


def copy_notes(source: Path, target: Path, step: int) -> list[Path]:
    copies = []
    for file in sorted(source.rglob("*.md"), key=str)[::step]:
        copies.append(target / file.relative_to(source))
        copies[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copies[-1])
    return copies


class Scratch:
    def __init__(self, config: str = "") -> None:
        self.home = Path(tempfile.mkdtemp(prefix="rb")).resolve()
        self.env = scratch_environment(self.home) | {"RECALLD_MODEL": benchmark_model()}
        with mock.patch.dict(os.environ, self.env, clear=True):
            self.instance = locate()
        self.instance.config_file.parent.mkdir(parents=True)
        self.instance.config_file.write_text(config)
        self.instance.models_dir.mkdir(parents=True)
        (self.instance.models_dir / "hub").symlink_to(MODELS / "hub")
        self.client = Client(socket=self.instance.socket)

    def __enter__(self) -> Self:
        # In a repository, commands would work on that project's memory.
        self._started_in = Path.cwd()
        os.chdir(self.home)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.run("daemon", "stop")
        os.chdir(self._started_in)
        shutil.rmtree(self.home)

    def run(self, *args: object, stdin: str = "") -> str:
        command = [RECALL, *map(str, args)]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, input=stdin, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"recall {args[0]} failed: {done.stderr}")
        return done.stdout

    def timed(self, *args: object, stdin: str = "") -> Run:
        return run_process([RECALL, *args], self.env, stdin)

    def timed_floor(self) -> float:
        """A request that does next to nothing. The third, since a long request slows the next."""
        return [self.timed("context", "list").seconds for _ in range(3)][-1]

    def timed_search(self, question: str) -> float:
        run = self.timed("search", "--json", question)
        assert run.output.startswith("[\n"), f"a search warned or found nothing: {run.output[:200]}"
        return run.seconds

    def status(self) -> dict[str, Any]:
        return json.loads(self.run("status", "--json"))

    def settle(self) -> dict[str, Any]:
        while (status := self.status())["pending"]:
            time.sleep(0.5)
        return status

    @property
    def daemon(self) -> psutil.Process:
        return psutil.Process(int(self.instance.lock_file.read_text()))
