"""What the default models share. None needs torch, and all give the vectors of sentence-transformers."""

import logging
from collections.abc import Callable, Sequence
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


def damaged(tokenizer: Path) -> InputError:
    return InputError(f"The embedding model in {tokenizer.parent} is damaged. Delete that folder.")


def batched(tokens: Sequence[list[int]], states_of: Callable[[NDArray[np.int64]], Vectors]) -> Vectors:
    """Only texts with as many tokens share a pass. So none is padded, and no vector depends on the others."""
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(tokens), _WIDTH), np.float32)
    for length in np.unique(lengths).tolist():
        alike, step = np.flatnonzero(lengths == length), _TOKENS_A_PASS // length
        for start in range(0, len(alike), step):
            some = alike[start : start + step]
            vectors[some] = states_of(np.array([tokens[at] for at in some], np.int64)).mean(axis=1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
