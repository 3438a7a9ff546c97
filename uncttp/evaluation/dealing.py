"""The sample from which a dry run estimates a pass of example sets over texts."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from uncttp.data.task import Instance
from uncttp.engine.engine import Requests
from uncttp.engine.request import Request
from uncttp.engine.strata import SAMPLE, Stratum, strata
from uncttp.selectors.pool import Selection

SMALL_SAMPLE = 100  # prompts; if none of them is cached, under 3% of all are, 19 times in 20
_ALIKE = 0.1  # of their length; a small sample of prompts that differ by less gives the tokens as well as a large one

Asking = Callable[[Instance], Requests]


@dataclass(frozen=True)
class Deal:
    """The same number of a stratum's texts for each set."""

    stratum: Stratum[Instance]
    each: int
    by_set: list[list[Request]]

    @property
    def requests(self) -> list[Request]:
        return [request for some in self.by_set for request in some]


def large_sample(sets: Sequence[Selection], asking: Sequence[Asking], texts: Sequence[Instance]) -> list[Deal]:
    parts = strata(texts, max(1, min(SAMPLE, len(texts) - 1)))
    return [_dealt(part, SAMPLE * part.rows / len(texts), sets, asking) for part in parts]


def small_sample(sets: Sequence[Selection], asking: Sequence[Asking], texts: Sequence[Instance]) -> Deal | None:
    """None unless the length of a set's prompts hardly depends on the text, as where they list many labels."""
    distinct = list({(one.label, one.text): one for one in texts}.values())
    random.Random(0).shuffle(distinct)
    deal = _dealt(Stratum(distinct, len(distinct), len(texts)), SMALL_SAMPLE, sets, asking)
    longest_text, spread, least = max(len(one.text) for one in texts), 0, 0
    for requests in deal.by_set:
        lengths = [sum(len(message.content) for message in request.messages) for request in requests]
        spread += max(max(lengths) - min(lengths), longest_text)  # retrieved examples vary too
        least += min(lengths)
    return deal if spread <= _ALIKE * least else None


def _dealt(part: Stratum[Instance], prompts: float, sets: Sequence[Selection], asking: Sequence[Asking]) -> Deal:
    """Sets with the same examples get the same texts, and so share calls."""
    turns: dict[tuple[int, ...], int] = {}
    hands = [turns.setdefault(tuple([one.id for one in some.fixed]), len(turns)) for some in sets]
    each, by_set = min(len(part.items), math.ceil(prompts / len(turns))), []
    for hand, requests_of in zip(hands, asking, strict=True):
        texts = (part.items[(hand * each + at) % len(part.items)] for at in range(each))
        by_set.append([request for text in texts for request in requests_of(text).values()])
    return Deal(part, each, by_set)
