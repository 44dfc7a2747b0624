"""Where models are kept, and the marks that say they are complete."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

PREPARED_FORMAT = 1
MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def model_override() -> str | None:
    """Call before leaving the caller's working directory."""
    name = os.environ.get("RECALLD_MODEL") or None
    return os.path.abspath(name) if name and (name.startswith(".") or os.path.isdir(name)) else name


def is_local(name: str) -> bool:
    return name.startswith(("/", "~", "."))


def prepared_folder(models_dir: Path, name: str) -> Path:
    """Where the int8 form of a static model is, or will be."""
    if not is_local(name):
        return models_dir / "static" / _slug(name)
    source = Path(os.path.expanduser(name))
    if read_mark(source):
        return source
    # Another model in the same folder is another model.
    files = filter(Path.is_file, source.glob("*.safetensors"))
    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in files)
    digest = hashlib.sha256(repr((source, stamps)).encode()).hexdigest()[:12]
    return models_dir / "static" / f"{_slug(source.name)}-{digest}"


def download_folder(models_dir: Path, name: str) -> Path:
    return Path(os.path.expanduser(name)) if is_local(name) else models_dir / "hub" / _slug(name)


def read_mark(folder: Path) -> dict[str, Any] | None:
    """What we noted in a model that we prepared; None for any other folder."""
    try:
        mark = json.loads((folder / "config.json").read_bytes())["recalld"]
        return dict(mark) if mark["format"] == PREPARED_FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def missing_file(folder: Path) -> str | None:
    return next((name for name in MODEL_FILES if not (folder / name).is_file()), None)


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "--", name)
