"""One llama.cpp context: a unified cache of sequences, and the batches that fill it."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import repeat
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding import tree
from uncttp.engine.providers.local.decoding.runtime import (
    FEWEST_STATES,
    MOST_SEQUENCES,
    Failed,
    Runtime,
    states_to_hold,
)
from uncttp.engine.providers.local.decoding.sharing import Output
from uncttp.engine.providers.local.llama import ggml
from uncttp.engine.providers.local.llama.model import Model, forget_errors, last_errors
from uncttp.engine.providers.local.llama.states import Tap
from uncttp.errors import InputError

_MIN_CELLS = 256


class Context(Runtime):
    """Its logits are views into llama.cpp's buffer."""

    def __init__(self, model: Model, cells: int, threads: int, batch: int) -> None:
        """If the device has no room for so many `cells`, it takes fewer."""
        self._model, self._threads = model, threads
        self._tap: Tap | None = None
        self._sequences = _states_to_hold(model, threads) if model.is_recurrent else MOST_SEQUENCES
        self._connect(cells, batch)
        super().__init__(self.cells, self._sequences, self.batch, is_recurrent=model.is_recurrent)

    def _connect(self, cells: int, batch: int) -> None:
        model = self._model
        while not (handle := _open(model, cells, self._sequences, self._threads, batch, self._tap)):
            cells //= 2
            if cells < _MIN_CELLS:
                raise InputError(f"The model leaves no memory for a context: {last_errors()}.{model.if_too_large}")
        self._handle, self._memory = handle, llama.llama_get_memory(handle)
        self._disconnect = weakref.finalize(self, llama.llama_free, handle)
        self.cells, self.batch = llama.llama_n_ctx(handle), llama.llama_n_batch(handle)

    def read_states(self, depths: tuple[int, ...]) -> None:
        if not self._tap or self._tap.depths != depths:
            self._disconnect()  # the device may not hold two
            self._tap = Tap(self._model, depths)
            self._connect(self.cells, self.batch)
            self.clear()

    def stop_early(self, stop: bool) -> None:
        if self._tap and self._tap.can_stop:
            if self._tap.stops and not stop:  # the upper layers lack the prefixes that are held
                self.clear()
            self._tap.stops = stop

    def fork(self, source: int, target: int, length: int = -1) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, -1, length)

    def release(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)
        super().clear()

    def decode(self, nodes: tree.Tree, ids: NDArray[np.int32]) -> Iterator[Output]:
        wanted = np.zeros(len(nodes.tokens), np.int8)
        wanted[nodes.ends] = 1
        lists = (ids.ctypes.data + ids.itemsize * nodes.first.astype(np.int64)).astype(np.uintp)
        int32s = ctypes.POINTER(ctypes.c_int32)
        for piece in self.pieces(len(wanted)):
            start, reads = piece.start, wanted[piece]
            batch = llama.llama_batch(
                n_tokens=len(reads),
                token=nodes.tokens[start:].ctypes.data_as(int32s),
                pos=nodes.positions[start:].ctypes.data_as(int32s),
                n_seq_id=nodes.count[start:].ctypes.data_as(int32s),
                seq_id=lists[start:].ctypes.data_as(ctypes.POINTER(int32s)),
                logits=reads.ctypes.data_as(ctypes.POINTER(ctypes.c_int8)),
            )
            self._pass(batch)
            states = self._tap.take(reads) if self._tap else repeat(b"")
            if rows := int(reads.sum()):
                yield from map(Output, self._logits(rows), states)

    def _pass(self, batch: Any) -> None:
        forget_errors()
        if status := llama.llama_decode(self._handle, batch):
            raise MemoryError(f"llama_decode returned {status}: {last_errors()}")
        # A GPU works on after that call. If Metal then runs out of memory, it only logs an error.
        llama.llama_synchronize(self._handle)
        if errors := last_errors():
            raise Failed(errors)
        self.decoded += batch.n_tokens

    def _logits(self, rows: int) -> NDArray[np.float32]:
        logits = np.ctypeslib.as_array(llama.llama_get_logits(self._handle), (rows, self._model.vocabulary_size))
        computed = not (self._tap and self._tap.stops)
        if computed and np.isnan(logits[:, 0]).any():  # a NaN in any layer reaches every logit of its row
            raise Failed("the model's logits are not numbers")
        return logits


def _open(model: Model, cells: int, sequences: int, threads: int, batch: int, tap: Tap | None = None) -> Any:
    parameters = llama.llama_context_default_params()
    parameters.n_ctx = cells
    # A sequence gives one row of logits at most. A row for every token would take gigabytes with a large vocabulary.
    parameters.n_seq_max = parameters.n_outputs_max = sequences
    parameters.n_batch = parameters.n_ubatch = batch
    parameters.n_threads = parameters.n_threads_batch = threads
    parameters.kv_unified = parameters.swa_full = parameters.no_perf = True
    if tap:
        parameters.cb_eval = tap.callback
    # BLAS is a device of its own, and stopping early, which takes a single one, gains more.
    with (
        nullcontext() if model.on_gpu or (model.gains_from_blas and not (tap and tap.can_stop)) else ggml.without_blas()
    ):
        return llama.llama_init_from_model(model.handle, parameters)


def _states_to_hold(model: Model, threads: int) -> int:
    """Each sequence has a whole recurrent state. Together they may take a quarter as much as the weights, or 1 GiB."""
    if not (handle := _open(model, _MIN_CELLS, 1, threads, _MIN_CELLS)):
        return FEWEST_STATES
    llama.llama_decode(handle, llama.llama_batch_get_one(token := (llama.llama_token * 1)(0), len(token)))
    size: int = llama.llama_state_seq_get_size(handle, 0)
    llama.llama_free(handle)
    return states_to_hold(max(model.weight_bytes // 4, 2**30), size)
