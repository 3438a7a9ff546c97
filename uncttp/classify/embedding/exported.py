"""Running an embedding model that was exported for ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.embedding.built_in import batched, damaged
from uncttp.classify.embedding.passages import Vectors


class ExportedEncoder:
    def __init__(self, network: Path, tokenizer: Path, longest: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else the library reports to its maker, from its import on
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Its own count is that of the machine, whatever share of it this process has.
        options.intra_op_num_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow what follows
        try:
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # neither library has a class of error for a damaged file
            raise damaged(tokenizer) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(longest)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return batched([found.ids for found in self._tokenizer.encode_batch_fast(list(texts))], self._states)

    def _states(self, ids: NDArray[np.int64]) -> Vectors:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self._session.run(None, inputs)[0])
