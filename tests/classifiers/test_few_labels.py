"""Fits with too few rows to spare a test, and what else they learn from."""

import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import uncttp
from tests import tickets
from tests.helpers import lines, save, stored
from tests.methods import scripted
from uncttp.engine.providers.table import PROVIDERS
from uncttp.fitting.unlabelled import Neighbourhood
from uncttp.reports.fit.verdict import beats_majority
from uncttp.store.grid import open_run


def chosen(done):
    return next(method for method in done if method["method"] == done.summary["chosen"])


def test_every_row_is_learnt_from_and_scored_once(cli):
    said = cli(f"fit {save('few.csv', tickets.worded(24))} --out fit").stdout
    assert "Use tfidf: 100.0% accuracy on 24 texts, by cross-validation" in said
    assert len(lines("fit/data/train.jsonl")) == 24 and not Path("fit/data/test.jsonl").exists()
    assert sorted(row["id"] for row in lines("fit/answers.jsonl") if row["method"] == "tfidf") == list(range(24))
    cli("report fit")
    assert "by cross-validation" in Path("fit/report.html").read_text()


def test_no_text_is_scored_by_a_head_that_has_seen_it_or_its_repeat():
    assert chosen(uncttp.fit(tickets.coded(60) * 2, out="fit"))["score"]["value"] < 0.7


def test_with_nothing_to_learn_it_is_not_constant_and_claims_no_gain():
    claimed = 0
    for seed in range(6):
        rows = tickets.worded(16, seed=seed, clear=0)
        done = uncttp.fit(rows, out=f"fit-{seed}")
        assert done.summary["chosen"] == "tfidf"
        assert len(set(uncttp.Classifier.load(done.path).predict([text for text, _ in rows]))) == 2
        claimed += beats_majority(open_run(done.path).results)
    assert claimed == 0


def test_the_choice_of_method_is_made_again_without_each_fold(provider):
    """The best of many prompts that only guess looks good on the texts that chose it."""
    best, reported = [], []
    for seed in range(4):
        done = uncttp.fit(tickets.coded(30, seed), out=f"fit-{seed}", model="openai:m", methods="random", seeds=20)
        best.append(max(one["mean"] for one in done.summary["validation"] if one["method"] == "random"))
        reported.append(chosen(done)["score"]["value"])
    assert np.mean(reported) < np.mean(best) - 0.05


@pytest.mark.parametrize("sample", [25, 1000])
def test_folds_pay_for_no_call_twice_and_keep_to_the_estimate(serve, sample):
    provider, rows = serve(tickets.knows), tickets.coded(50)
    options = {"out": "fit", "model": "openai:m", "sample": sample, "limit": 10, "samples": 0, "repeats": 0}
    estimate, done = uncttp.fit(rows, dry_run=True, **options).summary, uncttp.fit(rows, **options)
    assert estimate["low"]["requests"] <= done.summary["requests"] == provider.counts.calls <= estimate["requests"]
    assert chosen(done)["texts"] == min(sample, 50) and chosen(done)["score"]["value"] > 0.9


def test_a_folder_goes_from_a_test_file_to_none_and_keeps_the_earlier_fit():
    rows = tickets.worded(30)
    uncttp.fit(rows, test=tickets.worded(12, seed=1), out="fit")
    assert uncttp.fit(rows, out="fit").summary["folds"] == 5
    assert stored("fit/earlier/fit-1/results.json")["folds"] is None
    assert uncttp.fit(rows, test=tickets.worded(14, seed=2), out="fit").summary["folds"] is None


def test_names_and_descriptions_are_evidence():
    rows = [(text, {"billing": "late_parcel", "delivery": "B"}[label]) for text, label in tickets.coded(12)]
    Path("task.toml").write_text('labels = ["late_parcel", "B"]\n[descriptions]\nB = "a wrong invoice"')
    uncttp.fit(rows, out="fit", task="task.toml")
    said = uncttp.Classifier.load("fit").predict(["my parcel is late", "this invoice is wrong"])
    assert said == ["late_parcel", "B"]


def test_the_name_of_a_label_that_only_held_out_rows_have_does_not_raise_the_score():
    """New texts of such labels would have names that no fit knows."""
    names = ["".join(random.Random(number).sample("bcdfghjklmnpqrstvwxz", 8)) for number in range(30)]
    done = uncttp.fit(tickets.worded(30) + [(f"about {name}", name) for name in names], out="fit")
    assert chosen(done)["score"]["value"] <= 0.5 and done.summary["validation"][-1]["mean"] <= 0.5


@pytest.mark.parametrize(
    ("options", "method"),
    [({}, "stacked"), ({"prefer": "speed"}, "cascade"), ({"max_price": 1, "price": (0, 0)}, "cascade")],
)
def test_a_local_model_gives_up_no_quality_unless_it_is_told_to(monkeypatch, options, method):
    monkeypatch.setitem(PROVIDERS, "local", scripted.PROVIDERS["local"])
    rows, test = scripted.texts(400, "train"), scripted.texts(40, "test")
    done = uncttp.fit(rows, test=test, out="fit", model="local:m", methods="stacked,cascade", **options)
    assert done.summary["chosen"] == method


def test_unlabelled_texts_show_where_each_labels_cluster_lies():
    chance, kinds = np.random.default_rng(0), np.arange(1200) % 6
    points = (chance.normal(size=(6, 30))[kinds] + 1.3 * chance.normal(size=(1200, 30))).astype(np.float32)
    known, unlabelled, new = points[:12], points[12:900], points[900:]
    head = Neighbourhood(unlabelled).head(known, kinds[:12], np.zeros((len(unlabelled), 6), np.float32))
    alone = LogisticRegression().fit(known, kinds[:12]).score(new, kinds[900:])
    assert (head.scores(new).argmax(axis=1) == kinds[900:]).mean() > alone + 0.05


@pytest.mark.model
def test_unlabelled_texts_are_learnt_from_saved_and_can_be_left_out_again(cli):
    rows, pile = tickets.worded(20), [(text,) for text, _ in tickets.worded(80, seed=1)]
    line = f"fit {save('few.csv', rows)} --out fit --methods embedding"
    random.Random(0).shuffle(pile := pile + pile[:5] + [(text.upper(),) for text, _ in rows])
    assert (
        "also learnt from 80 unlabelled" in cli(f"{line} --unlabelled-texts {save('all.csv', pile, ['text'])}").stdout
    )
    assert uncttp.Classifier.load("fit").predict(["billing help", "delivery help"]) == ["billing", "delivery"]
    assert len(list(uncttp.audit("fit"))) == 20
    assert "unlabelled" not in cli(line).stdout
    assert "too few to learn from" in cli(f"{line} --unlabelled-texts few.csv", 2).stderr


@pytest.mark.model
def test_unlabelled_queries_raise_the_accuracy_of_a_few_labelled_ones(real_data):
    from bench.common import read

    rows = read(real_data / "banking" / "train.csv")
    intents = [label for label in dict.fromkeys(label for _, label in rows) if "top_up" in label]
    random.Random(0).shuffle(rows := [row for row in rows if row[1] in intents])
    few = [row for label in intents for row in [one for one in rows[300:] if one[1] == label][:3]]
    options = {"test": rows[:300], "methods": "embedding", "prefer": "speed"}
    alone = chosen(uncttp.fit(few, out="alone", **options))["mean"]
    assert chosen(uncttp.fit(few, out="with", unlabelled_texts=[t for t, _ in rows], **options))["mean"] > alone + 0.02


def test_right_rows_of_a_rare_label_are_not_accused():
    chance = random.Random(0)
    words = ["lawyer", "court", "sue", "contract"]
    rare = [(" ".join([*chance.sample(tickets.FILLER, 4), words[n % 3], f"#r{n}"]), "legal") for n in range(6)]
    rows = tickets.worded(400, clear=0.8) + rare
    wrong = [("billing billing please help #w", "delivery")]
    found = list(uncttp.audit(uncttp.fit(rows + wrong, out="fit").path))
    assert found[0]["text"] == wrong[0][0] and found[0]["suggested"] == "billing"
    assert all(row["suggested"] == "legal" and row["score"] < 0.4 for row in found if row["label"] == "legal")
