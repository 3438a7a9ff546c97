"""Asking some greedy prompts twice. A model whose answers flip by chance looks uncertain whatever label it is given."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from uncttp.engine.engine import Replies, Requests
from uncttp.engine.request import Reader, Request

USUAL = 50
# Of three answers that each flip by chance, the share that do not all agree, over the share of pairs that do not.
UNCERTAIN_PER_FLIP = 1.5


class Flips(Struct, frozen=True):
    compared: int
    flipped: int


def texts_for(count: int, rows: int) -> bytes:
    """A byte for each text: 1 if it is chosen. They are evenly spaced, as a file may be sorted by label."""
    chosen = bytearray(rows)
    for index in range(taken := min(count, rows)):
        chosen[index * rows // taken] = 1
    return bytes(chosen)


def prompts(texts: Iterable[Requests], count: int, rows: int) -> Iterator[Request]:
    """The settings take turns. With few texts, each gives several."""
    each = -(-count // max(rows, 1))

    def every() -> Iterator[Request]:
        for index, requests in enumerate(texts):
            greedy = [request for request in requests.values() if not request.decoding.temperature]
            yield from (greedy[(index + turn) % len(greedy)] for turn in range(min(each, len(greedy))))

    return islice(every(), count)


def twice(request: Request) -> Requests:
    return {"first": request, "second": replace(request, first=1)}


def flips(pairs: Iterable[Replies], reader: Reader) -> Flips:
    both = [[draws[0] for draws in pair.values()] for pair in pairs]
    differ = [reader(first) != reader(second) for first, second in both if first.answered and second.answered]
    return Flips(len(differ), sum(differ))
