"""What can be said of a pile's labels at any moment: the agreement that is vouched for, and each label's share."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uncttp.stats import shares
from uncttp.stats.agreement import RISKS, chance_drawn, most_missed
from uncttp.stats.marks import ERROR, FAILED, REJECTED
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Estimate
from uncttp.teaching.ledger import UNASKED, Guesses, Ledger
from uncttp.teaching.pile import Pile
from uncttp.teaching.pupil import Places

Mask = NDArray[np.bool_]  # over the texts


class Standing:
    def __init__(self, ledger: Ledger, pile: Pile, guesses: Guesses | None) -> None:
        """With no `guesses`, a text that was not asked about has no label."""
        self._ledger, self._rows, self.guesses = ledger, pile.rows, guesses
        self.lots, self.risk = pile.sample_lots(ledger.attempt), RISKS[ledger.attempt]
        self.codes = ledger.codes()
        self.asked: Mask = self.codes != UNASKED
        self.labels: Codes = np.where(self.asked, self.codes, guesses.predicted) if guesses else self.codes
        self.wrong: Mask = self.asked & (self.codes != guesses.predicted) if guesses else self.asked
        self.refused = self.rows_of((self.codes == FAILED) | (self.codes == REJECTED))

    def rows_of(self, texts: Mask) -> int:
        return int(self._rows[texts].sum())

    @cached_property
    def rate(self) -> float:
        """That of the largest sample that has all its answers."""
        rates = [one.rate for one in self._ledger.rounds if one.attempt == self._ledger.attempt]
        return max((rate for rate in rates if rate <= self.lots[~self.asked].min(initial=1)), default=0.0)

    @cached_property
    def drawn(self) -> Mask:
        return self.lots < self.rate

    def left(self, *but: str) -> Mask:
        """The texts that no round has come to, but for rounds of these kinds. The sample is a fair one of them."""
        left = np.ones(len(self._rows), np.bool_)
        for one in self._ledger.rounds:
            if one.kind not in but:
                left[one.picks if one.done else self._reached(one.picks)] = False
        return left

    def _reached(self, picks: Places) -> Places:
        """Those up to the first with no answer. Any at the end that have one only as they were drawn are not."""
        answered = picks[: np.argmin(np.append(self.asked[picks], False))]
        return answered[: np.flatnonzero(~self.drawn[answered]).max(initial=-1) + 1]

    @cached_property
    def doubtful(self) -> int:
        """The most rows that were not asked about and disagree. An `extra` round takes off those that it finds."""
        unasked = self.rows_of(~self.asked)
        if not self.guesses:
            return unasked
        left = self.left("extra")
        found = max(int((left & self.drawn & self.wrong).sum()), self.guesses.found)
        missed = most_missed(found, self.rate, self.risk) - self.rows_of(left & ~self.drawn & self.wrong)
        return int(min(max(missed, 0), unasked))

    @property
    def disagreeing(self) -> int:
        """The most rows in all that lack the model's label."""
        return self.doubtful + self.refused + self.rows_of(self.codes == ERROR)

    @property
    def vouched(self) -> float:
        total = int(self._rows.sum())
        return (total - self.disagreeing) / total

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """For each text of the sample, the rows outside the sample that it stands for. Any other has 0."""
        sample, weights = self.left() & self.drawn, np.zeros(len(self._rows))
        weights[sample] = self._rows[sample] * (1 / chance_drawn(self.rate, self._rows[sample]) - 1)
        return weights

    @property
    def estimated(self) -> float | None:
        """The agreement that the sample suggests."""
        if not (self.asked.all() or (self.guesses and self.rate)):
            return None
        wrong = min(float(self.weights[self.wrong].sum()), self.doubtful)
        return 1 - (wrong + self.rows_of(self.labels < 0)) / int(self._rows.sum())

    def counts(self, texts: Mask, labels: int) -> NDArray[np.float64]:
        """Of the rows of these texts, by label."""
        return shares.tally(self.labels[texts], self._rows[texts], labels)

    def shares(self, labels: int) -> list[Estimate]:
        """Those that the model would have given, of all rows."""
        known, guessed, wrong = self.counts(self.asked, labels), self.counts(~self.asked, labels), self.wrong
        unknown, total = self.rows_of(~self.asked), int(self._rows.sum())
        if not self.guesses:  # all were asked about, or only some of the first round, which is random
            drawn = self._reached(self._ledger.rounds[0].picks)
            return shares.extrapolated(known, unknown, total, self.codes[drawn])
        sample = shares.Mistakes(self.guesses.predicted[wrong], self.codes[wrong], self.weights[wrong], self.rate)
        return shares.corrected(known, guessed, unknown, total, sample)
