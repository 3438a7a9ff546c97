"""Examples from one category of Unc-TTP, and the control that has the same choice among random sets."""

import dataclasses
import random
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from uncttp.classify.prompt import Prompt
from uncttp.probing.candidate import Candidate
from uncttp.selectors.method import Contender, Materials, Method
from uncttp.selectors.pool import Pool, Selector, at_random, complete, from_members
from uncttp.stats.results import YARDSTICK

Members = Mapping[str, Sequence[Candidate]]


def of_categories(given: Materials, part: slice) -> list[Contender]:
    return [Contender(f"ttp-{one}", from_members(_members(given, one)), one) for one in given.categories[part]]


def uncertain(given: Materials) -> list[Contender]:
    return of_categories(given, slice(1, -1))


def _mixed(given: Materials) -> list[Contender]:
    return [
        dataclasses.replace(one, finalist=Contender(f"mixed-{c}", _mixed_with_random(_members(given, c)), c))
        for one, c in zip(uncertain(given), given.categories[1:-1], strict=True)
    ]


def _random_tries(given: Materials) -> list[Contender]:
    """As many as Unc-TTP has categories. Plain random is the first."""
    more = [f"random-{n + 1}" for n in range(1, sum(one.selector is not None for one in uncertain(given)))]
    return [Contender(YARDSTICK, at_random), *(Contender(name, at_random, name) for name in more)]


def _members(given: Materials, category: str) -> Members:
    return given.pool.where(lambda candidate: candidate.category == category)


def _mixed_with_random(members: Members) -> Selector:
    """Half of each label's examples are members. With odd shots, the labels take turns at the odd one."""

    def select(pool: Pool, shots: int, chance: random.Random) -> Prompt:
        labels = chance.sample(list(members), len(members))
        labels.sort(key=lambda label: not members[label])  # a label with no member has no use for the odd one
        wanted = {label: shots // 2 + (shots % 2 and 2 * i < len(labels)) for i, label in enumerate(labels)}
        chosen = {label: chance.sample(members[label], min(n, len(members[label]))) for label, n in wanted.items()}
        short = sum(wanted.values()) - sum(map(len, chosen.values()))
        return replace(complete(pool, chosen, shots, chance), topped_up=short)

    return select


WRONG = Method(
    name="ttp-wrong",
    description="It shows examples that the model got wrong in every setting.",
    contenders=partial(of_categories, part=slice(1)),
)
RIGHT = Method(
    name="ttp-right",
    description="It shows examples that the model got right in every setting.",
    contenders=partial(of_categories, part=slice(-1, None)),
)
MIXED = Method(
    name="ttp-mixed", description="It shows uncertain examples and random ones.", contenders=_mixed, contest=True
)
RANDOM_BEST = Method(
    name="random-best", description="It shows the best of several random sets.", contenders=_random_tries, contest=True
)
