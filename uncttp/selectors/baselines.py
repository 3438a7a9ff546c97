"""Examples at random, and by SelfCheckGPT's score."""

import heapq
import random
from dataclasses import replace

from uncttp.selectors.pool import Pool, Selection, Selector, complete


def at_random(pool: Pool, shots: int, chance: random.Random) -> Selection:
    return replace(complete(pool, {}, shots, chance), topped_up=0)


def by_selfcheck(*, highest: bool) -> Selector:
    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        extreme = heapq.nlargest if highest else heapq.nsmallest
        chosen = {
            label: extreme(shots, scored, key=lambda candidate: (candidate.selfcheck or 0, chance.random()))
            for label, scored in pool.where(lambda candidate: candidate.selfcheck is not None).items()
        }
        return complete(pool, chosen, shots, chance)

    return select
