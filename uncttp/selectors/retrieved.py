"""For each text, the training texts of every label that are most like it."""

import random
from typing import Literal

from uncttp.classify.embedding.models import own_prefix
from uncttp.classify.prompt import Prompt
from uncttp.classify.retrieval import Retrieval
from uncttp.selectors.method import Contender, Materials, Method
from uncttp.selectors.pool import Pool


def _method(name: Literal["bm25", "similarity"], *, embeds: bool) -> Method:
    def contenders(given: Materials) -> list[Contender]:
        model = given.options.embedding_model if embeds else None
        prefix = own_prefix(model) if model else ""

        def select(pool: Pool, shots: int, chance: random.Random) -> Prompt:
            return Prompt(pool.candidates, Retrieval(name, shots, model, chance.random(), prefix))

        return [Contender(name, select, validated=False)]

    return Method(
        name=name,
        description=f"It shows each label's examples that are nearest by {'their embeddings' if embeds else 'BM25'}.",
        needs=("embeddings",) if embeds else (),
        contenders=contenders,
        retrieves=True,
    )


BM25, SIMILARITY = _method("bm25", embeds=False), _method("similarity", embeds=True)
