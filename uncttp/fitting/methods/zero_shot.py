"""The model's own answer, with no examples."""

from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.fitting.learner import Learner, plain
from uncttp.selectors.method import Contender
from uncttp.stats.results import ZERO_SHOT

METHOD = Learner(
    name=ZERO_SHOT,
    description="It asks the model, with no examples.",
    needs=("model",),
    contenders=lambda _: [Contender(ZERO_SHOT, Pipeline(prompt=Prompt()))],
    questions=plain,
)
