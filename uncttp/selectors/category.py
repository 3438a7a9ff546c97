"""Contenders that draw from one category of Unc-TTP, or of sampling."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from uncttp.selectors.baselines import at_random
from uncttp.selectors.method import Contender, Materials
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector, complete

Members = Mapping[str, Sequence[Candidate]]


def ttp(given: Materials, categories: Sequence[str]) -> list[Contender]:
    return of_categories(given.pool, categories)


def of_categories(pool: Pool, categories: Sequence[str]) -> list[Contender]:
    return [Contender(f"ttp-{c}", _from(_members(pool, "category", c)), c) for c in categories]


def uncertain(given: Materials) -> list[Contender]:
    return ttp(given, given.categories[1:-1])


def mixed(given: Materials) -> list[Contender]:
    """The category is chosen as for ttp-uncertain, and then mixed with random examples."""
    return [
        replace(one, finalist=Contender(f"mixed-{c}", _mixed_with_random(_members(given.pool, "category", c)), c))
        for one, c in zip(uncertain(given), given.categories[1:-1], strict=True)
    ]


def sampling(given: Materials) -> list[Contender]:
    """By how many of a text's samples were right, from none to all."""
    return [
        Contender(f"sampling-{right}", _from(_members(given.pool, "samples_right", right)), f"{right}/{given.samples}")
        for right in range(given.samples + 1)
    ]


def random_tries(given: Materials) -> list[Contender]:
    """The control gets as many tries as Unc-TTP has categories. Plain random is its first."""
    more = [f"random-{n + 1}" for n in range(1, sum(one.selector is not None for one in uncertain(given)))]
    return [Contender("random", at_random), *(Contender(name, at_random, name) for name in more)]


def _members(pool: Pool, field: str, value: object) -> Members:
    return pool.where(lambda candidate: getattr(candidate, field) == value)


def _from(members: Members) -> Selector | None:
    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        chosen = {label: chance.sample(some, min(shots, len(some))) for label, some in members.items()}
        return complete(pool, chosen, shots, chance)

    return select if any(members.values()) else None


def _mixed_with_random(members: Members) -> Selector:
    """Half of each label's examples are members. With odd shots, the labels take turns at the odd one."""

    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        labels = chance.sample(list(members), len(members))
        labels.sort(key=lambda label: not members[label])  # a label with no member has no use for the odd one
        wanted = {label: shots // 2 + (shots % 2 and 2 * i < len(labels)) for i, label in enumerate(labels)}
        chosen = {label: chance.sample(members[label], min(n, len(members[label]))) for label, n in wanted.items()}
        short = sum(wanted.values()) - sum(map(len, chosen.values()))
        return replace(complete(pool, chosen, shots, chance), topped_up=short)

    return select
