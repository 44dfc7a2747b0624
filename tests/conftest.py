import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harness import Home
from recalld.config.schema import DEFAULT_RERANKER, SENTENCE_MODEL
from recalld.engine.models import folders
from recalld.engine.models.reranker import MULTILINGUAL_RERANKER

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

MODELS = Path(__file__).parent.parent / "target" / "test-models"


def pytest_addoption(parser):
    parser.addoption("--soak-minutes", type=float, default=20, help="how long the soak runs")
    parser.addoption("--hosts", help="the folders of the real agents' programs, as in PATH")
    parser.addoption("--wheel", type=Path, help="the wheel that the install tests try")


def prepare(kind, name):
    command = [sys.executable, "-m", "recalld.engine.models.prepare", kind, name, MODELS]
    prepared = subprocess.run(command, capture_output=True, text=True)
    assert prepared.returncode == 0, prepared.stdout[-500:] + prepared.stderr


@pytest.fixture(scope="session", autouse=True)
def outside_any_project(tmp_path_factory):
    """The Python client sends its working directory, and this repository is a project."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(scope="session")
def model():
    """The distilled model's folder. It is made once, and kept between runs."""
    prepare("distilled", SENTENCE_MODEL)
    return folders.prepared_folder(MODELS, SENTENCE_MODEL)


@pytest.fixture(scope="session")
def reranker():
    prepare("download", DEFAULT_RERANKER)
    return folders.download_folder(MODELS, DEFAULT_RERANKER)


@pytest.fixture(scope="session")
def multilingual_reranker():
    prepare("download", MULTILINGUAL_RERANKER)
    return folders.download_folder(MODELS, MULTILINGUAL_RERANKER)


@pytest.fixture(scope="session")
def sentence_model(model):
    """The folder of the model that `model` was distilled from."""
    prepare("download", SENTENCE_MODEL)
    return folders.download_folder(MODELS, SENTENCE_MODEL)


@pytest.fixture(scope="session")
def open_home(model, reranker, multilingual_reranker, sentence_model):
    """A context manager for a scratch home, for fixtures of any scope."""

    @contextmanager
    def open_():
        # Short, since a socket's path has a limit.
        root = Path(tempfile.mkdtemp(prefix="rd", dir="/tmp")).resolve()
        home = Home(root, model)
        hub = home.instance().models_dir / "hub"
        hub.mkdir(parents=True)
        for folder in (reranker, multilingual_reranker, sentence_model):
            (hub / folder.name).symlink_to(folder)
        try:
            yield home
        finally:
            try:
                home.close()
            finally:
                shutil.rmtree(root, ignore_errors=True)

    return open_


@pytest.fixture
def home(open_home):
    with open_home() as opened:
        yield opened
