"""The static embedding model: model2vec's tokenizer, and a vector for each token."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from recalld.base import _core
from recalld.engine.models.calibration import COMMON_CHARACTERS, NOTES, QUESTIONS, Scale
from recalld.engine.models.static_files import StaticFiles

Tokens = tuple[NDArray[np.int32], NDArray[np.int64]]


class StaticModel:
    def __init__(self, files: StaticFiles) -> None:
        self.name: str = files.mark["name"]
        self.note: str | None = files.mark["note"]
        self.fingerprint: str = files.mark["fingerprint"][:16]
        self._tokenizer = files.tokenizer
        arrays = load(files.tensors)
        rows, weights = arrays["embeddings"], arrays["weights"]
        self.dimensions: int = rows.shape[1]
        if self._tokenizer.vocab_size > len(rows):
            raise ValueError(f"{self.name} has more tokens than vectors")
        knows_grams = self._has_tokens_for(COMMON_CHARACTERS)
        self.table = _core.TokenTable(self.fingerprint, rows.tobytes(), weights, knows_grams)
        self.cosine_scale = Scale.of(self.encode(QUESTIONS) @ self.encode(NOTES).T)
        self._scales = [self.cosine_scale, self._late_scale(rows)]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors; zeros for a text with no known token."""
        vectors = np.frombuffer(self.table.embed(*self.tokenize(texts)), np.float32)
        return vectors.reshape(len(texts), self.dimensions)

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        """All token ids, and where each text's start."""
        return self._tokenizer.tokenize(texts)

    def read(
        self, query: _core.Query
    ) -> tuple[_core.TokenTable, list[Scale], NDArray[np.int32], NDArray[np.int64]]:
        """A query in the form that `_core.search` takes."""
        return self.table, self._scales, *self.tokenize([query.text, *query.words])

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
