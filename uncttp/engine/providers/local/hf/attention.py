"""Attention over a tree, in place of a model's own. It keeps the keys and values too, in cells that sequences share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from uncttp.engine.providers.local.hf.blocks import Blocks, Cells
from uncttp.engine.providers.local.hf.library import transformers

NAME = "uncttp_tree"


@dataclass(frozen=True, eq=False)
class _Rule:
    """Stands in for a layer's mask: the model's own test of whether one position may attend to another."""

    allows: Callable[..., Tensor]

    def __getitem__(self, parts: tuple[slice, ...]) -> "_Rule":
        """Gemma 4 takes a slice of its masks, which leaves them whole."""
        if not all(isinstance(part, slice) and not part.start and part.stop is None for part in parts):
            raise NotImplementedError("it takes a part of its attention's mask")
        return self


class _Pass:
    """What every layer of a pass needs is made once for each device."""

    def __init__(self, store: "Store", blocks: Blocks, new_cells: Cells) -> None:
        self.store, self.blocks, self._new_cells = store, blocks, new_cells
        self.calls = 0
        self._indexes: dict[torch.device, list[Tensor]] = {}
        self._masks: dict[tuple[_Rule, int, torch.device], Tensor] = {}

    def indexes(self, device: torch.device) -> list[Tensor]:
        """The cells of the new tokens, and the cells and the tokens of the blocks."""
        if device not in self._indexes:
            arrays = self._new_cells, self.blocks.cells, self.blocks.tokens
            self._indexes[device] = [torch.from_numpy(one.ravel()).to(device) for one in arrays]
        return self._indexes[device]

    def mask(self, rule: _Rule, group: int, like: Tensor) -> Tensor:
        """To be added to the scores, with a row for each head of a `group`."""
        if (name := (rule, group, like.device)) not in self._masks:
            arrays = self.blocks.visible, self.blocks.token_positions, self.blocks.key_positions
            visible, tokens, keys = (torch.from_numpy(one).to(like.device) for one in arrays)
            first = tokens.new_zeros(())
            allowed = visible & rule.allows(first, first, tokens[:, :, None], keys[:, None])
            added = like.new_zeros(allowed.shape).masked_fill_(~allowed, -torch.inf)
            self._masks[name] = added.repeat_interleave(group, 1)[:, None]
        return self._masks[name]


_current = ContextVar[_Pass]("pass")


class Store:
    """Keys and values by cell, for each layer in the order of their calls. A CPU's cells take no memory until used."""

    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._layers: list[tuple[Tensor, Tensor]] = []

    @property
    def bytes_a_cell(self) -> int:
        return sum(part[0].nbytes for layer in self._layers for part in layer)

    @contextmanager
    def attending(self, blocks: Blocks, new_cells: Cells) -> Iterator[None]:
        token = _current.set(_Pass(self, blocks, new_cells))
        try:
            yield
        finally:
            _current.reset(token)

    def layer(self, index: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if index == len(self._layers):
            self._layers.append(
                (key.new_empty(self._cells, *key.shape[1:]), value.new_empty(self._cells, *value.shape[1:]))
            )
        return self._layers[index]


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: _Rule,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Each tensor is by sequence, head, token and feature. `s_aux` has a sink for each head."""
    if unknown := [name for name, one in others.items() if isinstance(one, Tensor) and name != "position_ids"]:
        raise NotImplementedError(f"its attention takes {unknown[0]}")
    now, (sequences, heads, length, _) = _current.get(), query.shape
    query, key, value = (one.transpose(1, 2).flatten(0, 1) for one in (query, key, value))
    (blocks, size), shared_heads = now.blocks.tokens.shape, key.shape[1]
    group = heads // shared_heads

    stored, now.calls = now.store.layer(now.calls, key, value), now.calls + 1
    new, wanted, tokens = now.indexes(query.device)
    key, value = (
        store.index_copy_(0, new, own).index_select(0, wanted).view(blocks, -1, *own.shape[1:]).transpose(1, 2)
        for store, own in zip(stored, (key, value), strict=True)
    )
    if blocks * size > len(query):
        query = query[tokens]
    # The heads that share their keys become further rows of one head, so that no key is copied for each.
    query = query.reshape(blocks, size, shared_heads, group, -1).transpose(1, 2).flatten(2, 3)
    mask = now.mask(attention_mask, group, query)

    if softcap is None and s_aux is None:
        found = scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    else:
        sinks = None if s_aux is None else s_aux.view(shared_heads, group).repeat(1, size)
        found = _weights(query @ key.mT * (scaling or query.shape[-1] ** -0.5), mask, softcap, sinks) @ value
    found = found.reshape(blocks, shared_heads, size, group, -1).transpose(1, 2).reshape(blocks * size, heads, -1)
    return found[: sequences * length].view(sequences, length, heads, -1), None


def _weights(scores: Tensor, mask: Tensor, softcap: float | None, sinks: Tensor | None) -> Tensor:
    """A sink is a further key with no value, which takes its share of the attention."""
    capped = (torch.tanh(scores / softcap) * softcap if softcap else scores).float() + mask
    if sinks is not None:
        capped = torch.cat([capped, sinks[None, :, :, None].float().expand(len(scores), -1, -1, 1)], -1)
    return capped.softmax(-1)[..., : scores.shape[-1]].to(scores.dtype)


transformers.AttentionInterface.register(NAME, _attend)
transformers.AttentionMaskInterface.register(NAME, lambda mask_function, **_: _Rule(mask_function))
