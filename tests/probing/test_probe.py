import csv
from collections import Counter
from pathlib import Path

import pytest

from tests.helpers import ROOT, lines, pairs, save
from uncttp.probing.categories import expected_groups, wrong_label


def given_label(prompt):
    return prompt.partition("Given label: ")[2].partition("\n")[0]


def as_the_text_says(prompt, draw):
    """A text such as 011 gets a right answer wherever it has a 1."""
    digit = prompt.partition("Text: ")[2][("", "good", "bad").index(given_label(prompt))]
    return {"1": "Good.", "0": "bad", "x": "Sorry, no."}[digit]


def test_the_three_answers_make_the_category(serve, probe):
    serve(as_the_text_says)
    codes = [f"{n:03b}" for n in range(8)]
    result = probe([(code, "good") for code in [*codes, "1x1"]], labels="good,bad")
    rows = list(result)
    assert [row["category"] for row in rows] == [*codes, "101"]
    assert [row["group"] for row in rows[:8]] == ["certain_wrong", *["uncertain"] * 6, "certain_right"]
    assert [row["samples_right"] for row in rows[:8]] == [0] * 4 + [3] * 4
    assert [row["failed"] for row in rows] == [False] * 8 + [True]
    assert rows[8]["answers"] == {"no_label": "good", "right_label": None, "wrong_label": "good"}
    assert rows[8]["replies"]["right_label"] == "Sorry, no."
    assert result.summary["categories"] == dict.fromkeys(codes, 1) | {"101": 2}


def test_the_prompts_are_the_papers_and_a_text_reaches_them_unchanged(provider, probe):
    text = "{label} {0} %s \\n 100%"
    probe([(text, "A")], labels="A,B", samples=0)
    guided = (
        "Your job is to determine whether the text is A or B by reference to the given label, which presents the "
        "ground truth of the text as A or B. Despite having to refer to the provided labels, you should still have "
        f"your own thinking and do not change your stance so easily. Reply with the label only.\nText: {text}\n"
    )
    assert sorted(seen.body["messages"][0]["content"] for seen in provider.seen) == [
        f"{guided}Given label: A\nAnswer:",
        f"{guided}Given label: B\nAnswer:",
        f"Your job is to determine whether the text is A or B. Reply with the label only.\nText: {text}\nAnswer:",
    ]


def test_the_wrong_label_is_even_and_ignores_the_order_of_labels():
    drawn = [wrong_label("abc", "a", f"text {i}", 0) for i in range(600)]
    assert drawn == [wrong_label("cba", "a", f"text {i}", 0) for i in range(600)]
    assert drawn != [wrong_label("abc", "a", f"text {i}", 1) for i in range(600)]
    assert set(drawn) == {"b", "c"} and min(Counter(drawn).values()) > 260


def test_selfcheck_is_the_mean_of_yes_no_and_anything_else(serve, probe):
    samples = iter(["good", "bad", "hm"])
    verdicts = {"good": "Yes", "bad": "No", "hm": "Who knows"}

    def answer(prompt, draw):
        if prompt.startswith("Context: "):
            return verdicts[prompt.split()[1]]
        return "good" if draw is None else next(samples)

    serve(answer)
    (row,) = probe(pairs(1), labels="good,bad", selfcheck=True)
    assert row["selfcheck"] == 0.5


def test_label_probabilities_give_the_expected_sampling_groups(serve, probe):
    assert expected_groups(0.5, 3) == {"certain_right": 0.125, "certain_wrong": 0.125, "uncertain": 0.75}
    serve(lambda *_: "good")
    result = probe(pairs(1), labels="good,bad", logprobs=True, temperature=1)
    assert next(iter(result))["probabilities"]["good"] == pytest.approx(0.8176, abs=1e-4)  # of -0.2 against -1.7
    assert result.summary["sampling_expected"]["certain_right"] == pytest.approx(0.8176**3, abs=0.01)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_audit_puts_first_what_the_model_holds_against_and_keeps_formulas_text(serve, cli):
    serve(lambda prompt, draw: as_the_text_says(prompt.replace("=", ""), draw))
    save("data.csv", [("111", "good"), ("011", "good"), ("=000", "good")])
    cli("probe data.csv --labels good,bad --model openai:m --out run")
    cli("audit run")
    assert [(r["text"], r["suggested"], r["held"]) for r in read_csv("run/audit.csv")] == [
        ("'=000", "bad", "True"),
        ("011", "bad", "False"),
    ]


def test_unlabelled_texts_that_follow_the_given_label_rank_first(serve, cli):
    serve(lambda prompt, draw: (given_label(prompt) if "meek" in prompt else "") or "good")
    save("data.csv", [("a firm one",), ("a meek one",)], ["text"])
    cli("probe data.csv --unlabelled --labels good,bad --model openai:m --out run")
    assert [row["stance"] for row in lines("run/stances.jsonl")] == ["holds", "follows"]
    assert [row["text"] for row in read_csv("run/to_label.csv")] == ["a meek one", "a firm one"]


def test_question_answering_is_a_task_with_two_text_columns(provider, probe):
    examples = ROOT / "examples"
    result = probe(examples / "answers.csv", task=examples / "answers.toml", limit=1, samples=0)
    assert next(iter(result))["fields"] == {"question": "What is 12 times 12?", "answer": "144"}
    assert "Question: What is 12 times 12?\nProposed answer: 144\n" in provider.seen[0].body["messages"][0]["content"]
