"""Texts that are none of the labels."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests import tickets
from tests.helpers import save

STRANGE = ["My cat sleeps on the piano.", "???", "12345"]
OPENINGS = ["I need to", "please help me", "how do I", "can you", "I would like to", "is there a way to", "I cannot"]
INTENTS = {
    "billing": ["pay my invoice", "get a refund", "dispute a charge", "update my card", "see my last bill"],
    "delivery": ["track my parcel", "change the shipping address", "find my package", "speed up the delivery"],
    "account": ["reset my password", "log in", "close my account", "change my username", "verify my email"],
}
ENDINGS = ["today", "right now", "from the app", "on the website", "before Friday", "again", "this week", "quickly"]
EITHER_WAY = pytest.mark.parametrize("methods", ["tfidf", pytest.param("stacked", marks=pytest.mark.model)])


def queries():
    made = [(f"{a} {b} {c}", label) for label, some in INTENTS.items() for b in some for a in OPENINGS for c in ENDINGS]
    return random.Random(0).sample(made, len(made))


@EITHER_WAY
@pytest.mark.parametrize("rows", [30, 300])
def test_strange_texts_go_to_review_and_few_others_do(methods, rows):
    uncttp.fit(queries()[:rows], out="fit", methods=methods)
    with uncttp.Classifier.load("fit") as classifier:
        strange, usual = classifier.assess(STRANGE), classifier.assess([text for text, _ in queries()[rows:]])
    assert all(one["review"] and one["label"] and 0.965 < one["novelty"] <= 1 for one in strange)
    assert np.mean([one["review"] for one in usual]) < 0.08 and min(one["novelty"] for one in usual) >= 0


@pytest.mark.parametrize("methods", ["zero-shot", "cascade", "majority"])
def test_every_kind_of_classifier_has_it(serve, methods):
    serve(lambda prompt, draw: "billing")
    uncttp.fit(
        tickets.worded(60, clear=0.7), test=tickets.worded(9, seed=1), out="fit", model="openai:m", methods=methods
    )
    usual, strange = uncttp.predict("fit", ["please my order today billing #0-1", "Zebras juggle kumquats"])
    assert usual["novelty"] < 0.965 < strange["novelty"] and strange["review"]


def test_the_head_of_label_has_it(serve):
    serve(lambda prompt, draw: "billing" if "billing" in tickets.asked_about(prompt) else "delivery")
    uncttp.label([text for text, _ in tickets.worded(300)], labels="billing,delivery", model="openai:m", out="out")
    assert uncttp.Classifier.load("out").assess(["Zebras juggle kumquats"])[0]["review"]


def gibberish(count, seed):
    chance = random.Random(seed)
    return [(" ".join("".join(chance.sample("qxzjvkwy", 5)) for _ in range(5)), "Other") for _ in range(count)]


def test_test_labels_that_training_lacks_are_unknown_and_wrong_if_they_are_answered(cli):
    hidden = [(text, "other") for text, _ in tickets.worded(100, seed=2)]  # nothing tells these from familiar texts
    save("train.csv", tickets.worded(200))
    for name, unknown in {"plain": gibberish(100, 0), "hidden": hidden}.items():
        save("test.csv", tickets.worded(300, seed=1) + unknown)
        said = cli(f"fit train.csv --test test.csv --max-error 0.05 --out {name}").stdout
        assert "Use tfidf: 100.0%" in said and " more test text(s) have a label that training lacks" in said
        assert ("cannot certify" in said) == (name == "hidden") and ("100.0% went to review" in said) == (
            name == "plain"
        )
    save("test.csv", gibberish(9, 0))
    assert "No test text has a label of the training" in cli("fit train.csv --test test.csv --out none", 2).stderr


def test_predict_warns_of_drift_by_novelty_with_no_promise(cli):
    uncttp.fit(tickets.worded(200), out="fit")
    usual = tickets.worded(200, seed=0)
    assert "unlike the labelled ones" not in cli(f"predict fit {save('a.csv', usual)}").stderr
    assert "are unlike the labelled ones" in cli(f"predict fit {save('b.csv', usual + gibberish(50, 1))}").stderr


@pytest.mark.parametrize("change", [{"reads": "embedding"}, {"levels": "array-0"}, {"texts": 0}])
def test_an_edited_novelty_is_refused(change):
    uncttp.fit(tickets.worded(20), out="fit")
    saved = json.loads((path := Path("fit/classifier.json")).read_text())
    saved["classifier"]["recipe"]["novelty"] |= change
    path.write_text(json.dumps(saved))
    with pytest.raises(uncttp.InputError, match="edited"):
        uncttp.Classifier.load("fit")
