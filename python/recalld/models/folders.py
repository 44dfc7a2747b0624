"""Where models are kept, and the marks that say they are complete."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

PREPARED_FORMAT = 1
ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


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


def onnx_file(folder: Path) -> Path | None:
    """The network of a complete sentence model."""
    present = (folder / name for name in ONNX_FILES if (folder / name).is_file())
    return next(present, None) if (folder / "tokenizer.json").is_file() else None


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "--", name)
