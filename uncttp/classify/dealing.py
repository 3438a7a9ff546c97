"""The sample from which a dry run estimates a pass of pipelines over texts."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from uncttp.classify.labeller import Labeller
from uncttp.classify.prompt import Prompt
from uncttp.data.task import Instance
from uncttp.engine.request import Request
from uncttp.engine.strata import SAMPLE, Stratum, strata

SMALL_SAMPLE = 100  # prompts; if none of them is cached, under 3% of all are, 19 times in 20
_ALIKE = 0.1  # of their length; a small sample of prompts that differ by less gives the tokens as well as a large one


@dataclass(frozen=True)
class Deal:
    """The same number of a stratum's texts for each set."""

    stratum: Stratum[Instance]
    each: int
    by_set: list[list[Request]]
    may_be_cached: bool = True

    @property
    def requests(self) -> list[Request]:
        return [request for some in self.by_set for request in some]


def large_sample(sets: Sequence[Labeller], texts: Sequence[Instance]) -> list[Deal]:
    hands = _hands(sets)
    return [
        _dealt(part, math.ceil(SAMPLE * part.rows / len(texts) / len(set(hands))), hands, sets)
        for part in strata(texts, max(1, min(SAMPLE, len(texts) - 1)))
    ]


def small_sample(sets: Sequence[Labeller], texts: Sequence[Instance]) -> Deal | None:
    """None unless the length of a set's prompts hardly depends on the text, as where they list many labels."""
    hands, distinct = _hands(sets), list({(one.label, one.text): one for one in texts}.values())
    each = math.ceil(SMALL_SAMPLE / len(set(hands)))
    part = Stratum(_of_every_length(distinct, each * len(set(hands))), len(distinct), len(texts))
    deal = _dealt(part, each, hands, sets)
    longest_text, spread, least = max(len(one.text) for one in texts), 0, 0
    for requests in deal.by_set:
        lengths = [sum(len(message.content) for message in request.messages) for request in requests]
        spread += max(max(lengths) - min(lengths), longest_text)  # retrieved examples vary too
        least += min(lengths)
    return deal if spread <= _ALIKE * least else None


def _of_every_length(texts: Sequence[Instance], count: int) -> list[Instance]:
    """At even steps from the shortest to the longest, wherever they stand, and in a random order."""
    chance, count = random.Random(0), min(count, len(texts))
    ranked = sorted(chance.sample(texts, len(texts)), key=lambda one: len(one.text))
    return chance.sample([ranked[int((step + 0.5) * len(texts) / count)] for step in range(count)], count)


def _hands(sets: Sequence[Labeller]) -> list[int]:
    """Sets with the same examples get the same number. So they get the same texts, and share calls."""
    numbers: dict[tuple[int, ...], int] = {}
    prompts = [one.pipeline.prompt or Prompt() for one in sets]
    return [numbers.setdefault(tuple([one.id for one in prompt.fixed]), len(numbers)) for prompt in prompts]


def _dealt(part: Stratum[Instance], each: int, hands: Sequence[int], sets: Sequence[Labeller]) -> Deal:
    each, by_set = min(len(part.items), each), []
    for hand, labeller in zip(hands, sets, strict=True):
        cases = labeller.cases([part.items[(hand * each + at) % len(part.items)] for at in range(each)])
        by_set.append([request for case in cases for request in labeller.requests(case).values()])
    return Deal(part, each, by_set)
