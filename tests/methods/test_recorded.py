"""What every method asks and predicts, against a record. A change here costs users their cache, or their answers.

A case that the record lacks is added to it, and fails once. So delete a case's line if it is meant to change.
"""

import hashlib
import json
from contextlib import closing
from pathlib import Path

import pytest

import uncttp
from tests.helpers import lines, stored
from tests.methods.scripted import FEW, MANY, texts
from uncttp.engine.cache import open_replies

RECORD = Path(__file__).with_name("recorded.jsonl")
LOCAL, API = {"model": "local:m"}, {"model": "api:m", "price": (1, 2)}
OF_ANY_MODEL = ["zero-shot", "calibrated", "stacked", "cascade", "random", "nearest", "ttp-uncertain"]
LEARNT = "majority,tfidf,calibrated,stacked,cascade,nearest"

FITS = {
    **{f"{name}, local": LOCAL | {"methods": name} for name in ["majority", "tfidf", "hidden", *OF_ANY_MODEL]},
    **{f"{name}, api": API | {"methods": name} for name in OF_ANY_MODEL},
    "all, local": LOCAL,
    "all, api": API,
    "all, no model": {},
    "all, many labels": API | {"labels": MANY, "logprobs": True},
    "all, by F1, with a promise": LOCAL | {"metric": "macro-f1", "max_error": 0.2},
    "all, under a price": API | {"max_price": 0.06},
    "calibrated, free answers": LOCAL | {"methods": "calibrated", "answers": "free"},
    "zero-shot, challenged": API | {"methods": "zero-shot", "challenge": True, "max_error": 0.3},
    "random, two sizes": API | {"methods": "random,stacked,nearest", "shots": "1,2", "metric": "f1:billing"},
}
FITS_THAT_EMBED = {f"{name}, embedded": API | {"methods": name} for name in ("embedding", "cascade", "nearest")}
RUNS = {
    "selectors, full": API,
    "selectors, race": LOCAL | {"search": "race", "shots": "1,2", "answers": "choice"},
    "selectors, many labels": API | {"labels": MANY, "methods": "bm25,nearest,ttp-mixed"},
    "learnt, api": API | {"methods": LEARNT, "logprobs": True},
    "learnt, local": LOCAL | {"methods": f"{LEARNT},hidden"},
}
RUNS_THAT_EMBED = {"retrieved, embedded": API | {"methods": "similarity,embedding,nearest"}}


def cases(plain, embedded):
    marked = [pytest.param(*case, id=case[0], marks=pytest.mark.model) for case in embedded.items()]
    return pytest.mark.parametrize(("name", "options"), [*(pytest.param(*c, id=c[0]) for c in plain.items()), *marked])


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def keys():
    with closing(open_replies(Path("cache"))) as cache:
        found = sorted(key for key, _, _ in cache.rows())
    return f"{len(found)} {digest(found)}"


def scores(folder):
    results = stored(f"{folder}/results.json")
    validated = [(one["group"], one["texts"], one["accuracy"], one["chosen"]) for one in results["validation"]]
    answers = sorted(
        (one["method"], one["shots"], one["seed"], one["id"], str(one["answer"]))
        for one in lines(f"{folder}/answers.jsonl")
    )
    return {"chosen": results["chosen"], "validation": digest(validated), "answers": digest(answers)}


def check(name, found, confidences=()):
    record = {case.pop("name"): case for case in (lines(RECORD) if RECORD.exists() else ())}
    if name not in record:
        with RECORD.open("a") as file:
            print(json.dumps({"name": name, **found, "confidences": confidences}), file=file)
        pytest.fail("It has now been recorded.")
    assert confidences == pytest.approx(record[name].pop("confidences"), abs=0.002)  # CPUs round differently
    assert found == record[name]


@cases(FITS, FITS_THAT_EMBED)
def test_a_fit_asks_and_predicts_as_recorded(name, options):
    labels = options.get("labels", FEW)
    uncttp.fit(texts(240, "train", labels), test=texts(60, "test", labels), out="fit", limit=40, **options)
    predicted = list(uncttp.predict("fit", [text for text, _ in texts(12, "new", labels)]))
    found = scores("fit") | {"keys": keys(), "labels": digest([(row["label"], row["review"]) for row in predicted])}
    check(f"fit: {name}", found, [row["confidence"] for row in predicted])


@cases(RUNS, RUNS_THAT_EMBED)
def test_an_experiment_asks_and_predicts_as_recorded(name, options):
    labels = options.get("labels", FEW)
    held_out = {"validation": texts(70, "held", labels) + texts(9, "train", labels), "test": texts(20, "test", labels)}
    done = uncttp.run(texts(90, "train", labels), **held_out, out="run", seeds=2, **options)
    predicted = {}
    for method in {row["method"] for row in done.evaluation} & {"ttp-uncertain", "bm25", "similarity", "nearest"}:
        examples = uncttp.select("run", method=method, out=f"{method}.json")
        predicted[method] = digest([row["label"] for row in uncttp.predict(examples, texts(12, "new", labels))])
    check(f"run: {name}", scores("run") | {"keys": keys(), "labels": predicted})
