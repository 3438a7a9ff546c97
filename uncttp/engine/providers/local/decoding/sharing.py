"""Two ways to decode a wave so that the tokens which its prompts share, among them or with the last wave, go once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding import tree
from uncttp.engine.providers.local.decoding.tree import Stretch, Tokens, shared_length

Logits = NDArray[np.float32]

ANCHORS = 8  # sequences kept between waves, for their instructions and examples


class Output(NamedTuple):
    """What the model gives after a token."""

    logits: Logits
    state: bytes  # empty unless states are read


class Sequences(Protocol):
    """As a `Runtime` has them."""

    cells: int
    capacity: int

    def decode(self, nodes: tree.Tree, ids: NDArray[np.int32]) -> Iterator[Output]: ...

    def extend(self, stretches: list[Stretch]) -> Iterator[tuple[Stretch, Output]]: ...

    def fork(self, source: int, target: int, length: int = -1) -> None: ...

    def release(self, sequence: int) -> None: ...


class ByCutting:
    """For attention, whose cache can be cut back to any prefix. The anchors are the last wave's last prompts."""

    def __init__(self, *anchors: Tokens) -> None:
        """The cache holds these already, in the first sequences above its capacity."""
        self._anchors = list(anchors)

    def prefill(self, cache: Sequences, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Tokens, Output]]:
        ordered = sorted(prompts)
        nodes = tree.build(ordered, self._adopt(cache, ordered))
        # Even with a full-size cache, llama.cpp reuses the cells that a sliding window has left behind, unless a
        # second sequence has them. So an anchor is a twin of its prompt from the start, and not a copy made afterwards.
        ids, anchors = [[sequence] for sequence in range(len(ordered))], list(prompts[-ANCHORS:])
        for slot, anchor in enumerate(anchors, cache.capacity):
            cache.fork(sequence := ordered.index(anchor), slot)
            ids[sequence].append(slot)
        places = np.cumsum([0, *map(len, ids)], dtype=np.int32)
        nodes = replace(nodes, first=places[nodes.first], count=places[nodes.first + nodes.count] - places[nodes.first])
        for sequence, output in enumerate(cache.decode(nodes, np.concatenate(ids, dtype=np.int32))):
            yield sequence, ordered[sequence], output
        self._anchors = anchors

    def _adopt(self, cache: Sequences, prompts: Sequence[Tokens]) -> list[int]:
        """Give each prompt the longest prefix that an anchor holds, and drop all else from the cache."""
        anchors, self._anchors = self._anchors or [()], []
        for sequence in range(cache.capacity):
            cache.release(sequence)
        shared = np.array([[shared_length(prompt, anchor) for anchor in anchors] for prompt in prompts])
        # A last token must be decoded to give logits, and all who share a new token must reach it together.
        lengths = np.array([[len(prompt)] for prompt in prompts])
        shared = np.minimum(shared, np.where(shared == lengths, lengths - 1, cache.cells).min(axis=0))
        for sequence, row in enumerate(shared):
            cache.fork(cache.capacity + int(row.argmax()), sequence, int(row.max()))
        for slot in range(ANCHORS):
            cache.release(cache.capacity + slot)
        return [int(length) for length in shared.max(axis=1)]


class ByCopying:
    """For a recurrent state, which can only be copied as it stands. The tree is decoded from fork to fork.

    The anchors are the states at those forks that the most prompts went through.
    """

    def __init__(self, anchors: dict[Tokens, int]) -> None:
        self._anchors = anchors  # with the sequence of each
        self._recent: list[Tokens] = []  # a wave of one prompt has forks only with these

    def prefill(self, cache: Sequences, prompts: Sequence[Tokens]) -> Iterator[tuple[int, Tokens, Output]]:
        held, self._anchors = self._anchors, {}
        sequences = {prompt: sequence for sequence, prompt in enumerate(sorted(prompts))}
        wanted = self._worth_keeping(prompts, held)
        kept = {prefix: held[prefix] for prefix in wanted if prefix in held}
        stretches: list[Stretch] = []
        ahead: dict[Stretch, list[Tokens]] = {}  # the sorted prompts that a stretch is part of

        def begin(group: list[Tokens], start: int) -> None:
            stretch = Stretch(sequences[group[0]], start, group[0][start : shared_length(group[0], group[-1])])
            stretches.append(stretch)
            ahead[stretch] = group

        # A new anchor is decoded like a prompt that ends at its fork.
        slots = [slot for slot in range(cache.capacity, cache.capacity + ANCHORS) if slot not in kept.values()]
        new = dict(zip((prefix for prefix in wanted if prefix not in held), slots, strict=False))
        groups: dict[tuple[Tokens, int], list[Tokens]] = defaultdict(list)
        for prompt in sorted(sequences := sequences | new):
            groups[start := _longest_before(prompt, held), prompt[len(start)]].append(prompt)
        for sequence in range(cache.capacity):
            cache.release(sequence)
        # By way of a prompt's sequence, because an anchor's may be one that is still to be copied from.
        for (start, _), group in groups.items():
            if start:
                cache.fork(held[start], sequences[group[-1]])
        for slot in slots:
            cache.release(slot)
        for (start, _), group in groups.items():
            if start and len(group) > 1:
                cache.fork(sequences[group[-1]], sequences[group[0]])
                cache.release(sequences[group[-1]])
            begin(group, len(start))

        for stretch, output in cache.extend(stretches):
            group, fork = ahead.pop(stretch), stretch.start
            for _, same in groupby((one for one in group if len(one) > fork), key=lambda one: one[fork]):
                if (branch := list(same))[0] != group[0]:
                    cache.fork(stretch.sequence, sequences[branch[0]])
                begin(branch, fork)
            if len(group[0]) == fork and group[0] not in new:
                yield stretch.sequence, group[0], output
        self._anchors, self._recent = kept | new, list(prompts[-ANCHORS:])

    def _worth_keeping(self, prompts: Sequence[Tokens], held: dict[Tokens, int]) -> list[Tokens]:
        """Of the states that are held, or that this wave will pass through."""
        known = sorted({*prompts, *self._recent})
        starts = {prompt: len(_longest_before(prompt, held)) for prompt in prompts}
        users = {}
        for fork in sorted({a[: shared_length(a, b)] for a, b in pairwise(known)}.union(held) - {(), *prompts}):
            through = [prompt for prompt in prompts if prompt[: len(fork)] == fork]
            if any(fork in held or starts[prompt] < len(fork) for prompt in through):
                users[fork] = len(through)
        return sorted(users, key=lambda fork: (-users[fork], -len(fork)))[:ANCHORS]


def _longest_before(prompt: Tokens, prefixes: dict[Tokens, int]) -> Tokens:
    """The last token is left over, as it must be decoded to give logits."""
    return max((one for one in prefixes if len(one) < len(prompt) and prompt[: len(one)] == one), key=len, default=())
