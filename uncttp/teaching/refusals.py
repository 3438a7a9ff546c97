"""Texts that the model refuses or gives no label. They never agree, and asking does not mend them."""

import math

import numpy as np
from scipy import special

from uncttp.stats.agreement import allowance
from uncttp.stats.marks import FAILED, REJECTED
from uncttp.teaching.ledger import NONE, Ledger
from uncttp.teaching.pile import Pile
from uncttp.teaching.pupil import Places


class Refusals:
    """As the rounds that are done show them. Only `rule_out` may look at a sample."""

    def __init__(self, ledger: Ledger, pile: Pile, agreement: float) -> None:
        codes, picked = ledger.codes(), ledger.picked()
        self._agreement, self._allowance = agreement, allowance(int(pile.rows.sum()), agreement)
        self._refused = (codes == FAILED) | (codes == REJECTED)
        self._at_random, self._has_learnt_a_sample = ledger.at_random(), bool(ledger.attempt)
        self._rows, self._every_row = int(pile.rows[self._refused & picked].sum()), int(pile.rows.sum())
        self.chance = float(self._refused[picked].mean())  # for a text; too high, if anything
        self._rows_a_pick = self.chance * int(pile.rows[~picked].sum()) / max(int((~picked).sum()), 1)

    def rule_out(self, sample: Places = NONE) -> bool:
        """Whether they alone are, or probably will be, more than the promise allows.

        The random picks are too few to foretell that, unless a sample is with them, or has become picks.
        """
        drawn = np.union1d(self._at_random, sample) if len(sample) or self._has_learnt_a_sample else NONE
        count = int(self._refused[drawn].sum())
        at_least = special.betaincinv(count, len(drawn) - count + 1, 0.2) if count else 0.0
        return bool(self._rows > self._allowance or at_least > 1 - self._agreement)

    def crowd(self, sample: Places) -> float:
        """Their share of the pile, if it is over half of what the promise allows. The head then has little room."""
        share = float(self._refused[np.union1d(self._at_random, sample)].mean())
        return share if len(sample) and share > (1 - self._agreement) / 2 else 0.0

    def allowed(self, calls: float) -> int:
        """How many of the rows that are left may disagree unseen, with room for the refusals among further `calls`.

        If the promise is ruled out, the head's own mistakes are still held to the allowance.
        """
        if self.rule_out():
            in_all = float(self._refused[self._at_random].mean()) * self._every_row
            return self._allowance + max(math.ceil(in_all) - self._rows, 0)
        coming = self._rows_a_pick * calls
        return self._allowance - self._rows - math.ceil(coming + 2 * math.sqrt(coming))
