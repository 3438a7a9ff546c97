"""One llama.cpp context: a unified cache of sequences, and the batches that fill it."""

import ctypes
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.llama import tree
from uncttp.engine.providers.llama.model import Model, forget_errors, last_errors
from uncttp.engine.providers.llama.sharing import ANCHORS, ByCopying, ByCutting, Logits
from uncttp.engine.providers.llama.states import Tap
from uncttp.engine.providers.llama.tree import Stretch, Tokens
from uncttp.errors import InputError

_MAX_SEQUENCES = 256  # llama.cpp's own limit
_FEWEST_STATES, _MOST_STATES = 24, 104
_MIN_CELLS = 256


class Failed(Exception):
    """A pass left no usable result, and the context may give none again. The worker must be started anew."""


class Context:
    """Sequences 0 to `capacity` - 1 belong to the current wave; those above hold prefixes for the next.

    Logits are views into llama.cpp's buffer, and hold until the iterator that gave them moves on.
    With a `tap`, every prompt that is prefilled leaves its hidden state in `states`.
    """

    def __init__(self, model: Model, cells: int, threads: int, batch: int, tap: Tap | None = None) -> None:
        """If the device has no room for so many `cells`, it takes fewer."""
        self._model = model
        self.tap = tap
        self.states: dict[Tokens, bytes] = {}
        self._state = b""  # that goes with the logits last yielded
        sequences = _states_to_hold(model, threads) if model.is_recurrent else _MAX_SEQUENCES
        self.capacity = sequences - ANCHORS
        while not (handle := _open(model, cells, sequences, threads, batch, tap)):
            cells //= 2
            if cells < _MIN_CELLS:
                raise InputError(f"The model leaves no memory for a context: {last_errors()}.{model.if_too_large}")
        self._handle = handle
        weakref.finalize(self, llama.llama_free, handle)
        self.cells: int = llama.llama_n_ctx(handle)
        self.decoded = 0  # tokens, over this context's life
        self._batch: int = llama.llama_n_batch(handle)
        self._memory = llama.llama_get_memory(handle)
        self._ids = np.arange(sequences, dtype=np.int32)
        self.clear()

    def prefill(self, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Tokens, Logits]]:
        """Start a wave of distinct prompts. Yield each one's sequence and the logits that follow it, in any order.

        The sequences are numbered from 0, and all higher ones are then free.
        """
        for sequence, prompt, logits in self._sharing.prefill(self, prompts):
            if self.tap:
                self.states[prompt] = self._state
            yield sequence, prompt, logits

    def extend(self, stretches: list[Stretch]) -> Iterator[tuple[Stretch, Logits]]:
        """Use them up, and yield each with the logits that follow it. More may be added to the list meanwhile."""
        while stretches:
            # A recurrent model takes equally many tokens of each sequence in a pass.
            some, most = tree.rectangle(stretches, self._batch) if self._model.is_recurrent else ([*stretches], None)
            nodes = tree.side_by_side(some, most)
            for one in some:
                taken = len(one.tokens[:most])
                one.start, one.tokens = one.start + taken, one.tokens[taken:]
            stretches[:] = [one for one in stretches if one.tokens]
            yield from zip((one for one in some if not one.tokens), self.decode(nodes, self._ids), strict=True)

    def stop_early(self, stop: bool) -> None:
        """Whether passes end with the tap's deepest layer. They then give no logits."""
        # llama.cpp skips only what is left for the current device, and another would go on with undefined values.
        if self.tap and self._model.on_one_device:
            if self.tap.stops and not stop:  # the upper layers lack the prefixes that are held
                self.clear()
            self.tap.stops = stop

    def fork(self, source: int, target: int, length: int = -1) -> None:
        """The target must be free. A recurrent model can only be forked whole."""
        llama.llama_memory_seq_cp(self._memory, source, target, -1, length)

    def release(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)
        self._sharing = ByCopying() if self._model.is_recurrent else ByCutting()

    def decode(self, nodes: tree.Tree, ids: NDArray[np.int32]) -> Iterator[Logits]:
        """The logits at the tree's ends. A node's sequences are those that its `first` and `count` mark in `ids`."""
        wanted = np.zeros(len(nodes.tokens), np.int8)
        wanted[nodes.ends] = 1
        lists = (ids.ctypes.data + ids.itemsize * nodes.first.astype(np.int64)).astype(np.uintp)
        int32s = ctypes.POINTER(ctypes.c_int32)
        pieces = -(-len(wanted) // self._batch)
        size = -(-len(wanted) // pieces)  # even pieces: a short last one would waste a pass over the weights
        for start in range(0, len(wanted), size):
            reads = wanted[start : start + size]
            batch = llama.llama_batch(
                n_tokens=len(reads),
                token=nodes.tokens[start:].ctypes.data_as(int32s),
                pos=nodes.positions[start:].ctypes.data_as(int32s),
                n_seq_id=nodes.count[start:].ctypes.data_as(int32s),
                seq_id=lists[start:].ctypes.data_as(ctypes.POINTER(int32s)),
                logits=reads.ctypes.data_as(ctypes.POINTER(ctypes.c_int8)),
            )
            self._pass(batch)
            states = deque(self.tap.take(reads) if self.tap else ())
            if rows := int(reads.sum()):
                for logits in self._logits(rows):
                    self._state = states.popleft() if states else b""
                    yield logits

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
        computed = not (self.tap and self.tap.stops)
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
    return llama.llama_init_from_model(model.handle, parameters)


def _states_to_hold(model: Model, threads: int) -> int:
    """Each sequence has a whole recurrent state. Together they may take a quarter as much as the weights, or 1 GiB."""
    if not (handle := _open(model, _MIN_CELLS, 1, threads, _MIN_CELLS)):
        return _FEWEST_STATES
    llama.llama_decode(handle, llama.llama_batch_get_one(token := (llama.llama_token * 1)(0), len(token)))
    size: int = llama.llama_state_seq_get_size(handle, 0)
    llama.llama_free(handle)
    return max(_FEWEST_STATES, min(_MOST_STATES, max(model.weight_bytes // 4, 2**30) // max(size, 1)))
