"""The classifiers that compete, and the rules by which one wins or drops out. No test text comes near them."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.features import Shares
from uncttp.classify.pipeline import Pipeline
from uncttp.stats import race
from uncttp.stats.cost import Cost
from uncttp.stats.metrics import Codes, Metric
from uncttp.stats.results import Input, reads_the_model

_NOISE = 1.0  # standard errors within which one trial is not taken to be better than another
_TELLING = 0.03  # the largest standard error with which one can be shown to be about as good as another
_FLAWLESS = 0.005  # of the metric: so little is left to gain that even free calls are not worth making


@dataclass(frozen=True, eq=False)
class Question:
    """One way to put texts to the model. Methods that ask questions of the same name and shots share the calls."""

    name: str
    pipeline: Pipeline  # with nothing learnt
    shots: int = 0
    category: str | None = None

    @property
    def has_examples(self) -> bool:
        return bool(self.pipeline.prompt and self.pipeline.prompt.examples)


@dataclass(eq=False)
class Trial:
    """A classifier, and how it did on the first of the training texts, none of which it learnt from."""

    contender: str
    inputs: tuple[Input, ...]
    predicted: Codes
    probability: Shares  # that it gave each of those labels
    pipeline: Callable[[], Pipeline]  # learnt from all the texts that it has
    settled: NDArray[np.bool_] | None = None  # the texts that it would not pay for
    first: "Trial | None" = None  # the stage that settles those
    allowance: float = 0.0  # of the metric: what it gives up on purpose, to save calls
    growth: float = 0.0  # of the metric: what it may yet gain by learning from more texts
    fuss: int = 0  # decides between trials that cost the same, in favour of the plainer
    # The contest fills these in.
    method: str = ""
    question: Question | None = None
    cost: Cost = dataclasses.field(default_factory=lambda: Cost(None))
    dropped: bool = False

    @property
    def asks(self) -> bool:
        return reads_the_model(self.inputs)

    @property
    def dearness(self) -> tuple[float, ...]:
        """Money, then tokens, then the work of this machine."""
        work = (Input.EMBEDDING in self.inputs, len(self.inputs), self.fuss)
        return self.cost.per_1000 or 0.0, round(self.cost.tokens_per_text, -1), self.asks, *work


@dataclass(frozen=True)
class Judge:
    metric: Metric
    gold: Codes
    thrifty: bool = True  # whether it gives up what may be noise, to save money or time

    def best(self, trials: Sequence[Trial]) -> Trial:
        """On the texts that all have labelled. Ties go to the cheapest."""
        texts = min(len(trial.predicted) for trial in trials)
        by_cost = sorted(trials, key=lambda trial: trial.dearness)
        return max(by_cost, key=lambda trial: self.metric.of(self.gold[:texts], trial.predicted[:texts]))

    def winner(self, trials: Sequence[Trial]) -> Trial:
        """Those that have labelled more texts meet first, on those. One that reads nothing wins only by itself."""
        trials = [trial for trial in trials if trial.inputs] or trials
        trials = [trial for trial in trials if not trial.dropped] or trials
        trials = [trial for trial in trials if self.thrifty or not trial.allowance] or trials
        standing: list[Trial] = []
        for texts in sorted({len(trial.predicted) for trial in trials}, reverse=True):
            standing = [self._among([*standing, *(one for one in trials if len(one.predicted) == texts)], texts)]
        return standing[0]

    def _among(self, trials: Sequence[Trial], texts: int) -> Trial:
        """The one that reads the most is usually the best. It gives way to one that is shown to be better, and then
        to the cheapest that is shown to be about as good."""

        def lead(a: Trial, b: Trial) -> tuple[float, float]:
            return self.metric.lead(self.gold, a.predicted[:texts], b.predicted)

        def breadth(trial: Trial) -> tuple[int, bool]:
            return len(trial.inputs), not trial.allowance

        def will_do(trial: Trial) -> bool:
            (lost, error), gold = lead(favourite, trial), self.gold[: len(trial.predicted)]
            room, step = 1 - self.metric.of(gold, trial.predicted), self.metric.step(gold)  # by all its texts
            if not self.thrifty:  # a tie is more often luck than not
                return lost <= 0 and room <= _FLAWLESS and step <= _TELLING
            return min(error, room + step) <= _TELLING and lost <= _NOISE * error + trial.allowance

        widest = max(map(breadth, trials))
        usual, best = self.best([one for one in trials if breadth(one) == widest]), self.best(trials)
        gain, error = lead(best, usual)
        favourite = best if gain > _NOISE * error else usual
        cheaper = sorted((one for one in trials if one.dearness < favourite.dearness), key=lambda one: one.dearness)
        return next(filter(will_do, cheaper), favourite)

    def strongest(self, trials: Sequence[Trial]) -> Trial:
        """Of one method's trials: the winner, or if all were dropped, the best of those that lasted longest."""
        if not all(trial.dropped for trial in trials):
            return self.winner(trials)
        longest = max(len(trial.predicted) for trial in trials)
        return self.best([trial for trial in trials if len(trial.predicted) == longest])

    def may_win(self, trial: Trial, rivals: Sequence[Trial], slack: float = 0.0) -> bool:
        """A dearer trial must hope for a lead, and a cheaper one for a draw. `slack` is added to its hopes."""
        if not (rivals := [one for one in rivals if len(one.predicted) >= len(trial.predicted)]):
            return True
        rival = self.best([trial, *rivals])
        lead, error = self.metric.lead(self.gold, trial.predicted, rival.predicted)
        needed = 0.0 if trial.dearness < rival.dearness else race.NEGLIGIBLE
        room = 1 - self.metric.of(self.gold[: len(rival.predicted)], rival.predicted)  # by all the rival's texts
        return rival is trial or min(race.best_case(lead + slack, error), room) >= needed
