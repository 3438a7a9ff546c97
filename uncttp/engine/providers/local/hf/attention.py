"""Attention over a tree, in place of a model's own. It keeps the keys and values too, in cells that sequences share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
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


@dataclass
class _Pass:
    store: "Store"
    blocks: Blocks
    new_cells: Cells
    calls: int = 0
    masks: dict[tuple[_Rule, torch.device, int], Tensor] = field(default_factory=dict)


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
    now, device, (sequences, heads, length, _) = _current.get(), query.device, query.shape
    query, key, value = (one.transpose(1, 2).flatten(0, 1) for one in (query, key, value))
    (blocks, size), shared_heads = now.blocks.tokens.shape, key.shape[1]
    group = heads // shared_heads

    stored, now.calls = now.store.layer(now.calls, key, value), now.calls + 1
    new, wanted = (torch.from_numpy(cells.ravel()).to(device) for cells in (now.new_cells, now.blocks.cells))
    key, value = (
        store.index_copy_(0, new, own).index_select(0, wanted).view(blocks, -1, *own.shape[1:]).transpose(1, 2)
        for store, own in zip(stored, (key, value), strict=True)
    )
    if blocks * size > len(query):
        query = query[torch.from_numpy(now.blocks.tokens.ravel()).to(device)]
    # The heads that share their keys become further rows of one head, so that no key is copied for each.
    query = query.reshape(blocks, size, shared_heads, group, -1).transpose(1, 2).flatten(2, 3)
    if (attention_mask, device, group) not in now.masks:
        now.masks[attention_mask, device, group] = _mask(now.blocks, attention_mask, group, query)
    mask = now.masks[attention_mask, device, group]

    if softcap is None and s_aux is None:
        found = scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    else:
        sinks = None if s_aux is None else s_aux.view(shared_heads, group).repeat(1, size)
        found = _weights(query @ key.mT * (scaling or query.shape[-1] ** -0.5), mask, softcap, sinks) @ value
    found = found.reshape(blocks, shared_heads, size, group, -1).transpose(1, 2).reshape(blocks * size, heads, -1)
    return found[: sequences * length].view(sequences, length, heads, -1), None


def _mask(blocks: Blocks, rule: _Rule, group: int, like: Tensor) -> Tensor:
    tokens, keys = (torch.from_numpy(one).to(like.device) for one in (blocks.token_positions, blocks.key_positions))
    first = tokens.new_zeros(())
    allowed = torch.from_numpy(blocks.visible).to(like.device) & rule.allows(
        first, first, tokens[:, :, None], keys[:, None]
    )
    return like.new_zeros(allowed.shape).masked_fill_(~allowed, -torch.inf).repeat_interleave(group, 1)[:, None]


def _weights(scores: Tensor, mask: Tensor, softcap: float | None, sinks: Tensor | None) -> Tensor:
    """A sink is a further key with no value, which takes its share of the attention."""
    capped = (torch.tanh(scores / softcap) * softcap if softcap else scores).float() + mask
    if sinks is not None:
        capped = torch.cat([capped, sinks[None, :, :, None].float().expand(len(scores), -1, -1, 1)], -1)
    return capped.softmax(-1)[..., : scores.shape[-1]].to(scores.dtype)


transformers.AttentionInterface.register(NAME, _attend)
transformers.AttentionMaskInterface.register(NAME, lambda mask_function, **_: _Rule(mask_function))
