"""The classifiers that compete, and the rules by which one wins or drops out. No test text comes near them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from uncttp.classifiers.prompt import Asker
from uncttp.classifiers.recipe import Input, Recipe, Shares
from uncttp.evaluation import race
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.metrics import Codes, Metric
from uncttp.evaluation.results import LEVEL, reads_the_model
from uncttp.selectors.pool import Selection

_NOISE = 1.0  # standard errors by which the winner may trail the best


@dataclass(eq=False)
class Entry:
    method: str
    contender: str
    inputs: tuple[Input, ...]
    said: Codes  # for the first of the training texts, none of which it learnt from
    probability: Shares  # that it gave each of those labels
    cost: Cost
    asker: Asker
    recipe: Callable[[], Recipe]  # learnt from all the texts that it has
    selection: Selection = field(default_factory=Selection)  # its fixed examples
    shots: int = 0
    category: str | None = None
    dropped: bool = False
    allowance: float = 0.0  # of the metric: what it gives up on purpose, to save calls

    @property
    def asks(self) -> bool:
        return reads_the_model(self.inputs)

    @property
    def dearness(self) -> tuple[float, ...]:
        """Money, then tokens, then the work of this machine."""
        work = ("embedding" in self.inputs, len(self.inputs), self.method == "calibrated")
        return self.cost.per_1000 or 0.0, round(self.cost.tokens_per_text, -1), self.asks, *work


@dataclass(frozen=True)
class Judge:
    metric: Metric
    gold: Codes

    def best(self, entries: Sequence[Entry]) -> Entry:
        """On the texts that all have labelled. Ties go to the cheapest."""
        texts = min(len(entry.said) for entry in entries)
        by_cost = sorted(entries, key=lambda entry: entry.dearness)
        return max(by_cost, key=lambda entry: self.metric.of(self.gold[:texts], entry.said[:texts]))

    def winner(self, entries: Sequence[Entry]) -> Entry:
        """The cheapest that is within noise of the best. Those that have labelled more texts meet first, on those."""
        entries = [entry for entry in entries if not entry.dropped] or entries
        standing: list[Entry] = []
        for texts in sorted({len(entry.said) for entry in entries}, reverse=True):
            met = sorted([*standing, *(e for e in entries if len(e.said) == texts)], key=lambda e: e.dearness)
            best = self.best(met).said[:texts]
            leads = ((entry, *self.metric.lead(self.gold, best, entry.said)) for entry in met)
            standing = [next(entry for entry, lead, error in leads if lead <= _NOISE * error + entry.allowance)]
        return standing[0]

    def strongest(self, entries: Sequence[Entry]) -> Entry:
        """Of one method's entries: the winner, or if all were dropped, the best of those that lasted longest."""
        if not all(entry.dropped for entry in entries):
            return self.winner(entries)
        longest = max(len(entry.said) for entry in entries)
        return self.best([entry for entry in entries if len(entry.said) == longest])

    def may_win(self, entry: Entry, rivals: Sequence[Entry], slack: float = 0.0) -> bool:
        """A dearer entry must hope for a lead, and a cheaper one for a draw. `slack` is added to its hopes."""
        if not (rivals := [one for one in rivals if len(one.said) >= len(entry.said)]):
            return True
        rival = self.best([entry, *rivals])
        lead, error = self.metric.lead(self.gold, entry.said, rival.said)
        needed = 0.0 if entry.dearness < rival.dearness else race.NEGLIGIBLE
        room = 1 - self.metric.of(self.gold[: len(rival.said)], rival.said)  # as far as all the rival's texts show
        return rival is entry or min(lead + slack + race.CONFIDENCE * error, room) >= needed

    def is_better_than_nothing(self, entry: Entry, majority: Entry) -> bool:
        gain = self.metric.compare(self.gold[: len(entry.said)], entry.said, majority.said)
        return gain.diff > 0 and (gain.p or 0) < LEVEL and self.metric.beats_chance(self.gold, entry.said)
