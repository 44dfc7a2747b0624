"""Finds the `recall` binary that was installed with this package."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from recalld.errors import Unavailable

BUNDLED_LINUX_CLIENT = Path(__file__).parent.parent / "bin" / "recall-linux"


def find_client() -> Path:
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = os.pathsep.join(sysconfig.get_path("scripts", scheme) for scheme in schemes)
    found = shutil.which("recall", path=folders) or shutil.which("recall")
    if found is None:
        raise Unavailable("The `recall` binary is missing; install recalld again")
    return Path(found)


def find_linux_client(configured: str | None) -> Path:
    """A statically linked client, which runs in any Linux container."""
    if configured:
        client = Path(configured).expanduser()
    elif BUNDLED_LINUX_CLIENT.is_file() or sys.platform != "linux":
        client = BUNDLED_LINUX_CLIENT
    else:
        client = find_client()
    if not client.is_file():
        raise Unavailable(
            f"No Linux build of the client at {client}; install a release wheel, "
            "or set groups.linux_client in the config"
        )
    return client
