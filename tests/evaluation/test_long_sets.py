"""Example sets that the model rejects, because one long example puts them past its context."""

import re
from pathlib import Path

import pytest

import uncttp
from tests.helpers import stored

LONG = " long" * 120  # a prompt holds one of these, and not two


def texts(stem, count, padding=""):
    return [(f"{stem} {i} {label}{padding}", label) for i in range(count // 2) for label in ("good", "bad")]


def always_right(prompt, draw):
    """A prompt with no text is the engine's own question, asked when every other is refused."""
    return (re.findall(r"Text: \w+ \d+ (\w+)", prompt) or ["yes"])[-1]


def evaluated(train, validation, test, **options):
    run = uncttp.probe(train, model="openai:m", out="run", cache="cache")
    return uncttp.evaluate(run, validation=validation, test=test, **options)


def test_sets_that_do_not_fit_are_left_out_with_a_note(serve):
    serve(always_right, longest=1100)
    train = [*texts("train", 4), (f"train 9 good{LONG}", "good")]
    found = evaluated(train, texts("val", 6, LONG), texts("test", 6, LONG), methods="zero-shot,random", seeds=6)
    zero_shot, random = found
    assert (random["mean"], random["std"]) == (1, 0) and 0 < len(random["left_out"]) == 6 - len(random["accuracy"])
    assert zero_shot["vs_random"]["diff"] == 0 and zero_shot["vs_random"]["p"] == 1
    assert any(f"{len(random['left_out'])} of 6 example sets are left out" in note for note in found.summary["notes"])
    assert all(LONG not in example["text"] for example in uncttp.select("run"))


def test_no_examples_are_chosen_if_no_set_fits(serve, cli):
    serve(always_right, longest=1100)
    evaluated(texts("train", 4, LONG), texts("val", 4), texts("test", 4), methods="random")
    assert "No such example set" in cli("select run", 2).stderr
    assert not Path("run/examples.json").exists() and stored("run/results.json")["methods"] == []


def test_a_set_that_answered_one_text_does_not_beat_one_that_answered_forty(serve):
    def nine_in_ten(prompt, draw):
        number, label = re.findall(r"Text: \w+ (\d+) (\w+)", prompt)[-1]
        return "neither" if "Text: val" in prompt and number in ("3", "4") else label

    serve(nine_in_ten, longest=1100)
    train, held_out = [*texts("train", 2), (f"train 9 good{LONG}", "good")], texts("val", 40, LONG)
    held_out[0] = ("val 0 good", "good")
    evaluated(train, held_out, held_out, methods="random", seeds=6)
    scores = uncttp.select("run").summary["scores"]
    assert (scores["validation_accuracy"], scores["validation_texts"]) == (pytest.approx(0.9), 40)


def test_a_set_is_asked_again_once_its_rejections_are_pruned(serve, cli):
    provider = serve(always_right, longest=1100)
    train = [*texts("train", 4), (f"train 9 good{LONG}", "good")]
    evaluated(train, texts("val", 6, LONG), texts("test", 6, LONG), methods="random", seeds=6)
    provider.behaviour.longest = None
    cli("cache prune --rejected")
    cli("resume run")
    results = stored("run/results.json")
    assert results["methods"][0]["accuracy"] == [1] * 6 and results["notes"] == []
