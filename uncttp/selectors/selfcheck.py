"""Examples by SelfCheckGPT's score."""

import heapq
import random

from uncttp.classify.prompt import Prompt
from uncttp.selectors.method import Contender, Method
from uncttp.selectors.pool import Pool, complete


def _method(name: str, *, highest: bool) -> Method:
    def select(pool: Pool, shots: int, chance: random.Random) -> Prompt:
        extreme = heapq.nlargest if highest else heapq.nsmallest
        chosen = {
            label: extreme(shots, scored, key=lambda candidate: (candidate.selfcheck or 0, chance.random()))
            for label, scored in pool.where(lambda candidate: candidate.selfcheck is not None).items()
        }
        return complete(pool, chosen, shots, chance)

    return Method(
        name=name,
        description=f"It shows the examples with the {'highest' if highest else 'lowest'} SelfCheckGPT score.",
        needs=("samples", "selfcheck"),
        contenders=lambda _: [Contender(name, select, validated=False)],
    )


HIGHEST, LOWEST = _method("selfcheck-max", highest=True), _method("selfcheck-min", highest=False)
