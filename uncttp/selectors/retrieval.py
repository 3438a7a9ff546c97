"""For each text, the best-scoring training texts of every label."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.selectors.method import Contender, Materials
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector

if TYPE_CHECKING:  # numpy and scipy are slow to import, and a probe needs neither
    import numpy as np
    from numpy.typing import NDArray

Relevance = Callable[[str], "NDArray[np.floating]"]  # to a text, of every candidate in the order of `Pool.all`


def bm25(given: Materials) -> list[Contender]:
    from uncttp.selectors.bm25 import bm25_scores

    relevance = bm25_scores([candidate.text for candidate in given.pool.all()])
    return [Contender("bm25", by_relevance(given.pool, relevance, given.queries), validated=False)]


def similarity(given: Materials) -> list[Contender]:
    from uncttp.selectors.similarity import similarity_scores

    texts = [candidate.text for candidate in given.pool.all()]
    relevance = similarity_scores(texts, given.queries, given.embedding_model, given.cache)
    return [Contender("similarity", by_relevance(given.pool, relevance, given.queries), validated=False)]


def by_relevance(pool: Pool, scores_for: Relevance, queries: Sequence[str]) -> Selector:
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
        for query in queries:  # now, in the selector's thread, and not later on the event loop
            nearest(query, shots)

        def retrieve(instance: Instance) -> Sequence[Candidate]:
            examples = nearest(instance.text, shots)
            return random.Random(f"{salt}{instance.text}").sample(examples, len(examples))

        return Selection(retrieve=retrieve)

    return select


def _top(scores: "NDArray[np.floating]", count: int) -> list[int]:
    """Ties go to the earlier text."""
    import numpy as np

    count = min(count, len(scores))
    leading = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return [int(i) for i in leading[np.argsort(-scores[leading], kind="stable")[:count]]]
