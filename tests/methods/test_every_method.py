"""One set of checks that every method must pass. A new line in the table of methods brings it here."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests.helpers import lines, stored
from tests.methods.scripted import texts
from uncttp.fitting.learner import random_sets
from uncttp.fitting.methods import random_examples
from uncttp.methods import LEARNERS, SELECTORS, method_named

TRAIN, VALIDATION, TEST = texts(90, "train"), texts(20, "held"), texts(24, "test")
OPTIONS = {"model": "local:m", "seeds": 1}


def each(names):
    needs_a_model = [name for name in names if "embeddings" in method_named(name).needs]
    return [pytest.param(name, marks=[pytest.mark.model] * (name in needs_a_model)) for name in names]


def check_saved(path, folder, method):
    """It answers as it did before it was saved, and a text gets the same answer whatever it is given with."""
    tested = {row["id"]: row["answer"] for row in lines(f"{folder}/answers.jsonl") if row["method"] == method}
    written = [row["text"] for row in lines(f"{folder}/data/test.jsonl") if row["id"] in tested]
    with uncttp.Classifier.load(path) as classifier:
        assert classifier.predict(written) == list(tested.values())
        together, alone = classifier.predict_proba(written), [classifier.predict_proba([one])[0] for one in written]
        np.testing.assert_allclose(alone, together, atol=1e-4)
        np.testing.assert_allclose(classifier.predict_proba(written[::-1])[::-1], together, atol=1e-4)
        assert [classifier.predict([one])[0] for one in written] == list(tested.values())


def check_in_a_fit(name):
    options = OPTIONS | {"test": TEST, "methods": name, "out": "fit", "limit": 30}
    estimate = uncttp.fit(TRAIN, dry_run=True, **options).summary
    assert not Path("fit").exists()
    done = uncttp.fit(TRAIN, **options).summary
    assert done["chosen"] == name and estimate["low"]["requests"] <= done["requests"] <= estimate["requests"]
    method, heads = method_named(name), stored("fit/classifier.json")["classifier"]["recipe"]["heads"]
    assert method.tied_to_model == any(head["reads"] in ("answer", "hidden") for head in heads.values())
    assert method.without_calls or {"model", "states"} & set(method.needs)
    check_saved("fit", "fit", name)


@pytest.mark.parametrize("name", each(LEARNERS))
def test_a_fitted_method_is_estimated_and_answers_alike_once_saved_and_in_any_batch(name):
    check_in_a_fit(name)


@pytest.mark.parametrize("name", each(SELECTORS | LEARNERS))
def test_a_method_in_the_experiment_is_estimated_and_its_example_file_answers_alike(name):
    options = OPTIONS | {"validation": VALIDATION, "test": TEST, "methods": name, "out": "run"}
    estimate = uncttp.run(TRAIN, dry_run=True, **options).summary
    paid = uncttp.run(TRAIN, **options).summary["requests"]
    assert paid <= estimate["requests"] and (name in SELECTORS or estimate["search"]["full"]["low"]["requests"] <= paid)
    (result,) = stored("run/results.json")["methods"]
    assert (result["method"], result["texts"], result["description"]) == (name, 24, method_named(name).description)
    if result["retrieves"] or Path("run/examples.json").exists():
        check_saved(uncttp.select("run", method=name, out="examples.json"), "run", name)


def test_the_low_end_of_an_estimate_allows_for_a_stack_that_does_without_the_model():
    options = OPTIONS | {"test": TEST, "methods": "stacked", "sample": 30, "out": "fit"}
    low = uncttp.fit(texts(90, "train", clear=1), dry_run=True, **options).summary["low"]["requests"]
    assert low == uncttp.fit(texts(90, "train", clear=1), **options).summary["requests"] == 30


def test_two_methods_cannot_give_one_name_to_different_prompts(monkeypatch):
    def others(data):
        return [dataclasses.replace(one, name="zero-shot", shots=0) for one in random_sets(data)]

    monkeypatch.setattr(random_examples, "METHOD", dataclasses.replace(random_examples.METHOD, questions=others))
    with pytest.raises(ValueError, match="different prompts"):
        uncttp.fit(TRAIN, **OPTIONS, methods="zero-shot,random", out="fit")
