"""The table of methods, and which of them a run can have."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from uncttp.errors import InputError, require
from uncttp.messages import option
from uncttp.selectors import category, retrieval
from uncttp.selectors.baselines import at_random, by_selfcheck
from uncttp.selectors.method import CustomSelector, Method, custom, single
from uncttp.selectors.pool import Selection

METHODS = {
    method.name: method
    for method in (
        single("zero-shot", lambda *_: Selection(), has_shots=False),
        single("random", at_random),
        Method("bm25", retrieval.bm25),
        Method("similarity", retrieval.similarity, ("embeddings",)),
        single("selfcheck-max", by_selfcheck(highest=True), "samples", "selfcheck", validated=False),
        single("selfcheck-min", by_selfcheck(highest=False), "samples", "selfcheck", validated=False),
        Method("sampling-wrong", lambda given: category.sampling(given)[:1], ("samples",)),
        Method("sampling-right", lambda given: category.sampling(given)[-1:], ("samples",)),
        Method("sampling-uncertain", lambda given: category.sampling(given)[1:-1], ("samples",), contest=True),
        Method("ttp-wrong", lambda given: category.ttp(given, given.categories[:1])),
        Method("ttp-right", lambda given: category.ttp(given, given.categories[-1:])),
        Method("ttp-uncertain", category.uncertain, contest=True),
        Method("random-best", category.random_tries, contest=True),
        Method("ttp-mixed", category.mixed, contest=True),
    )
}


def methods_for(
    names: Sequence[str] | None, samples: int, selectors: Mapping[str, CustomSelector]
) -> tuple[list[Method], list[str]]:
    """Those named, or all, and notes. One that cannot run is an error if it was named, and is else left out."""
    if taken := [n for n in selectors if n in METHODS or n.startswith(("ttp-", "mixed-", "sampling-", "random-"))]:
        raise InputError(f"The selector name '{taken[0]}' is taken. Choose another.")
    methods, notes = [], {}
    for name, method in METHODS.items():
        if names is not None and name not in names:
            continue
        if "samples" in method.needs and not samples:
            if names:
                raise InputError(f"{name} needs samples, and this run is probed with {option('samples', 0)}.")
            notes["samples"] = "The sampling and SelfCheck methods are left out: the run has no samples."
        elif "embeddings" in method.needs and find_spec("sentence_transformers") is None:
            if names:
                require("sentence_transformers", "embed", f"The {name} method")
            notes[name] = f"{name} is left out. To add it, run in a clone of uncttp: pip install '.[embed]'"
        else:
            methods.append(method)
    return methods + [custom(*entry) for entry in selectors.items()], list(notes.values())
