"""The prefix tree: a set of prompts as the tokens that must be decoded, each shared run once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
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
    """Nodes in depth-first order. Node i serves sequences first[i] to first[i] + count[i] - 1."""

    tokens: NDArray[np.int32]
    positions: NDArray[np.int32]
    first: NDArray[np.int32]
    count: NDArray[np.int32]
    ends: NDArray[np.int64]  # the nodes that give logits


@dataclass(eq=False)
class Stretch:
    """Tokens that are yet to be added to one sequence, from the position `start` on."""

    sequence: int
    start: int
    tokens: Tokens


def side_by_side(stretches: Sequence[Stretch], most: int | None = None) -> Tree:
    """Lay out the first `most` tokens of each. Only a stretch that is finished by them has an end."""
    sizes = np.array([len(one.tokens[:most]) for one in stretches])
    return Tree(
        tokens=np.array([token for one in stretches for token in one.tokens[:most]], np.int32),
        positions=np.array([one.start + at for one in stretches for at in range(len(one.tokens[:most]))], np.int32),
        first=np.repeat(np.array([one.sequence for one in stretches], np.int32), sizes),
        count=np.ones(sizes.sum(), np.int32),
        ends=(np.cumsum(sizes) - 1)[sizes == [len(one.tokens) for one in stretches]],
    )


def rectangle(stretches: Sequence[Stretch], room: int) -> tuple[list[Stretch], int]:
    """Some stretches, and a number of tokens that each of them has, such that they fill the most of the `room`."""
    longest = sorted(stretches, key=lambda one: -len(one.tokens))[:room]
    widths = [min(len(one.tokens), room // count) for count, one in enumerate(longest, 1)]
    count = max(range(1, len(longest) + 1), key=lambda count: count * widths[count - 1])
    return sorted(longest[:count], key=lambda one: one.sequence), widths[count - 1]


def build(prompts: Sequence[Tokens], resident: Sequence[int]) -> Tree:
    """Lay out sorted, distinct prompts, whose first `resident[i]` tokens are already in the cache.

    Sorted prompts are the leaves of their tree from left to right. So a prompt adds a node for each
    token past what it shares with the one before, and every node serves a run of neighbours.
    """
    shared = np.zeros(len(prompts), np.int32)
    shared[1:] = [shared_length(a, b) for a, b in pairwise(prompts)]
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
