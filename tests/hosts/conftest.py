import pytest

from hosts.mock_model import MockModel


@pytest.fixture
def open_agent(home, request):
    installed = request.config.getoption("--hosts")
    assert installed, "run these with `./dev test-hosts`"
    with MockModel() as model:
        yield lambda kind: kind(home, model, installed)
