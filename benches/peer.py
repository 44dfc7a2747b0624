"""Finds or installs qmd, the peer that benchmarks and comparisons run beside."""

import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

QMD_VERSION = "2.8.3"
OLDEST_NODE = 22
TOOLS = Path(__file__).resolve().parent.parent / "target" / "peer"


@cache
def node() -> Path:
    """The one on PATH if it is new enough, else conda-forge's."""
    ours = TOOLS / "node" / "bin" / "node"
    for found in filter(None, (shutil.which(ours), shutil.which("node"))):
        version = subprocess.check_output([found, "--version"], text=True)
        if int(version.lstrip("v").split(".")[0]) >= OLDEST_NODE:
            return Path(found)
    if not shutil.which("micromamba"):
        raise SystemExit(f"qmd needs Node {OLDEST_NODE} or later; install that, or micromamba")
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", TOOLS / "node"]
    subprocess.run([*create, "--channel", "conda-forge", f"nodejs>={OLDEST_NODE}"], check=True)
    return ours


@cache
def qmd_command() -> list[str]:
    """The command that `QMD` names, or else one installed under `target/`."""
    if named := os.environ.get("QMD"):
        return shlex.split(named)
    path = f"{node().parent}{os.pathsep}{os.environ['PATH']}"
    if not (TOOLS / "qmd" / "node_modules" / "@tobilu" / "qmd").exists():
        install = ["npm", "install", "--prefix", TOOLS / "qmd", f"@tobilu/qmd@{QMD_VERSION}"]
        subprocess.run(install, env=os.environ | {"PATH": path}, check=True)
    return ["env", f"PATH={path}", str(TOOLS / "qmd" / "node_modules" / ".bin" / "qmd")]


def qmd_package() -> Path:
    """The folder of the package that the command belongs to."""
    command = Path(shutil.which(qmd_command()[-1]) or qmd_command()[-1]).resolve()
    return next(folder for folder in command.parents if (folder / "package.json").exists())
