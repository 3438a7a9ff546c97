"""A small BERT on ONNX Runtime, straight from its makers' file of weights."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from uncttp.classify.embedding.bundle import Settings
from uncttp.classify.embedding.graph import FLOAT, INT32, INT64, Graph
from uncttp.classify.embedding.passages import Vectors

_OWN_OPERATORS = "com.microsoft"


class _Tensor(Struct):
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


class Bert:
    """The weights are mapped and not read, so the rows of tokens that never occur take no memory."""

    def __init__(self, file: Path, settings: Settings) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else the library reports to its maker, from its import on
        import onnxruntime

        self._settings = settings
        self._file = file.resolve()  # the hub's cache holds links, which the library does not follow out of a folder
        with self._file.open("rb") as opened:
            length = int.from_bytes(opened.read(4), "little")
            self._tensors = msgspec.json.decode(opened.read(4 + length)[4:], type=dict[str, _Tensor])
        self._start = 8 + length
        self._words = self._table("word")
        self.width = self._words.shape[1]
        self._places = self._table("position") + self._table("token_type")[0]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _threads()
        options.enable_mem_pattern = False  # it would keep a plan for each shape of a pass
        options.log_severity_level = 4  # its errors are raised too
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow what follows
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._file.parent))
        self._session = onnxruntime.InferenceSession(self._network(), options, ["CPUExecutionProvider"])

    def vectors(self, texts: Sequence[Sequence[int]]) -> Vectors:
        """Of any length, for texts as tokens. Those lie end to end, and are padded for attention alone."""
        lengths = np.array(list(map(len, texts)), np.int32)
        starts, columns = np.cumsum(lengths) - lengths, np.arange(lengths.max())
        real = columns < lengths[:, None]
        unpadded = np.flatnonzero(real)
        inputs = {
            "tokens": self._words[list(chain.from_iterable(texts))] + self._places[unpadded % len(columns)],
            "padded": starts[:, None] + columns * real,
            "lengths": lengths,
            "unpadded": unpadded,
        }
        (states,) = self._session.run(None, inputs)
        return np.asarray(states[starts] if self._settings.by_first_token else np.add.reduceat(states, starts))

    def _table(self, kind: str) -> Vectors:
        tensor = self._tensors[f"embeddings.{kind}_embeddings.weight"]
        return np.asarray(np.memmap(self._file, "<f4", "r", self._start + tensor.data_offsets[0], tensor.shape))

    def _network(self) -> bytes:
        graph = Graph({"tokens": FLOAT, "padded": INT64, "lengths": INT32, "unpadded": INT64})

        def stored(part: str) -> list[str]:
            """Its weight and its bias."""
            both = [self._tensors[f"{part}.{name}"] for name in ("weight", "bias")]
            return [graph.stored(self._file.name, self._start + one.data_offsets[0], one.shape) for one in both]

        def dense(part: str, states: str) -> str:
            return graph.node("Gemm", states, *stored(part), transB=1)

        def normalised(part: str, states: str) -> str:
            return graph.node(
                "LayerNormalization", states, *stored(f"{part}.LayerNorm"), epsilon=float(self._settings.epsilon)
            )

        def added(part: str, found: str, states: str) -> str:
            return normalised(part, graph.node("Add", dense(f"{part}.dense", found), states))

        states, heads = normalised("embeddings", "tokens"), self._settings.heads
        for number in range(sum(name.endswith("query.bias") for name in self._tensors)):
            layer = f"encoder.layer.{number}"
            parts = [dense(f"{layer}.attention.self.{part}", states) for part in ("query", "key", "value")]
            parts = [graph.node("Gather", part, "padded") for part in parts]
            attended = graph.node("MultiHeadAttention", *parts, "", "lengths", domain=_OWN_OPERATORS, num_heads=heads)
            attended = graph.node("Gather", graph.node("Flatten", attended, axis=2), "unpadded")
            states = added(f"{layer}.attention.output", attended, states)
            wide = graph.node("Gelu", dense(f"{layer}.intermediate.dense", states), domain=_OWN_OPERATORS)
            states = added(f"{layer}.output", wide, states)
        return graph.serialised(states, {"": 17, _OWN_OPERATORS: 1})


def _threads() -> int:
    """The library's own count is that of the machine, whatever share of it this process has. Ray sets the variable."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else cores
