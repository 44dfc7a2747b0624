"""Reads a prepared static model. This needs no NumPy, and mostly not the interpreter's lock."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from model2vec_rs import Tokenizer

from recalld.engine.models.folders import read_mark


class StaticFiles(NamedTuple):
    mark: dict[str, Any]
    tensors: bytes
    tokenizer: Tokenizer


def read_static_files(folder: Path) -> StaticFiles:
    """`folder` was written by `prepare`. Raises `ValueError` or `OSError` if it is damaged."""
    mark = read_mark(folder)
    tensors = (folder / "model.safetensors").read_bytes()
    tokenizer = (folder / "tokenizer.json").read_bytes()
    digest = hashlib.sha256(tensors)
    digest.update(tokenizer)
    if mark is None or mark.get("fingerprint") != digest.hexdigest():
        raise ValueError(f"{folder} is damaged")
    return StaticFiles(mark, tensors, Tokenizer.from_str(tokenizer.decode()))
