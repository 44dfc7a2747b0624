"""The reranker beside onnxruntime's int8, on the same pairs.

To time AVX2 on a processor that has more, see `hide_avx512.c`.
"""

import argparse
import json
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from measuring import duration, print_header, print_row, timed
from recalld.config.schema import DEFAULT_RERANKER
from recalld.engine.models import folders
from recalld.engine.models.bert import LONGEST_PAIR_TOKENS, CrossEncoder
from scratch import MODELS, benchmark_model

# It has the reranker's shape and vocabulary, and so its cost.
SAME_SHAPE = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
QUESTIONS, PASSAGES = 20, 8


def read_pairs(labelled: Path) -> list[tuple[str, list[str]]]:
    lines = (labelled / "queries.jsonl").read_text(encoding="utf-8").splitlines()[:QUESTIONS]
    files = sorted(labelled.glob("docs/**/*.md"))
    texts = (file.read_text(encoding="utf-8")[:1000] for file in files)
    return [(json.loads(line)["query"], [next(texts) for _ in range(PASSAGES)]) for line in lines]


def run_batch(session: Any, tokenizer: Tokenizer, question: str, passages: list[str]) -> None:
    pairs = tokenizer.encode_batch([(question, passage) for passage in passages])
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    session.run(None, {k: np.array([getattr(p, v) for p in pairs]) for k, v in fields.items()})


def run_singly(session: Any, tokenizer: Tokenizer, question: str, passages: list[str]) -> None:
    for passage in passages:
        run_batch(session, tokenizer, question, [passage])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path, help="a folder with docs/ and queries.jsonl")
    parser.add_argument("--onnx", help="the reranker as an int8 ONNX file")
    args = parser.parse_args()
    benchmark_model()
    folder = folders.download_folder(MODELS, DEFAULT_RERANKER)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST_PAIR_TOKENS, strategy="only_second")
    tokenizer.enable_padding()
    pairs, onnx = read_pairs(args.labelled), args.onnx or hf_hub_download(*SAME_SHAPE)
    columns = "recalld", "onnxruntime, padded batch", "onnxruntime, singly", "Ratio to its best"
    print_header(f"Reading {PASSAGES} passages", *columns)
    for threads in (1, 2):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Or its idle threads would take the cores during our turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(onnx, options)
        theirs = [partial(run, session, tokenizer) for run in (run_batch, run_singly)]
        readers = [CrossEncoder(folder, threads).read, *theirs]
        turns = [[timed(read, *pair) for read in readers] for pair in pairs]
        ours, *others = medians = [statistics.median(each) for each in zip(*turns, strict=True)]
        print_row(f"Threads: {threads}", *map(duration, medians), f"{ours / min(others):.2f}×")


if __name__ == "__main__":
    main()
