import json
from itertools import groupby

import pytest

from tests import planted
from tests.helpers import lines, save, stored

EVALUATE = "evaluate run --validation validation.csv --test test.csv"


@pytest.fixture
def provider(serve, cli):
    provider = serve(planted.answer)
    planted.save_splits()
    cli("probe train.csv --model openai:m --out run")
    provider.seen.clear()
    return provider


def methods(path="run/results.json"):
    return {result["method"]: result for result in stored(path)["methods"]}


def test_evaluation_finds_the_planted_category_and_select_and_predict_use_it(provider, cli):
    planted.save_splits(40, 60)
    assert "points above random ones (95% interval: +" in cli(f"{EVALUATE} --methods {planted.METHODS}").stdout
    found = methods()
    assert list(found) == planted.METHODS.split(",")
    best = found["ttp-uncertain"]
    assert best["category"] == "011" and best["mean"] > 0.9 > 0.7 > found["random"]["mean"]
    assert 0 < best["vs_random"]["low"] < best["vs_random"]["diff"] < best["vs_random"]["high"]
    assert best["vs_random"]["p_adjusted"] == best["vs_random"]["p"] < 0.01
    assert best["vs_random_best"]["p_adjusted"] > best["vs_random_best"]["p"]
    validated = [score["group"] for score in stored("run/results.json")["validation"]]
    assert sum(group.startswith("random") for group in validated) == 6 and "ttp-111" in validated

    chosen = json.loads(cli("select run --out examples.json --json").stdout)
    assert {example["category"] for example in chosen["examples"]} == {"011"}
    save("new.csv", [("new 000 bad 1",)], ["text"])
    cli("predict examples.json new.csv --out new.jsonl")
    prompt = chosen["messages"][0]["content"].replace("{text}", "new 000 bad 1")
    assert provider.seen[-1].body["messages"] == [{"role": "user", "content": prompt}]
    assert lines("new.jsonl")[0]["label"] == planted.answer(prompt, None)


def test_a_race_finds_the_same_for_fewer_calls_and_shows_its_sample_sizes(provider, cli):
    cli(f"{EVALUATE} --methods ttp-uncertain --search race")
    assert methods()["ttp-uncertain"]["category"] == "011"
    assert {score["texts"] for score in stored("run/results.json")["validation"]} == {40}
    assert sum("Text: validation" in seen.body["messages"][0]["content"] for seen in provider.seen) <= 6 * 3 * 40


def test_the_test_set_never_influences_a_choice(provider, cli):
    save("test.csv", [(text, "bad" if label == "good" else "good") for text, label in planted.texts("test", 40)])
    cli(f"{EVALUATE} --methods random,ttp-uncertain --search race")
    assert methods()["ttp-uncertain"]["category"] == "011" and methods()["ttp-uncertain"]["mean"] < 0.2
    assert json.loads(cli("select run --json").stdout)["category"] == "011"


def test_each_example_set_is_asked_in_one_stretch(provider, cli):
    planted.save_splits(10, 10)
    cli(f"{EVALUATE} --methods random --shots 1,4 --concurrency 1")
    prefixes = [seen.body["messages"][0]["content"].rpartition("Text: ")[0] for seen in provider.seen]
    stretches = [(prefix.count("Answer:"), len(list(run))) for prefix, run in groupby(prefixes)]
    assert stretches == [(2, 10)] * 6 + [(8, 10)] * 6


def test_shared_texts_are_left_out_and_rejected_calls_leave_the_denominator(provider, cli):
    provider.behaviour.filtered = "zzz"
    save("test.csv", [*planted.texts("train", 3), *planted.texts("test", 4), ("zzz", "good")])
    assert "3 test row(s) are left out" in cli(f"{EVALUATE} --methods random --seeds 2").stderr
    assert methods()["random"].items() >= {"texts": 5, "answered": [4, 4], "rejected": 2, "failed": 0}.items()
    save("test.csv", planted.texts("train", 3))
    assert "All 3 test texts are also learnt from" in cli(f"{EVALUATE} --methods random", 2).stderr


def test_a_larger_test_set_asks_only_for_its_new_texts(provider, cli):
    planted.save_splits(4, 4)
    cli(f"{EVALUATE} --methods random")
    planted.save_splits(4, 6)
    result = cli(f"{EVALUATE} --methods random --json")
    assert json.loads(result.stdout)["requests"] == 2 * 3 and "test texts replace" in result.stderr


def test_transfer_asks_another_model_and_keeps_its_results_apart(provider, cli):
    cli(f"{EVALUATE} --methods random,ttp-uncertain --search race --model openai:weak")
    assert {seen.body["model"] for seen in provider.seen} == {"weak"}
    assert stored("run/results-openai-weak.json")["examples_from"] == "openai:m"
    assert "no results" in cli("select run", 2).stderr
