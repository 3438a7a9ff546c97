"""fit, from a labelled file to a saved classifier."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import DEMO, lines, save, stored
from uncttp.reports.fit.verdict import beats_majority
from uncttp.store.grid import open_run

PRICED = {"model": "openai:m", "price": (1, 2)}


def by_method(result):
    return {row["method"]: row for row in result}


@pytest.mark.report
def test_where_words_tell_the_label_the_model_is_hardly_asked_and_is_said_to_add_nothing(provider, cli):
    save("d.csv", tickets.worded(3000))
    said = cli("fit d.csv --model openai:m --out fit").stdout
    results = stored("fit/results.json")
    assert results["chosen"] == "tfidf" and "The language model adds nothing" in said
    assert "The language model adds nothing" in Path("fit/report.html").read_text()
    tfidf = by_method(results["methods"])["tfidf"]
    assert (tfidf["mean"], tfidf["tokens_per_text"], tfidf["cost_per_1000"]) == (1, 0, 0)
    assert tfidf["vs_zero_shot"]["low"] > 0.3
    assert tfidf["per_label"]["billing"] == {"precision": 1, "recall": 1, "texts": pytest.approx(300, abs=10)}
    # Zero-shot on the test and on a first slice, three prompts with examples on 40 texts, the probe and its repeats
    assert provider.counts.calls <= len(lines("fit/data/test.jsonl")) + 300 + 3 * 40 + 3 * 100 + 50
    summary = stored("fit/summary.json")
    assert (summary["instances"], summary["repeats"], summary["requests"]) == (100, 50, provider.counts.calls)


def test_of_methods_that_are_as_good_the_cheapest_wins(serve):
    provider = serve(tickets.knows)
    done = uncttp.fit(tickets.coded(300), out="fit", **PRICED)
    methods = by_method(done)
    assert done.summary["chosen"] == "zero-shot" and methods["stacked"]["mean"] == methods["zero-shot"]["mean"] == 1
    plain = methods["zero-shot"]
    assert plain["vs_no_model"]["low"] > 0.2
    sizes = [len(seen.body["messages"][0]["content"]) // 4 for seen in provider.seen]
    assert plain["tokens_per_text"] == pytest.approx(min(sizes), abs=1)
    assert plain["cost_per_1000"] == pytest.approx((plain["tokens_per_text"] + 2 * 3) / 1000, rel=0.01)


@pytest.mark.parametrize("method", ["calibrated", "stacked"])
def test_a_head_on_an_apis_answers_mends_a_model_that_swaps_the_labels(serve, method):
    provider = serve(tickets.swaps)
    done = uncttp.fit(tickets.coded(150), out="fit", model="openai:m", methods=["zero-shot", method])
    assert done.summary["chosen"] == method and [row["mean"] for row in done][1:3] == [0, 1]
    assert all(seen.body.get("logprobs", False) == (method == "calibrated") for seen in provider.seen)
    new = tickets.coded(20, seed=1)
    assert [row["label"] for row in uncttp.predict(done, new)] == [label for _, label in new]


def test_a_price_limit_rules_methods_out_before_they_are_paid_for(serve):
    provider = serve(tickets.knows)
    data = tickets.coded(100)
    done = uncttp.fit(data, out="none", max_price=0, **PRICED)
    assert done.summary["chosen"] == "tfidf" and not provider.counts.calls
    done = uncttp.fit(data, out="some", max_price=0.055, **PRICED)
    assert done.summary["chosen"] == "zero-shot" and provider.counts.calls == 100
    assert sum("ruled out" in note for note in done.summary["notes"]) == 3
    with pytest.raises(uncttp.InputError, match="ruled out"):
        uncttp.fit(data, out="named", max_price=0, methods="nearest", **PRICED)
    with pytest.raises(uncttp.InputError, match="needs a price"):
        uncttp.fit(data, out="unknown", max_price=1, model="openai:m")


def test_the_test_texts_choose_nothing(serve):
    serve(tickets.knows)
    train, test = tickets.worded(200, clear=0.6), tickets.worded(60, seed=1)
    flipped = [(text, {"billing": "delivery", "delivery": "billing"}[label]) for text, label in test]
    options = {"model": "openai:m", "metric": "f1:billing", "methods": "zero-shot,tfidf,stacked,random"}
    a, b = (uncttp.fit(train, test=some, out=out, **options) for some, out in ((test, "a"), (flipped, "b")))
    assert a.summary["validation"] == b.summary["validation"] and list(a) != list(b)
    assert Path("a/classifier.json").read_bytes() == Path("b/classifier.json").read_bytes()


def test_a_dry_run_brackets_the_calls_and_a_cap_stops_a_fit_that_resumes_without_paying_twice(provider, cli):
    save("d.csv", tickets.worded(400, clear=0.2))
    line = "fit d.csv --model openai:m --price 1,2 --out fit"
    estimate = json.loads(cli(f"{line} --dry-run --json").stdout)
    assert not provider.counts.calls and not Path("fit").exists()
    assert "uncttp resume" in cli(f"{line} --max-cost 0.005", 3).stderr
    assert not stored("fit/summary.json")["complete"]
    assert "resume" in cli("predict fit d.csv", 2).stderr
    assert json.loads(cli("resume fit --max-cost inf --json").stdout)["complete"]
    assert estimate["low"]["requests"] <= provider.counts.calls <= estimate["requests"]
    assert provider.counts.calls - len({json.dumps(seen.body) for seen in provider.seen}) == 50  # the repeats
    for again in (line, f"{line} --dry-run", line.replace("out fit", "out other")):
        assert json.loads(cli(f"{again} --json").stdout)["requests"] == 0
    assert stored("other/results.json")["methods"] == stored("fit/results.json")["methods"]


def test_splits_keep_the_rates_and_repeats_together_and_use_every_row(cli):
    rows = tickets.worded(1000, {"fine": 97, "abuse": 3})
    rows += [(text.upper(), label) for text, label in rows[:300]] + [(f"odd one {n}", "odd") for n in range(3)]
    said = cli(f"fit {save('d.csv', rows)} --out fit --methods tfidf").stderr
    assert "'odd' (3)" in said and "1,303 rows" in said
    train, test = (lines(f"fit/data/{name}.jsonl") for name in ("train", "test"))
    assert sorted(row["id"] for row in train + test) == list(range(len(rows)))
    assert not {row["text"].lower() for row in train} & {row["text"].lower() for row in test}
    whole, held = Counter(label for _, label in rows), Counter(row["label"] for row in test)
    assert all(abs(held[label] - count / 5) <= 6 for label, count in whole.items())


def test_a_threshold_that_is_tuned_for_a_rare_label_finds_it_where_accuracy_would_not():
    def rows(count, seed):
        """A third of the rude texts are abuse, and no other is."""
        made = tickets.worded(count, {"rude": 1, "fine": 9}, seed)
        return [(text, "abuse" if label == "rude" and n % 3 == 0 else "fine") for n, (text, label) in enumerate(made)]

    def fitted(metric):
        return uncttp.fit(rows(3000, 0), test=rows(3000, 1), out=metric[:2], methods="tfidf", metric=metric)

    plain, tuned, macro = (fitted(metric) for metric in ("accuracy", "F1:Abuse", "macro-f1"))
    recalls = [by_method(done)["tfidf"]["per_label"]["abuse"]["recall"] for done in (plain, tuned, macro)]
    assert recalls[0] < 0.4 and min(recalls[1:]) > 0.8
    assert tuned.summary["threshold"] < 0.4 and tuned.summary["metric"] == "f1:abuse"


@pytest.mark.parametrize("metric", ["accuracy", "macro-f1"])
def test_shuffled_labels_are_seldom_taken_for_a_gain(metric, monkeypatch):
    texts, labels = zip(*tickets.worded(600, {"a": 3, "b": 2}), strict=True)
    chosen = [
        uncttp.fit(list(zip(texts, random.Random(seed).sample(labels, 600), strict=True)), out=str(seed), metric=metric)
        for seed in range(20)
    ]
    assert sum(beats_majority(open_run(done.path).results) for done in chosen) <= 2


def test_a_named_method_that_only_guesses_is_not_recommended(cli):
    said = cli(f"fit {save('d.csv', tickets.coded(300))} --out fit --methods tfidf --metric macro-f1").stdout
    assert "not clearly better than guessing" in said and "Use tfidf" not in said


def test_with_many_labels_nearest_shows_k_examples_and_offers_the_likely_labels(provider):
    names = [f"topic{letter}{letter}" for letter in "abcdefghijklmnopqrst"]
    data = tickets.worded(200, dict.fromkeys(names, 1))
    uncttp.fit(data, out="fit", model="openai:m", methods="nearest", neighbours=3, sample=40)
    prompts = [seen.body["messages"][0]["content"] for seen in provider.seen]
    assert len(prompts) == 40 and all(prompt.count("Answer: ") == 3 for prompt in prompts)
    for prompt in prompts:
        offered, text = tickets.labels_in(prompt), tickets.asked_about(prompt)
        assert len(offered) == 5 and dict(data)[text] in offered and prompt.count(text) == 1


def test_other_options_keep_the_earlier_classifier_aside():
    data = tickets.worded(100)
    uncttp.fit(data, out="fit", methods="tfidf")
    assert uncttp.fit(data, out="fit", methods="majority").summary["chosen"] == "majority"
    assert [uncttp.Classifier.load(path).method for path in ("fit", "fit/earlier/fit-1")] == ["majority", "tfidf"]


def test_a_finished_fit_needs_no_cache_and_a_fit_can_go_through_batches(provider):
    done = uncttp.fit(tickets.worded(50), out="fit", model="openai:m", methods="zero-shot,stacked", batch=True)
    assert done.summary["complete"] and done.summary["requests"] == 50
    assert uncttp.resume("fit", cache="empty").summary["requests"] == 0 and list(uncttp.load("fit")) == list(done)


def test_texts_that_the_model_rejects_count_against_it(serve):
    serve(tickets.knows, filtered="0-1")
    plain = by_method(uncttp.fit(tickets.coded(200), out="fit", model="openai:m", methods="zero-shot"))["zero-shot"]
    assert plain["mean"] == 1 and plain["score"]["value"] == pytest.approx(1 - plain["rejected"] / plain["texts"])
    assert plain["score"]["value"] < 0.7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model openai:m --metric f1:nope", "Labels: billing, delivery"),
        ("--model openai:m --methods hidden", "local model"),
        ("--model openai:m --methods bm25", "one for run and evaluate"),
        ("--model openai:m --methods embedding", "needs an embedding model"),
        ("--methods zero-shot", "--model"),
        ("--model openai:m --labels billing,delivery,other", "'other'"),
    ],
)
def test_bad_options_are_refused_before_any_call(provider, cli, flags, message):
    assert message in cli(f"fit {save('d.csv', tickets.worded(40))} --out fit {flags}", 2).stderr
    assert not provider.counts.calls and not Path("fit").exists()


@pytest.mark.report
def test_the_demo_ends_with_its_answer_and_its_page_has_the_categories_and_the_prompts(provider, cli):
    said, page = cli("demo --model openai:m").stdout, Path("uncttp-demo/report.html").read_text()
    assert "on 120 texts, by cross-validation" in said and "uncttp predict uncttp-demo FILE" in said
    table = page.partition('id="fit-1-contest"')[2].partition("</table>")[0]
    assert all(f"<td>{name}" in table for name in ("zero-shot", "random", "tfidf")) and "chosen" in table
    assert "The categories" in page and "Categories" not in said


def test_a_fit_and_a_run_do_not_take_each_others_folders(provider, cli):
    save("d.csv", tickets.worded(100))
    cli("probe d.csv --model openai:m --out run")
    cli("fit d.csv --model openai:m --out fit --methods tfidf")
    for line in ("fit d.csv --model openai:m --out run", "probe d.csv --model openai:m --out fit", "evaluate fit"):
        assert "a fit" in cli(line, 2).stderr
    assert "too few" in cli(f"fit {save('few.csv', tickets.worded(4))} --out few", 2).stderr
    cli("report fit run --export out")
    assert "Use tfidf" in (page := Path("fit/report.html").read_text()) and "The model wavers" in page
    assert Path("out/fit-1-quality.svg").exists()


@pytest.mark.model
def test_a_head_on_a_real_models_hidden_state_learns_and_refuses_another_model(gguf, tmp_path):
    options = {"task": DEMO / "reviews.toml", "model": f"llama:{gguf}", "test": DEMO / "test.csv"}
    done = uncttp.fit(DEMO / "train.csv", out="fit", methods="zero-shot,hidden", **options)
    hidden = by_method(done)["hidden"]
    assert hidden["mean"] > 0.7 and hidden["tokens_per_text"] == by_method(done)["zero-shot"]["tokens_per_text"]
    alone = uncttp.fit(DEMO / "train.csv", out="alone", methods="hidden", **options)
    again = uncttp.predict(alone, DEMO / "test.csv")
    assert alone.summary["requests"] == again.summary["requests"] == 0
    assert sum(row["label"] == row["input_label"] for row in again) == round(36 * hidden["mean"])
    with uncttp.Classifier.load("alone") as classifier:
        assert classifier.predict(["A wonderful, lovely meal.", "Awful, and it broke."]) == ["positive", "negative"]
    (other := tmp_path / "other.gguf").write_bytes(b"GGUF and other weights")
    with pytest.raises(uncttp.InputError, match="another model"):
        uncttp.Classifier.load("alone", model=f"llama:{other}")


@pytest.mark.model
def test_a_head_on_real_embeddings_labels_words_that_it_has_not_seen():
    kinds = {
        "animal": "dog cat horse cow sheep goat rabbit lion tiger bear",
        "city": "Paris Rome Berlin Oslo Lima Cairo",
    }
    data = [(f"{start} {word}", kind) for kind in kinds for word in kinds[kind].split() for start in ("a", "the", "oh")]
    uncttp.fit(data, out="fit", methods="embedding")
    assert uncttp.Classifier.load("fit").predict(["a wolf", "oh Madrid"]) == ["animal", "city"]


def test_the_names_of_labels_are_questioned_only_if_a_model_will_read_them(provider, caplog):
    rows = [(text, label == "billing") for text, label in tickets.worded(30)]
    uncttp.fit(rows, out="free", methods="tfidf")
    assert "will be asked" not in caplog.text
    uncttp.fit(rows, out="asking", methods="zero-shot", model="openai:m", dry_run=True)
    assert "will be asked" in caplog.text
