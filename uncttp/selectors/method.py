"""What a method must say: its name, what it needs, and its contenders. Each contender draws sets of examples."""

import heapq
import random
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from uncttp.data.sampling import lot
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.probing.prompts import Prompter
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector, complete

if TYPE_CHECKING:
    from uncttp.evaluation.options import EvaluationOptions

Need = Literal["samples", "selfcheck", "embeddings"]  # beyond the probes, which every method has

# A user's own way to choose: (candidates, shots for each label, seeded chance) -> the examples, in order.
CustomSelector = Callable[[Sequence[Candidate], int, random.Random], Sequence[Candidate]]


@dataclass(frozen=True)
class Learning:
    """What the methods of `fit` need besides."""

    training: Callable[[], Iterable[Instance]]  # every row, also those that are no candidates
    options: "EvaluationOptions"
    seed: int
    engine: Engine
    can: Collection[str]  # what the model's provider can do
    logprobs: bool  # whether the run asks an API for label probabilities


@dataclass(frozen=True)
class Materials:
    """What a method may use. It never sees the label of a validation or test text."""

    pool: Pool
    categories: Sequence[str]  # all that the protocol has, from certain-wrong to certain-right
    samples: int
    queries: Sequence[str]  # the test texts
    embedding_model: str
    cache: Path
    prompter: Prompter
    # Puts requests to the probed model, as a pass with this title, and gives their labels. Cache and cap apply.
    ask: Callable[[str, Sequence[Request]], Awaitable[list[str | None]]]
    learning: Learning | None = None
    rough: bool = False  # in a dry run, which should build no index and load no model


@dataclass(frozen=True)
class Contender:
    name: str  # methods that use one name share its sets, which it seeds: a new name means new calls
    selector: Selector | None  # None if its category has no texts
    category: str | None = None
    validated: bool = True  # False if it has no one set that validation could choose
    finalist: "Contender | None" = None  # goes to the test in its place

    def sets(self, pool: Pool, shots: int, seed: int, seeds: int, *, steady: bool = False) -> list[Selection]:
        """The same whichever other methods are evaluated, so that their replies are found again."""
        assert self.selector
        chances = (chance_for(self.name, shots, seed, number) for number in range(seeds))
        return [self.selector(pool, shots, _Steady(one.random()) if steady else one) for one in chances]


class _Steady(random.Random):
    """It draws candidates by a hash of their text, and not by their place. So a few corrected labels seldom change
    the examples, which would make every prompt a new one to pay for."""

    def sample(self, population: Any, k: int, **_: Any) -> list[Any]:
        salt = self.randbytes(8)
        return heapq.nsmallest(k, population, key=lambda one: lot(salt, one.text))


def chance_for(contender: str, shots: int, seed: int, number: int) -> random.Random:
    return random.Random(f"{seed}/{contender}/{shots}/{number}")


@dataclass(frozen=True)
class Method:
    name: str
    # A plain function is run in a thread. One that asks the model is async.
    contenders: Callable[[Materials], Sequence[Contender] | Awaitable[Sequence[Contender]]]
    needs: tuple[Need, ...] = ()
    contest: bool = False  # its best contender on validation goes to the test; else it has only one
    has_shots: bool = True
    custom: bool = False  # a user's function, which may differ from that of an earlier evaluation
    learnt: bool = False  # one of those of `fit`, which may pay for calls before it has a contender


def single(name: str, selector: Selector, *needs: Need, validated: bool = True, has_shots: bool = True) -> Method:
    return Method(name, lambda _: [Contender(name, selector, validated=validated)], needs, has_shots=has_shots)


def custom(name: str, choose: CustomSelector) -> Method:
    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        examples = list(choose(pool.all(), shots, chance))
        if not all(isinstance(example, Candidate) for example in examples):
            raise InputError(f"The selector '{name}' must return some of the candidates that it is given.")
        by_label = {label: [e for e in examples if e.label == label][:shots] for label in pool.by_label}
        return Selection(examples, spares=complete(pool, by_label, shots, chance).spares)

    return Method(name, lambda _: [Contender(name, select)], custom=True)
