"""Gets a model ready, in a process of its own, so that the daemon never holds its memory.

Usage: python -m recalld.engine.models.prepare static|download|distilled NAME MODELS_DIR
Each line of output is a `Progress` or, last, a `Failure`.
"""

import fcntl
import hashlib
import json
import shutil
import sys
import traceback
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from recalld.base.atomic import write_atomically
from recalld.base.errors import first_line
from recalld.base.instance import make_private_dir
from recalld.config.schema import DEFAULT_MODEL, SENTENCE_MODEL
from recalld.engine.models import folders
from recalld.engine.models.bert import SentenceModel
from recalld.engine.models.hub import Refused, Report, download
from recalld.protocol.base import Failure, Progress

DIMENSIONS = 256

BATCH = 1024
SIF_COEFFICIENT = 1e-4


def report(task: str, done: int, total: int) -> None:
    print(msgspec.json.encode(Progress(task, done, total)).decode(), flush=True)


def prepare_static(name: str, models_dir: Path) -> None:
    target = folders.prepared_folder(models_dir, name)
    if folders.read_mark(target):
        return
    try:
        source = prepare_download(name, models_dir)
    except Refused as refusal:
        if name != DEFAULT_MODEL:
            raise
        _distil_into(target, SENTENCE_MODEL, models_dir, f"{refusal}, so this one was made here")
        return
    report(f"Preparing {name}", 0, 0)
    try:
        vectors, tokenizer = _read_model2vec(source, cut=name == DEFAULT_MODEL)
    finally:
        _discard_download(name, source)
    _write(target, vectors, tokenizer, name, None)


def prepare_download(name: str, models_dir: Path) -> Path:
    folder = folders.download_folder(models_dir, name)
    if not folders.is_local(name):
        download(name, folder, report)
    return folder


def prepare_distilled(name: str, models_dir: Path) -> None:
    """Whatever the hub offers, so that tests and benchmarks use one model everywhere."""
    target = folders.prepared_folder(models_dir, name)
    if not folders.read_mark(target):
        _distil_into(target, name, models_dir, None)


def _distil_into(target: Path, teacher: str, models_dir: Path, note: str | None) -> None:
    """The teacher stays, since `remember` uses it."""
    source = prepare_download(teacher, models_dir)
    try:
        vectors, tokenizer = distil(source, DIMENSIONS, report)
    except Exception:
        _discard_download(teacher, source)
        raise
    _write(target, vectors, tokenizer, f"distilled from {teacher}", note)


def _discard_download(name: str, folder: Path) -> None:
    """It has served its purpose, or it is damaged and the next try should start anew."""
    if not folders.is_local(name):
        shutil.rmtree(folder)


def _read_model2vec(folder: Path, cut: bool) -> tuple[NDArray[np.float32], str]:
    if not (folder / "model.safetensors").is_file() or not (folder / "tokenizer.json").is_file():
        raise Refused(
            f"{folder} is not a model2vec model: it needs model.safetensors and tokenizer.json"
        )
    try:
        tensors = load_file(folder / "model.safetensors")
    except SafetensorError as error:
        raise ValueError(f"its model.safetensors is damaged: {error}") from error
    vectors = tensors.get("embeddings", tensors.get("embedding.weight"))
    if vectors is None:
        raise Refused("it is not a model2vec model: it has no table of embeddings")
    config = (
        json.loads((folder / "config.json").read_bytes())
        if (folder / "config.json").is_file()
        else {}
    )
    # Leading columns stand for the whole only where PCA or Matryoshka training ordered them.
    if cut or config.get("apply_pca"):
        vectors = vectors[:, :DIMENSIONS]
    if "mapping" in tensors:
        vectors = vectors[tensors["mapping"]]
    vectors = vectors.astype(np.float32)
    if "weights" in tensors:
        vectors *= tensors["weights"][:, None].astype(np.float32)
    if not (np.isfinite(vectors).all() and vectors.any()):
        raise ValueError("its model.safetensors is damaged: it holds no usable vectors")
    return vectors, (folder / "tokenizer.json").read_text(encoding="utf-8")


def _write(
    folder: Path, vectors: NDArray[np.float32], tokenizer: str, name: str, note: str | None
) -> None:
    """model2vec's own format. Each row uses all of int8; its scale goes into `weights`."""
    scales = np.abs(vectors).max(axis=1) / 127
    rows = np.rint(vectors / np.maximum(scales, 1e-30)[:, None]).astype(np.int8)
    tensors = save({"embeddings": rows, "weights": scales.astype(np.float32)})
    mark: dict[str, Any] = {"format": folders.PREPARED_FORMAT, "name": name, "note": note}
    mark["fingerprint"] = hashlib.sha256(tensors + tokenizer.encode()).hexdigest()
    write_atomically(folder / "model.safetensors", tensors)
    write_atomically(folder / "tokenizer.json", tokenizer.encode())
    config = {"model_type": "model2vec", "normalize": True, "recalld": mark}
    write_atomically(
        folder / "config.json", json.dumps(config, indent=2).encode()
    )  # Last: the mark.


KINDS = {"static": prepare_static, "download": prepare_download, "distilled": prepare_distilled}


def main(kind: str, name: str, models_dir: Path) -> int:
    try:
        with open(make_private_dir(models_dir) / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Instances share the models.
            KINDS[kind](name, models_dir)
    except Exception as error:
        if not isinstance(error, Refused):
            # Not under Python's own heading, which in the log means a crash.
            frames = "".join(traceback.format_tb(error.__traceback__))
            print(f"Getting {name} failed with {error!r}, at:\n{frames}", end="", file=sys.stderr)
        code = "refused" if isinstance(error, Refused) else "failed"
        print(msgspec.json.encode(Failure(code, first_line(error))).decode())
        return 1
    return 0


def distil(folder: Path, dimensions: int, report: Report) -> tuple[NDArray[np.float32], str]:
    """The embedding of every token, and the tokenizer as JSON: model2vec's recipe without torch."""
    model = SentenceModel(folder)
    size = model.vocabulary_size
    batches = []
    for start in range(0, size, BATCH):
        report("Distilling the embedding model", start, size)
        batches.append(model.encode_tokens(range(start, min(size, start + BATCH))))
    vectors = np.concatenate(batches)
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    names = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    tokens = [names.get(number, "") for number in range(size)]
    is_word = np.array([any(c.isalnum() for c in t) and not t.startswith("[") for t in tokens])

    vectors -= vectors[is_word].mean(axis=0)
    variances, axes = np.linalg.eigh(vectors[is_word].T @ vectors[is_word])
    # Half whitening: the first few axes say more about spelling and word class than about meaning.
    vectors = vectors @ axes[:, ::-1][:, :dimensions] / variances[::-1][:dimensions] ** 0.25
    tokenizer |= {"truncation": None, "padding": None}
    return (vectors * _rarity(tokens, is_word)[:, None]).astype(np.float32), json.dumps(tokenizer)


def _rarity(tokens: list[str], is_word: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Smooth inverse frequency, guessing frequency by Zipf's law from the vocabulary's order."""
    # Single characters come first in the vocabulary whatever their frequency.
    is_ranked = is_word & np.array([len(token) > 1 for token in tokens])
    ranks = np.cumsum(is_ranked) + 2.0
    ranks[[len(token) == 1 and token.isascii() for token in tokens]] = 50
    ranks[[len(token) == 1 and not token.isascii() for token in tokens]] = 1000
    frequency = 1 / ranks / np.log(len(tokens))
    return np.asarray(is_word * SIF_COEFFICIENT / (SIF_COEFFICIENT + frequency))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
