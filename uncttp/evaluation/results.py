"""The content of results.json, and the best example set in it."""

from typing import NamedTuple

from msgspec import Struct, field

from uncttp.selectors.pool import Candidate

FORMAT = 1

LEVEL = 0.05
SMALLEST_GAIN = 0.02  # advice on sample sizes aims at the observed gain, or at this if that is less

# The paper's method, the yardstick for all, and the control that has the same choice on validation.
PRIMARY, YARDSTICK, CONTROL = "ttp-uncertain", "random", "random-best"

Key = tuple[str, int]  # the name of a method or a contender, and the shots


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
    """One contender's example sets on one split. Lists have an entry for each seed that is not left out."""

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
    left_out: list[int] = field(default_factory=list)  # the seeds of sets that the model did not take
    complete: bool = True  # False if a call that it rests on got no reply
    contender: str = field(name="group")  # such as ttp-011, sampling-2 (two samples right), random or random-3
    category: str | None

    @property
    def key(self) -> Key:
        return self.contender, self.shots

    @property
    def seeds(self) -> list[int]:
        return [seed for seed in range(len(self.accuracy) + len(self.left_out)) if seed not in self.left_out]

    @property
    def by_seed(self) -> dict[int, tuple[float, int]]:
        """Each set's accuracy, and how many texts it answered."""
        return dict(zip(self.seeds, zip(self.accuracy, self.answered, strict=True), strict=True))


class Conditions(Struct, frozen=True):
    """What a method was evaluated under."""

    shots: int  # for zero-shot, those of the random sets that it is compared with
    seeds: int
    search: str
    embedding_model: str | None

    def surpass(self, other: "Conditions") -> bool:
        """More seeds count first, and then a full search."""
        alike = (self.shots, self.embedding_model) == (other.shots, other.embedding_model)
        return alike and (self.seeds, self.search == "full") > (other.seeds, other.search == "full")


class MethodResult(Score, frozen=True, kw_only=True):
    """Its `category` is the one chosen on validation."""

    method: str
    conditions: Conditions | None = None
    vs_random: Difference | None = None
    vs_random_best: Difference | None = None

    @property
    def key(self) -> Key:
        return self.method, self.shots

    @property
    def title(self) -> str:
        return self.method + (f" [{self.category}]" if self.category else "")


class ValidationResult(Score, frozen=True, kw_only=True):
    chosen: bool


class Pick(NamedTuple):
    """One example set, with its accuracy on each split and the number of texts that it answered there."""

    tested: MethodResult
    validated: ValidationResult
    examples: list[Candidate]
    on_validation: tuple[float, int]
    on_test: tuple[float, int]

    @property
    def merit(self) -> tuple[float, int, bool]:
        """Accuracy less a standard error, as a set that answered few texts may have been lucky.

        Ties go to fewer shots, which are cheaper, and then to the paper's method.
        """
        accuracy, texts = self.on_validation
        return accuracy - 0.5 / texts**0.5, -self.tested.shots, self.tested.method == PRIMARY


class Results(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    model: str
    identity: str | None = None
    examples_from: str  # the model that was probed
    data: dict[str, str] = field(default_factory=dict)  # each split's fingerprint
    search: str  # that of the latest evaluation
    seeds: int  # the most that any method has
    methods: list[MethodResult]
    validation: list[ValidationResult]
    notes: list[str]
    complete: bool

    @property
    def primary(self) -> MethodResult | None:
        """The one comparison with random that is not corrected for the others. Later evaluations cannot move it."""
        return next((result for result in self.methods if result.method == PRIMARY), None)

    def best_set(self, method: str | None = None, shots: tuple[int, ...] = ()) -> Pick | None:
        """The set that scored highest on validation, among those that went on to the test."""
        validated = {score.key: score for score in self.validation}
        picks = [
            Pick(result, score, examples, on_validation, result.by_seed[seed])
            for result in self.methods
            if method in (None, result.method) and result.shots in (shots or [result.shots])
            if (score := validated.get((result.contender, result.shots)))
            for (seed, on_validation), examples in zip(score.by_seed.items(), score.examples, strict=True)
            if seed in result.seeds and on_validation[1]
        ]
        return max(picks, key=lambda pick: pick.merit, default=None)
