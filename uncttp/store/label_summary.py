"""summary.json of a run of `label`. Agreement is with the model. Accuracy is against labels that a person checked."""

from msgspec import Struct

from uncttp.probing.following import UNINFORMATIVE
from uncttp.probing.summary import Summary
from uncttp.stats.results import PROMISED, Difference, Estimate


class Share(Struct, frozen=True):
    """Of all rows, with a 95% interval."""

    share: float
    low: float
    high: float

    @classmethod
    def of(cls, found: Estimate) -> "Share":
        return cls(found.value, found.low, found.high)


class Point(Struct, frozen=True):
    calls: int
    agreement: float
    by: str  # head: its own estimate while it learnt. sample: that of the random sample.


class Tested(Struct, frozen=True):
    """Accuracy on a file of checked labels."""

    of: str  # a hash of that file and of the labels that were scored
    texts: int
    model: Estimate
    result: Estimate
    difference: Difference  # the result less the model
    in_the_data: int  # of the texts


class Checked(Struct, frozen=True):
    """What the rows that were filled in by hand say of the whole file."""

    rows: int
    skipped: int  # rows before the last of those that were left empty
    accuracy: Estimate
    shares: dict[str, Share]


class Wavered(Struct, frozen=True):
    of: str  # a hash of the hint and of the answers that met it
    hinted: int  # texts
    wavering: int
    follow_rate: float | None  # the share of the answers that repeat their hint

    @property
    def says_nothing(self) -> bool:
        return (self.follow_rate or 0) >= UNINFORMATIVE


class LabelSummary(Summary, kw_only=True):
    """`instances` and the counts of problems are of rows."""

    target: float
    confidence: float = PROMISED
    agreement: float = 0.0  # the least share of the usable rows that have the model's own label
    estimated_agreement: float | None = None
    reached: bool = False
    distinct: int = 0  # texts
    asked: int = 0  # of those
    rounds: int = 0
    by_model: int = 0  # rows, like the next two
    by_head: int = 0
    unusable: int = 0  # with no text, and so outside the promise and the shares
    sample: int = 0  # texts that the bound rests on
    embedding_model: str | None = None
    no_help: bool = False  # the head does no better than the commonest label
    cost_a_text: float | None = None  # dollars
    more_calls: int | None = None  # that would reach the target, in a run that has stopped
    still_learning: bool = False
    shares: dict[str, Share] = {}  # noqa: RUF012 (a struct copies it)
    rows_of: dict[str, int] = {}  # noqa: RUF012 (by label, as they stand in the file)
    samples: dict[str, list[tuple[str, str]]] = {}  # noqa: RUF012 (by label: random texts, each with its source)
    curve: list[Point] = []  # noqa: RUF012
    test: Tested | None = None
    checked: Checked | None = None
    wavered: Wavered | None = None

    @property
    def holds_nothing(self) -> bool:
        return not self.by_model
