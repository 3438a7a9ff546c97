"""Whether the parts of a stored recipe fit each other. A file may have been edited, or come from anyone."""

from typing import Any

import numpy as np

from uncttp.classifiers.prompt import Prompt
from uncttp.classifiers.recipe import DEPTHS, Input, Recipe
from uncttp.data.task import Task

_LARGEST = 1e12  # no fit comes near it, and sums of such numbers cannot overflow


class Unsound(Exception):
    """Its message is a clause that says what is wrong."""


def check_recipe(recipe: Recipe, task: Task) -> None:
    labels = len(task.labels)
    gives_the_answer = recipe.prompt and not recipe.heads and recipe.bias.shape == (0,)
    _check_array("the bias", recipe.bias, 0 if gives_the_answer else labels)
    _check_readers(recipe)
    for kind, head in recipe.heads.items():
        _check_array(f"the weights of the {kind} head", head.weights, _width(kind, recipe, labels), labels)
        _check_array(f"the bias of the {kind} head", head.bias, labels)
    _require(recipe.rule.label in (None, *range(labels)), "its rule is for a label that it does not have")
    _require(0 <= (recipe.rule.threshold or 0) <= 1, "its rule's threshold is not a probability")
    if recipe.rule.boosts is not None:
        _check_array("the rule's boosts", np.array(recipe.rule.boosts), labels)
        _require(min(recipe.rule.boosts) > 0, "its rule's boosts are not all above 0")
    if gauge := recipe.gauge:
        _require(recipe.prompt, "it has a gauge, but no prompt")
        _check_array("the gauge's weights", np.array([gauge.for_odds, gauge.for_holding]), 2)
        _check_array("the gauge's labels", np.array(gauge.by_label), labels)
    for shares in recipe.disputed.values():
        known = shares.keys() <= set(task.labels) and all(share > 0 for share in shares.values())
        _require(known and abs(sum(shares.values()) - 1) < 1e-6, "the labels of a disputed text do not add up")
    if recipe.prompt:
        check_prompt(recipe.prompt, task)
    if gate := recipe.gate:
        _require(not (gate.first.asks or gate.first.gate), "its first stage asks a model, or has a stage of its own")
        _require(gate.sure >= 0, "its first stage is sure below a confidence of 0")
        check_recipe(gate.first, task)


def check_prompt(prompt: Prompt, task: Task) -> None:
    labels, fields = set(task.labels), set(task.fields)
    for example in prompt.examples:
        _require(example.label in labels, f"example {example.id} has a label that the task does not have")
        _require(set(example.fields or ()) == fields, f"example {example.id} does not have the task's columns")
    _require(prompt.examples or not prompt.retrieval, "it has no examples to retrieve")


def _check_readers(recipe: Recipe) -> None:
    """What turns a text into the features that the heads read."""
    if words := recipe.words:
        _check_array("the columns of the words", words.columns, None, kind="i")
        _require((words.columns[1:] > words.columns[:-1]).all(), "the columns of the words are out of order")
        _check_array("the weights of the words", words.idf, len(words.columns))
    if recipe.embedder:
        _check_array("the embedding model's sample", recipe.embedder.sample, None)
    _require(recipe.depths in (DEPTHS[: len(recipe.depths)], DEPTHS[-1:]), "its depths are not those of any fit")
    _require(bool(recipe.depths) == ("hidden" in recipe.heads), "its depths do not go with its heads")


def _width(kind: Input, recipe: Recipe, labels: int) -> int | None:
    """Of a head's features. That of a hidden state is known only once the model has given one."""
    widths = {
        "tfidf": len(recipe.words.columns) if recipe.words else 0,
        "embedding": len(recipe.embedder.sample) if recipe.embedder else 0,
        "answer": labels if recipe.prompt else 0,
    }
    _require(kind == "hidden" or widths[kind], f"its {kind} head has nothing to read")
    return widths.get(kind)


def _check_array(name: str, array: np.ndarray, *shape: int | None, kind: str = "f") -> None:
    """A length of None stands for any but 0."""
    lengths = zip(array.shape, shape, strict=False)
    fits = array.ndim == len(shape) and all(found > 0 if due is None else found == due for found, due in lengths)
    expected = " by ".join("any" if due is None else str(due) for due in shape)
    _require(fits, f"the shape of {name} is {' by '.join(map(str, array.shape)) or 'empty'}, and not {expected}")
    _require(array.dtype.kind == kind and array.itemsize in (4, 8), f"the type of {name} is {array.dtype}")
    in_range = not array.size or (array.min() >= -_LARGEST and array.max() <= _LARGEST)  # a NaN is in no range
    _require(in_range, f"a value in {name} is not finite, or is far too large")


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Unsound(otherwise)
