"""The prefix tree: a set of prompts as the tokens that must be decoded, each shared run once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]


def shared_length(a: Tokens, b: Tokens) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:  # comparing slices is much quicker than a loop over tokens
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


@dataclass(frozen=True)
class Tree:
    """Nodes in depth-first order. Node i serves prompts first[i] to first[i] + count[i] - 1."""

    tokens: NDArray[np.int32]
    positions: NDArray[np.int32]
    first: NDArray[np.int32]
    count: NDArray[np.int32]
    ends: NDArray[np.int64]  # the node of each prompt's last token


def build(prompts: Sequence[Tokens], resident: Sequence[int], *, share: bool = True) -> Tree:
    """Lay out sorted, distinct prompts, whose first `resident[i]` tokens are already in the cache.

    Sorted prompts are the leaves of their tree from left to right. So a prompt adds a node for each
    token past what it shares with the one before, and every node serves a run of neighbours.
    """
    shared = np.zeros(len(prompts), np.int32)
    if share:
        shared[1:] = [shared_length(a, b) for a, b in zip(prompts, prompts[1:], strict=False)]  # noqa: RUF007
    tokens: list[int] = []
    positions, counts = [], []
    for index, prompt in enumerate(prompts):
        start = max(int(shared[index]), resident[index])
        own = np.arange(start, len(prompt), dtype=np.int32)
        reach = np.minimum.accumulate(shared[index + 1 :])  # what each later prompt shares with this one
        tokens += prompt[start:]
        positions.append(own)
        counts.append(1 + np.searchsorted(-reach, -own))
    sizes = [len(own) for own in positions]
    return Tree(
        tokens=np.array(tokens, np.int32),
        positions=np.concatenate(positions),
        first=np.repeat(np.arange(len(prompts), dtype=np.int32), sizes),
        count=np.concatenate(counts).astype(np.int32),
        ends=np.cumsum(sizes) - 1,
    )
