"""The ONNX graph of a small BERT that is published only as its weights."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from uncttp.classify.embedding.passages import Vectors

WORDS = "embeddings.word_embeddings.weight"
_LAYERS, _HEADS, _EPSILON = 12, 12, 1e-12  # as in the settings of both such models


def graph_of(weights: Mapping[str, Vectors]) -> bytes:
    """From `words`, the tokens' rows of that table, to their last states. The table is too large to be copied in."""
    graph = _Graph(weights)
    places = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    length = graph.node("Shape", "words", start=1, end=2)
    states = graph.node("Add", "words", graph.node("Slice", places, np.array([0]), length))
    states = graph.normalised("embeddings", states)
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        parts = [graph.dense(f"{layer}.attention.self.{part}", states) for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", *parts, domain="com.microsoft", num_heads=_HEADS)
        states = graph.added(f"{layer}.attention.output", attended, states)
        wide = graph.node("Gelu", graph.dense(f"{layer}.intermediate.dense", states), domain="com.microsoft")
        states = graph.added(f"{layer}.output", wide, states)
    return graph.serialised("words", states, places.shape[1])


class _Graph:
    def __init__(self, weights: Mapping[str, Vectors]) -> None:
        self._weights, self._names = weights, (f"value-{number}" for number in count())
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Returns the name of its output. An array is an input that is fixed."""
        named = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self._nodes.append(helper.make_node(kind, named, [output := next(self._names)], **attributes))
        return output

    def dense(self, name: str, states: str) -> str:
        product = self.node("MatMul", states, self._weights[f"{name}.weight"].T)
        return self.node("Add", product, self._weights[f"{name}.bias"])

    def added(self, part: str, found: str, states: str) -> str:
        return self.normalised(part, self.node("Add", self.dense(f"{part}.dense", found), states))

    def normalised(self, part: str, states: str) -> str:
        scale, shift = (self._weights[f"{part}.LayerNorm.{name}"] for name in ("weight", "bias"))
        return self.node("LayerNormalization", states, scale, shift, epsilon=_EPSILON)

    def serialised(self, first: str, last: str, width: int) -> bytes:
        shape: list[str | int] = ["texts", "tokens", width]
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in (first, last)]
        graph = helper.make_graph(self._nodes, "bert", ends[0], ends[1], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name
