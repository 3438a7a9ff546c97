"""The default embedding model on ONNX Runtime. It gives the vectors of sentence-transformers, and needs no torch."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.embedding_models import DEFAULT, ONNX_COMMIT, ONNX_FILES, ONNX_REPO, onnx_files
from uncttp.errors import InputError

log = logging.getLogger(__name__)

_LONGEST = 256  # tokens of a text that are read, as in the model's own settings
_TOKENS_A_PASS = 1024  # more would leave the CPU's caches
_WIDTH = 384


def fetch() -> list[Path]:
    """The network and the tokenizer."""
    if found := onnx_files():
        return found
    from huggingface_hub import hf_hub_download

    log.info("Fetching the embedding model %s (90 MB). This happens once.", DEFAULT)
    try:
        return [Path(hf_hub_download(ONNX_REPO, name, revision=ONNX_COMMIT)) for name in ONNX_FILES]
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the embedding model {DEFAULT}: {reason}") from error


class DefaultEncoder:
    def __init__(self, network: Path, tokenizer: Path) -> None:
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
            raise InputError(f"The embedding model in {tokenizer.parent} is damaged. Delete that folder.") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_LONGEST)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Only texts with as many tokens share a pass. So none is padded, and no vector depends on the others."""
        tokens = [found.ids for found in self._tokenizer.encode_batch_fast(list(texts))]
        lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(tokens), _WIDTH), np.float32)
        for length in np.unique(lengths).tolist():
            alike, step = np.flatnonzero(lengths == length), _TOKENS_A_PASS // length
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                ids = np.array([tokens[at] for at in some], np.int64)
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                vectors[some] = self._session.run(None, inputs)[0].mean(axis=1)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
