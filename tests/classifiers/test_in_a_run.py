"""The methods of fit within the paper's experiment, and the advice that a run gives."""

import json
from pathlib import Path

import pytest

import uncttp
from tests import planted, tickets
from tests.helpers import lines, save, stored

SPLITS = {"validation": tickets.worded(60, seed=1), "test": tickets.worded(40, seed=4)}


def named(prompt):
    return "billing" if "billing" in tickets.asked_about(prompt) else "delivery"


def other(prompt):
    return {"billing": "delivery", "delivery": "billing"}[named(prompt)]


def test_evaluate_takes_the_methods_of_fit_by_name_and_pays_for_them_once(serve, probe):
    provider = serve(lambda prompt, draw: other(prompt))
    run = probe(tickets.worded(60), price=(1, 2))
    methods = "majority,tfidf,nearest,calibrated,stacked,cascade"
    estimate = uncttp.evaluate(run, **SPLITS, methods=methods, dry_run=True).summary
    done = uncttp.evaluate(run, **SPLITS, methods=methods)
    assert 0 < done.summary["requests"] <= estimate["requests"]
    found = {row["method"]: row for row in done}
    assert [found[name]["mean"] for name in methods.split(",")] == [0.5, 1, 0, 1, 1, 1]
    assert found["cascade"]["cost_per_1000"] == 0
    assert found["tfidf"]["vs_random"]["low"] > 0.8 and found["tfidf"]["per_label"]["billing"]["texts"] == 20
    assert (
        found["tfidf"]["cost_per_1000"] == 0 < found["calibrated"]["cost_per_1000"] < found["nearest"]["cost_per_1000"]
    )
    calls = provider.counts.calls
    uncttp.evaluate(run, methods=methods, cache="elsewhere")
    assert provider.counts.calls == calls
    with pytest.raises(uncttp.InputError, match="use fit"):
        uncttp.select(run, method="tfidf")
    with pytest.raises(uncttp.InputError, match="one model"):
        uncttp.evaluate(run, methods="stacked", model="openai:other")


@pytest.mark.parametrize("search", ["full", "race"])
@pytest.mark.report
def test_a_set_that_zero_shot_beat_is_not_recommended(serve, cli, search):
    serve(lambda prompt, draw: other(prompt) if "Answer: " in prompt or "Given" in prompt else named(prompt))
    save("d.csv", tickets.worded(200))
    said = cli(
        f"run d.csv --model openai:m --out run --methods zero-shot,random,ttp-uncertain --search {search}"
    ).stdout
    chosen = stored("run/examples.json")
    assert (chosen["method"], chosen["examples"], stored("run/results.json")["chosen"]) == (
        "zero-shot",
        [],
        "zero-shot",
    )
    assert "Use zero-shot." in said and "Use these examples" not in Path("run/report.html").read_text()
    assert [row["label"] for row in uncttp.predict("run", ["my billing"])] == ["billing"]
    assert "no better than zero-shot" in cli("select run --method ttp-uncertain").stderr


@pytest.mark.parametrize("method", ["bm25", "nearest", pytest.param("similarity", marks=pytest.mark.model)])
def test_a_retrieval_method_that_did_better_is_named_and_can_be_exported(serve, cli, method):
    def answer(prompt, draw):
        """Right only beside an example that has the text's own subject."""
        subject = tickets.asked_about(prompt).split()[-1]
        return named(prompt) if prompt.count(subject) > 1 else other(prompt)

    provider = serve(answer)
    for split, start in {"train": "about", "validation": "on", "test": "for"}.items():
        subjects = ["apples", "boats", "chairs", "drums", "engines", "flags", "gloves", "hats", "inks", "jars"]
        save(f"{split}.csv", [(f"{label} {start} {s}", label) for s in subjects for label in ("billing", "delivery")])
    files = "train.csv --validation validation.csv --test test.csv"
    said = cli(f"run {files} --model openai:m --out run --methods random,{method}").stdout
    assert f"select --method {method}" in said
    cli(f"select run --method {method} --out e.json")
    calls = provider.counts.calls
    predicted = [row["label"] for row in uncttp.predict("e.json", "test.csv")]
    assert predicted == [a["answer"] for a in lines("run/answers.jsonl") if (a["method"], a["seed"]) == (method, 0)]
    assert provider.counts.calls == calls and stored("e.json")["format"] == stored("run/examples.json")["format"]


def test_a_balanced_split_that_drops_most_rows_points_to_fit(provider, cli):
    for rates, warned in (({"fine": 97, "abuse": 3}, True), ({"fine": 1, "abuse": 1}, False)):
        said = cli(
            f"run {save('d.csv', tickets.worded(1000, rates))} --model openai:m --out run --dry-run --methods random"
        ).stderr
        assert ("60 of the 1,000 rows" in said and "uncttp fit" in said) == warned


def test_the_share_of_an_uncertain_set_that_is_random_is_said(serve, cli):
    serve(planted.answer)
    planted.save_splits(20, 20)
    cli("probe train.csv --model openai:m --out run --limit 4")
    said = cli("evaluate run --validation validation.csv --test test.csv --methods ttp-uncertain --shots 2").stdout
    assert json.loads(Path("run/results.json").read_text())["methods"][0]["topped_up"] == [2, 2, 2]
    assert "6 of the 12 uncertain examples (50%) are random" in said


@pytest.mark.parametrize("logprobs", [False, True])
@pytest.mark.parametrize("method", ["stacked", "cascade"])
def test_a_stack_in_evaluate_reads_probabilities_if_the_run_asks_for_them(serve, probe, method, logprobs):
    provider = serve(tickets.knows)
    run = probe(tickets.coded(40), logprobs=logprobs)
    uncttp.evaluate(run, validation=tickets.coded(4, 1), test=tickets.coded(10, 2), methods=method)
    tested = [seen.body for seen in provider.seen if "ticket 2-" in str(seen.body)]
    assert {body.get("logprobs", False) for body in tested if str(body).count("ticket") == 1} == {logprobs}
