"""Examples with the highest or lowest SelfCheckGPT score."""

import heapq
import random

from uncttp.selectors.pool import Pool, Selection, Selector, complete


def by_selfcheck(*, highest: bool) -> Selector:
    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        extreme = heapq.nlargest if highest else heapq.nsmallest
        chosen = {
            label: extreme(shots, scored, key=lambda candidate: (candidate.selfcheck or 0, chance.random()))
            for label, scored in pool.where(lambda candidate: candidate.selfcheck is not None).items()
        }
        return complete(pool, chosen, shots, chance)

    return select
