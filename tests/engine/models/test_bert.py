"""The int8 runtime against BERT's definition, computed plainly in floating point."""

import math

import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from recalld.engine.models.bert import CrossEncoder

PASSAGES = [
    "The lighthouse stands 41 metres high.",
    "Someone should find out how tall the lighthouse is.",
    "Soak the beans overnight, then simmer them for an hour. " * 8,
    "Ünïcödé, punctuation — and `code`!",
    "",
]


def exact_logit(weights, encoding):
    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    count = len(encoding.ids)
    rows = {"word": encoding.ids, "position": range(count), "token_type": encoding.type_ids}
    x = sum(weights[f"bert.embeddings.{kind}_embeddings.weight"][i] for kind, i in rows.items())
    x = norm("bert.embeddings", x)
    for layer in (f"bert.encoder.layer.{number}" for number in range(6)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(count, 12, 32).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = np.exp((query @ key.swapaxes(1, 2)).astype(float) / math.sqrt(32))
        mixed = (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(count, -1)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", mixed))
        wide = dense(f"{layer}.intermediate.dense", x)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return dense("classifier", np.tanh(dense("bert.pooler.dense", x[0])))[0]


def test_scores_are_the_models_own_whatever_shares_the_batch(reranker):
    question = "How tall is the lighthouse?"
    tokenizer = Tokenizer.from_file(str(reranker / "tokenizer.json"))
    weights = load_file(reranker / "model.safetensors")
    exact = [exact_logit(weights, tokenizer.encode(question, text)) for text in PASSAGES]
    model = CrossEncoder(reranker)
    scores = model.score(question, PASSAGES).tolist()
    assert scores == pytest.approx(exact, abs=0.3)
    alone = [model.score(question, [text])[0] for text in PASSAGES]
    assert scores == pytest.approx(alone, abs=1e-4)
    assert np.isfinite(model.score("why " * 5000, ["because " * 5000])).all()
