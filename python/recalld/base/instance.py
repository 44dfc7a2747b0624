"""Where one daemon keeps its files. `rust/client/src/instance.rs` derives the same socket path."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from recalld.base.errors import InvalidRequest, Unavailable

DEFAULT_INDEX = "index"
LONGEST_SOCKET_PATH = 100
LOCATING_VARIABLES = (
    "RECALLD_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
)
"""With the home folder, these say which daemon is meant."""


class Instance(NamedTuple):
    name: str
    config_file: Path
    index_dir: Path
    models_dir: Path
    data_dir: Path
    """What cannot be rebuilt: the history, archive databases, endpoints."""
    log_file: Path
    lock_file: Path
    socket: Path

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT_INDEX


def locate(name: str | None = None, env: Mapping[str, str] = os.environ) -> Instance:
    """The instance that an environment selects."""
    name = DEFAULT_INDEX if name is None else name
    if not re.fullmatch(r"[\w-][\w.-]{0,63}", name, re.ASCII):
        raise InvalidRequest(
            f"Invalid index name {name!r}: use up to 64 letters, digits, '.', '_' or '-'"
        )
    if home := env.get("RECALLD_HOME"):
        config = Path(home).absolute()
        cache, data, state, key = config / "cache", config / "data", config / "state", name
    else:
        config, cache = (
            _xdg(env, "XDG_CONFIG_HOME", ".config"),
            _xdg(env, "XDG_CACHE_HOME", ".cache"),
        )
        # Callers that bring their own config or cache folder get their own daemon.
        key = f"{name}-{_digest(config, cache) & 0xFFFFFFFF:08x}"
        config, cache = config / "recalld", cache / "recalld"
        data = _xdg(env, "XDG_DATA_HOME", ".local/share") / "recalld"
        state = _xdg(env, "XDG_STATE_HOME", ".local/state") / "recalld"
    lock_file = state / "run" / f"{key}.lock"
    default = name == DEFAULT_INDEX
    return Instance(
        name=name,
        config_file=config / "config.toml" if default else config / "indexes" / f"{name}.toml",
        index_dir=cache / "index" / key,
        models_dir=cache / "models",
        data_dir=data if default else data / "indexes" / name,
        log_file=state / f"{key}.log",
        lock_file=lock_file,
        socket=socket_of(lock_file),
    )


def locating_environment() -> dict[str, str]:
    """What leads a program that inherits no variables to this process's instances."""
    env = {name: value for name in LOCATING_VARIABLES if (value := os.environ.get(name))}
    if "RECALLD_HOME" in env:
        env["RECALLD_HOME"] = str(Path(env["RECALLD_HOME"]).absolute())
    return env


def socket_of(lock_file: Path) -> Path:
    """Where the daemon that holds this lock listens."""
    socket = lock_file.with_suffix(".sock")
    if len(os.fsencode(socket)) > LONGEST_SOCKET_PATH:
        return Path(f"/tmp/recalld-{os.geteuid()}/{_digest(socket):016x}.sock")
    return socket


def make_private_dir(folder: Path) -> Path:
    """Create `folder`, and any missing parent, for this user alone."""
    if not folder.parent.exists():
        make_private_dir(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def secure_private_dir(folder: Path) -> None:
    """For a folder in a shared place, or one that holds a socket: nobody else may enter it."""
    found = make_private_dir(folder).lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise Unavailable(f"{folder} is not a folder of yours; remove it")
    if found.st_mode & 0o077:
        folder.chmod(0o700)


def _xdg(env: Mapping[str, str], variable: str, below_home: str) -> Path:
    configured = Path(env.get(variable, ""))
    return configured if configured.is_absolute() else Path.home() / below_home


def _digest(*paths: Path) -> int:
    """FNV-1a."""
    value = 0xCBF29CE484222325
    for byte in b"".join(map(os.fsencode, paths)):
        value = (value ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return value


@contextmanager
def short_address(socket: Path) -> Iterator[str]:
    """An address holds about a hundred bytes, so a long path is reached through a link."""
    if len(os.fsencode(socket)) <= LONGEST_SOCKET_PATH:
        yield str(socket)
        return
    # Not $TMPDIR, which is itself long on macOS.
    with tempfile.TemporaryDirectory(prefix="recalld-", dir="/tmp") as private:
        link = Path(private, "to")
        link.symlink_to(socket.parent.absolute())
        yield str(link / socket.name)
