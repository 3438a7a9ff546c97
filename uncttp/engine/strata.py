"""The sample of texts from which a dry run estimates the calls for all of them."""

import hashlib
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, Protocol, TypeVar

SAMPLE = 1000  # texts; the share of them that is cached is within about 3 points of the true one, 19 times in 20


class Text(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def label(self) -> str | None: ...


T = TypeVar("T", bound=Text)


@dataclass(frozen=True)
class Stratum(Generic[T]):
    """Texts of about one length, so that a few of them tell the tokens of all."""

    items: list[T]
    distinct: int  # texts that they stand for
    rows: int  # the same, with repeats


def strata(items: Iterable[T], size: int = SAMPLE) -> list[Stratum[T]]:
    """In one pass. A text is drawn by its hash, and so wherever it stands. A few texts stand for themselves."""
    remaining = iter(items)
    if len(first := list(islice(remaining, size + 1))) <= size:
        return [Stratum(first, len(first), len(first))] if first else []
    import numpy as np

    hashes: dict[int, array[int]] = defaultdict(lambda: array("Q"))
    drawn: dict[int, dict[int, T]] = defaultdict(dict)
    bars: dict[int, int] = {}  # no higher hash can be among the lowest any more
    for one in chain(first, remaining):
        key = int.from_bytes(hashlib.blake2b(f"{one.label}\0{one.text}".encode(), digest_size=8).digest())
        hashes[length := len(one.text).bit_length()].append(key)
        if key < bars.get(length, 2**64):
            (some := drawn[length])[key] = one
            if len(some) > 2 * size:
                drawn[length] = {key: some[key] for key in sorted(some)[:size]}
                bars[length] = max(drawn[length])
    distinct = {length: 1 + int(np.count_nonzero(np.diff(np.sort(keys)))) for length, keys in hashes.items()}
    share = size / sum(distinct.values())
    return [
        Stratum([drawn[length][key] for key in lowest], count, len(hashes[length]))
        for length, count in sorted(distinct.items())
        for lowest in [sorted(drawn[length])[: max(math.ceil(share * count), size // 100)]]
    ]
