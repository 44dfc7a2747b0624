"""Finds the `recall` binary that was installed with this package."""

import os
import platform
import shutil
import sys
import sysconfig
from pathlib import Path

from recalld.base.errors import Unavailable

BUNDLED_LINUX_CLIENT = Path(__file__).parents[2] / "bin" / "recall-linux"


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
        if not client.is_file():
            raise Unavailable(
                f"No Linux build of the client at {client}; "
                "correct groups.linux_client in the config, or remove it"
            )
        return client
    if BUNDLED_LINUX_CLIENT.is_file():
        return BUNDLED_LINUX_CLIENT
    if sys.platform == "linux":
        return find_client()
    target = f"{platform.machine().replace('arm64', 'aarch64')}-unknown-linux-musl"
    raise Unavailable(
        "No Linux build of the client, which containers need; an install from source has none. "
        "Install a release wheel, or build one in a checkout of recalld:\n"
        f"  rustup target add {target}\n"
        f'  RUSTFLAGS="-C linker=rust-lld" cargo build --release -p recall --target {target}\n'
        "Then name it in the config:\n"
        "  [groups]\n"
        f'  linux_client = "CHECKOUT/target/{target}/release/recall"'
    )
