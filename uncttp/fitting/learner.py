"""A method of `fit`: the prompts that it would ask, and how it learns from the replies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Probabilities, Prompt
from uncttp.classify.scorers import Scorer
from uncttp.data.groups import grouped
from uncttp.data.task import FEW_LABELS
from uncttp.fitting.training_set import Asked, TrainingSet
from uncttp.fitting.trials import Question, Trial
from uncttp.selectors.method import Contender, Materials, Method, embedding_model_for
from uncttp.selectors.pool import Pool, at_random
from uncttp.stats.results import YARDSTICK, ZERO_SHOT

FEWEST_ASKED = 0.1  # the share of the texts that a method which skips some is taken to get by with, at best


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(Method):
    """A dry run calls only `questions` and `borrows`, so those two must learn nothing and load no model."""

    has_shots: bool = False
    without_calls: Callable[[TrainingSet], Trial] | None = None
    questions: Callable[[TrainingSet], Sequence[Question]] = lambda _: ()
    # Whether it also learns from another method's question, if that is asked anyway.
    borrows: Callable[[TrainingSet, Question], bool] = lambda *_: False
    learn: Callable[[Asked], Trial] = Asked.own_answers
    least_asked: Callable[[TrainingSet], float] | None = None  # the share of the texts, if it skips some
    # For one that needs a probe: why its questions are not worth asking, in the light of the trials so far.
    objection: Callable[[TrainingSet, Sequence[Trial]], str | None] = lambda *_: None
    scorers: Mapping[str, type[Scorer]] = field(default_factory=dict)  # of its own, by the names that it gives them


def plain(data: TrainingSet) -> list[Question]:
    """The prompt with no examples, which is also the probe's first."""
    return [Question(ZERO_SHOT, Pipeline(prompt=Prompt(probabilities=data.probabilities)))]


def random_sets(data: TrainingSet) -> list[Question]:
    return example_sets(data, [Contender(YARDSTICK, at_random)], Pool.grouped(data.candidates, data.labels))


def example_sets(data: TrainingSet, contenders: Sequence[Contender], pool: Pool) -> list[Question]:
    options, questions = data.given.options, []
    for contender in (one for one in contenders if one.selector):
        for shots in dict.fromkeys(options.shots):
            for number, one in enumerate(
                contender.sets(pool, shots, data.given.probing.seed, options.seeds, steady=True), 1
            ):
                prompt = one.prompt and replace(one.prompt, probabilities=data.probabilities)
                questions.append(
                    Question(f"{contender.name}/{number}", Pipeline(prompt=prompt), shots, contender.category)
                )
    return questions


def probabilities_for(given: Materials, methods: Sequence[Method]) -> Probabilities:
    """How to get them, if at all. Beside other methods, a local model keeps the answers that the user asked for."""
    prompter, wanted = given.context.prompter, [one.wants("probabilities") for one in methods]
    if prompter.greedy.choices:
        return None
    if "logprobs" in given.can:
        return "logprobs" if given.probing.logprobs or (given.options.methods and any(wanted)) else None
    return "choice" if all(wanted) and "choice" in given.can and len(prompter.labels) <= FEW_LABELS else None


def training_set_for(given: Materials, method: Method) -> TrainingSet:
    """For one method within the experiment."""
    embedding_model, probabilities = embedding_model_for([method], given.options), probabilities_for(given, [method])
    return TrainingSet(grouped(list(given.training())), given, "accuracy", embedding_model, probabilities)
