"""BERT and XLM-RoBERTa models in safetensors form. The extension runs their layers."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import model2vec_rs
import msgspec
import numpy as np
from numpy.typing import NDArray

from recalld.base import _core
from recalld.engine.models.folders import missing_file
from recalld.engine.models.tensors import Floats, TensorFile

THREADS = min(os.cpu_count() or 1, 8)
LONGEST_PAIR_TOKENS = 192
LONGEST_QUESTION_TOKENS = 64
BATCH = 64

_WORDS = "embeddings.word_embeddings.weight"


class _Architecture(msgspec.Struct):
    model_type: str
    num_hidden_layers: int = 0
    num_attention_heads: int = 0
    layer_norm_eps: float = 1e-12
    hidden_act: str = ""


class _BertFamily:
    """What is particular to BERT: its tokens, its first position and its head's layers."""

    first_position = 0
    head = "pooler.dense", "classifier"

    def __init__(self, tokenizer: Path) -> None:
        self._tokenizer = model2vec_rs.Tokenizer.from_file(tokenizer)
        self.vocabulary_size = self._tokenizer.vocab_size
        self.opening, self.closing = self._tokenizer.tokenize("[CLS] [SEP]")[0].tolist()
        self.separator = [self.closing]

    def tokenize(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        ids, offsets = self._tokenizer.tokenize(texts, limit)
        return [text.tolist() for text in np.split(ids, offsets[1:-1])]


class _UnigramModel(msgspec.Struct):
    vocab: list[tuple[str, float]]
    unk_id: int


class _UnigramFile(msgspec.Struct):
    model: _UnigramModel


class _XlmRobertaFamily:
    first_position = 2
    head = "classifier.dense", "classifier.out_proj"
    opening, closing = 0, 2
    separator = [closing, closing]

    def __init__(self, tokenizer: Path) -> None:
        model = msgspec.json.decode(tokenizer.read_bytes(), type=_UnigramFile).model
        self._tokenizer = _core.UnigramTokenizer(model.vocab, model.unk_id)
        self.vocabulary_size = len(model.vocab)

    def tokenize(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        return self._tokenizer.tokenize(texts, limit)


_FAMILIES: dict[str, type[_BertFamily | _XlmRobertaFamily]] = {
    "bert": _BertFamily,
    "xlm-roberta": _XlmRobertaFamily,
}


class Bert:
    """Its table of word embeddings, which is most of a model, stays on disk."""

    def __init__(self, folder: Path, threads: int = THREADS) -> None:
        """Raises the errors of several libraries if the folder holds no such model."""
        if missing := missing_file(folder):
            raise ValueError(f"it has no {missing}")
        shape = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Architecture)
        if shape.model_type not in _FAMILIES or shape.hidden_act != "gelu":
            raise ValueError(f"it is a {shape.model_type} model, not a BERT or an XLM-RoBERTa")
        self._family = family = _FAMILIES[shape.model_type](folder / "tokenizer.json")
        self._file = file = TensorFile(folder / "model.safetensors")
        self.vocabulary_size = family.vocabulary_size
        if self.vocabulary_size > file.shape(_WORDS)[0]:
            raise ValueError("it has more tokens than embeddings")
        positions = file.read("embeddings.position_embeddings.weight")
        self._positions = positions[family.first_position :]
        self._segments = file.read("embeddings.token_type_embeddings.weight")[:2]
        layers, heads = shape.num_hidden_layers, shape.num_attention_heads
        self._encoder = _core.BertEncoder(file.read, layers, heads, shape.layer_norm_eps, threads)

    def _embed(self, ids: NDArray[np.integer], second_segment: int) -> Floats:
        """The last axis of `ids` is a text, whose second segment starts at that position."""
        states = self._file.read_rows(_WORDS, ids)
        states += self._positions[: ids.shape[-1]]
        states[..., :second_segment, :] += self._segments[0]
        states[..., second_segment:, :] += self._segments[-1]  # XLM-RoBERTa has only one.
        return states


class SentenceModel(Bert):
    def encode_tokens(self, tokens: range) -> Floats:
        """The vector of each token, read as a text of its own."""
        ids = np.array([(self._family.opening, token, self._family.closing) for token in tokens])
        length = ids.shape[1]
        batches = np.split(self._embed(ids, length), range(BATCH, len(ids), BATCH))
        states = np.frombuffer(self._encoder.encode(batches, length), np.float32)
        return np.asarray(states.reshape(len(ids), length, -1).mean(axis=1))

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        """A unit vector for each."""
        family, by_length = self._family, defaultdict(list)
        for number, tokens in enumerate(family.tokenize(texts, LONGEST_QUESTION_TOKENS)):
            by_length[len(tokens) + 2].append((number, [family.opening, *tokens, family.closing]))
        vectors = {}
        for length, group in by_length.items():
            embedded = [self._embed(np.array(ids), length) for _, ids in group]
            states = np.frombuffer(self._encoder.encode(embedded, length), np.float32)
            sums = states.reshape(len(group), length, -1).sum(axis=1)
            for (number, _), vector in zip(group, sums, strict=True):
                vectors[number] = vector / np.linalg.norm(vector)
        return [vectors[number] for number in range(len(texts))]


class CrossEncoder(Bert):
    """Reads a question and a passage together."""

    def __init__(self, folder: Path, threads: int = THREADS) -> None:
        super().__init__(folder, threads)
        file, head = self._file, self._family.head
        if f"{head[1]}.bias" not in file or file.shape(f"{head[1]}.bias") != (1,):
            raise ValueError("it is not a cross-encoder: it gives no single score")
        self._head = [(file.read(f"{name}.weight"), file.read(f"{name}.bias")) for name in head]
        self.fingerprint = hashlib.sha256(self._head[0][0].tobytes()).hexdigest()[:16]
        if not np.isfinite(self.read("Does it work?", ["It works."])).all():
            raise ValueError("its weights are damaged")

    def read(self, question: str, passages: Sequence[str]) -> Floats:
        """A row for each passage: the log odds that it answers, and the state that they came from.

        The time is linear in the tokens.
        """
        family = self._family
        (asked,) = family.tokenize([question], LONGEST_QUESTION_TOKENS)
        first = [family.opening, *asked, *family.separator]
        room = min(LONGEST_PAIR_TOKENS, len(self._positions)) - len(first) - 1
        pairs = [
            self._embed(np.array([*first, *passage, family.closing]), len(first))
            for passage in family.tokenize(passages, room)
        ]
        states = np.frombuffer(self._encoder.encode_first(pairs), np.float32)
        states = states.reshape(len(pairs), -1)
        (pooler, pooler_bias), (scorer, scorer_bias) = self._head
        pooled = np.tanh(states @ pooler.T + pooler_bias)
        return np.hstack([pooled @ scorer.T + scorer_bias, states])
