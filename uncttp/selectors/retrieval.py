"""For each text, the best-scoring training texts of every label."""

import random
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector

Scores = Callable[[str], NDArray[np.floating]]  # of every candidate, in the order of `Pool.all`


def by_score(pool: Pool, scores_for: Scores) -> Selector:
    @cache  # the seeds of an evaluation differ only in the order of these
    def nearest(text: str, shots: int) -> list[Candidate]:
        scores, own = scores_for(text), text_key(text)
        found: list[Candidate] = []
        start = 0
        for candidates in pool.by_label.values():
            best = _top(scores[start : start + len(candidates)], shots + 1)
            found += [candidates[i] for i in best if text_key(candidates[i].text) != own][:shots]
            start += len(candidates)
        return found

    def select(_: Pool, shots: int, chance: random.Random) -> Selection:
        salt = chance.random()

        def retrieve(instance: Instance) -> Sequence[Candidate]:
            examples = nearest(instance.text, shots)
            return random.Random(f"{salt}{instance.text}").sample(examples, len(examples))

        return Selection(retrieve=retrieve)

    return select


def _top(scores: NDArray[np.floating], count: int) -> list[int]:
    """Ties go to the earlier text."""
    count = min(count, len(scores))
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return [int(i) for i in contenders[np.argsort(-scores[contenders], kind="stable")[:count]]]
