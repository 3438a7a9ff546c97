"""TextClassifier as scikit-learn's users meet it."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas
import polars
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import uncttp
from tests import tickets
from tests.helpers import ROOT
from uncttp import TextClassifier

KINDS = ("billing", "delivery", "refund")
TEXTS, NAMES = map(list, zip(*tickets.worded(60, dict(zip(KINDS, (1, 3, 1), strict=True))), strict=True))
NEW = [f"my {kind} please" for kind in KINDS]


def words(**options):
    return TextClassifier(methods="tfidf", **options)


def lower(texts):
    return [text.lower() for text in texts]


@pytest.fixture
def workers():
    """Those of `n_jobs` start with this test's environment, and end with it."""
    yield
    joblib.externals.loky.get_reusable_executor().shutdown(wait=True)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([10, 9, -1], np.int16),
        np.array([2.0, 1.0, 0.0], np.float32),
        np.array(["1", "01", "1.0"]),
        np.array(["a", "A", "a."], object),
        np.array(["", " x ", "x"]),
        np.array(["a;b", "a", "['b', 'c']"]),
        np.array(["n" * 300, "n" * 301, "None"]),
    ],
    ids=lambda classes: str(classes[1])[:5],
)
def test_labels_come_back_just_as_they_were_given(classes):
    fitted = words().fit(TEXTS, classes[[KINDS.index(name) for name in NAMES]])
    found = fitted.predict(NEW)
    assert found.dtype == classes.dtype and found.tolist() == classes.tolist()
    assert fitted.classes_.tolist() == sorted(classes.tolist())
    assert fitted.classes_[fitted.predict_proba(NEW).argmax(axis=1)].tolist() == classes.tolist()


@pytest.mark.parametrize(
    "make", [list, pandas.Series, polars.Series, lambda y: pandas.Series(y, dtype="boolean"), pandas.Categorical]
)
def test_booleans_stay_booleans(make):
    found = words().fit(TEXTS, make([name == "refund" for name in NAMES])).predict(NEW)
    assert found.dtype == bool and found.tolist() == [False, False, True]


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        np.array,
        lambda texts: np.array(texts)[:, None],
        lambda texts: pandas.Series(texts, index=range(len(texts), 0, -1), name="label"),
        lambda texts: pandas.DataFrame({"label": texts}),
        lambda texts: polars.DataFrame({"body": texts}),
    ],
)
def test_texts_come_in_any_container(make):
    assert words().fit(make(TEXTS), pandas.Series(NAMES)).predict(make(NEW)).tolist() == list(KINDS)


def test_a_frame_may_have_several_texts_and_groups():
    frame = pandas.DataFrame({"title": "help", "body": TEXTS, "author": np.arange(60) // 3, "label": NAMES})
    new = pandas.DataFrame({"body": NEW, "title": ""})
    for columns in (["title", "body"], "body"):
        assert words(text_column=columns, group_column="author").fit(frame, NAMES).predict(new).tolist() == list(KINDS)
    with pytest.raises(ValueError, match="no column 'body'"):
        words(text_column="body").fit(frame, NAMES).predict(new[["title"]])


def test_an_empty_text_gets_the_commonest_class():
    fitted = words().fit([*TEXTS, " "], [*NAMES, "delivery"])
    assert fitted.predict(["", NEW[0]]).tolist() == ["delivery", "billing"]
    assert fitted.predict_proba([""])[0] == pytest.approx([12 / 61, 37 / 61, 12 / 61])
    assert fitted.predict([]).shape == (0,) and fitted.predict_proba([]).shape == (0, 3)


def test_several_labels_are_an_indicator_matrix():
    texts = [f"{a} and {b}" for a, b in zip(TEXTS, TEXTS[::-1], strict=True)]
    binarizer = MultiLabelBinarizer(classes=["refund", "unused", "billing", "delivery"])
    y = binarizer.fit_transform(zip(NAMES, NAMES[::-1], strict=True))
    fitted = words(labels=binarizer.classes_).fit(texts, y)
    assert (fitted.predict(texts) == y).mean() > 0.95 and fitted.predict([""]).tolist() == [[0, 0, 0, 0]]
    assert not fitted.predict_proba(texts)[:, 1].any() and "refund" in fitted.classifier_.labels


@pytest.mark.parametrize(
    ("options", "texts", "labels", "problem"),
    [
        ({}, "one text", NAMES, "single string"),
        ({}, np.ones((60, 4)), NAMES, "no vectorizer"),
        ({}, list(range(60)), NAMES, "must hold strings"),
        ({}, [None, *TEXTS[1:]], NAMES, "row 0 has None"),
        ({}, TEXTS[1:], NAMES, "59 texts"),
        ({}, [""] * 60, NAMES, "is empty"),
        ({}, TEXTS, [1, "1"] * 30, "one type"),
        ({}, TEXTS, [None, *NAMES[1:]], "missing"),
        ({}, ["", *TEXTS[1:]], ["lone", *NAMES[1:]], "has the class 'lone'"),
        ({"label_separator": ";"}, TEXTS, NAMES, "MultiLabelBinarizer"),
        ({"dry_run": True}, TEXTS, NAMES, "no dry run"),
        ({"max_error": 5}, TEXTS, NAMES, "max_error"),
    ],
)
def test_bad_input_is_a_value_error_that_says_why(options, texts, labels, problem):
    with pytest.raises(ValueError, match=problem) as raised:
        words(**options).fit(texts, labels)
    assert isinstance(raised.value, uncttp.InputError)


def test_its_parameters_are_the_keywords_of_fit():
    estimator = clone(words(seed=3).set_params(metric="macro-f1"))
    assert repr(estimator) == "TextClassifier(methods='tfidf', metric='macro-f1', seed=3)"
    assert set(uncttp.keywords.FitKeywords.__annotations__) < set(estimator.get_params())
    with pytest.raises(TypeError, match="'out'"):
        TextClassifier(out="folder")


def test_the_metrics_label_is_told_from_one_that_differs_in_case():
    classes = dict(zip(KINDS, ("A", "b", "a"), strict=True))
    fitted = words(metric="f1:a").fit(TEXTS, [classes[name] for name in NAMES]).classifier_
    assert fitted.labels[fitted._loaded.saved.pipeline.rule.label] == fitted.predict(NEW)[2]


def test_it_learns_from_every_row():
    """A test of a fifth would take some of these labels, which have one row each."""
    rare = [(f"{word} {word} {word}", word) for word in (f"{a}{b}{a}{b}zq" for a in "bcdfg" for b in "aeiou")]
    texts, labels = zip(*tickets.coded(1000), *rare, strict=True)
    fitted = words(metric="macro-f1").fit(texts, labels)
    chances = fitted.predict_proba([text for text, _ in rare])
    own_column = np.searchsorted(fitted.classes_, [label for _, label in rare])
    assert chances[:, own_column].argmax(axis=1).tolist() == list(range(len(rare)))


def test_it_works_in_scikit_learns_tools_and_leaves_nothing_behind(tmp_path, monkeypatch, workers):
    for name in ("here", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    pipeline, loud = make_pipeline(FunctionTransformer(lower), words()), [text.upper() for text in TEXTS]
    assert cross_val_score(pipeline, loud, NAMES, cv=2, scoring="roc_auc_ovr", error_score="raise").min() > 0.9
    assert cross_val_predict(pipeline, loud, NAMES, cv=2, method="predict_proba").shape == (60, 3)
    search = GridSearchCV(words(), {"methods": ["majority", "tfidf"]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(TEXTS, NAMES).best_estimator_.method_ == "tfidf" and search.predict(NEW).tolist() == list(KINDS)
    from_workers = cross_validate(words(), TEXTS, NAMES, cv=2, n_jobs=2, return_estimator=True)["estimator"]
    assert [one.predict(NEW).tolist() for one in from_workers] == [list(KINDS)] * 2
    assert not [*Path().iterdir(), *(tmp_path / "temporary").glob("uncttp*")]


QUIET = """
import sys, joblib, uncttp
assert not {"sklearn", "numpy"} & set(before)
fitted = joblib.load("fitted.joblib")
print(*fitted.predict(sys.argv[1:]))
refitted = uncttp.TextClassifier().fit([f"{text} {n}" for n in "abc" for text in sys.argv[1:]], [1, 2, 3] * 3)
print(any("too few rows" in note for note in refitted.notes_))
"""


def test_a_pickle_serves_another_process_and_a_fit_prints_nothing():
    joblib.dump(words().fit(TEXTS, NAMES), "fitted.joblib")
    program = f"import sys, uncttp; before = list(sys.modules){QUIET}"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", program, *NEW], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("billing delivery refund\nTrue\n", "")


def test_with_a_model_it_has_the_mapping_and_the_cap(serve):
    provider = serve(tickets.knows)
    Path("task.toml").write_text('[mapping]\n0 = "delivery"\n1 = "billing"\n')
    texts, y = [text for text, _ in tickets.coded(40)], [int(label == "billing") for _, label in tickets.coded(40)]
    estimator = TextClassifier(model="openai:m", methods="zero-shot", task="task.toml", price=(1, 2), max_cost=0)
    with pytest.raises(uncttp.Stopped, match="max_cost"):
        estimator.fit(texts, y)
    with pytest.raises(ValueError, match="several classes"):
        clone(estimator).set_params(max_cost=1).fit(texts, [("0", "1", "billing")[n % 3] for n in range(40)])
    assert not provider.counts.calls
    new = tickets.coded(10, 1)
    found = estimator.set_params(max_cost=1).fit(texts, y).predict([text for text, _ in new])
    assert found.tolist() == [int(label == "billing") for _, label in new] and provider.counts.calls == 50


def test_no_key_is_in_its_pickle(serve, monkeypatch):
    provider, header = serve(tickets.knows), "x-token: hush-of-the-header"
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush-of-the-environment")
    texts, labels = zip(*tickets.coded(30), strict=True)
    fitted = TextClassifier(model="openai:m", methods="zero-shot", header=[header]).fit(texts, labels)
    unfitted = words(base_url="http://127.0.0.1:9/sk-hush/v1", extra_body={"token": "hush"})
    in_the_address = words(base_url="http://me:hush@127.0.0.1:9/v1")
    assert b"hush" not in pickle.dumps([fitted, unfitted, in_the_address])
    nested = make_pipeline(clone(fitted), in_the_address)
    assert "hush" not in f"{fitted} {nested} {nested.get_params()} {nested._repr_html_()}"
    plain = words(base_url=provider.url, extra_body={"reasoning_effort": "low"})
    assert pickle.loads(pickle.dumps(plain)).get_params() == plain.get_params()

    sent = clone(pickle.loads(pickle.dumps(clone(fitted))))
    with pytest.raises(ValueError, match="UNCTTP_HEADER"):
        sent.fit(texts, labels)
    monkeypatch.setenv("UNCTTP_HEADER", header)
    sent.fit(*zip(*tickets.coded(30, 1), strict=True))
    assert provider.seen[-1].headers["x-token"] == "hush-of-the-header" and provider.counts.calls == 60
