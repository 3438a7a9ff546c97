"""The default embedding models on ONNX Runtime. They give the vectors of sentence-transformers, and need no torch."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.embedding.models import BUILT_IN, own_files
from uncttp.classify.embedding.passages import Vectors
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

_TOKENS_A_PASS = 1024  # more would leave the CPU's caches
_WIDTH = 384


def fetched(model: str) -> list[Path]:
    """Its weights and its tokenizer."""
    if found := own_files(model):
        return found
    said = "Fetching the embedding model %s (%d MB). This happens once. To do without it, give %s."
    log.warning(said, model, BUILT_IN[model].megabytes, option("embedding_model", "none"))
    return [file_of(model, name) for name in BUILT_IN[model].files]


def file_of(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(BUILT_IN[model].repo, name, revision=BUILT_IN[model].commit))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the embedding model {model}: {reason}") from error


class BuiltInEncoder:
    def __init__(self, model: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else the library reports to its maker, from its import on
        import onnxruntime
        from tokenizers import Tokenizer

        weights, tokenizer = fetched(model)
        options = onnxruntime.SessionOptions()
        # Its own count is that of the machine, whatever share of it this process has.
        options.intra_op_num_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow what follows
        try:
            network, self._words = (weights, None) if weights.suffix == ".onnx" else _built_from(weights)
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # these libraries have no class of error for a damaged file
            raise InputError(f"The embedding model in {tokenizer.parent} is damaged. Delete that folder.") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(BUILT_IN[model].longest)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Only texts with as many tokens share a pass. So none is padded, and no vector depends on the others."""
        tokens = [found.ids for found in self._tokenizer.encode_batch_fast(list(texts))]
        lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(tokens), _WIDTH), np.float32)
        for length in np.unique(lengths).tolist():
            alike, step = np.flatnonzero(lengths == length), _TOKENS_A_PASS // length
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                inputs = self._inputs(np.array([tokens[at] for at in some], np.int64))
                vectors[some] = self._session.run(None, inputs)[0].mean(axis=1)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)

    def _inputs(self, ids: NDArray[np.int64]) -> dict[str, np.ndarray]:
        if self._words is not None:
            return {"words": self._words[ids]}
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def _built_from(file: Path) -> tuple[Path | bytes, Vectors | None]:
    """A network, and the table of tokens that it reads."""
    from safetensors.numpy import load_file

    from uncttp.classify.embedding import bert

    weights = load_file(file)
    return bert.graph_of(weights), weights[bert.WORDS]
