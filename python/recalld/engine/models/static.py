"""The static embedding model, run by model2vec's backend."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import model2vec_rs
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from recalld.base import _core
from recalld.engine.models.calibration import COMMON_CHARACTERS, NOTES, QUESTIONS, Scale
from recalld.engine.models.folders import read_mark

Tokens = tuple[NDArray[np.int32], NDArray[np.int64]]


class StaticModel:
    def __init__(self, folder: Path) -> None:
        """`folder` was written by `prepare`. Raises `ValueError` or `OSError` if it is damaged."""
        mark = read_mark(folder)
        tensors, tokenizer = (
            (folder / f).read_bytes() for f in ("model.safetensors", "tokenizer.json")
        )
        digest = hashlib.sha256(tensors)
        digest.update(tokenizer)
        if mark is None or mark.get("fingerprint") != digest.hexdigest():
            raise ValueError(f"{folder} is damaged")
        self.name: str = mark["name"]
        self.note: str | None = mark["note"]
        self.fingerprint: str = mark["fingerprint"][:16]
        arrays = load(tensors)
        # Over `bytes`, which model2vec and the extension share where they would copy an array.
        table = arrays["embeddings"].tobytes()
        rows = np.frombuffer(table, np.int8).reshape(arrays["embeddings"].shape)
        self.dimensions: int = arrays["embeddings"].shape[1]
        self._backend = model2vec_rs.StaticModel.from_arrays(
            tokenizer.decode(), rows, normalize=True, weights=arrays["weights"], max_length=None
        )
        self._tokenizer = self._backend.tokenizer
        if self._tokenizer.vocab_size > len(rows):
            raise ValueError(f"{folder} has more tokens than vectors")
        weights, knows_grams = arrays["weights"], self._has_tokens_for(COMMON_CHARACTERS)
        self.table = _core.TokenTable(self.fingerprint, table, weights, knows_grams)
        self.cosine_scale = Scale.of(self.encode(QUESTIONS) @ self.encode(NOTES).T)
        self.late_scale = self._late_scale(rows)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors; zeros for a text with no known token."""
        return self._backend.encode(texts)

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        """All token ids, and where each text's start."""
        return self._tokenizer.tokenize(texts)

    def read(
        self, query: _core.Query
    ) -> tuple[_core.TokenTable, Scale, NDArray[np.int32], NDArray[np.int64]]:
        """A query in the form that `_core.search` takes."""
        return self.table, self.late_scale, *self.tokenize([query.text, *query.words])

    def _has_tokens_for(self, characters: str) -> bool:
        return bool(np.diff(self.tokenize(list(characters))[1]).all())

    def _late_scale(self, rows: NDArray[np.int8]) -> Scale:
        asked = [_core.Query(question, True).words for question in QUESTIONS]
        asked_at = np.cumsum([0, *map(len, asked)])
        tokens, held_at = self.tokenize(NOTES)
        if not np.diff(held_at).all():
            return self.cosine_scale  # The model does not know English.
        held = rows[tokens].astype(np.float32)
        held /= np.maximum(np.linalg.norm(held, axis=1), 1)[:, None]
        similarities = self.encode([word for words in asked for word in words]) @ held.T
        best = np.maximum.reduceat(similarities, held_at[:-1], axis=1)
        return Scale.of(np.add.reduceat(best, asked_at[:-1]) / np.diff(asked_at)[:, None])
