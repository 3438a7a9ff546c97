"""For each text, the best-scoring training texts of every label."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.files import digest
from uncttp.selectors.method import Contender, Materials
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector

if TYPE_CHECKING:  # numpy and scipy are slow to import, and a probe needs neither
    import numpy as np
    from numpy.typing import NDArray

_FORMAT = 1  # of the empty files that mark the sets of texts which have been indexed

Relevance = Callable[[str], "NDArray[np.floating]"]  # to a text, of every candidate in the order of `Pool.all`


class Retrieval(Struct, frozen=True):
    """How a stored classifier or example file finds the examples for a text."""

    method: Literal["bm25", "similarity", "nearest"]
    count: Annotated[int, Meta(ge=1)]  # for each label; for nearest, in all
    embedding_model: str | None = None  # with none, texts are compared by their words
    salt: float = 0.0  # of the order in which the examples are shown
    prefix: str = ""  # that goes before every text that is embedded


def bm25(given: Materials) -> list[Contender]:
    texts = [candidate.text for candidate in given.pool.all()]
    if not worth_indexing(texts, given.cache, rough=given.rough):
        return [_stand_in("bm25")]
    from uncttp.selectors.bm25 import bm25_scores

    return [_retrieving("bm25", given, bm25_scores(texts))]


def similarity(given: Materials) -> list[Contender]:
    from uncttp.selectors.encoder import Encoder
    from uncttp.selectors.similarity import similarity_scores, stored_similarities

    texts = [candidate.text for candidate in given.pool.all()]
    if not given.rough:
        scores = similarity_scores(texts, given.queries, given.embedding_model, given.cache)
        return [_retrieving("similarity", given, scores)]
    if stored := stored_similarities(texts, Encoder(given.embedding_model), given.cache):
        return [_retrieving("similarity", given, lambda query: stored([query])[0])]
    return [_stand_in("similarity")]


def _retrieving(name: str, given: Materials, relevance: Relevance) -> Contender:
    return Contender(name, by_relevance(given.pool, relevance, () if given.rough else given.queries), validated=False)


def worth_indexing(texts: Sequence[str], cache_folder: Path, *, rough: bool) -> bool:
    """By their words. A dry run does that only if the cache may hold prompts that were made so."""
    mark = cache_folder / f"indexed-v{_FORMAT}" / digest(texts)
    if not rough:
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return not rough or mark.exists()


def _stand_in(name: str) -> Contender:
    """For a dry run: as many examples as would be retrieved, at random. A seed only orders them, as it does those."""

    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        salt = chance.random()

        def retrieve(instance: Instance) -> list[Candidate]:
            own = random.Random(f"{name}{instance.text}")
            found = [one for some in pool.by_label.values() for one in own.choices(some, k=min(shots, len(some)))]
            return shuffled(found, salt, instance.text)

        return Selection(retrieve=retrieve)

    return Contender(name, select, validated=False)


def at_random(text: str, count: int) -> "NDArray[np.floating]":
    """Scores that stand in for relevance, in a dry run."""
    import numpy as np

    return np.random.default_rng(list(text_key(text))).random(count, np.float32)


def by_relevance(pool: Pool, scores_for: Relevance, queries: Sequence[str]) -> Selector:
    candidates = pool.all()

    @cache  # the seeds of an evaluation differ only in the order of these
    def nearest(text: str, shots: int) -> list[Candidate]:
        return [candidates[at] for at in best_of_each_label(pool, scores_for(text), text, shots)]

    def select(_: Pool, shots: int, chance: random.Random) -> Selection:
        salt = chance.random()
        for query in queries:  # now, in the selector's thread, and not later on the event loop
            nearest(query, shots)

        return Selection(retrieve=lambda instance: shuffled(nearest(instance.text, shots), salt, instance.text))

    return select


def best_of_each_label(pool: Pool, scores: "NDArray[np.floating]", text: str, shots: int) -> list[int]:
    """By their places in `Pool.all`. No text is its own example."""
    own, found, start = text_key(text), list[int](), 0
    for candidates in pool.by_label.values():
        best = top(scores[start : start + len(candidates)], shots + 1)
        found += [start + at for at in best if text_key(candidates[at].text) != own][:shots]
        start += len(candidates)
    return found


def shuffled(examples: Sequence[Candidate], salt: float, text: str) -> list[Candidate]:
    return random.Random(f"{salt}{text}").sample(examples, len(examples))


def top(scores: "NDArray[np.floating]", count: int) -> list[int]:
    """Ties go to the earlier text."""
    import numpy as np

    count = min(count, len(scores))
    leading = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return [int(i) for i in leading[np.argsort(-scores[leading], kind="stable")[:count]]]
