"""What every method says of itself, and how one takes part in the paper's experiment."""

import heapq
import random
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from uncttp.classify.context import Context
from uncttp.classify.embedding.models import AUTO, NONE
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.data.sampling import lot
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import NO_MODEL
from uncttp.engine.providers.table import provider_for
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.probing.candidate import Candidate, CustomSelector
from uncttp.probing.options import ProbeOptions
from uncttp.selectors.options import EvaluationOptions
from uncttp.selectors.pool import Pool, Selector, complete

Need = Literal["model", "states", "probabilities", "embeddings", "neighbours", "probe", "samples", "selfcheck"]


@dataclass(frozen=True)
class Materials:
    """What a method may use. It never sees a validation or test text."""

    context: Context
    options: EvaluationOptions
    probing: ProbeOptions
    model: ModelOptions
    training: Callable[[], Iterable[Instance]]  # every row, also those that are no candidates
    engine: Engine | None = None  # None where no call may be made
    # What probing found, if there has been any
    pool: Pool = field(default_factory=lambda: Pool({}))
    categories: Sequence[str] = ()  # all that the protocol has, from certain-wrong to certain-right
    informative: bool = True
    second_embedding: bool = False  # whether a head may add the second default model

    @property
    def has_model(self) -> bool:
        return self.model.model != NO_MODEL

    @property
    def can(self) -> frozenset[str]:
        return provider_for(self.model).can

    async def ask(self, title: str, requests: Sequence[Request]) -> list[str | None]:
        """The label in each reply of the probed model. The cache, the cap and the dry run apply."""
        engine, reader = self.engine, self.context.prompter.answer
        assert engine
        await engine.fill(title, lambda: requests, len(requests), reader)
        replies = await engine.reading(lambda: [r[""][0] for _, r in engine.read(requests, lambda one: {"": one})])
        if any(reply.error for reply in replies):
            engine.stop_unless_dry(f"Some calls for {title} got no reply.")
        return list(map(reader, replies))


@dataclass(frozen=True)
class Contender:
    name: str  # methods that use one name share its sets, which it seeds: a new name means new calls
    selector: Selector | Pipeline | None  # a pipeline serves for every seed; None is for a category with no texts
    category: str | None = None
    validated: bool = True  # False if it has no one set that validation could choose
    finalist: "Contender | None" = None  # goes to the test in its place

    def sets(self, pool: Pool, shots: int, seed: int, seeds: int, *, steady: bool = False) -> list[Pipeline]:
        """The same whichever other methods are evaluated, so that their replies are found again."""
        assert self.selector
        if isinstance(self.selector, Pipeline):
            return [self.selector] * seeds
        chances = (random.Random(f"{seed}/{self.name}/{shots}/{number}") for number in range(seeds))
        return [
            Pipeline(prompt=self.selector(pool, shots, _Steady(one.random()) if steady else one)) for one in chances
        ]


class _Steady(random.Random):
    """It draws candidates by a hash of their text, and not by their place. So a few corrected labels seldom change
    the examples, which would make every prompt a new one to pay for."""

    def sample(self, population: Any, k: int, **_: Any) -> list[Any]:
        salt = self.randbytes(8)
        return heapq.nsmallest(k, population, key=lambda one: lot(salt, one.text))


@dataclass(frozen=True, kw_only=True, eq=False)
class Method:
    name: str
    description: str  # of how it labels a text
    needs: tuple[Need, ...] = ()  # without which it is left out
    uses: tuple[Need, ...] = ()  # if they are there
    # A plain function is run in a thread, and one that asks the model is async. A `Learner` can do without.
    contenders: Callable[[Materials], Sequence[Contender] | Awaitable[Sequence[Contender]]] | None = None
    contest: bool = False  # its best contender on validation goes to the test; else it has only one
    has_shots: bool = True
    retrieves: bool = False  # each text has examples of its own
    tied_to_model: bool = False  # it learns from the model's replies, and is of no use with another
    custom: bool = False  # a user's function, which may differ from that of an earlier evaluation

    def wants(self, need: Need) -> bool:
        return need in self.needs or need in self.uses


def embedding_model_for(methods: Sequence[Method], options: EvaluationOptions) -> str | None:
    """None unless one of them wants it, and the user has not ruled it out."""
    wanted = options.embedding_model != NONE and any(one.wants("embeddings") for one in methods)
    return options.embedding_model if wanted else None


def is_insisted_on(methods: Sequence[Method], options: EvaluationOptions) -> bool:
    """Whether the user chose the embedding model, or a method that needs one."""
    is_needed = any("embeddings" in one.needs and one.name in options.methods for one in methods)
    return is_needed or embedding_model_for(methods, options) not in (None, AUTO)


def custom(name: str, choose: CustomSelector) -> Method:
    def select(pool: Pool, shots: int, chance: random.Random) -> Prompt:
        examples = list(choose(list(pool.candidates), shots, chance))
        if not all(isinstance(example, Candidate) for example in examples):
            raise InputError(f"The selector '{name}' must return some of the candidates that it is given.")
        by_label = {label: [e for e in examples if e.label == label][:shots] for label in pool.by_label}
        return Prompt(examples, spares=complete(pool, by_label, shots, chance).spares)

    return Method(
        name=name, description="Your own selector.", contenders=lambda _: [Contender(name, select)], custom=True
    )
