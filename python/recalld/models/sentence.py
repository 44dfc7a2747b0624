"""A small transformer, run by onnxruntime, that gives a text one vector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from recalld.models.folders import onnx_file

LONGEST_INPUT_TOKENS = 256


class SentenceModel:
    def __init__(self, folder: Path, threads: int) -> None:
        network = onnx_file(folder)
        if network is None:
            raise ValueError(f"{folder} has no ONNX file with a tokenizer.json")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = {declared.name for declared in self._session.get_inputs()}
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(LONGEST_INPUT_TOKENS)

    def pool(self, token_ids: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """The mean output for each row. The rows have one length, so nothing is padded."""
        ids = np.asarray(token_ids, dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        return np.asarray(outputs[0].mean(axis=1), dtype=np.float32)

    def encode(self, text: str) -> NDArray[np.float32]:
        """One text at a time: a quantised network's output depends on what shares its batch."""
        vector: NDArray[np.float32] = self.pool([self.tokenizer.encode(text).ids])[0]
        return vector / np.float32(np.linalg.norm(vector))
