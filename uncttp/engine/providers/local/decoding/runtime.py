"""The seam between decoding and a library: a loaded model, with a cache of numbered sequences of tokens."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding import tree
from uncttp.engine.providers.local.decoding.sharing import ANCHORS, ByCopying, ByCutting, Logits, Output
from uncttp.engine.providers.local.decoding.tree import Stretch, Tokens
from uncttp.engine.providers.local.decoding.vocabulary import Vocabulary
from uncttp.engine.providers.local.worker_api import SMALLEST_CONTEXT, Ready

MOST_SEQUENCES = 256  # llama.cpp's own limit
FEWEST_STATES, _MOST_STATES = 25, 105
_DEFAULT_CELLS = 16384
_LARGEST = float(np.finfo(np.float16).max)


class Failed(Exception):
    """A pass left no usable result, and the runtime may give none again. The worker must be started anew."""


class Runtime(ABC):
    """Sequences 0 to `capacity` - 1 belong to the current wave; those above hold prefixes for the next.

    Logits hold until the iterator that gave them moves on. A pass that has no room raises `MemoryError`.
    After `read_states`, every prompt that is prefilled leaves its hidden state in `states`.

    A prefix is rounded with the wave that first had it, and in 16 bits that moves all later logits the same way.
    With an `opening`, every wave starts from that alone, so its logits are the same whatever came before.
    """

    _sharing: ByCopying | ByCutting
    _opened: Tokens | None  # the opening that the cache holds

    def __init__(self, cells: int, sequences: int, batch: int, *, is_recurrent: bool) -> None:
        """It `is_recurrent` if any layer sums up all tokens so far in one state, which cannot be cut back."""
        self.cells = cells  # each holds a token, for any number of sequences
        self.capacity = sequences - ANCHORS - 1  # the last holds the opening
        self.batch = batch  # tokens in one pass over the weights
        self.decoded = 0  # tokens, over its life
        self.states: dict[Tokens, bytes] = {}
        self.opening: Tokens | None = None
        self.is_recurrent = is_recurrent
        self._ids = np.arange(sequences, dtype=np.int32)
        self.clear()

    def prefill(self, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Tokens, Logits]]:
        """Start a wave of distinct prompts. Yield each one's sequence and the logits that follow it, in any order.

        The sequences are numbered from 0, and all higher ones are then free.
        """
        self._go_back()
        for sequence, prompt, output in self._sharing.prefill(self, prompts):
            if output.state:
                self.states[prompt] = output.state
            yield sequence, prompt, output.logits

    def _go_back(self) -> None:
        """To the opening, which is decoded once, by itself. With none, the last wave's prefixes stay."""
        opening, last = self.opening, len(self._ids) - 1
        if opening == () or opening != self._opened:
            self.clear()
        if not opening:
            return
        if not self._opened:
            deque(self._sharing.prefill(self, [opening]), maxlen=0)
            self.fork(0, last)
            self._opened = opening
        for sequence in range(last):
            self.release(sequence)
        self.fork(last, self.capacity)
        self._sharing = ByCopying({opening: self.capacity}) if self.is_recurrent else ByCutting(opening)

    def extend(self, stretches: list[Stretch]) -> Iterator[tuple[Stretch, Output]]:
        """Use them up, and yield each with what follows it. More may be added to the list meanwhile."""
        while stretches:
            some, most = self._next_pass(stretches)
            nodes = tree.side_by_side(some, most)
            for one in some:
                taken = len(one.tokens[:most])
                one.start, one.tokens = one.start + taken, one.tokens[taken:]
            stretches[:] = [one for one in stretches if one.tokens]
            yield from zip((one for one in some if not one.tokens), self.decode(nodes, self._ids), strict=True)

    def _next_pass(self, stretches: list[Stretch]) -> tuple[list[Stretch], int | None]:
        """Some stretches, and the most tokens to take of each. A recurrent model takes equally many of them all."""
        return tree.rectangle(stretches, self.batch) if self.is_recurrent else ([*stretches], None)

    def clear(self) -> None:
        for sequence in range(len(self._ids)):
            self.release(sequence)
        self._opened = None
        self._sharing = ByCopying({}) if self.is_recurrent else ByCutting()

    def pieces(self, tokens: int) -> list[slice]:
        """The passes for so many tokens. They are even, as a short last one would waste a pass over the weights."""
        size = -(-tokens // -(-tokens // self.batch))
        return [slice(start, min(start + size, tokens)) for start in range(0, tokens, size)]

    @abstractmethod
    def decode(self, nodes: tree.Tree, ids: NDArray[np.int32]) -> Iterator[Output]:
        """What follows the tree's ends. A node's sequences are those that its `first` and `count` mark in `ids`."""

    @abstractmethod
    def fork(self, source: int, target: int, length: int = -1) -> None:
        """The target must be free. A recurrent model can only be forked whole."""

    @abstractmethod
    def release(self, sequence: int) -> None: ...

    @abstractmethod
    def read_states(self, depths: tuple[int, ...]) -> None:
        """A depth is a percentage of the model's layers. At 100, the state is the one that the logits come from."""

    @abstractmethod
    def stop_early(self, stop: bool) -> None:
        """Whether passes may end with the deepest state that is read. They then give no logits."""


class Loaded(Struct, frozen=True):
    """What each library makes of a worker's `Setup`."""

    vocabulary: Vocabulary
    runtime: Runtime
    ready: Ready
    trained_context: int
    new_tokens: int  # the most prompt tokens to decode together, past what they share
    new_cells: int  # the same, with the tokens that they may generate


def default_cells(total_memory: int, weight_bytes: int, bytes_a_token: int, *, on_gpu: bool) -> int:
    """By total memory, not free memory, so that waves do not depend on what else is running.

    That a GPU takes a context does not show that it fits. Metal grants any, and CUDA needs more for each pass.
    """
    room = max(total_memory - weight_bytes, 0) // (2 if on_gpu else 4)
    return max(SMALLEST_CONTEXT, min(_DEFAULT_CELLS, room // max(bytes_a_token, 1)))


def states_to_hold(room: int, bytes_a_state: int) -> int:
    """The sequences of a recurrent model, each of which has a whole state."""
    return max(FEWEST_STATES, min(_MOST_STATES, room // max(bytes_a_state, 1)))


def layer_at(depth: int, layers: int) -> int:
    """The index of the layer whose output is the state at a depth below 100."""
    return max(layers * depth // 100 - 1, 0)


def packed(depths: Sequence[NDArray[np.float32]]) -> list[bytes]:
    """For each row, its state as a reply holds it: float16, one depth after another."""
    return [row.tobytes() for row in np.hstack(depths).clip(-_LARGEST, _LARGEST).astype("<f2")]
