"""Stored classifiers and example files that have been edited or damaged."""

import hashlib
import io
import json
import shutil
import tracemalloc
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, stored

FILE = Path("fit/classifier.json")
GAUGE = {"for_odds": 1, "for_holding": 0, "by_label": [0, 0]}
EXAMPLE = {"id": 0, "text": "a text", "label": "billing", "category": None}


@pytest.fixture
def cascade(serve):
    serve(tickets.knows)
    shutil.copytree(ROOT / "tests" / "classifiers" / "format-2", "fit")


def edit(place, value, path=FILE):
    """A `value` of None removes what is there."""
    *outer, last = place.split(".")
    holder = reduce(getitem, outer, content := stored(path))
    holder.pop(last) if value is None else holder.update({last: value})
    Path(path).write_text(json.dumps(content))


def arrays():
    with np.load(next(Path("fit").glob("*.npz"))) as found:
        return dict(found)


def put(content):
    digest = hashlib.sha256(content).hexdigest()
    Path(f"fit/classifier-{digest[:16]}.npz").write_bytes(content)
    edit("arrays", digest)


def packed(named, save=np.savez):
    save(file := io.BytesIO(), **named)
    return file.getvalue()


def refusal(path="fit"):
    with pytest.raises(uncttp.InputError, match="damaged") as raised:
        uncttp.Classifier.load(path)
    return str(raised.value)


CHANGES = {
    "shorter": lambda array: array[:-1],
    "with another axis": lambda array: array[..., None],
    "a single number": lambda array: array.ravel()[0],
    "empty": lambda array: array[:0],
    "text": lambda array: array.astype(str),
    "complex": lambda array: array.astype(complex),
    "objects": lambda array: array.astype(object),
    "not a number": lambda array: array * np.nan,
    "infinite": lambda array: array + np.inf,
    "huge": lambda array: array + np.float32(3e38),
}


@pytest.mark.parametrize("change", [*CHANGES, "missing"])
def test_every_array_is_checked_on_loading(cascade, change):
    sound = arrays()
    for name, array in sound.items():
        others = {other: sound[other] for other in sound if other != name}
        put(packed(others if change == "missing" else others | {name: CHANGES[change](array)}))
        assert "Copy it again, or fit again" in refusal(), name


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        ("recipe.words", None, "tfidf head has nothing to read"),
        ("recipe.prompt", None, "answer head has nothing to read"),
        ("recipe.heads.embedding", {"weights": "array-2", "bias": "array-3"}, "embedding head has nothing to read"),
        ("recipe.heads.hidden", {"weights": "array-2", "bias": "array-3"}, "depths"),
        ("recipe.depths", [7], "depths"),
        ("recipe.bias", None, "shape of the bias"),
        ("recipe.bias", [1, 2], "no array"),
        ("recipe", {}, "shape of the bias"),
        ("recipe.rule", {"label": 2}, "rule"),
        ("recipe.rule", {"label": -1}, "rule"),
        ("recipe.rule", {"label": 0, "threshold": 7}, "rule"),
        ("recipe.rule", {"boosts": [1, 1, 1]}, "boosts"),
        ("recipe.rule", {"boosts": [1, -1]}, "boosts"),
        ("recipe.gauge", GAUGE | {"by_label": [0]}, "gauge"),
        ("recipe.gauge", GAUGE | {"for_odds": 1e308}, "gauge"),
        ("recipe.gate.first", {"prompt": {}}, "first stage"),
        ("recipe.gate.first.words", None, "nothing to read"),
        ("recipe.gate.first.rule", {"label": 5}, "rule"),
        ("recipe.gate.sure", -1, "first stage"),
        ("recipe.prompt.examples", [EXAMPLE | {"label": "other"}], "example 0 has a label"),
        ("recipe.prompt.examples", [EXAMPLE | {"fields": {"subject": "x"}}], "columns"),
        ("recipe.prompt.retrieval", {"method": "nearest", "count": 1}, "no examples"),
        ("promise.threshold", -1, "promise"),
        ("task.labels", ["billing", "delivery", "other"], "shape of the bias is 2, and not 3"),
    ],
)
def test_parts_that_do_not_fit_each_other_are_refused_on_loading(cascade, place, value, said):
    edit(f"classifier.{place}", value)
    assert said in refusal()


def test_words_out_of_order_are_refused(cascade):
    put(packed((sound := arrays()) | {"array-5": sound["array-5"][::-1]}))
    assert "out of order" in refusal()


def test_labels_in_another_order_are_refused_wherever_the_classifier_is():
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    shutil.copytree("fit", "moved", ignore=lambda _, names: [name for name in names if "classifier" not in name])
    edit("classifier.task.labels", ["delivery", "billing"], "moved/classifier.json")
    assert "labels" in refusal("moved")


def test_the_order_of_labels_with_no_hash_is_checked_against_the_results_of_their_fit():
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf", labels=["delivery", "billing"])
    FILE.write_text(json.dumps({key: stored(FILE)[key] for key in ("arrays", "classifier")} | {"format": 2}))
    assert uncttp.Classifier.load("fit").predict(["my billing"]) == ["billing"]
    edit("classifier.task.labels", ["billing", "delivery"])
    assert "results.json" in refusal()


def claiming_too_much():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, archive.open("array-0.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**7, 2)})
    return file.getvalue()


@pytest.mark.parametrize("kind", ["compressed", "claims too much", "no archive"])
def test_loading_takes_no_more_memory_than_the_arrays_file_has_bytes(cascade, kind):
    uncttp.Classifier.load("fit")
    if kind == "compressed":
        put(packed(arrays() | {"array-0": np.zeros((10**7, 2), "f4")}, np.savez_compressed))
    else:
        put(claiming_too_much() if kind == "claims too much" else b"")
    tracemalloc.start()
    try:
        refusal()
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_an_example_file_with_a_label_that_its_task_lacks_is_refused(provider):
    splits = {"validation": tickets.worded(10, seed=1), "test": tickets.worded(10, seed=2)}
    run = uncttp.run(tickets.worded(20), **splits, model="openai:m", methods="bm25", samples=0, seeds=1, out="run")
    uncttp.select(run, method="bm25", out="examples.json")
    edit("examples", [EXAMPLE | {"label": "other"}], "examples.json")
    assert "example 0 has a label" in refusal("examples.json")
