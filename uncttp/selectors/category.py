"""Examples from one category of Unc-TTP, or of sampling."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from uncttp.selectors.pool import Candidate, Pool, Selection, Selector, complete

Members = Mapping[str, Sequence[Candidate]]


def from_members(members: Members) -> Selector:
    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        chosen = {label: chance.sample(some, min(shots, len(some))) for label, some in members.items()}
        return complete(pool, chosen, shots, chance)

    return select


def mixed_with_random(members: Members) -> Selector:
    """Half of each label's examples are members. With odd shots, the labels take turns at the odd one."""

    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        labels = chance.sample(list(members), len(members))
        labels.sort(key=lambda label: not members[label])  # a label with no member has no use for the odd one
        wanted = {label: shots // 2 + (shots % 2 and 2 * i < len(labels)) for i, label in enumerate(labels)}
        chosen = {label: chance.sample(members[label], min(n, len(members[label]))) for label, n in wanted.items()}
        short = sum(wanted.values()) - sum(map(len, chosen.values()))
        return replace(complete(pool, chosen, shots, chance), topped_up=short)

    return select
