"""The table of methods, and which of them a run can have. A method's module is imported when it is first wanted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from uncttp.classify.embedding.models import NONE
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import MODEL_FORMS, NO_MODEL
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.probing.candidate import CustomSelector
from uncttp.selectors.options import EvaluationOptions

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.classify.scorers import Scorer
    from uncttp.fitting.learner import Learner
    from uncttp.selectors.method import Method, Need

# Those that `fit` tries, the cheapest first. The experiment takes them too, if they are named.
LEARNERS = {
    "majority": "uncttp.fitting.methods.majority:METHOD",
    "tfidf": "uncttp.fitting.methods.tfidf:METHOD",
    "embedding": "uncttp.fitting.methods.embedding:METHOD",
    "zero-shot": "uncttp.fitting.methods.zero_shot:METHOD",
    "calibrated": "uncttp.fitting.methods.calibrated:METHOD",
    "hidden": "uncttp.fitting.methods.hidden:METHOD",
    "stacked": "uncttp.fitting.methods.stacked:METHOD",
    "cascade": "uncttp.fitting.methods.cascade:METHOD",
    "random": "uncttp.fitting.methods.random_examples:METHOD",
    "nearest": "uncttp.fitting.methods.nearest:METHOD",
    "ttp-uncertain": "uncttp.fitting.methods.ttp_uncertain:METHOD",
}
# Those that the experiment tries.
SELECTORS = {
    "zero-shot": LEARNERS["zero-shot"],
    "random": LEARNERS["random"],
    "bm25": "uncttp.selectors.retrieved:BM25",
    "similarity": "uncttp.selectors.retrieved:SIMILARITY",
    "selfcheck-max": "uncttp.selectors.selfcheck:HIGHEST",
    "selfcheck-min": "uncttp.selectors.selfcheck:LOWEST",
    "sampling-wrong": "uncttp.selectors.sampling:WRONG",
    "sampling-right": "uncttp.selectors.sampling:RIGHT",
    "sampling-uncertain": "uncttp.selectors.sampling:UNCERTAIN",
    "ttp-wrong": "uncttp.selectors.ttp:WRONG",
    "ttp-right": "uncttp.selectors.ttp:RIGHT",
    "ttp-uncertain": LEARNERS["ttp-uncertain"],
    "random-best": "uncttp.selectors.ttp:RANDOM_BEST",
    "ttp-mixed": "uncttp.selectors.ttp:MIXED",
}
NOT_IN_THE_DEMO = ("nearest",)  # its long prompts would take minutes on two cores
_CONTENDERS = ("ttp-", "mixed-", "sampling-", "random-")  # how the names of the selectors' contenders begin


def method_named(name: str | None) -> "Method | None":
    """None for any other name, such as that of a user's own selector."""
    place = (LEARNERS | SELECTORS).get(name or "")
    return resolve_name(place) if place else None


def scorers_of(name: str) -> "Mapping[str, type[Scorer]]":
    return resolve_name(LEARNERS[name]).scorers if name in LEARNERS else {}


def for_a_fit(
    options: EvaluationOptions, model: ModelOptions, *, sets: bool = False
) -> "tuple[list[Learner], list[str]]":
    """The methods to try, and notes. With `sets`, a text may have several labels."""
    names = options.methods
    if unknown := [name for name in names if name not in LEARNERS]:
        elsewhere = " It is one for run and evaluate." if unknown[0] in SELECTORS else ""
        raise InputError(f"fit has no method '{unknown[0]}'.{elsewhere} Its methods are: {', '.join(LEARNERS)}.")
    places = [place for name, place in LEARNERS.items() if name in (names or LEARNERS)]
    return _possible(places, model, 0, options, sets=sets)


def for_an_experiment(
    options: EvaluationOptions, model: ModelOptions, samples: int, own: Mapping[str, CustomSelector]
) -> "tuple[list[Method], list[str]]":
    """The same, with a user's `own` selectors."""
    from uncttp.selectors.method import custom

    names = options.methods
    if taken := [name for name in own if name in SELECTORS or name.startswith(_CONTENDERS)]:
        raise InputError(f"The selector name '{taken[0]}' is taken. Choose another.")
    learnt = [name for name in dict.fromkeys(names) if name not in SELECTORS]
    if unknown := [name for name in learnt if name not in LEARNERS or name in own]:
        raise InputError(f"There is no method '{unknown[0]}'. The methods are: {', '.join(SELECTORS | LEARNERS)}.")
    places = [place for name, place in SELECTORS.items() if name in (names or SELECTORS)]
    methods, notes = _possible([*places, *map(LEARNERS.__getitem__, learnt)], model, samples, options)
    return [*methods, *(custom(*one) for one in own.items())], notes


def _possible(
    places: Sequence[str], model: ModelOptions, samples: int, options: EvaluationOptions, *, sets: bool = False
) -> tuple[list[Any], list[str]]:
    """One that cannot run is an error if it was named, and is else left out."""
    lacking: dict[Need, str] = {}
    if model.model == NO_MODEL:
        lacking["model"] = lacking["states"] = f"a model: give {option('model')}, as {MODEL_FORMS}"
    elif "states" not in provider_for(model).can:
        lacking["states"] = "a local model (hf: or llama:), as an API does not show its hidden states"
    if sets:
        lacking["model"] = "one label for each text, as its prompt asks for one, and these texts may have several"
    if options.embedding_model == NONE:
        lacking["embeddings"] = f"an embedding model, and {option('embedding_model')} is {NONE}"
    if not samples:
        lacking["samples"] = f"samples, and this run is probed with {option('samples', 0)}"
    kept, left_out = [], defaultdict(list)
    for method in map(resolve_name, places):
        reasons = [lacking[need] for need in method.needs if need in lacking]
        if reasons and options.methods:
            raise InputError(f"The {method.name} method needs {reasons[0]}.")
        if reasons:
            left_out[reasons[0]].append(method.name)
        else:
            kept.append(method)
    return kept, [f"Left out: {', '.join(some)}. That needs {why}." for why, some in left_out.items()]
