"""The paper's method: the model's own answer, with fixed examples that it wavered on."""

from collections.abc import Sequence

from uncttp.fitting.learner import Learner, example_sets
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.messages import option
from uncttp.selectors.ttp import uncertain
from uncttp.stats.results import MAJORITY, PRIMARY, YARDSTICK

_MOST_FROM_CHOOSING = 0.1  # five times what the paper's examples gain over random ones on average


def _objection(data: TrainingSet, trials: Sequence[Trial]) -> str | None:
    name, named = METHOD.name, data.given.options.methods
    if not (data.given.informative or (named and {*named} <= {name, MAJORITY})):
        return (
            f"{name} was not searched, because the probe is not informative. To score it all the same, give "
            f"{option('methods', name)} alone."
        )
    if not any(one.selector for one in uncertain(data.given)):
        return f"{name} has no examples, because the model wavered on none of the probed texts."
    random_ones = [trial for trial in trials if trial.method == YARDSTICK]
    if named or not random_ones or any(data.judge.may_win(one, trials, _MOST_FROM_CHOOSING) for one in random_ones):
        return None
    return (
        f"{name} was not searched: random examples are so far behind that a better choice of examples is unlikely to "
        f"win. To score it all the same, name it in {option('methods')}."
    )


METHOD: Learner = Learner(
    name=PRIMARY,
    description="It asks the model, with fixed examples that the model wavered on.",
    needs=("model", "probe"),
    has_shots=True,
    contenders=uncertain,
    contest=True,
    questions=lambda data: example_sets(data, uncertain(data.given), data.given.pool),
    objection=_objection,
)
