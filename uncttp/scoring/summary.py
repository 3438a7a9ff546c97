"""What a scoring came to. It is what `--json` prints."""

from typing import Literal

from msgspec import Struct

from uncttp.engine.meter import Spending
from uncttp.stats.results import Difference, Estimate, Unknown

Outcome = Literal["passed", "worse", "broken", "uncertified"]


class PromiseCheck(Struct, frozen=True, kw_only=True):
    """`unchecked` is for a promise that was never certified, or that has lapsed."""

    verdict: Literal["kept", "broken", "undecided", "unchecked"]
    max_error: float
    texts: int = 0
    answered: int = 0  # not marked for review
    wrong: int = 0  # among those
    error: Estimate | None = None
    certifying: int = 0  # rows that are left out, because the threshold was chosen on them


class Standing(Struct, frozen=True, kw_only=True):
    """Of one classifier."""

    classifier: str  # its path
    method: str
    score: Estimate
    learnt: int | None  # rows of the file that it learnt from; None if its folder cannot show them
    no_label: int  # scored rows that it gave none, and so has wrong
    review: int  # scored rows that it marks for it
    lacks: list[str]  # labels of scored rows that only the other one has
    promise: PromiseCheck | None


class LabelErrors(Struct, frozen=True):
    f1: float
    missed: int  # rows that have the label, and were not given it
    wrongly_given: int


class LabelRow(Struct, frozen=True):
    label: str
    texts: int
    errors: LabelErrors
    against: LabelErrors | None = None  # those of the other classifier
    clearly_worse: bool = False  # after Holm's correction for all the labels


class ScoreSummary(Spending, kw_only=True):
    """The fields of the first classifier's `Standing` go beside these."""

    outcome: Outcome
    metric: str
    rows: int  # of the file
    texts: int  # that are scored
    left_out: int  # rows that either classifier learnt from
    unknown: Unknown | None  # rows whose label no classifier has
    stock: int  # rows of stock texts that would have raised the score
    labels: list[LabelRow]  # the weakest first
    against: Standing | None
    difference: Difference | None  # the first classifier's score less the other's
    max_loss: float | None
    worse_labels: list[LabelRow]  # the clear ones first, and then by the fall in F1
    notes: list[str]
