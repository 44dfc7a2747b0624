"""maturin's build hooks, plus the `recall` binary: alone, maturin packs one or the other."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = ROOT / "wheel-data" / "scripts"
LINUX_CLIENT = ROOT / "python" / "recalld" / "bin" / "recall-linux"

# The metadata hooks fail unless the data folder exists.
SCRIPTS.mkdir(parents=True, exist_ok=True)


def compile_client() -> str:
    profile = os.environ.get("RECALLD_PROFILE", "release")
    command = ["cargo", "rustc", "--profile", profile, "--locked", "--package", "recall"]
    command += ["--message-format", "json-render-diagnostics"]
    if sys.platform == "linux":
        # Static, so that the same file runs in a container that holds nothing else.
        command += ["--", "-C", "target-feature=+crt-static", "-C", "relocation-model=static"]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    artifacts = (json.loads(line).get("executable") for line in output.splitlines())
    return str(next(filter(None, artifacts)))


def stage_clients() -> None:
    shutil.copy2(compile_client(), SCRIPTS / "recall")
    if linux_client := os.environ.get("RECALLD_LINUX_CLIENT"):
        LINUX_CLIENT.parent.mkdir(exist_ok=True)
        shutil.copy2(linux_client, LINUX_CLIENT)


def build_wheel(*args: Any, **kwargs: Any) -> str:
    stage_clients()
    return str(maturin.build_wheel(*args, **kwargs))


def build_editable(*args: Any, **kwargs: Any) -> str:
    stage_clients()
    return str(maturin.build_editable(*args, **kwargs))
