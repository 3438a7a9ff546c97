"""Ways to run a model's sequences, from the fastest to the one that asks least of its architecture."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding.runtime import Runtime
from uncttp.engine.providers.local.decoding.sharing import Output
from uncttp.engine.providers.local.decoding.tree import Stretch, Tree
from uncttp.engine.providers.local.hf import attention
from uncttp.engine.providers.local.hf.blocks import Cells, lay_out
from uncttp.engine.providers.local.hf.network import Network
from uncttp.engine.providers.local.hf.recurrence import Recurrence, State

_NO_CELLS: Cells = np.empty(0, np.int64)


class TorchRuntime(Runtime):
    attention: ClassVar[str] = "eager"  # as transformers names it
    drawback: ClassVar[str] = ""  # for the user

    def __init__(self, network: Network, cells: int, sequences: int, batch: int, *, is_recurrent: bool) -> None:
        self.network = network
        super().__init__(cells, sequences, batch, is_recurrent=is_recurrent)

    @property
    def bytes_a_cell(self) -> int:
        """Known once something is decoded, as is the next."""
        return 0

    @property
    def bytes_a_state(self) -> int:
        return 0

    def wipe_state(self, sequence: int) -> bool:
        """For the check: set its recurrent states to zero. False if there are none that we hold."""
        return False

    def read_states(self, depths: tuple[int, ...]) -> None:
        if depths != self.network.depths:
            self.stop_early(False)
            self.network.depths = depths

    def stop_early(self, stop: bool) -> None:
        if self.network.stops and not stop:  # the upper layers lack the prefixes that are held
            self.clear()
        self.network.stops = stop


class Shared(TorchRuntime):
    """Sequences share the cells of their common tokens. Unless it is recurrent, a whole tree goes in as one row."""

    attention = attention.NAME

    def __init__(self, network: Network, cells: int, sequences: int, batch: int, *, is_recurrent: bool) -> None:
        self._store = attention.Store(cells)
        self._paths: dict[int, Cells] = {}  # neither these nor the states are ever changed in place
        self._states: dict[int, State] = {}
        self._recurrence = Recurrence(network.config)
        super().__init__(network, cells, sequences, batch, is_recurrent=is_recurrent)

    @property
    def bytes_a_cell(self) -> int:
        return self._store.bytes_a_cell

    @property
    def bytes_a_state(self) -> int:
        return max((sum(part.nbytes for part in state.values()) for state in self._states.values()), default=0)

    def fork(self, source: int, target: int, length: int = -1) -> None:
        self._paths[target] = self._paths.get(source, _NO_CELLS)[: None if length < 0 else length]
        self._states[target] = self._states.get(source, {})

    def release(self, sequence: int) -> None:
        self._paths.pop(sequence, None)
        self._states.pop(sequence, None)

    def wipe_state(self, sequence: int) -> bool:
        state = self._states.get(sequence, {})
        zeros = {name: torch.zeros_like(part) for name, part in state.items() if name[0] == "recurrent"}
        self._states[sequence] = state | zeros
        return bool(zeros)

    def decode(self, nodes: Tree, ids: NDArray[np.int32]) -> Iterator[Output]:
        new_cells = self._allot(nodes, ids)
        for piece in self.pieces(len(nodes.tokens)):
            sequences, path_of = np.unique(ids[nodes.first[piece]], return_inverse=True)
            positions = nodes.positions[piece]
            reach = np.zeros(len(sequences), np.int64)  # cells further on are not written yet
            np.maximum.at(reach, path_of, positions + 1)
            paths = [self._paths[sequence][:length] for sequence, length in zip(sequences, reach, strict=True)]
            ends = nodes.ends[(piece.start <= nodes.ends) & (nodes.ends < piece.stop)] - piece.start
            with self._store.attending(lay_out(paths, path_of, positions), new_cells[piece]):
                outputs = self._pass(sequences.tolist(), nodes.tokens[piece], positions, ends)
            self.decoded += len(positions)
            yield from outputs

    def _allot(self, nodes: Tree, ids: NDArray[np.int32]) -> Cells:
        """Give each node a cell, the lowest that no sequence has, and add it to the paths of its sequences."""
        is_free = np.ones(self.cells, bool)
        for path in self._paths.values():
            is_free[path] = False
        cells = np.flatnonzero(is_free)[: len(nodes.tokens)]
        if len(cells) < len(nodes.tokens):
            raise MemoryError(f"{len(nodes.tokens)} tokens do not fit into {len(cells)} free cells")
        beyond = nodes.first + nodes.count
        for place in range(beyond.max()):
            if len(own := cells[(nodes.first <= place) & (place < beyond)]):
                sequence = int(ids[place])
                self._paths[sequence] = np.concatenate([self._paths.get(sequence, _NO_CELLS), own])
        return cells

    def _pass(
        self, sequences: list[int], tokens: NDArray[np.int32], positions: NDArray[np.int32], ends: NDArray[np.int64]
    ) -> list[Output]:
        """For a recurrent model, the tokens are a rectangle with a row for each of the sequences."""
        rows, network = len(sequences) if self.is_recurrent else 1, self.network
        position_ids = network.tensor(positions.reshape(rows, -1))
        # With no mask, transformers takes each fall in the positions for the start of another text.
        inputs = {"position_ids": position_ids, "attention_mask": torch.ones_like(position_ids)}
        if not self.is_recurrent:
            return network.run(tokens[None], ends, use_cache=False, **inputs)
        cache = self._recurrence.stacked([self._states.get(sequence, {}) for sequence in sequences])
        outputs = network.run(tokens.reshape(rows, -1), ends, use_cache=True, cache=cache, **inputs)
        self._states.update(zip(sequences, self._recurrence.unstacked(cache, rows), strict=True))
        return outputs


class TokenByToken(Shared):
    """For layers, such as Mamba's, that transformers lets go on from a state only for a single token."""

    drawback = "its prompts advance together by one token at a time"

    def _next_pass(self, stretches: list[Stretch]) -> tuple[list[Stretch], int | None]:
        if fresh := [one for one in stretches if not one.start]:
            return super()._next_pass(fresh)
        return sorted(stretches, key=lambda one: one.sequence), 1


@dataclass(frozen=True)
class _Text:
    tokens: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    cache: Any = None


class OneByOne(TorchRuntime):
    """Each sequence goes through the model alone, and goes on from a copy of the cache that the model made for it."""

    drawback = "each prompt goes through it alone"

    def __init__(self, network: Network, cells: int, sequences: int, batch: int, *, is_recurrent: bool) -> None:
        self._texts: dict[int, _Text] = {}
        super().__init__(network, cells, sequences, batch, is_recurrent=True)

    def fork(self, source: int, target: int, length: int = -1) -> None:
        self._texts[target] = self._texts.get(source, _Text())

    def release(self, sequence: int) -> None:
        self._texts.pop(sequence, None)

    def stop_early(self, stop: bool) -> None:
        """A pass that is ended gives no cache back."""

    def decode(self, nodes: Tree, ids: NDArray[np.int32]) -> Iterator[Output]:
        for first in dict.fromkeys(nodes.first.tolist()):
            own, sequence = np.flatnonzero(nodes.first == first), int(ids[first])
            self._texts[sequence], output = self._continued(self._texts.get(sequence, _Text()), nodes.tokens[own])
            if own[-1] in nodes.ends:
                yield output

    def _continued(self, text: _Text, tokens: NDArray[np.int32]) -> tuple[_Text, Output]:
        made: list[Any] = []
        with self.network.module.register_forward_hook(lambda _, __, output: made.append(output.cache)):
            (output,) = self.network.run(
                tokens[None], [len(tokens) - 1], use_cache=True, cache=copy.deepcopy(text.cache)
            )
        self.decoded += len(tokens)
        return _Text(cache=made[0]), output


class Uncached(OneByOne):
    """Each sequence goes through the model alone, and from its start."""

    drawback = "each prompt goes through it alone, and shares no tokens"

    def _continued(self, text: _Text, tokens: NDArray[np.int32]) -> tuple[_Text, Output]:
        whole = np.concatenate([text.tokens, tokens])
        (output,) = self.network.run(whole[None], [len(whole) - 1], use_cache=False)
        self.decoded += len(whole)
        return _Text(whole), output
