"""predict and Classifier, with what a fit saved."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, lines, save, stored
from uncttp.outputs import read_csv

SAVED = ROOT / "tests" / "classifiers" / "format-1"


@pytest.fixture
def asking(serve):
    """A fit whose head reads an API's answers."""
    provider = serve(tickets.swaps)
    uncttp.fit(tickets.coded(60), out="fit", model="openai:m", methods="stacked", price=(1, 2))
    return provider


def test_a_classifier_of_the_first_format_gives_the_probabilities_that_it_gave():
    expected = stored(SAVED / "expected.json")
    found = uncttp.Classifier.load(SAVED).predict_proba(list(expected))
    assert found == pytest.approx(np.array(list(expected.values())), abs=1e-4)


def test_a_classifier_of_the_second_format_keeps_its_cascade_and_its_promise(serve):
    provider, expected = serve(tickets.knows), stored(SAVED.with_name("format-2") / "expected.json")
    found = uncttp.Classifier.load(SAVED.with_name("format-2")).assess(list(expected))
    assert found == [pytest.approx(one | {"novelty": None}, abs=1e-3) for one in expected.values()]
    assert 0 < provider.counts.calls < len(expected) and {one["review"] for one in found} == {True, False}


def test_every_row_of_several_files_comes_back_with_its_own_columns(cli):
    rows = [("T-9", "my billing", "-5", "old"), ("T-10", "", "=1+1", ""), ("T-11", "delivery now", "", "")]
    save("a.csv", rows, ("id", "text", "amount", "label"))
    Path("b.jsonl").write_text('{"message": "the delivery", "id": 7, "input_id": "x", "tags": ["p", "q"]}\n')
    assert "the text is empty" in cli(f"predict {SAVED} a.csv b.jsonl --out p.csv").stderr
    found = list(read_csv(Path("p.csv")))
    assert list(found[0])[:8] == ["id", "text", "label", "reply", "rejected", "error", "confidence", "review"]
    assert [(r["id"], r["input_input_id"], r["file"], r["label"], r["rejected"], r["review"]) for r in found] == [
        ("0", "T-9", "a.csv", "billing", "", "false"),
        ("1", "T-10", "a.csv", "", "the text is empty", "true"),
        ("2", "T-11", "a.csv", "delivery", "", "false"),
        ("3", "7", "b.jsonl", "delivery", "", "false"),
    ]
    assert (found[0]["input_label"], found[3]["input_id"], found[3]["tags"]) == ("old", "x", '["p","q"]')
    assert ",-5," in (written := Path("p.csv").read_text()) and ",'=1+1," in written
    cli(f"predict {SAVED} '*.jsonl' --out out/p.jsonl")
    (row,) = lines("out/p.jsonl")
    assert (row["input_input_id"], row["tags"], row["review"]) == (7, ["p", "q"], False) and row["confidence"] > 0.5
    assert "data file itself" in cli(f"predict {SAVED} '*.csv' --out p.csv", 2).stderr
    cli(f"predict {SAVED} b.jsonl --out p.csv")  # its other columns are no one's work


def test_an_empty_text_in_a_file_of_one_column_gets_a_row_but_a_blank_line_does_not():
    Path("a.csv").write_text('text\n""\nbilling\n\n""\ndelivery\n""\n\n')
    assert [row["label"] for row in uncttp.predict(SAVED, "a.csv")] == [None, "billing", None, "delivery", None]


def test_a_classifier_takes_lists_and_frames_and_keeps_their_order():
    classifier, texts = uncttp.Classifier.load(SAVED), ["billing", "", "delivery", None]
    for given in (
        texts,
        pandas.Series(texts),
        pandas.DataFrame({"n": range(4), "text": texts}),
        iter(texts),
        [*texts[:3], pandas.NA],
    ):
        assert classifier.predict(given) == ["billing", None, "delivery", None]
    shares = classifier.predict_proba(texts)
    assert classifier.labels == ("billing", "delivery") and np.isnan(shares[1]).all()
    assert shares[0].sum() == pytest.approx(1) and shares[0, 0] > 0.5 > shares[2, 0]
    assert classifier.predict([]) == [] and classifier.predict([""]) == [None]
    with pytest.raises(uncttp.InputError, match="list of texts"):
        classifier.predict("billing")


def test_texts_of_several_columns_are_fitted_and_labelled_by_their_names():
    rows = [{"subject": text, "body": "see above", "label": label} for text, label in tickets.worded(60)]
    rows[0]["body"] = rows[1]["body"] = None
    assert uncttp.fit(rows, out="fit", methods="tfidf", text_column=["subject", "body"]).summary["learnt"] == 60
    new = [{"body": "hello", "subject": "my delivery"}]
    assert uncttp.Classifier.load("fit").predict(new) == ["delivery"]
    assert [(row["label"], row["subject"]) for row in uncttp.predict("fit", new)] == [("delivery", "my delivery")]


def test_a_classifier_is_plain_data_that_can_be_moved_and_notices_damage():
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    Path("moved").mkdir()
    for path in Path("fit").glob("classifier*"):
        path.rename(Path("moved") / path.name)
    shutil.rmtree("fit")
    assert uncttp.Classifier.load("moved").predict(["my billing"]) == ["billing"]
    with np.load(arrays := next(Path("moved").glob("*.npz")), allow_pickle=False) as found:
        assert {found[name].dtype.kind for name in found} == {"f", "i"}
    content = stored(file := Path("moved/classifier.json"))
    file.write_text(json.dumps(content | {"format": 99}))
    with pytest.raises(uncttp.InputError, match="newer uncttp"):
        uncttp.Classifier.load("moved")
    file.write_text(json.dumps(content))
    arrays.write_bytes(arrays.read_bytes()[:-1] + b"x")
    with pytest.raises(uncttp.InputError, match="damaged"):
        uncttp.Classifier.load("moved")


@pytest.mark.parametrize("other", [{"model": "openai:other"}, {"extra_body": {"top_k": 1}}])
def test_a_head_refuses_another_model(asking, other):
    calls = asking.counts.calls
    for use in (lambda: uncttp.Classifier.load("fit", **other), lambda: uncttp.predict("fit", ["a text"], **other)):
        with pytest.raises(uncttp.InputError, match="another model"):
            use()
    assert asking.counts.calls == calls


def test_a_stored_server_is_used_only_if_it_is_on_this_machine(asking, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert uncttp.predict("fit", ["a text"]).summary["requests"] == 1
    file = Path("fit/classifier.json")
    file.write_text(file.read_text().replace(asking.url, "https://elsewhere.invalid/v1"))
    with pytest.raises(uncttp.InputError, match="name the server"):
        uncttp.Classifier.load("fit")
    assert uncttp.Classifier.load("fit", base_url=asking.url).predict(["a text"]) == [tickets.truth("a text")]


def test_threads_and_loops_share_one_classifier_and_its_connection(asking, monkeypatch):
    from uncttp.engine.providers.openai import live

    opened, caller = [], live.Caller
    monkeypatch.setattr(live, "Caller", lambda *given: opened.append(given) or caller(*given))
    texts, labels = zip(*tickets.coded(30, seed=1), strict=True)
    before = asking.counts.calls

    async def together(classifier):
        return [label for (label,) in await asyncio.gather(*(classifier.apredict([text]) for text in texts))]

    with uncttp.Classifier.load("fit") as classifier, ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda text: classifier.predict([text])[0], texts[:10])) == list(labels[:10])
        assert asyncio.run(together(classifier)) == asyncio.run(together(classifier)) == list(labels)
    assert (len(opened), asking.counts.calls - before) == (1, 30)


def test_a_classifiers_cap_holds_over_its_calls(asking):
    classifier, before = uncttp.Classifier.load("fit", max_cost=0.001), asking.counts.calls
    with pytest.raises(uncttp.Stopped, match="max_cost"):
        for text, _ in tickets.coded(100, seed=1):
            classifier.predict([text])
    assert 5 < asking.counts.calls - before < 35


def test_a_classifier_asks_again_after_a_failure(asking):
    classifier = uncttp.Classifier.load("fit", patience=0.2)
    asking.behaviour.fault_rate, asking.behaviour.faults = 1, ("500",)
    with pytest.raises(uncttp.Stopped):
        classifier.predict(["a text"])
    asking.behaviour.fault_rate = 0
    assert classifier.predict(["a text"]) == [tickets.truth("a text")]
