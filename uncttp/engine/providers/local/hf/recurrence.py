"""The states of recurrent and convolutional layers: kept for each sequence, and stacked for a pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from uncttp.engine.providers.local.hf.library import transformers

State = dict[tuple[str, int, int], Tensor]  # by kind, layer and index in the layer; empty before the first token

_KINDS = ("conv", "recurrent")


class Recurrence:
    def __init__(self, config: Any) -> None:
        self._config = config

    def _empty(self) -> Any:
        cache = transformers.DynamicCache(config=self._config)
        cache.update = lambda key, value, *_, **__: (key, value)  # our attention keeps those
        return cache

    def slots(self, cache: Any = None) -> list[tuple[int, int]]:
        """The layers that have such states, each with the index of every one of them."""
        layers = (self._empty() if cache is None else cache).layers
        return [
            (at, index) for at, layer in enumerate(layers) for index in range(getattr(layer, "number_of_states", 0))
        ]

    @torch.inference_mode()
    def stacked(self, states: Sequence[State]) -> Any:
        """A cache for transformers. Zeros stand for a sequence that has not begun."""
        cache = self._empty()
        parts = {name: part for state in states for name, part in state.items()}
        for (kind, layer, index), like in parts.items():
            rows = [state.get((kind, layer, index)) for state in states]
            stack = torch.stack([torch.zeros_like(like) if row is None else row for row in rows])
            getattr(cache, f"update_{kind}_state")(stack, layer, index)
        return cache

    @torch.inference_mode()
    def unstacked(self, cache: Any, rows: int) -> list[State]:
        """Copies, since one row that is kept would else hold on to them all."""
        slots = self.slots(cache)
        stacks = {(kind, *slot): getattr(cache, f"get_{kind}_state")(*slot) for slot in slots for kind in _KINDS}
        return [
            {name: stack[row].clone() for name, stack in stacks.items() if stack is not None} for row in range(rows)
        ]
