"""Which cells of the cache each token of a pass attends to, laid out for one batched product.

The tokens are cut into blocks of neighbours. Neighbours in a tree have nearly the same ancestors, so a block needs
few keys beyond those of its first token, and the work does not grow with the size of the wave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.int64]  # of a sequence, one for each position

_GATHERING = 16  # fetching a key for a block costs about as much as attending to it from so many tokens


@dataclass(frozen=True)
class Blocks:
    """The last block is filled up with copies of the last token, and a block's keys with some that it cannot see."""

    tokens: NDArray[np.int64]  # by block and token: its place in the pass
    cells: NDArray[np.int64]  # by block and key
    token_positions: NDArray[np.int64]
    key_positions: NDArray[np.int64]
    visible: NDArray[np.bool_]  # by block, token and key: whether the key is the token or one of its ancestors


def lay_out(paths: Sequence[Cells], path_of: NDArray[np.int64], positions: NDArray[np.int32]) -> Blocks:
    """Token i lies at `positions[i]` of `paths[path_of[i]]`. A cell has the same position in every path."""
    lengths = [len(path) for path in paths]
    cells, column = np.unique(np.concatenate(paths), return_inverse=True)
    key_positions = np.empty(len(cells), np.int64)
    key_positions[column] = np.concatenate([np.arange(length) for length in lengths])
    on_path = np.zeros((len(paths), len(cells)), bool)
    on_path[np.repeat(np.arange(len(paths)), lengths), column] = True
    visible = on_path[path_of] & (key_positions <= positions[:, None])

    size, needed = _cheapest(visible)
    tokens = np.minimum(np.arange(len(needed) * size), len(positions) - 1).reshape(-1, size)
    keys = np.argsort(~needed, axis=1, kind="stable")[:, : needed.sum(axis=1).max()]
    seen = np.stack([visible[some][:, its_keys] for some, its_keys in zip(tokens, keys, strict=True)])
    return Blocks(tokens, cells[keys], positions[tokens].astype(np.int64), key_positions[keys], seen)


def _cheapest(visible: NDArray[np.bool_]) -> tuple[int, NDArray[np.bool_]]:
    """A size of block, and the keys that each block of that size needs.

    A long shared prefix favours large blocks, and sequences that each take one step favour small ones.
    """
    tried = [(1, visible)]
    while len(needed := tried[-1][1]) > 1:
        merged = needed[::2].copy()
        merged[: len(needed) // 2] |= needed[1::2]
        tried.append((min(2 * tried[-1][0], len(visible)), merged))
    return min(tried, key=lambda one: len(one[1]) * np.count_nonzero(one[1], axis=1).max() * (one[0] + _GATHERING))
