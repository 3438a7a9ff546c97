"""Evaluations add to a run's results, and each result says what it is of."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import uncttp
from tests import planted
from tests.helpers import lines, save, stored

EVALUATE = "evaluate run --validation validation.csv --test test.csv"


@pytest.fixture
def provider(serve, cli):
    provider = serve(planted.answer)
    planted.save_splits(20, 20)
    cli("probe train.csv --model openai:m --out run")
    return provider


def methods(path="run/results.json"):
    return {(result["method"], result["shots"]): result for result in stored(path)["methods"]}


def test_a_users_own_selector_outlives_a_resume(provider, cli):
    splits = {"validation": "validation.csv", "test": "test.csv"}
    uncttp.evaluate("run", **splits, methods="random", selectors={"ends": lambda c, *_: [c[0], c[-1]]})
    before = methods()
    cli("resume run")
    assert methods() == before and ("ends", 1) in before


def test_a_changed_selector_replaces_its_namesake_on_both_splits(provider):
    splits = {"validation": "validation.csv", "test": "test.csv"}
    for ids, seeds in (((0, 1), 3), ((2, 3), 2)):
        selectors = {"mine": lambda candidates, *_, ids=ids: [one for one in candidates if one.id in ids]}
        uncttp.evaluate("run", **splits, methods="zero-shot", seeds=seeds, selectors=selectors)
    assert {example["id"] for example in uncttp.select("run")} == {2, 3}


def test_one_more_method_keeps_the_others_and_their_shots_and_search(provider, cli):
    cli(f"{EVALUATE} --methods ttp-uncertain --shots 2,1 --search race")
    before = methods()
    asked = json.loads(cli("evaluate run --methods bm25 --json").stdout)["methods"]
    assert [(result["method"], result["shots"]) for result in asked] == [("bm25", 2), ("bm25", 1)]
    assert list(methods()) == [*before, ("bm25", 2), ("bm25", 1)] and stored("run/results.json")["search"] == "race"
    assert methods()["ttp-uncertain", 2] == before["ttp-uncertain", 2]


def test_evaluations_in_parts_equal_one_of_everything_and_need_no_cache_for_the_earlier(provider, cli):
    shutil.copytree("run", "whole")
    cli(f"{EVALUATE.replace('run', 'whole')} --methods zero-shot,random,ttp-uncertain,random-best,bm25")
    cli(f"{EVALUATE} --methods random,ttp-uncertain")
    cli("evaluate run --methods zero-shot,random-best")
    shutil.rmtree("cache")
    assert json.loads(cli("evaluate run --methods bm25 --pay-again --json").stdout)["requests"] <= 3 * 20
    assert methods() == methods("whole/results.json") and methods()["ttp-uncertain", 1]["vs_random_best"]


def test_fewer_seeds_or_a_stop_never_replace_a_better_result(provider, cli):
    cli(f"{EVALUATE} --methods random --seeds 4")
    before = methods()
    assert len(json.loads(cli("evaluate run --methods random --seeds 2 --json").stdout)["methods"][0]["accuracy"]) == 2
    cli("evaluate run --methods random --seeds 6 --price 1,1 --max-cost 0", 3)
    assert methods() == before
    cli("resume run --max-cost inf")
    assert (
        methods()["random", 1]["accuracy"][:4] == before["random", 1]["accuracy"] != methods()["random", 1]["accuracy"]
    )


def test_every_accuracy_follows_from_the_stored_answers(provider, cli):
    cli(f"{EVALUATE} --methods zero-shot,random,bm25,ttp-uncertain --shots 1,2")
    right = defaultdict(lambda: defaultdict(list))
    for row in lines("run/answers.jsonl"):
        right[row["method"], row["shots"]][row["seed"]].append(row["answer"] == row["label"])
    recomputed = {key: [sum(some) / 20 for some in seeds.values()] for key, seeds in right.items()}
    assert recomputed == {key: result["accuracy"] for key, result in methods().items()}


def test_results_on_other_texts_are_set_aside_and_taken_back(provider, cli):
    cli(f"{EVALUATE} --methods random,bm25")
    before = stored("run/results.json")
    save("more.csv", planted.texts("more", 20))
    cli("evaluate run --test more.csv --methods random")
    assert list(methods()) == [("random", 1)] and [stored(path) for path in Path("run/earlier").glob("*.json")] == [
        before
    ]
    shutil.rmtree("cache")
    assert json.loads(cli("evaluate run --test test.csv --methods random --json").stdout)["requests"] == 0
    assert stored("run/results.json") == before


def test_a_transfer_on_other_texts_leaves_the_run_and_its_results_together(provider, cli):
    cli(f"{EVALUATE} --methods random")
    save("more.csv", planted.texts("more", 6))
    cli("evaluate run --test more.csv --methods random --model openai:weak")
    own, given = stored("run/results.json"), stored("run/results-openai-weak.json")
    assert len(lines("run/data/test.jsonl")) == own["methods"][0]["texts"] == 20 and given["methods"][0]["texts"] == 6
    assert stored("run/run.json")["data"]["test"]["fingerprint"] == own["data"]["test"] != given["data"]["test"]
    assert json.loads(cli("resume run --json").stdout)["requests"] == 0
    cli("report run")


def test_transfers_to_models_with_like_names_have_a_file_each(provider, cli):
    for model in ("a/x", "b/x", "a/x"):
        cli(f"{EVALUATE} --methods random --model openai:{model}")
    identities = sorted(stored(path)["identity"] for path in Path("run").glob("results-*.json"))
    assert identities == [f"openai:{model}@{provider.url}" for model in ("a/x", "b/x")]


def test_fewer_seeds_that_choose_another_category_replace_nothing(serve, cli):
    lucky = []  # the first seed's set of category 001, which is always right

    def answer(prompt, draw):
        if lucky and all(f"{example['text']}\n" in prompt for example in lucky):
            return prompt.rpartition("Text: ")[2].split()[2]
        return planted.answer(prompt, draw)

    serve(answer)
    planted.save_splits(40, 20)
    cli("probe train.csv --model openai:m --out run")
    drawn = json.loads(cli(f"{EVALUATE} --methods ttp-uncertain --model openai:other --json").stdout)["validation"]
    lucky += next(score["examples"][0] for score in drawn if score["category"] == "001")
    for seeds in (1, 4):  # the first leaves its winner's test answers in the cache
        cli(f"{EVALUATE} --methods ttp-uncertain --seeds {seeds}")
    before = methods()
    (alone,) = json.loads(cli("evaluate run --methods ttp-uncertain --seeds 1 --json").stdout)["methods"]
    assert (alone["category"], before["ttp-uncertain", 1]["category"]) == ("001", "011") and methods() == before


@pytest.mark.parametrize("less", ["--seeds 2", "--search race"])
def test_less_than_is_stored_is_never_paid_for(provider, cli, less):
    cli(f"{EVALUATE} --methods random,ttp-uncertain")
    before, calls = methods(), provider.counts.calls
    shutil.rmtree("cache")
    assert len(json.loads(cli(f"evaluate run --methods random,ttp-uncertain {less} --json").stdout)["methods"]) == 2
    cli("resume run")
    assert (methods(), provider.counts.calls) == (before, calls)


def test_zero_shot_is_not_asked_again_beside_other_shots(provider, cli):
    cli(f"{EVALUATE} --methods zero-shot")
    shutil.rmtree("cache")
    assert json.loads(cli("evaluate run --methods zero-shot --shots 2 --pay-again --json").stdout)["requests"] == 3 * 20


def test_a_transfer_can_be_read_from_python(provider, cli):
    cli(f"{EVALUATE} --methods bm25 --model openai:other")
    given = uncttp.evaluate("run", methods="random", model="openai:other").evaluation
    assert [row["method"] for row in given] == ["bm25", "random"]
    assert uncttp.load("run").evaluation.summary["transfers"] == [given.summary]
