"""The content of results.json, and the best example set in it."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from uncttp.probing.candidate import Candidate

FORMAT = 3

LEVEL = 0.05
PROMISED = 0.9  # the confidence with which a promise holds
UNFAMILIAR = 0.965  # the novelty above which a text goes to review. New texts drift a little, and 5% are allowed.
SMALLEST_GAIN = 0.02  # advice on sample sizes aims at the observed gain, or at this if that is less

# The paper's method, the yardstick for all, and the control that has the same choice on validation.
PRIMARY, YARDSTICK, CONTROL = "ttp-uncertain", "random", "random-best"
ZERO_SHOT, MAJORITY, SAMPLING = "zero-shot", "majority", "sampling-uncertain"  # the other yardsticks

Key = tuple[str, int]  # the name of a method or a contender, and the shots


class Input(StrEnum):
    """What a scorer reads."""

    WORDS = "tfidf"
    EMBEDDING = "embedding"
    SECOND = "second-embedding"  # from another model
    PASSAGES = "passages"  # the embeddings of a long text's parts
    STATE = "hidden"
    ANSWER = "answer"


def reads_the_model(inputs: Collection[Input]) -> bool:
    """Whether a classifier with these inputs makes a call for each text."""
    return Input.STATE in inputs or Input.ANSWER in inputs


class Difference(Struct, frozen=True):
    """In accuracy. With one seed, the chance in drawing examples is unknown, and so are all but `diff`."""

    diff: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_adjusted: float | None = None  # by Holm's method; equal to p for the primary comparison
    texts_needed: int | None = None  # with `seeds_needed`: to find a gain this large four times in five
    seeds_needed: int | None = None


class Estimate(Struct, frozen=True):
    """A score with its 95% interval."""

    value: float
    low: float
    high: float


class LabelScore(Struct, frozen=True):
    precision: float
    recall: float
    texts: int


class Confusion(Struct, frozen=True):
    label: str
    answer: str | None
    count: int


class Bin(Struct, frozen=True):
    confidence: float  # the mean
    right: Estimate
    texts: int


class Cut(Struct, frozen=True):
    """What is left if only answers with at least this confidence are kept."""

    confidence: float
    answered: float
    error: float


class Reliability(Struct, frozen=True):
    """Of a classifier's confidence, on the test texts."""

    ece: float  # expected calibration error
    bins: list[Bin]
    cuts: list[Cut]


class Answered(Struct, frozen=True):
    texts: int = 0
    answered: int = 0  # not marked for review
    wrong: int = 0  # among those


class Promise(Struct, frozen=True, kw_only=True):
    """Answers with a confidence from the `threshold` up are wrong at most `max_error` of the time."""

    max_error: float
    threshold: float | None  # None if that cannot be certified
    held_out: Answered  # the texts that it was certified on
    of_test: bool = False  # whether those are half of the user's own test file, and not training rows
    test: Answered | None = None  # the test texts that chose no threshold
    rows_needed: int | None = None  # if it cannot be: about how many labelled rows would do
    least_error: float | None = None  # if even the surest answers are wrong too often: how often


class Limit(Struct, frozen=True):
    """What a promise of `max_error` would send to review. It is a forecast, and `predict` does not go by it."""

    max_error: float
    threshold: float | None  # None if it would not be certified
    test: Answered  # the test texts that did not set the threshold
    of_test: bool  # whether the other half of the user's own test file set it, and not the training rows


class Unknown(Struct, frozen=True):
    """The test rows whose labels the training texts lack. They are not in the score."""

    labels: list[str]  # the commonest first
    texts: int
    marked: int  # as unfamiliar


class Score(Struct, frozen=True, kw_only=True):
    """One contender's example sets on one split. Lists have an entry for each seed that is not left out."""

    shots: int
    accuracy: list[float]  # right over answered; a reply with no label is an answer, and wrong
    mean: float
    std: float
    macro_f1: float
    micro_f1: float | None = None  # where a text may have several labels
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
    score: Estimate | None = None  # in a fit, by its metric; a text that got no label counts as wrong
    tokens_per_text: float | None = None  # of its prompts
    cost_per_1000: float | None = None  # dollars; None if no price is known
    share_asked: float | None = None  # of the texts, those that are put to the model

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
    neighbours: int | None = None
    embedding_prefix: str = ""
    embedding_hash: str | None = None  # of the model's files, if it is a folder

    def surpass(self, other: "Conditions") -> bool:
        """More seeds count first, and then a full search."""
        alike = replace(self, seeds=other.seeds, search=other.search) == other
        return alike and (self.seeds, self.search == "full") > (other.seeds, other.search == "full")


class MethodResult(Score, frozen=True, kw_only=True):
    """Its `category` is the one chosen on validation."""

    method: str
    description: str | None = None  # it may have a slot for the `{inputs}`, and one for the share `{asked}`
    retrieves: bool = False  # each text has examples of its own
    conditions: Conditions | None = None
    vs_random: Difference | None = None
    vs_random_best: Difference | None = None
    per_label: dict[str, LabelScore] = field(default_factory=dict)
    confusions: list[Confusion] = field(default_factory=list)  # the commonest first
    # In a fit, and by its metric
    inputs: tuple[Input, ...] = ()
    vs_majority: Difference | None = None
    vs_zero_shot: Difference | None = None
    vs_no_model: Difference | None = None

    @property
    def key(self) -> Key:
        return self.method, self.shots

    @property
    def title(self) -> str:
        return self.method + (f" [{self.category}]" if self.category else "")


class ValidationResult(Score, frozen=True, kw_only=True):
    chosen: bool
    method: str | None = None  # in a fit
    dropped: bool = False  # in a fit: it could no longer win
    vs_chosen: Difference | None = None  # in a fit whose winner makes no call: the lead of one that does
    by_texts: dict[int, float] = field(default_factory=dict)  # zero-shot's accuracy on each slice of a race

    def on_first(self, texts: int) -> float:
        return self.by_texts.get(texts, self.mean)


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


def _picks(tested: MethodResult, validated: ValidationResult | None) -> list[Pick]:
    """The sets that were scored on both splits."""
    if not validated:
        return []
    return [
        Pick(tested, validated, examples, on_validation, tested.by_seed[seed])
        for (seed, on_validation), examples in zip(validated.by_seed.items(), validated.examples, strict=True)
        if seed in tested.seeds and on_validation[1]
    ]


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
    provisional: bool = False  # a prompt met a limit that may be raised, so the same command tries again
    chosen: str | None = None  # the method of a fit's classifier, or that of the set that `select` takes
    # In a fit
    metric: str | None = None
    threshold: float | None = None  # the probability from which the metric's label is given
    no_model: str | None = None  # the best method that makes no call
    beats_chance: bool | None = None  # whether the chosen method's test labels do better than in a random order
    reliability: Reliability | None = None
    promise: Promise | None = None
    limits: list[Limit] = field(default_factory=list)
    learnt: int | None = None  # the training rows, less any that were set aside for the promise
    unscored: list[int] = field(default_factory=list)  # the ids of test texts that are unknown, or stock and flattering
    folds: int | None = None  # if the test texts are the training texts, each scored by a fit to the other folds
    unknown: Unknown | None = None
    unfamiliar: float | None = None  # the share of the scored test texts that their novelty sends to review
    cut: int = 0  # test texts of which the model read only the beginning
    unlabelled: int = 0  # texts that the chosen method learnt from
    embedding_models: list[str] = field(default_factory=list)  # that the chosen method runs
    options: dict[str, Any] | None = None  # that it was made with
    embedding_content: str | None = None  # the hash or commit of the embedding model that it used

    def result(self, method: str | None) -> MethodResult | None:
        return next((result for result in self.methods if result.method == method), None)

    @property
    def winner(self) -> MethodResult:
        """That of a fit's classifier."""
        found = self.result(self.chosen)
        assert found
        return found

    @property
    def primary(self) -> MethodResult | None:
        """The one comparison with random that is not corrected for the others. Later evaluations cannot move it."""
        return self.result(PRIMARY)

    def best_set(self, method: str | None = None, shots: tuple[int, ...] = ()) -> Pick | None:
        """The set that scored highest on validation, among those that went on to the test.

        Examples are paid for in every call, so a set that did no better than zero-shot is taken only if it is asked
        for. If none did better, the set is empty.
        """
        validated = {score.key: score for score in self.validation}
        picks = [
            pick
            for result in self.methods
            if method in (None, result.method) and result.shots in (shots or [result.shots])
            for pick in _picks(result, validated.get((result.contender, result.shots)))
        ]
        sets = [pick for pick in picks if pick.tested.method != ZERO_SHOT]
        better = [pick for pick in sets if not self.zero_shot_does_as_well(pick)]
        return max(better or [pick for pick in picks if pick not in sets] or sets, key=lambda p: p.merit, default=None)

    def zero_shot_does_as_well(self, pick: Pick) -> bool:
        """On the validation texts that the set was scored on."""
        plain = next((score for score in self.validation if score.contender == ZERO_SHOT and score.complete), None)
        return plain is not None and plain.on_first(pick.validated.texts) >= pick.on_validation[0]


class Signals(NamedTuple):
    """Signs that a model's own answer is right, on the texts of one probe."""

    texts: int
    errors: int
    areas: dict[str, Estimate]  # the AUROC of each signal that the rows have, the best first
