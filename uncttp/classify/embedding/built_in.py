"""The default embedding models on ONNX Runtime. They give the vectors of sentence-transformers, and need no torch."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uncttp.classify.embedding.bert import Bert
from uncttp.classify.embedding.bundle import FILES, TOKENIZER, WEIGHTS, Settings
from uncttp.classify.embedding.models import BUILT_IN, own_folder
from uncttp.classify.embedding.passages import Vectors
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

_TOKENS_A_PASS = 512  # more would leave the CPU's caches


def fetched(model: str) -> Path:
    """The folder with its files."""
    if found := own_folder(model):
        return found
    said = "Fetching the embedding model %s (%d MB). This happens once. To do without it, give %s."
    log.warning(said, model, BUILT_IN[model].megabytes, option("embedding_model", "none"))
    weights, _ = (file_of(model, name) for name in FILES)
    return weights.parent


def file_of(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=BUILT_IN[model].commit))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the embedding model {model}: {reason}") from error


class BuiltInEncoder:
    def __init__(self, folder: Path, settings: Settings) -> None:
        from tokenizers import Tokenizer

        try:
            self._network = Bert(folder / WEIGHTS, settings)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # these libraries have no class of error for a damaged file
            raise InputError(f"The embedding model in {folder} is damaged. Delete that folder.") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(settings.longest)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Texts of about one length share a pass. No vector depends on the others."""
        tokens = [found.ids for found in self._tokenizer.encode_batch_fast(list(texts))]
        longest_first = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))
        vectors, start = np.empty((len(tokens), self._network.width), np.float32), 0
        while start < len(tokens):
            some = longest_first[start : start + max(1, _TOKENS_A_PASS // len(tokens[longest_first[start]]))]
            vectors[some] = self._network.vectors([tokens[at] for at in some])
            start += len(some)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
