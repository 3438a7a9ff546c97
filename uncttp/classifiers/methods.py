"""The table of methods that `fit` compares, and which of them a model can have. `evaluate` takes them by name too."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from importlib.util import find_spec

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import MODEL_FORMS, NO_MODEL, provider_for
from uncttp.errors import InputError, require
from uncttp.messages import option
from uncttp.selectors import methods as selectors
from uncttp.selectors.method import Contender, CustomSelector, Materials, Method
from uncttp.threads import in_thread

# What each needs. They are tried in about this order, the cheapest first.
FITTED = {
    "majority": None,
    "tfidf": None,
    "embedding": "embeddings",
    "zero-shot": "model",
    "calibrated": "model",
    "hidden": "states",
    "stacked": None,
    "cascade": "model",
    "random": "model",
    "nearest": "model",
    "ttp-uncertain": "model",
}
STACKS = ("stacked", "cascade")  # they have every head that needs no call
MAY_EMBED = ("embedding", *STACKS, "nearest")
READ_THE_MODEL = ("calibrated", "hidden", *STACKS)  # their heads are of no use with another


def has_embeddings() -> bool:
    return find_spec("sentence_transformers") is not None


def to_fit(names: Sequence[str], model: ModelOptions) -> tuple[list[str], list[str]]:
    """The methods to try, and notes. One that cannot run is an error if it was named, and is else left out."""
    if unknown := [name for name in names if name not in FITTED]:
        elsewhere = " It is one for run and evaluate." if unknown[0] in selectors.METHODS else ""
        raise InputError(f"fit has no method '{unknown[0]}'.{elsewhere} Its methods are: {', '.join(FITTED)}.")
    lacking = {}
    if model.model == NO_MODEL:
        lacking["model"] = lacking["states"] = f"a model: give {option('model')}, as {MODEL_FORMS}"
    elif "states" not in provider_for(model).can:
        lacking["states"] = "a local model (hf: or llama:), as an API does not show its hidden states"
    if not has_embeddings():
        lacking["embeddings"] = "the 'embed' extra: in a clone of uncttp, run pip install '.[embed]'"
    left_out: dict[str, list[str]] = {}
    for name in names or FITTED:
        if why := lacking.get(FITTED[name] or ""):
            if names:
                raise InputError(f"The {name} method needs {why}.")
            left_out.setdefault(why, []).append(name)
    kept = [name for name, need in FITTED.items() if name in (names or FITTED) and need not in lacking]
    return kept, [f"Left out: {', '.join(some)}. That needs {why}." for why, some in left_out.items()]


async def _contenders(name: str, given: Materials) -> list[Contender]:
    await in_thread(__import__, "uncttp.classifiers.evaluated")  # scikit-learn is slow to import
    from uncttp.classifiers.evaluated import contenders

    return await contenders(name, given)


LEARNT = {
    name: Method(name, partial(_contenders, name), ("embeddings",) if embeds else (), has_shots=False, learnt=True)
    for name in FITTED
    if name not in selectors.METHODS
    for embeds in [name in MAY_EMBED]
}


def methods_for(
    names: Sequence[str], samples: int, custom: Mapping[str, CustomSelector]
) -> tuple[list[Method], list[str]]:
    """For the paper's experiment. It has the methods of `fit` only if they are named."""
    own = [name for name in dict.fromkeys(names) if name in LEARNT and name not in custom]
    if unknown := [name for name in names if name not in own and name not in selectors.METHODS]:
        every = ", ".join([*selectors.METHODS, *LEARNT])
        raise InputError(f"There is no method '{unknown[0]}'. The methods are: {every}.")
    if "embedding" in own:
        require("sentence_transformers", "embed", "The embedding method")
    methods, notes = selectors.methods_for(
        [name for name in names if name not in own] if names else None, samples, custom
    )
    return [*methods, *(LEARNT[name] for name in own)], notes


def check_model(names: Collection[str], model: ModelOptions, *, transfer: bool = False) -> None:
    if transfer and (tied := [name for name in names if name in READ_THE_MODEL]):
        raise InputError(f"The {tied[0]} method learns from one model, and has no examples to give to another.")
    if "hidden" in names:
        to_fit(["hidden"], model)
