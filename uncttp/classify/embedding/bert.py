"""Running a small BERT from its own weights, with NumPy and without torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.embedding.built_in import batched, damaged
from uncttp.classify.embedding.passages import Vectors

_LAYERS, _HEADS, _EPSILON = 12, 12, 1e-12  # as in the settings of both models that it runs


class BertEncoder:
    def __init__(self, weights: Path, tokenizer: Path, longest: int) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        try:
            self._weights, self._tokenizer = load_file(weights), Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # the tokenizer has no class of error for a damaged file
            raise damaged(tokenizer) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(longest)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return batched([found.ids for found in self._tokenizer.encode_batch_fast(list(texts))], self._states)

    def _states(self, ids: NDArray[np.int64]) -> Vectors:
        from scipy import special

        (texts, length), table = ids.shape, "embeddings.{}_embeddings.weight".format
        found = self._weights[table("word")][ids] + self._weights[table("position")][:length]
        found = (found + self._weights[table("token_type")][0]).reshape(texts * length, -1)
        states = self._normalised("embeddings", found)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._dense(f"{layer}.attention.output.dense", self._attention(layer, states, texts))
            states = self._normalised(f"{layer}.attention.output", states + attended)
            wide = self._dense(f"{layer}.intermediate.dense", states)
            wide *= special.ndtr(wide)  # GELU
            states = self._normalised(f"{layer}.output", states + self._dense(f"{layer}.output.dense", wide))
        return states.reshape(texts, length, -1)

    def _attention(self, layer: str, states: Vectors, texts: int) -> Vectors:
        by_head = texts, -1, _HEADS, states.shape[1] // _HEADS
        queries, keys, values = (
            self._dense(f"{layer}.attention.self.{part}", states).reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(2, 3) * by_head[-1] ** -0.5
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray((odds @ values / odds.sum(axis=-1, keepdims=True)).swapaxes(1, 2).reshape(states.shape))

    def _dense(self, name: str, states: Vectors) -> Vectors:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalised(self, part: str, states: Vectors) -> Vectors:
        centred = states - states.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + _EPSILON)
        return np.asarray(centred * self._weights[f"{part}.LayerNorm.weight"] + self._weights[f"{part}.LayerNorm.bias"])
