"""The int8 runtime against BERT's definition, computed plainly in floating point."""

import math

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from recalld.engine.models.bert import CrossEncoder
from recalld.engine.models.reranker import needs_multilingual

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
    scores = model.read(question, PASSAGES)[:, 0].tolist()
    assert scores == pytest.approx(exact, abs=0.3)
    alone = [model.read(question, [text])[0, 0] for text in PASSAGES]
    assert scores == pytest.approx(alone, abs=1e-4)
    assert np.isfinite(model.read("why " * 5000, ["because " * 5000])).all()


@pytest.fixture(scope="module")
def multilingual(multilingual_reranker):
    return CrossEncoder(multilingual_reranker)


# From transformers 5.17.0's AutoModelForSequenceClassification, in float32.
LOGITS = [
    ("灯塔有多高？", "这座灯塔高四十一米。", 6.37),
    ("灯塔有多高？", "豆子泡一夜，再煮一个小时。", -8.63),
    ("Какой высоты маяк?", "Высота маяка — 41 метр.", 7.62),
    ("Wie hoch ist der Leuchtturm?", "The lighthouse stands 41 metres high.", 2.15),
    ("Wie hoch ist der Leuchtturm?", "Jemand sollte ﬁnden, wie hoch der Leuchtturm ist. 🗼", -4.87),
    ("كم يبلغ ارتفاع المنارة؟", "يبلغ ارتفاع المنارة ٤١ مترًا.", 8.32),
    ("灯台の高さは？", "", -4.44),
]


def test_the_multilingual_model_gives_the_logits_of_transformers(multilingual):
    scores = [multilingual.read(question, [passage])[0, 0] for question, passage, _ in LOGITS]
    assert scores == pytest.approx([logit for *_, logit in LOGITS], abs=0.4)
    assert np.isfinite(multilingual.read("为" * 5000, ["因" * 5000])).all()


def test_its_tokens_are_those_of_the_tokenizers_library(multilingual, multilingual_reranker):
    texts = [*PASSAGES, *(passage for _, passage, _ in LOGITS)]
    texts += [
        "Zu\u0308rich\u00a0ｆｕｌｌ\n\t½",
        "م\u064fد\u0651\u0650رس",
        "한국어 ไทย \U00013000\U00013001",
    ]
    theirs = Tokenizer.from_file(str(multilingual_reranker / "tokenizer.json"))
    expected = [theirs.encode(text, add_special_tokens=False).ids for text in texts]
    assert multilingual._family.tokenize(texts, 500) == expected


def test_its_table_of_embeddings_takes_no_memory(multilingual):
    before = psutil.Process().memory_info().rss
    for first in range(100):
        multilingual._embed(np.arange(first * 25, multilingual.vocabulary_size, 2500), 0)
    assert psutil.Process().memory_info().rss - before < 10 << 20


@pytest.mark.parametrize(
    ("question", "passages", "is_needed"),
    [
        ("When did we visit Zürich with José?", [], False),
        ("die hard", [], False),
        ("what is the λ of the café's filter", [], False),
        ("灯塔 height", [], True),
        ("Какой высоты маяк?", [], True),
        ("Wie hoch ist der Leuchtturm?", [], True),
        ("Ngọn hải đăng cao bao nhiêu?", [], True),
        ("Leuchtturm", ["Der Leuchtturm ist 41 Meter hoch und steht auf der Insel."], True),
        ("lighthouse", [*PASSAGES[:2], "这座灯塔高四十一米。"], False),
    ],
)
def test_the_language_chooses_the_model(question, passages, is_needed):
    assert needs_multilingual(question, passages) == is_needed
