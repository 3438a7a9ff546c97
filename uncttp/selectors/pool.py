"""What selectors choose from, and the usual ways to draw from it."""

import logging
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from uncttp.classify.prompt import Prompt
from uncttp.data.overlap import text_key
from uncttp.errors import InputError
from uncttp.probing.candidate import Candidate
from uncttp.probing.ttp import Probe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pool:
    by_label: Mapping[str, Sequence[Candidate]]

    @classmethod
    def of(cls, rows: Iterable[Probe], labels: Sequence[str]) -> "Pool":
        """Each text once. Those with a reply that named no label serve only a label that has no other."""
        usable: dict[str, list[Candidate]] = {label: [] for label in labels}
        failed: dict[str, list[Candidate]] = {label: [] for label in labels}
        seen = set()
        for row in rows:
            if row.category is None or (key := text_key(row.text)) in seen:
                continue
            seen.add(key)
            if row.failed:
                failed[row.label].append(Candidate.uncategorised(row.instance))
            else:
                usable[row.label].append(Candidate.of(row))
        for label in labels:
            if not usable[label] and not failed[label]:
                raise InputError(f"No probed text has the label '{label}', so it has no example. Probe more texts.")
            if not usable[label]:
                log.warning("Every '%s' text had a reply with no label. Its examples are drawn from those.", label)
        return cls({label: usable[label] or failed[label] for label in labels})

    @classmethod
    def grouped(cls, candidates: Iterable[Candidate], labels: Sequence[str]) -> "Pool":
        by_label: dict[str, list[Candidate]] = {label: [] for label in labels}
        for candidate in candidates:
            by_label[candidate.label].append(candidate)
        return cls(by_label)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [candidate for candidates in self.by_label.values() for candidate in candidates]

    def where(self, wanted: Callable[[Candidate], bool]) -> dict[str, list[Candidate]]:
        return {label: list(filter(wanted, candidates)) for label, candidates in self.by_label.items()}


# Given the pool, the shots for each label, and a seeded source of chance.
Selector = Callable[[Pool, int, random.Random], Prompt]


def complete(pool: Pool, chosen: Mapping[str, Sequence[Candidate]], shots: int, chance: random.Random) -> Prompt:
    """Top each label up to `shots` at random, and shuffle the order."""
    examples: list[Candidate] = []
    spares, topped_up = {}, 0
    for label, candidates in pool.by_label.items():
        taken = list(chosen.get(label, ()))
        others = [c for c in chance.sample(candidates, min(len(candidates), shots + 1)) if c not in taken]
        missing = shots - len(taken)
        examples += taken + others[:missing]
        topped_up += len(others[:missing])
        if len(others) > missing:
            spares[label] = others[missing]
    chance.shuffle(examples)
    return Prompt(examples, spares=spares, topped_up=topped_up)


def at_random(pool: Pool, shots: int, chance: random.Random) -> Prompt:
    return replace(complete(pool, {}, shots, chance), topped_up=0)


def from_members(members: Mapping[str, Sequence[Candidate]]) -> Selector | None:
    """None if no label has one."""

    def select(pool: Pool, shots: int, chance: random.Random) -> Prompt:
        chosen = {label: chance.sample(some, min(shots, len(some))) for label, some in members.items()}
        return complete(pool, chosen, shots, chance)

    return select if any(members.values()) else None
