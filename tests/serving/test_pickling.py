"""A Classifier on its way to another process."""

import copy
import io
import pickle
import shutil
import subprocess
import sys

import joblib
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT

TEXTS = ["please my order billing today", "ticket 9-1"]


def test_a_copy_needs_no_folder_and_gives_the_same_answers_in_other_processes():
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    classifier = uncttp.Classifier.load("fit")
    expected = classifier.assess(TEXTS)
    shutil.rmtree("fit")
    assert copy.deepcopy(classifier).assess(TEXTS) == expected
    assert (
        joblib.Parallel(2)(joblib.delayed(uncttp.Classifier.assess)(classifier, TEXTS) for _ in "ab") == [expected] * 2
    )


def test_a_pickle_names_no_class_but_the_public_one_and_the_first_format_opens():
    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.append((module, name))
            return super().find_class(module, name)

    named, folder = [], ROOT / "tests/classifiers/format-1"
    Watching(io.BytesIO(pickle.dumps(classifier := uncttp.Classifier.load(folder)))).load()
    assert named == [("uncttp.classifier", "Classifier._restored")]
    assert pickle.loads((folder / "classifier.pickle").read_bytes()).assess(TEXTS) == classifier.assess(TEXTS)


def test_no_key_is_pickled_and_the_copy_asks_for_what_was_withheld(cascade, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-first-secret")
    with uncttp.Classifier.load("fit", api_key_env="MY_KEY", header="X-Key: the-second-secret") as classifier:
        expected = classifier.assess(TEXTS)
        pickled = pickle.dumps(classifier)
    assert b"secret" not in pickled
    with pytest.raises(uncttp.InputError, match="UNCTTP_HEADER"):
        pickle.loads(pickled)
    monkeypatch.setenv("UNCTTP_HEADER", "X-Key: again")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pickle.loads(pickled) as copied:
        assert copied.assess([*TEXTS, "ticket 9-2"])[:2] == expected
    assert cascade.seen[-1].headers["x-key"] == "again"


def test_a_key_in_an_address_is_not_pickled(cascade):
    pickled = pickle.dumps(uncttp.Classifier.load("fit", base_url="http://127.0.0.1:1/sk-secret123456/v1"))
    assert b"secret" not in pickled
    with pytest.raises(uncttp.InputError, match="UNCTTP_BASE_URL"):
        pickle.loads(pickled)


def test_copies_do_not_multiply_a_cap(cascade):
    classifier, calls = uncttp.Classifier.load("fit", max_cost=1), cascade.counts.calls
    copied = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(classifier))))
    assert copied.predict(TEXTS[:1]) == ["billing"]
    with pytest.raises(uncttp.Stopped, match="pickled copy"):
        copied.predict(TEXTS)
    assert cascade.counts.calls == calls and classifier.predict(TEXTS)[1] == tickets.truth(TEXTS[1])


def test_an_example_file_pickles(provider):
    with uncttp.Classifier.load(ROOT / "tests/runs/format-1/run") as classifier:
        program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict(['a text']))"
        printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(classifier))
        assert printed.decode().strip() == str(classifier.predict(["a text"]))
