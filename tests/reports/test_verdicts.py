"""Advice says no more than the evidence does."""

import re
from pathlib import Path

import pytest

import uncttp
from tests import planted, tickets
from tests.helpers import save, stored
from uncttp.outputs import read_csv


@pytest.mark.report
def test_a_lead_within_noise_is_not_said_to_be_nothing(serve, cli):
    """The words mislead on 24 of 240 rows, which the model gets right. It is wrong on 18 others."""
    other = {"billing": "delivery", "delivery": "billing"}
    train = [(text, other[label] if n < 24 else label) for n, (text, label) in enumerate(tickets.worded(240))]
    test = tickets.worded(40, seed=1)
    answers = dict(train + test) | {text: other[label] for text, label in train[-18:]}

    serve(lambda prompt, draw: answers.get(tickets.asked_about(prompt), "billing"))
    files = f"{save('train.csv', train)} --test {save('test.csv', test)}"
    said = cli(f"fit {files} --model openai:m --methods tfidf,zero-shot --out fit").stdout
    results = stored("fit/results.json")
    scores = {one["method"]: one["mean"] for one in results["validation"]}
    assert results["chosen"] == "tfidf" and scores["zero-shot"] > scores["tfidf"] + 0.02
    for shown in (said, Path("fit/report.html").read_text()):
        assert "adds nothing" not in shown and "too few rows to tell whether the language model helps" in shown
        assert f"zero-shot scored {100 * (scores['zero-shot'] - scores['tfidf']):.1f} points above tfidf" in shown


@pytest.mark.parametrize(
    ("texts", "verdict"), [(10, "too few test texts or seeds to tell"), (200, "less than 2 points")]
)
@pytest.mark.report
def test_uncertain_examples_are_written_off_only_with_enough_texts(serve, texts, verdict):
    def answer(prompt, draw):
        """With any examples it is right."""
        shown = re.findall(r"Text: \w+ \d+ (\w+)", prompt)
        return shown[-1] if len(shown) > 1 else planted.answer(prompt, draw)

    serve(answer)
    splits = {"validation": planted.texts("validation", 4), "test": planted.texts("test", texts)}
    uncttp.run(planted.texts("train", 8), model="openai:m", out="run", methods="random,ttp-uncertain", **splits)
    assert verdict in Path("run/report.html").read_text()


def test_a_signal_is_not_written_off_on_a_few_texts(provider, probe):
    uncttp.report(probe(tickets.coded(24)), export="out")
    (row,) = (row for row in read_csv(Path("out/signals.csv")) if row["signal"].startswith("Unc-TTP"))
    _, low, high = map(float, re.findall(r"[\d.]+", row["AUROC"]))
    assert low < 0.5 and high > 0.6 and row["verdict"] == "too few texts to tell"


@pytest.mark.parametrize("search", ["full", "race"])
@pytest.mark.report
def test_examples_that_only_tie_with_zero_shot_are_not_recommended(serve, cli, search):
    serve(lambda prompt, draw: "billing" if "Given" in prompt else tickets.knows(prompt, draw))
    save("d.csv", tickets.coded(200))
    methods = "zero-shot,random,ttp-uncertain"
    said = cli(f"run d.csv --model openai:m --out run --methods {methods} --search {search}").stdout
    assert {score["mean"] for score in stored("run/results.json")["validation"]} == {1}
    assert (stored("run/examples.json")["method"], stored("run/examples.json")["examples"]) == ("zero-shot", [])
    page = Path("run/report.html").read_text()
    assert "Use zero-shot." in said and "Use zero-shot." in page and "Use these examples" not in page
    assert list(uncttp.select("run", method="ttp-uncertain"))
