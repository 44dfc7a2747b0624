import json
from pathlib import Path

import pytest

from released.stored_home import unpack

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/home.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def old_home(release, open_home):
    """As the release left it. Each test of a module uses another part of it."""
    with open_home() as home:
        home.env["TZ"] = "UTC"
        unpack(json.loads((release / "home.json").read_text()), home.path)
        yield home
