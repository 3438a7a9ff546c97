"""A method of `fit` within the paper's experiment: it learns from the training texts, and is scored like any other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from uncttp.classifiers.contest import Contest
from uncttp.classifiers.labeller import Labeller
from uncttp.classifiers.methods import has_embeddings
from uncttp.classifiers.options import FitOptions
from uncttp.classifiers.prompt import Case
from uncttp.classifiers.questions import Questions
from uncttp.classifiers.recipe import Recipe
from uncttp.classifiers.study import Study
from uncttp.data.groups import grouped
from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests
from uncttp.probing.prompts import Prompter
from uncttp.selectors.method import Contender, Materials
from uncttp.selectors.pool import Selection
from uncttp.threads import in_thread


@dataclass(frozen=True, kw_only=True)
class Learnt(Selection):
    labeller: Labeller
    cases: Mapping[str, Case] = field(default_factory=dict)  # of the test texts

    def asking(self, prompter: Prompter) -> Callable[[Instance], Requests]:
        return lambda text: self.labeller.requests(self._case(text))

    def labels(self, prompter: Prompter, answered: Sequence[tuple[Instance, Replies]]) -> list[str | None]:
        said = self.labeller.label([self._case(text) for text, _ in answered], [found for _, found in answered]).said
        return [prompter.labels[code] if code >= 0 else None for code in said.tolist()]

    def _case(self, text: Instance) -> Case:
        return replace(self.cases.get(text.text) or Case(text), text=text)


async def contenders(method: str, given: Materials) -> list[Contender]:
    if not (labeller := await _learn(method, given)):
        return []
    cases = await in_thread(labeller.cases, [Instance(0, text) for text in given.queries])
    learnt = Learnt(labeller=labeller, cases={case.text.text: case for case in cases})
    return [Contender(method, lambda *_: learnt, validated=False)]


async def _learn(method: str, given: Materials) -> Labeller | None:
    """None if the model takes none of its prompts."""
    assert given.learning
    options, seed, engine, usual = given.learning.options, given.learning.seed, given.learning.engine, FitOptions()
    rows = await in_thread(lambda some: grouped(list(some)), given.learning.training())
    study = await in_thread(Study, rows, given.prompter, usual.metric, seed, given.cache, engine.price)
    logprobs = given.learning.logprobs or method == "calibrated"
    questions = Questions(study, [method], options, seed, given.learning.can, logprobs, rough=given.rough)
    embedding_model = options.embedding_model if has_embeddings() else None
    if method == "nearest":  # it has nothing to learn, and no rival
        return (await in_thread(questions.nearest, embedding_model))[0].labeller
    contest = Contest(study, questions, engine, usual.sample)
    await contest.hold(embedding_model)
    if not (entries := contest.of(method)):
        return Labeller(Recipe(), study.plain) if engine.dry else None
    entry = entries[-1] if engine.dry else await in_thread(study.judge.strongest, entries)
    return Labeller(await in_thread(entry.recipe), entry.asker, given.cache)
