"""What `label` asks, writes and says."""

import asyncio
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests import tickets
from tests.helpers import save, stored
from tests.lookup import fared, looking_up, text_in
from uncttp.outputs import read_csv
from uncttp.teaching.ledger import Ledger
from uncttp.teaching.pile import Pile

COMMAND = "label data.csv --labels billing,delivery,returns --model openai:m --out run --agreement 0.95"


def asked(provider):
    return [text_in(seen.body["messages"][-1]["content"]) for seen in provider.seen]


def test_every_row_gets_a_label_for_a_fraction_of_the_calls(model, answers, cli):
    rows = [(f"{number:03}", text, "=1+1") for number, text in enumerate(answers)]
    save("data.csv", [*rows, ("none", " ", "")], ["id", "text", "source"])
    said = cli(f"{COMMAND} --price 2,8").stdout
    written, summary = list(read_csv(Path("run/labels.csv"))), stored("run/summary.json")
    assert list(written[0]) == [
        *("id", "text", "label", "reply", "rejected", "error", "confidence", "review", "novelty", "source"),
        *("input_id", "input_source"),
    ]
    assert [(row["input_id"], row["text"], row["input_source"]) for row in written[:-1]] == rows
    assert "'=1+1" in Path("run/labels.csv").read_text()
    assert (written[-1]["id"], written[-1]["label"], written[-1]["rejected"]) == ("1500", "", "the text is empty")
    by_model = {row["text"]: row["label"] for row in written if row["source"] == "model"}
    assert by_model == {text: answers[text] for text in asked(model)}
    assert all(row["label"] and 0 < float(row["confidence"]) <= 1 for row in written if row["source"] == "head")
    assert summary["asked"] == model.counts.calls == len(by_model) < 600
    assert (summary["by_model"] + summary["by_head"], summary["unusable"], summary["reached"]) == (1500, 1, True)
    assert summary["agreement"] >= 0.95 and sum(one["share"] for one in summary["shares"].values()) == pytest.approx(1)
    assert summary["cost_a_text"] * summary["asked"] == pytest.approx(summary["cost_usd"], rel=0.02)
    assert f"saved {1500 - len(by_model):,} calls, or about $" in said and "Agreement is not accuracy" in said


def test_an_agreement_of_one_asks_about_each_distinct_text_once(model, answers, label):
    texts = list(answers)[:300]
    result = label(texts * 2, agreement=1)
    assert sorted(asked(model)) == sorted(texts) and fared(result, answers) == (1, 1)
    assert {row["source"] for row in result} == {"model"} and result.summary["agreement"] == 1
    assert all(one["low"] == one["share"] == one["high"] for one in result.summary["shares"].values())
    assert uncttp.Classifier.load("run").predict(["my returns today"]) == ["returns"]


@pytest.mark.parametrize("count", [1, 2, 20, 61, 101, 130])
def test_a_small_file_is_labelled_with_no_more_calls_than_texts(model, answers, label, count):
    result = label(list(answers)[:count] * 3)
    assert model.counts.calls <= count and result.summary["reached"] and all(row["label"] for row in result)


def test_the_order_of_the_rows_changes_nothing_and_more_rows_reuse_replies(model, answers, label):
    texts = list(answers)[:1450]
    first, by_label = label(texts), label(sorted(texts, key=answers.get), out="sorted")
    assert {row["text"]: row["label"] for row in first} == {row["text"]: row["label"] for row in by_label}
    assert by_label.summary["requests"] == 0
    assert label(out="grown").summary["requests"] < first.summary["requests"] / 2


def test_a_text_that_fills_many_rows_is_asked_about(serve, answers, label):
    answers["my billing is fine, it is the parcel"] = "delivery"
    serve(looking_up(answers))
    rows = list(label([*answers, *["my billing is fine, it is the parcel"] * 400]))
    assert (rows[-1]["label"], rows[-1]["source"]) == ("delivery", "model")


def test_a_head_that_cannot_help_is_found_out_early(serve, label, caplog):
    answers = dict(tickets.coded(3000))
    provider = serve(looking_up(answers))
    result = label(list(answers), labels=["billing", "delivery"])
    (warning,) = [record for record in caplog.records if "cannot help" in record.message]
    assert int(warning.args[0].split()[0].replace(",", "")) < 600
    assert result.summary["no_help"] and result.summary["reached"] and provider.counts.calls <= 3000


def test_a_sample_that_is_learnt_from_gives_way_to_a_fresh_one(model, answers, label, monkeypatch):
    monkeypatch.setattr("uncttp.teaching.planner._WORTH_A_SECOND_ATTEMPT", -1)
    result = label()
    ledger, pile = Ledger.read(Path("run/ledger.json")), Pile(Path("run/data/train.jsonl"), 0)
    first, second = (one for one in ledger.rounds if one.kind == "check")
    learnt = {number for one in ledger.rounds for number in one.learnt}
    assert {*np.flatnonzero(pile.sample_lots(0) < first.rate)} <= learnt
    fresh = {*np.flatnonzero(pile.sample_lots(1) < second.rate)} - learnt - {*ledger.rounds[-1].picks}
    assert result.summary["sample"] == len(fresh) > 30 and fared(result, answers).agreement >= 0.95


@pytest.mark.parametrize("how", ["refused", "no label"])
@pytest.mark.parametrize(("every", "reached"), [(100, True), (8, False)])
def test_a_text_with_no_label_from_the_model_never_agrees(serve, answers, label, how, every, reached):
    answers = {f"{text} zonk" if n % every == 0 else text: said for n, (text, said) in enumerate(answers.items())}
    answers |= {text: "I cannot say." for text in answers if "zonk" in text}
    provider = serve(looking_up(answers), filtered="zonk" if how == "refused" else None)
    result = label(list(answers))
    lacking, summary = [row for row in result if row["source"] == "model" and "zonk" in row["text"]], result.summary
    assert lacking and all(row["label"] is None and row["review"] for row in lacking)
    assert summary["rejected" if how == "refused" else "failed"] == len(lacking)
    assert summary["agreement"] <= 1 - len(lacking) / 1500 and summary["complete"]
    assert summary["reached"] == reached == (summary["agreement"] >= 0.95)
    assert abs(summary["agreement"] - fared(result, answers).agreement) < 0.07
    assert len(set(asked(provider))) < 1000  # asking about the rest would mend nothing


def test_a_model_that_labels_nothing_stops_the_run_and_leaves_the_folder_free(serve, answers, label):
    provider = serve(looking_up({text: f"Perhaps {text.split()[0]}." for text in answers}))
    with pytest.raises(uncttp.Stopped, match=r"None of the first 60 texts got a label\. One got: the reply 'Perhaps"):
        label()
    assert len(set(asked(provider)) - {None}) == 60
    serve(looking_up(answers))
    assert label(model="openai:other").summary["reached"]


def test_the_folder_is_a_classifier_that_gives_the_heads_labels_with_no_call(model, answers, label):
    by_head = [row for row in label() if row["source"] == "head"]
    calls, predicted = model.counts.calls, uncttp.predict("run", [row["text"] for row in by_head])
    assert [row["label"] for row in predicted] == [row["label"] for row in by_head] and model.counts.calls == calls
    new = tickets.worded(1000, Counter(answers.values()), seed=1, clear=0.85)
    rows = list(uncttp.predict("run", [text for text, _ in new]))
    right = np.mean([row["label"] == truth for row, (_, truth) in zip(rows, new, strict=True)])
    assert right > 0.85 and np.mean([row["confidence"] for row in rows]) == pytest.approx(right, abs=0.04)


@pytest.mark.model
def test_with_embeddings_the_head_labels_words_that_it_never_saw(serve, label):
    kinds = {"food": ["pizza", "soup", "bread", "salad", "cheese"], "animal": ["dog", "horse", "tiger", "cat", "wolf"]}
    chance = random.Random(0)
    answers = {f"{chance.choice(kinds[kind])} {number}": kind for number in range(200) for kind in kinds}
    serve(looking_up(answers))
    result = label(list(answers), labels=list(kinds))
    assert result.summary["embedding_model"] and result.summary["asked"] < 200
    assert uncttp.Classifier.load("run").predict(["lasagne", "giraffe"]) == ["food", "animal"]


def test_a_task_file_names_the_labels_and_columns(serve, answers):
    provider = serve(lambda prompt, _: "returns" if "returns" in prompt.rpartition("Body:")[2] else "other")
    task = 'labels = ["returns", "other"]\ntext_column = ["title", "body"]\n[descriptions]\nreturns = "Sent back"'
    Path("task.toml").write_text(task)
    data = save("data.csv", [("Hello", text) for text in answers], ["title", "body"])
    result = asyncio.run(uncttp.alabel(data, task="task.toml", model="openai:m", out="run"))
    assert "- returns: Sent back" in provider.seen[0].body["messages"][0]["content"]
    assert all(row["title"] == "Hello" and (row["label"] == "returns") == ("returns" in row["body"]) for row in result)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("label data.csv --model openai:m --out run", "--labels"),
        (f"{COMMAND} --agreement 98", "as 0.95"),
        (f"{COMMAND} --test data.csv", "holds the label"),
        (f"{COMMAND} --embedding-model ./typo", "no embedding model"),
        (f"{COMMAND} --out mine", "would be overwritten"),
    ],
)
def test_bad_input_costs_nothing(model, answers, cli, line, said):
    save("data.csv", zip(answers), ["text"])
    Path("mine").mkdir()
    Path("mine/labels.csv").write_text("my work")
    assert said in cli(line, 2).stderr and model.counts.calls == 0 and Path("mine/labels.csv").read_text() == "my work"


def test_commands_for_other_runs_say_what_this_one_is(model, label, cli):
    label()
    save("more.csv", tickets.worded(10))
    for line in ("audit run", "select run", "evaluate run --validation more.csv --test more.csv"):
        assert "label" in cli(line, 2).stderr


@pytest.mark.report
def test_the_report_draws_its_charts_and_keeps_texts_as_text(serve, answers, label):
    answers = {f"<script>{text}": said for text, said in answers.items()}
    serve(looking_up(answers))
    page = Path(label(list(answers)).summary["report"]).read_text()
    assert page.count("role-mark") > 2 and "&lt;script&gt;" in page and page.count("<script>") == 1  # its own
    assert all(part in page for part in ("agreement with the model", "How often each label occurs", "Sample texts"))
    uncttp.report("run", export="figures")
    assert {"label-1-shares.csv", "label-1-agreement.svg"} <= {path.name for path in Path("figures").iterdir()}


def test_refusals_that_leave_the_head_little_room_are_warned_of_early(serve, answers, label, caplog):
    answers |= dict.fromkeys(list(answers)[::25], "I cannot say.")
    serve(looking_up(answers))
    label(seed=1)
    (warning,) = [record for record in caplog.records if "little room" in record.message]
    assert int(warning.args[0].split()[0]) < 400 and "agreement=0.8" in warning.message


def test_a_row_that_has_only_some_of_its_text_columns_is_labelled(serve):
    serve(lambda prompt, _: "a")
    data = save("data.csv", [("Late", "Where is it?"), ("", "Only a body"), ("Only a title", " ")], ["title", "body"])
    result = uncttp.label(data, labels="a,b", text_column=["title", "body"], model="openai:m", out="run")
    assert [row["label"] for row in result] == ["a"] * 3 == [row["label"] for row in uncttp.predict("run", data)]
