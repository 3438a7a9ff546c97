"""The model's own answer, with fixed examples that were drawn at random."""

from uncttp.fitting.learner import Learner, random_sets
from uncttp.selectors.method import Contender
from uncttp.selectors.pool import at_random
from uncttp.stats.results import YARDSTICK

METHOD = Learner(
    name=YARDSTICK,
    description="It asks the model, with fixed examples that were drawn at random.",
    needs=("model",),
    has_shots=True,
    contenders=lambda _: [Contender(YARDSTICK, at_random)],
    questions=random_sets,
)
