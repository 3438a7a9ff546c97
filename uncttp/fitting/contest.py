"""The contest among methods. Those that need no call go first, and learn from every row.

The others are asked about more and more of a bounded sample, for as long as they may still win.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from uncttp.classify.features import REQUESTS
from uncttp.classify.labeller import troubles
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.classify.scoring import Scoring
from uncttp.engine.engine import Engine, Replies
from uncttp.engine.prices import REPLY_TOKENS, Usage, estimate_tokens
from uncttp.errors import Stopped
from uncttp.fitting.learner import FEWEST_ASKED, Learner, random_sets
from uncttp.fitting.methods import majority
from uncttp.fitting.options import FitOptions
from uncttp.fitting.training_set import Asked, TrainingSet
from uncttp.fitting.trials import Question, Trial
from uncttp.messages import option
from uncttp.selectors.method import Materials
from uncttp.stats import race
from uncttp.stats.cost import Cost
from uncttp.stats.marks import ERROR, REJECTED
from uncttp.stats.results import Key
from uncttp.threads import in_thread

_FIRST_PLAIN, _FIRST_WITH_EXAMPLES = 300, 40  # texts; a head needs more than a prompt does to show its worth
_GROWTH, _LEAST_GROWTH = 2.5, 1.25

Agenda = dict[Question, list[Learner]]  # each question, with the methods that learn from its replies


@dataclass
class Contest:
    data: TrainingSet
    methods: Sequence[Learner]
    engine: Engine
    options: FitOptions
    probe: Callable[[], Awaitable[Materials]] | None = None  # probes a sample of the texts, for those that need it
    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scoring = Scoring(self.engine, self.data.context)
        self.named = bool(self.data.given.options.methods)  # the user chose the methods, so each is tested
        self.sample = self.data.texts[: self.options.sample]
        self._raced: Agenda = {}
        self.early = [one for one in self.methods if "probe" not in one.needs]
        self.late = [one for one in self.methods if "probe" in one.needs]

    async def hold(self) -> None:
        await in_thread(__import__, "sklearn.linear_model")  # off the event loop, and once for contests side by side
        await in_thread(self._without_calls)
        agenda = await in_thread(self.agenda, self.early)
        await self._race("with no examples", {q: some for q, some in agenda.items() if not q.has_examples})
        await self._race("with examples", {q: some for q, some in agenda.items() if q.has_examples})
        for method in self.late if await self.probed() else ():
            if objection := await in_thread(method.objection, self.data, self.trials):
                self.notes.append(objection)
            else:
                await self._race(f"with the examples of {method.name}", await in_thread(self.agenda, [method]))

    async def without(self, ids: Collection[int], questions: Collection[Question]) -> "Contest":
        """Held again on the other rows, with the replies that there are to the `questions`."""
        rest = Contest(self.data.without(ids), self.methods, self.engine, self.options)
        sampled = {row.id for some in self.data.repeats[: len(self.sample)] for row in some}
        texts = sum(one.id in sampled for one in rest.data.texts)
        await in_thread(rest._without_calls)
        dropped = {trial.question for trial in self.trials if trial.dropped}
        for question in (one for one in self._raced if one in questions):
            learn = partial(rest._learn, question, self._raced[question], texts)
            found = await self.engine.reading(learn, writes=False)
            rest.trials += [dataclasses.replace(one, dropped=question in dropped) for one in found]
        return rest

    def of(self, method: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.method == method]

    def agenda(self, methods: Sequence[Learner]) -> Agenda:
        """A question's first method is the one that takes the answers as they are."""
        questions: dict[Key, Question] = {}
        takers: dict[Key, list[Learner]] = defaultdict(list)
        for method in methods if self.data.given.has_model else ():
            for question in method.questions(self.data):
                key = question.name, question.shots
                questions[key] = _joined(questions[key], question) if key in questions else question
                takers[key].append(method)
        for key, question in questions.items():
            takers[key] += [one for one in methods if one not in takers[key] and one.borrows(self.data, question)]
        return {question: sorted(takers[key], key=lambda one: one.tied_to_model) for key, question in questions.items()}

    async def probed(self) -> bool:
        """Probe, unless no method needs it, or prompts with examples cost too much."""
        if not (self.late and self.probe):
            return False
        if self.options.max_price is not None:
            like_theirs = dict.fromkeys(await in_thread(random_sets, self.data), self.late)
            if not await in_thread(self.affordable, like_theirs, lambda _: 1.0):
                return False
        self.data.given = await self.probe()
        return True

    def slices(self, question: Question) -> list[int]:
        first = _FIRST_WITH_EXAMPLES if question.has_examples else _FIRST_PLAIN
        return list(race.slices(len(self.sample), first, _GROWTH, _LEAST_GROWTH))

    def affordable(self, agenda: Agenda, share_asked: Callable[[Learner], float]) -> Agenda:
        """By an estimate of their tokens, before any is paid for. The calls themselves may yet rule a method out."""
        if self.options.max_price is None or not (price := self.engine.price):
            return agenda
        kept = {}
        for question, methods in agenda.items():
            labeller = self.scoring.labeller(question.pipeline)
            cases = labeller.cases(self.data.texts[:_FIRST_WITH_EXAMPLES])
            calls = [request for case in cases for request in labeller.requests(case).values()]
            dollars = 1000 * sum(price.of(Usage(estimate_tokens(one), REPLY_TOKENS)) for one in calls) / len(cases)
            if any(self.within_price(min(share_asked(one), 1) * dollars) for one in methods):
                kept[question] = methods
            else:
                self._rule_out(question, [one.name for one in methods], dollars)
        return kept

    def within_price(self, dollars: float | None) -> bool:
        return self.options.max_price is None or (dollars or 0) <= self.options.max_price

    def _without_calls(self) -> None:
        """A trial that an earlier method has made already is not entered twice."""
        for method in dict.fromkeys((majority.METHOD, *self.methods)):
            trial = method.without_calls and method.without_calls(self.data)
            if trial and all(trial.contender != other.contender for other in self.trials):
                trial.method = trial.method or method.name
                self.trials.append(trial)

    def _least_asked(self, method: Learner) -> float:
        return max(FEWEST_ASKED, method.least_asked(self.data)) if method.least_asked else 1.0

    async def _race(self, title: str, agenda: Agenda) -> None:
        alive, done = list(await in_thread(self.affordable, agenda, self._least_asked)), 0
        latest: dict[Question, list[Trial]] = {}
        self._raced |= agenda
        for size in self.slices(alive[0]) if alive else ():
            await self.scoring.ask(f"{title}, to {size:,} texts", [q.pipeline for q in alive], self.sample[done:size])
            for one in alive:
                latest[one] = await self.engine.reading(partial(self._learn, one, agenda[one], size), writes=False)
            alive = await in_thread(self._survivors, {one: latest[one] for one in alive}, size == len(self.sample))
            if not alive:
                break
            done = size
        self.trials += [trial for some in latest.values() for trial in some]

    def _learn(self, question: Question, methods: Sequence[Learner], texts: int) -> list[Trial]:
        asked = Asked(self.data, question, texts, self.engine)
        trials = [_charged(method.learn(asked), method.name, asked) for method in methods]
        if lost := max(int((trial.predicted == ERROR).sum()) for trial in trials):
            raise Stopped(f"{lost} call(s) got no reply, so the methods cannot be compared yet.")
        if all((trial.predicted == REJECTED).all() for trial in trials):
            self._note(
                question, [one.name for one in methods], "the model rejected it for every text. It may be too long."
            )
            return []
        if dear := [trial for trial in trials if not self.within_price(trial.cost.per_1000)]:
            self._rule_out(question, [trial.method for trial in dear], dear[0].cost.per_1000 or 0)
        return [trial for trial in trials if trial not in dear]

    def _survivors(self, racing: dict[Question, list[Trial]], ended: bool) -> list[Question]:
        rivals = [one for one in self.trials if one.method in [method.name for method in self.methods]]
        rivals += [trial for some in racing.values() for trial in some]
        for question, some in racing.items():
            hopeless = not any(self.data.judge.may_win(one, rivals, 0.0 if ended else one.growth) for one in some)
            for trial in some:
                # After the last text, the plain prompt stays: it is the yardstick, and its heads share its calls.
                trial.dropped = hopeless and (question.has_examples or not ended)
        return [question for question, some in racing.items() if some and not some[0].dropped]

    def _rule_out(self, question: Question, methods: Sequence[str], dollars: float) -> None:
        self._note(question, methods, f"ruled out by {option('max_price')}, at about ${dollars:.2g} for 1,000 texts.")

    def _note(self, question: Question, methods: Sequence[str], note: str) -> None:
        """One for all the example sets of a method."""
        prompt = question.pipeline.prompt or Prompt()
        shown = "the nearest examples" if prompt.retrieval else "fixed examples" if prompt.examples else "no examples"
        about = f"The prompt with {shown} ({', '.join(methods)}): "
        if not any(other.startswith(about) for other in self.notes):
            self.notes.append(about + note)


def _joined(first: Question, second: Question) -> Question:
    """One may ask for the answer, and the other for the hidden state."""
    ours, theirs = first.pipeline, second.pipeline
    if ours.prompt and theirs.prompt and ours.prompt != theirs.prompt:
        raise ValueError(f"Two questions with different prompts are both called '{first.name}'.")
    both = Pipeline(prompt=ours.prompt or theirs.prompt, depths=ours.depths or theirs.depths)
    return dataclasses.replace(first, pipeline=both)


def _charged(trial: Trial, method: str, asked: Asked) -> Trial:
    """With the cost of the replies that it reads, and with no label where one of those is missing."""
    names = [REQUESTS[kind] for kind in trial.inputs if kind in REQUESTS]
    own: list[Replies] = [{name: replies[name] for name in names} for replies in asked.replies]
    if trial.settled is not None:
        own = [{} if is_settled else replies for is_settled, replies in zip(trial.settled, own, strict=True)]
    cost, missing = Cost(asked.engine.price), troubles(own, asked.data.context.prompter.answer)
    for replies in own:
        cost.count(replies)
    predicted = np.where(missing, missing, trial.predicted)
    return dataclasses.replace(trial, predicted=predicted, method=method, question=asked.question, cost=cost)
