"""A small BERT on ONNX Runtime, straight from its makers' file of weights."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from uncttp.classify.embedding.bundle import Settings
from uncttp.classify.embedding.graph import FLOAT, INT32, INT64, Graph
from uncttp.classify.embedding.passages import Vectors
from uncttp.threads import side_by_side

Tokens = Sequence[int]

_OWN_OPERATORS = "com.microsoft"


class _Tensor(Struct):
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


class Bert:
    """The weights are mapped and not read, so the rows of tokens that never occur take no memory."""

    def __init__(self, file: Path, settings: Settings) -> None:
        self._settings = settings
        self._file = file.resolve()  # the hub's cache holds links, which the library does not follow out of a folder
        with self._file.open("rb") as opened:
            length = int.from_bytes(opened.read(4), "little")
            self._tensors = msgspec.json.decode(opened.read(4 + length)[4:], type=dict[str, _Tensor])
        self._start = 8 + length
        self._words = self._table("word")
        self._places = self._table("position") + self._table("token_type")[0]
        self.threads, self._first_stamp = _threads(), self._stamp()
        self._of_all_threads = self._session(self.threads)

    def vectors(self, passes: Sequence[Sequence[Tokens]]) -> Vectors:
        """For the texts of all passes, in order, and of any length.

        Several passes get a thread each. That is faster than sharing each out, as no thread waits for another.
        """
        session = self._of_one_thread if len(passes) > 1 else self._of_all_threads
        return np.vstack([self._words[:0], *side_by_side(partial(self._run, session), passes, self.threads)])

    @cached_property
    def _of_one_thread(self) -> Any:
        """It takes as much memory again, and so waits until it is needed. By then the file may be another, or gone."""
        with suppress(OSError):
            if self.threads > 1 and self._stamp() == self._first_stamp:
                return self._session(1)
        return self._of_all_threads

    def _stamp(self) -> tuple[int, int]:
        return (found := self._file.stat()).st_ino, found.st_mtime_ns

    def _run(self, session: Any, texts: Sequence[Tokens]) -> Vectors:
        """The texts lie end to end, and are padded for attention alone."""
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
        (states,) = session.run(None, inputs)
        return np.asarray(states[starts] if self._settings.by_first_token else np.add.reduceat(states, starts))

    def _session(self, threads: int) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else the library reports to its maker, from its import on
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for each shape of a pass
        options.log_severity_level = 4  # its errors are raised too
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow what follows
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._file.parent))
        return onnxruntime.InferenceSession(self._network(), options, ["CPUExecutionProvider"])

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or cores
