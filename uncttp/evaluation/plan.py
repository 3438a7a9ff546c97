"""Which groups of example sets each method stands for. A group has one set for each seed."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uncttp.probing.categories import CATEGORIES, CERTAIN_RIGHT, CERTAIN_WRONG, UNCERTAIN
from uncttp.selectors.category import from_members, mixed_with_random
from uncttp.selectors.pool import Pool, Selection, Selector
from uncttp.selectors.selfcheck import by_selfcheck
from uncttp.selectors.uniform import at_random

CONTESTS = ("ttp-uncertain", "sampling-uncertain", "random-best")  # each sends its best group to the test


@dataclass(frozen=True)
class Group:
    selector: Selector
    category: str | None = None
    validated: bool = True  # False for those with no one set to validate


class Plan:
    def __init__(self, pool: Pool, samples: int, seed: int, seeds: int, others: Mapping[str, Group]) -> None:
        """`others` are methods of one group each, under its name: retrieval, and users' own."""
        self._pool = pool
        self._seed = seed
        self._seeds = seeds
        self.groups = {
            "zero-shot": Group(lambda *_: Selection(), validated=False),
            "random": Group(at_random),
            "selfcheck-max": Group(by_selfcheck(highest=True), validated=False),
            "selfcheck-min": Group(by_selfcheck(highest=False), validated=False),
            **others,
        }
        for category in CATEGORIES:
            members = pool.where(lambda candidate: candidate.category == category)  # noqa: B023 (used at once)
            if any(members.values()):
                self.groups[f"ttp-{category}"] = Group(from_members(members), category)
                self.groups[f"mixed-{category}"] = Group(mixed_with_random(members), category)
        for right in range(samples + 1):
            members = pool.where(lambda candidate: candidate.samples_right == right)  # noqa: B023
            if any(members.values()):
                self.groups[f"sampling-{right}"] = Group(from_members(members), f"{right}/{samples}")
        uncertain = [f"ttp-{category}" for category in UNCERTAIN]
        # The control gets as many tries as Unc-TTP has categories. The plain random group is its first.
        tries = ["random", *(f"random-{n + 1}" for n in range(1, sum(name in self.groups for name in uncertain)))]
        self.groups |= {name: Group(at_random, name) for name in tries[1:]}
        self._wanted = {
            "ttp-wrong": [f"ttp-{CERTAIN_WRONG}"],
            "ttp-right": [f"ttp-{CERTAIN_RIGHT}"],
            "ttp-uncertain": uncertain,
            "ttp-mixed": uncertain,
            "sampling-wrong": ["sampling-0"],
            "sampling-right": [f"sampling-{samples}"],
            "sampling-uncertain": [f"sampling-{right}" for right in range(1, samples)],
            "random-best": tries,
        }

    def contenders(self, method: str) -> list[str]:
        return [name for name in self._wanted.get(method, [method]) if name in self.groups]

    def empty(self, methods: Sequence[str]) -> list[str]:
        names = (name for method in methods for name in self._wanted.get(method, ()))
        return sorted({name for name in names if name not in self.groups})

    def sets(self, name: str, shots: int) -> list[Selection]:
        """The same whichever other methods are evaluated, so that their replies are found again."""
        chances = (random.Random(f"{self._seed}/{name}/{shots}/{index}") for index in range(self._seeds))
        return [self.groups[name].selector(self._pool, shots, chance) for chance in chances]
