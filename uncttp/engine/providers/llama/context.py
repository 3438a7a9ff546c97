"""One llama.cpp context: a unified KV cache, filled a prefix tree at a time."""

import ctypes
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.llama import tree
from uncttp.engine.providers.llama.model import Model, last_errors
from uncttp.engine.providers.llama.states import Tap
from uncttp.engine.providers.llama.tree import Tokens
from uncttp.errors import InputError

Logits = NDArray[np.float32]

_ANCHORS = 8  # recent prompts kept between waves, for their instructions and examples
_MAX_SEQUENCES = 256  # llama.cpp's own limit
_UNSHARED_SEQUENCES = 16  # each may need a whole recurrent state
_MIN_CELLS = 256


class Context:
    """Sequences 0 to `capacity` - 1 belong to the current wave; those above hold the anchors.

    Logits are views into llama.cpp's buffer, and hold until the iterator that gave them moves on.
    With a `tap`, every prompt that is prefilled leaves its hidden state in `states`.
    """

    def __init__(self, model: Model, cells: int, threads: int, batch: int, tap: Tap | None = None) -> None:
        self._model = model
        self.tap = tap
        self.states: dict[Tokens, bytes] = {}
        self._tapped: deque[bytes] = deque()  # of the logits that are yet to be yielded
        sequences = _MAX_SEQUENCES if model.shares_prefixes else _UNSHARED_SEQUENCES
        self.capacity = sequences - _ANCHORS * model.shares_prefixes
        parameters = llama.llama_context_default_params()
        parameters.n_seq_max = sequences
        parameters.n_batch = parameters.n_ubatch = batch
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.kv_unified = parameters.swa_full = parameters.no_perf = True
        if tap:
            parameters.cb_eval = tap.callback
        while True:  # ask for less until it fits the device
            parameters.n_ctx = cells
            self._handle = llama.llama_init_from_model(model.handle, parameters)
            if self._handle:
                break
            cells //= 2
            if cells < _MIN_CELLS:
                raise InputError(f"The model leaves no memory for a context: {last_errors()}")
        weakref.finalize(self, llama.llama_free, self._handle)
        self.cells: int = llama.llama_n_ctx(self._handle)
        self.decoded = 0  # tokens, over this context's life
        self._batch: int = llama.llama_n_batch(self._handle)
        self._memory = llama.llama_get_memory(self._handle)
        self._ids = np.arange(sequences, dtype=np.int32)
        self._anchors: list[Tokens] = []

    def prefill(self, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Tokens, Logits]]:
        """Start a wave of distinct prompts. Yield each one's sequence and the logits that follow it."""
        ordered = sorted(prompts)
        share = self._model.shares_prefixes
        nodes = tree.build(ordered, self._adopt_anchors(ordered), share=share)
        for sequence, logits in enumerate(self._decode(nodes)):
            if self.tap:
                self.states[ordered[sequence]] = self._tapped.popleft()
            yield sequence, ordered[sequence], logits
        if share:
            self._anchors = list(prompts[-_ANCHORS:])
            for slot, anchor in enumerate(self._anchors, self.capacity):
                self.fork(ordered.index(anchor), slot)

    def step(self, sequences: Sequence[int], tokens: Sequence[int], positions: Sequence[int]) -> Iterator[Logits]:
        """Add a token to each sequence."""
        nodes = np.array([tokens, positions, sequences, [1] * len(tokens)], np.int32)
        return self._decode(tree.Tree(nodes[0], nodes[1], nodes[2], nodes[3], ends=np.arange(len(tokens))))

    def fork(self, source: int, target: int, length: int = -1) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, -1, length)

    def release(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)
        self._anchors = []

    def _adopt_anchors(self, prompts: Sequence[Tokens]) -> list[int]:
        """Give each prompt the longest prefix that an anchor holds, and drop all else from the cache."""
        if not self._anchors:
            self.clear()
            return [0] * len(prompts)
        for sequence in range(self.capacity):
            self.release(sequence)
        shared = np.array([[tree.shared_length(p, anchor) for anchor in self._anchors] for p in prompts])
        # A last token must be decoded to give logits, and all who share a new token must reach it together.
        lengths = np.array([[len(prompt)] for prompt in prompts])
        shared = np.minimum(shared, np.where(shared == lengths, lengths - 1, self.cells).min(axis=0))
        for sequence, row in enumerate(shared):
            self.fork(self.capacity + int(row.argmax()), sequence, int(row.max()))
        for slot in range(len(self._anchors)):
            self.release(self.capacity + slot)
        self._anchors = []
        return [int(length) for length in shared.max(axis=1)]

    def _decode(self, nodes: tree.Tree) -> Iterator[Logits]:
        wanted = np.zeros(len(nodes.tokens), np.int8)
        wanted[nodes.ends] = 1
        # A node's sequences are consecutive numbers, so its list of them is a pointer into one array.
        lists = (self._ids.ctypes.data + self._ids.itemsize * nodes.first.astype(np.int64)).astype(np.uintp)
        int32s = ctypes.POINTER(ctypes.c_int32)
        pieces = -(-len(wanted) // self._batch)
        size = -(-len(wanted) // pieces)  # even pieces: a short last one would waste a pass over the weights
        cuts = {*range(0, len(wanted), size), len(wanted)}
        if self.tap and not self._model.shares_prefixes:  # llama.cpp would reorder the rows of several sequences
            cuts.update((nodes.ends + 1).tolist())
        for start, stop in pairwise(sorted(cuts)):
            reads = wanted[start:stop]
            batch = llama.llama_batch(
                n_tokens=len(reads),
                token=nodes.tokens[start:].ctypes.data_as(int32s),
                pos=nodes.positions[start:].ctypes.data_as(int32s),
                n_seq_id=nodes.count[start:].ctypes.data_as(int32s),
                seq_id=lists[start:].ctypes.data_as(ctypes.POINTER(int32s)),
                logits=reads.ctypes.data_as(ctypes.POINTER(ctypes.c_int8)),
            )
            if status := llama.llama_decode(self._handle, batch):
                raise MemoryError(f"llama_decode returned {status}: {last_errors()}")
            self.decoded += len(reads)
            if self.tap:
                self._tapped = deque(self.tap.take(reads))
            if rows := int(reads.sum()):
                shape = (rows, self._model.vocabulary_size)
                yield from np.ctypeslib.as_array(llama.llama_get_logits(self._handle), shape)
