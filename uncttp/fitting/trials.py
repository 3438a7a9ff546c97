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
from uncttp.stats.results import LEVEL, Input, reads_the_model

_NOISE = 1.0  # standard errors by which the winner may trail the best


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

    def best(self, trials: Sequence[Trial]) -> Trial:
        """On the texts that all have labelled. Ties go to the cheapest."""
        texts = min(len(trial.predicted) for trial in trials)
        by_cost = sorted(trials, key=lambda trial: trial.dearness)
        return max(by_cost, key=lambda trial: self.metric.of(self.gold[:texts], trial.predicted[:texts]))

    def winner(self, trials: Sequence[Trial]) -> Trial:
        """The cheapest that is within noise of the best. Those that have labelled more texts meet first, on those."""
        trials = [trial for trial in trials if not trial.dropped] or trials
        standing: list[Trial] = []
        for texts in sorted({len(trial.predicted) for trial in trials}, reverse=True):
            met = sorted([*standing, *(e for e in trials if len(e.predicted) == texts)], key=lambda e: e.dearness)
            best = self.best(met).predicted[:texts]
            standing = [next(trial for trial in met if self._is_within_noise(trial, best))]
        return standing[0]

    def _is_within_noise(self, trial: Trial, best: Codes) -> bool:
        lead, error = self.metric.lead(self.gold, best, trial.predicted)
        return lead <= _NOISE * error + trial.allowance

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

    def is_better_than_nothing(self, trial: Trial, majority: Trial) -> bool:
        gain = self.metric.compare(self.gold[: len(trial.predicted)], trial.predicted, majority.predicted)
        return gain.diff > 0 and (gain.p or 0) < LEVEL and self.metric.beats_chance(self.gold, trial.predicted)
