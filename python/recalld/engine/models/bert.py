"""BERT models in safetensors form. The extension runs their layers; the ends are here."""

import os
from collections.abc import Sequence
from pathlib import Path

import model2vec_rs
import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from recalld.base import _core
from recalld.engine.models.folders import missing_file

Floats = NDArray[np.float32]

THREADS = min(os.cpu_count() or 1, 8)
LONGEST_PAIR_TOKENS = 192
LONGEST_QUESTION_TOKENS = 64
BATCH = 64


class _Architecture(msgspec.Struct):
    model_type: str
    num_hidden_layers: int = 0
    num_attention_heads: int = 0
    layer_norm_eps: float = 1e-12
    hidden_act: str = ""


class Bert:
    def __init__(self, folder: Path) -> None:
        """Raises the errors of several libraries if the folder holds no such model."""
        if missing := missing_file(folder):
            raise ValueError(f"it has no {missing}")
        shape = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Architecture)
        if (shape.model_type, shape.hidden_act) != ("bert", "gelu"):
            raise ValueError(f"it is a {shape.model_type} model, and only BERT is supported")
        self.tokenizer = model2vec_rs.Tokenizer.from_file(folder / "tokenizer.json")
        self._opening, self._separator = self.tokenizer.tokenize("[CLS] [SEP]")[0]
        with safe_open(folder / "model.safetensors", "numpy") as file:
            names = {name.removeprefix("bert."): name for name in file.keys()}  # noqa: SIM118

            def tensor(name: str) -> Floats:
                if name not in names:
                    raise ValueError(f"it has no {name}")
                return np.asarray(file.get_tensor(names[name]), np.float32)

            self._words = tensor("embeddings.word_embeddings.weight").astype(np.float16)
            self._positions = tensor("embeddings.position_embeddings.weight")
            self._segments = tensor("embeddings.token_type_embeddings.weight")
            self._head = {n: tensor(n) for n in names if n.startswith(("pooler.", "classifier."))}
            layers, heads = shape.num_hidden_layers, shape.num_attention_heads
            self._encoder = _core.BertEncoder(tensor, layers, heads, shape.layer_norm_eps, THREADS)
        if self.tokenizer.vocab_size > len(self._words):
            raise ValueError("it has more tokens than embeddings")

    def _embed(self, ids: NDArray[np.integer], second_segment: int) -> Floats:
        """The last axis of `ids` is a text, whose second segment starts at that position."""
        places = np.arange(ids.shape[-1])
        segments = self._segments[(places >= second_segment).astype(np.intp)]
        return np.asarray(self._words[ids] + self._positions[places] + segments, np.float32)


class SentenceModel(Bert):
    def encode_tokens(self, tokens: range) -> Floats:
        """The vector of each token, read as a text of its own."""
        ids = np.array([(self._opening, token, self._separator) for token in tokens])
        length = ids.shape[1]
        batches = np.split(self._embed(ids, length), range(BATCH, len(ids), BATCH))
        states = np.frombuffer(self._encoder.encode(batches, length), np.float32)
        return np.asarray(states.reshape(len(ids), length, -1).mean(axis=1))


class CrossEncoder(Bert):
    """Reads a question and a passage together."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if len(self._head.get("classifier.bias", ())) != 1:
            raise ValueError("it is not a cross-encoder: it gives no single score")
        if not np.isfinite(self.score("Does it work?", ["It works."])).all():
            raise ValueError("its weights are damaged")

    def score(self, question: str, passages: Sequence[str]) -> Floats:
        """For each passage, the log odds that it answers."""
        asked = self.tokenizer.tokenize(question, LONGEST_QUESTION_TOKENS)[0]
        first = [self._opening, *asked, self._separator]
        room = min(LONGEST_PAIR_TOKENS, len(self._positions)) - len(first) - 1
        tokens, offsets = self.tokenizer.tokenize(passages, room)
        pairs = [
            self._embed(np.concatenate([first, passage, [self._separator]]), len(first))
            for passage in np.split(tokens, offsets[1:-1])
        ]
        states = np.frombuffer(self._encoder.encode_first(pairs), np.float32)
        pooled = np.tanh(self._dense("pooler.dense", states.reshape(len(pairs), -1)))
        return self._dense("classifier", pooled)[:, 0]

    def _dense(self, name: str, states: Floats) -> Floats:
        return states @ self._head[f"{name}.weight"].T + self._head[f"{name}.bias"]
