"""The content of results.json."""

from msgspec import Struct

from uncttp.selectors.pool import Candidate

FORMAT = 1

LEVEL = 0.05
SMALLEST_GAIN = 0.02  # advice on sample sizes aims at the observed gain, or at this if that is less


class Difference(Struct, frozen=True):
    """In accuracy. With one seed, the chance in drawing examples is unknown, and so are all but `diff`."""

    diff: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_adjusted: float | None = None  # by Holm's method; equal to p for the primary comparison
    texts_needed: int | None = None  # with `seeds_needed`: to find a gain this large four times in five
    seeds_needed: int | None = None


class Score(Struct, frozen=True, kw_only=True):
    """One group of example sets on one split. Lists have an entry for each seed."""

    shots: int
    accuracy: list[float]  # right over answered; a reply with no label is an answer, and wrong
    mean: float
    std: float
    macro_f1: float
    texts: int
    answered: list[int]
    failed: int
    rejected: int
    errors: int
    topped_up: list[int]
    examples: list[list[Candidate]]  # empty lists where each text has its own


class MethodResult(Score, frozen=True, kw_only=True):
    method: str
    category: str | None  # the one chosen on validation
    group: str
    vs_random: Difference | None = None
    vs_random_best: Difference | None = None


class ValidationResult(Score, frozen=True, kw_only=True):
    group: str  # such as ttp-011, sampling-2 (two samples right), random or random-3
    category: str | None
    chosen: bool


class Results(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    model: str
    examples_from: str  # the model that was probed
    search: str
    seeds: int
    methods: list[MethodResult]
    validation: list[ValidationResult]
    notes: list[str]
    complete: bool
