"""The random baseline."""

import random
from dataclasses import replace

from uncttp.selectors.pool import Pool, Selection, complete


def at_random(pool: Pool, shots: int, chance: random.Random) -> Selection:
    return replace(complete(pool, {}, shots, chance), topped_up=0)
