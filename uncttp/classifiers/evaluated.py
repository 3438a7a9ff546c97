"""A method of `fit` within the paper's experiment: it learns from the training texts, and is scored like any other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from uncttp.classifiers.contest import Contest
from uncttp.classifiers.methods import has_embeddings
from uncttp.classifiers.options import FitOptions
from uncttp.classifiers.prompt import Case
from uncttp.classifiers.questions import Questions
from uncttp.classifiers.recipe import Labeller, Recipe
from uncttp.classifiers.study import Study
from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests
from uncttp.probing.prompts import Prompter
from uncttp.selectors.method import Contender, Materials
from uncttp.selectors.pool import Selection
from uncttp.threads import in_thread


@dataclass(frozen=True, kw_only=True)
class Learnt(Selection):
    labeller: Labeller
    found: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # what is retrieved for each test text

    def asking(self, prompter: Prompter) -> Callable[[Instance], Requests]:
        return lambda text: self.labeller.requests(Case(text, self.found.get(text.text, ())))

    def labels(self, prompter: Prompter, answered: Sequence[tuple[Instance, Replies]]) -> list[str | None]:
        said = self.labeller.label([text for text, _ in answered], [replies for _, replies in answered]).said
        return [prompter.labels[code] if code >= 0 else None for code in said.tolist()]


async def contenders(method: str, given: Materials) -> list[Contender]:
    options, usual = given.options, FitOptions()
    study = await in_thread(
        lambda: Study(list(given.training()), given.prompter, usual.metric, given.seed, given.cache, given.engine.price)
    )
    questions = Questions(study, [method], options, given.seed, given.can, logprobs=method == "calibrated")
    embedding_model = options.embedding_model if has_embeddings() else None
    if method == "nearest":  # it has nothing to learn, and no rival
        labeller = (await in_thread(questions.nearest, embedding_model))[0].labeller
    else:
        contest = Contest(study, questions, given.engine, usual.sample)
        await contest.hold(embedding_model)
        if given.engine.dry:
            entry = next(iter(contest.of(method)), None)
        elif not (
            entry := await in_thread(lambda: (some := contest.of(method)) and study.judge.strongest(some)) or None
        ):
            return []
        recipe = await in_thread(entry.recipe) if entry else Recipe()
        labeller = Labeller(recipe, entry.asker if entry else study.plain, given.cache)
    cases = await in_thread(labeller.asker.cases, [Instance(0, text) for text in given.queries])
    learnt = Learnt(labeller=labeller, found={case.text.text: case.found for case in cases})
    return [Contender(method, lambda *_: learnt, validated=False)]
