import gc
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fork_server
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
    parser.addoption("--no-fork-server", action="store_true", help="start every process afresh")


def pytest_configure(config):
    """Workers find the server of the process that started them."""
    is_wanted = sys.platform == "linux" and not config.getoption("--no-fork-server")
    if is_wanted and "FORK_SERVER" not in os.environ:
        stack = ExitStack()
        os.environ["FORK_SERVER"] = stack.enter_context(fork_server.running())
        config.add_cleanup(stack.close)
    gc.disable()  # Collecting tests makes little garbage, and much that is there to stay.


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def prepare(kind, name):
    """Into `MODELS`, where it is kept between runs."""
    command = [sys.executable, "-m", "recalld.engine.models.prepare", kind, name, MODELS]
    prepared = subprocess.run(command, capture_output=True, text=True)
    assert prepared.returncode == 0, prepared.stdout[-500:] + prepared.stderr
    locate = folders.download_folder if kind == "download" else folders.prepared_folder
    return locate(MODELS, name)


@pytest.fixture(scope="session", autouse=True)
def outside_any_project(tmp_path_factory):
    """The Python client sends its working directory, and this repository is a project."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(scope="session")
def model():
    """The distilled model's folder."""
    return prepare("distilled", SENTENCE_MODEL)


@pytest.fixture(scope="session")
def reranker():
    return prepare("download", DEFAULT_RERANKER)


@pytest.fixture(scope="session")
def multilingual_reranker():
    return prepare("download", MULTILINGUAL_RERANKER)


@pytest.fixture(scope="session")
def sentence_model(model):
    """The folder of the model that `model` was distilled from."""
    return prepare("download", SENTENCE_MODEL)


@pytest.fixture(scope="session")
def in_memory():
    """A folder where a flush waits for no disk. In a container it may be small, or noexec."""
    with suppress(OSError):
        room = os.statvfs("/dev/shm")
        if room.f_bavail * room.f_frsize > 2 << 30 and not room.f_flag & os.ST_NOEXEC:
            return "/dev/shm"
    return "/tmp"


@pytest.fixture(scope="module")
def open_home(request, in_memory, model, reranker, multilingual_reranker, sentence_model):
    """A context manager for a scratch home, as the module's marks ask for it."""
    marks = {mark.name for mark in request.node.iter_markers()}

    @contextmanager
    def open_():
        # Short, since a socket's path has a limit.
        root = tempfile.mkdtemp(prefix="rd", dir="/tmp" if "on_disk" in marks else in_memory)
        home = Home(Path(root).resolve(), model)
        if "no_fork_server" not in marks and (address := os.environ.get("FORK_SERVER")):
            home.env |= fork_server.variables(address)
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
