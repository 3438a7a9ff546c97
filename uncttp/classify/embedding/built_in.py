"""The default embedding models on ONNX Runtime. They give the vectors of sentence-transformers, and need no torch."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from uncttp.classify.embedding.bert import Bert, Tokens
from uncttp.classify.embedding.bundle import FILES, TOKENIZER, WEIGHTS, Settings
from uncttp.classify.embedding.models import BUILT_IN, own_folder
from uncttp.classify.embedding.passages import Vectors
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

# Of a pass. More would leave the CPU's caches, and with fewer, a thread would spend its time reading weights.
_MOST_TOKENS, _FEWEST_TOKENS = 512, 24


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
        order = np.argsort([-len(one) for one in tokens], kind="stable")
        found = self._network.vectors(list(_passes([tokens[at] for at in order], self._network.threads)))
        return np.asarray(found / np.linalg.norm(found, axis=1, keepdims=True), np.float32)[np.argsort(order)]


def _passes(longest_first: Sequence[Tokens], threads: int) -> Iterator[Sequence[Tokens]]:
    """As many for each thread, unless that would make them too small."""
    left = sum(map(len, longest_first))
    count = threads * math.ceil(left / threads / _MOST_TOKENS) if left >= threads * _FEWEST_TOKENS else 1
    start = 0
    while start < len(longest_first):
        end, size, longest = start + 1, len(longest_first[start]), len(longest_first[start])
        while end < len(longest_first) and size < left / max(count, 1) and (end - start) * longest < 2 * _MOST_TOKENS:
            end, size = end + 1, size + len(longest_first[end])
        yield longest_first[start:end]
        start, left, count = end, left - size, count - 1
