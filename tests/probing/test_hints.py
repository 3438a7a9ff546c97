"""How often the model follows a hint, the gentler wording, and which signals find its errors."""

import re
import zlib
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import lines, save, stored
from uncttp.data.task import Instance, Task, Templates
from uncttp.outputs import read_csv
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter

MANY = [f"{letter * 4}_topic" for letter in "abcdefghijklmnopqrst"]


def copies(prompt, draw):
    """Only where the hint has the paper's wording."""
    return hint[1] if (hint := re.search(r"Given label: (\w+)", prompt)) else tickets.knows(prompt, draw)


def test_a_model_that_copies_is_called_out_and_the_gentle_hint_shares_the_plain_prompt(serve, cli):
    provider, line = serve(copies), f"probe {save('d.csv', tickets.coded(20))} --model openai:m --samples 0"
    assert "--hint gentle" in cli(f"{line} --out paper").stderr
    cli("report paper")
    assert "only restate" in Path("paper/report.html").read_text()
    cli(f"{line} --out paper --hint paper")
    assert "its --hint is paper, not gentle" in cli(f"{line} --out paper --hint gentle", 2).stderr
    assert "not informative" not in cli(f"{line} --out gentle --hint gentle").output
    found = [
        [stored(f"{run}/summary.json")[key] for key in ("follow_rate", "informative")] for run in ("paper", "gentle")
    ]
    assert found == [[1, False], [0.5, True]] and provider.counts.calls == 100
    prompts = [seen.body["messages"][0]["content"] for seen in provider.seen]
    assert all(re.sub(r".*\n(?=Answer:$)", "", gentle) in prompts[:60] for gentle in prompts[60:])


@pytest.mark.parametrize(("copied", "informative"), [(8, False), (7, True)])
def test_a_probe_is_not_informative_from_nine_hints_in_ten(serve, probe, copied, informative):
    serve(lambda p, draw: (copies if int(tickets.asked_about(p)[-1]) < copied else tickets.knows)(p, draw))
    summary = probe(tickets.coded(10), out="run").summary
    assert (summary["follow_rate"], summary["informative"]) == ((10 + copied) / 20, informative)


def test_replies_that_name_no_label_have_no_follow_rate(serve, probe):
    serve(lambda prompt, draw: "hm")
    summary = probe(tickets.coded(4), out="run").summary
    assert summary.get("follow_rate") is summary.get("informative") is None


@pytest.mark.parametrize(
    ("template", "end"),
    [("<doc>\n{input}\n</doc>\nLabel:\n", "</doc>\nb?\nLabel:\n"), ("{input} Label:", "Text: t\nb? Label:")],
)
def test_the_gentle_hint_is_no_part_of_the_text(template, end):
    task = Task(("a", "b"), templates=Templates(plain_prompt="{instruction}\n{examples}" + template))
    assert Prompter(task, AnswerOptions()).gently(Instance(0, "t"), "b", "{label}?").messages[0].content.endswith(end)


@pytest.mark.report
def test_fit_spends_nothing_on_the_categories_of_such_a_probe(serve):
    provider = serve(copies)
    done = uncttp.fit(tickets.coded(100), out="fit", model="openai:m", methods="zero-shot,ttp-uncertain")
    assert done.summary["informative"] is False and "not searched" in done.summary["notes"][0]
    assert not any("Answer: " in seen.body["messages"][0]["content"] for seen in provider.seen)
    assert "only restate" in Path("fit/report.html").read_text()


@pytest.mark.parametrize("telling", [True, False])
def test_the_report_ranks_the_signals_and_none_sees_the_label(serve, probe, cli, telling):
    labels = ["red", "green", "blue", "grey"]
    data = [(f"text {n}", labels[n % 4]) for n in range(400)]
    gold = dict(data)

    def answer(prompt, draw):
        """It is wrong on half of the texts. It takes hints where it is wrong, or else on another half."""
        text, hint = tickets.asked_about(prompt), re.search(r"Given label: (\w+)", prompt)
        code = zlib.crc32(text.encode())
        own = gold[text] if code % 2 else labels[(labels.index(gold[text]) + 1 + code // 2 % 3) % 4]
        return hint[1] if hint and (own != gold[text] if telling else code // 8 % 2) else own

    serve(answer)
    cli(f"report {probe(data, out='run', logprobs=True).path} --export out")
    rows = list(read_csv(Path("out/signals.csv")))
    verdicts = {row["signal"].partition(":")[0]: row["verdict"] for row in rows}
    assert verdicts.keys() == {"Unc-TTP", "sampling", "margin", "calibrated probability"}
    assert verdicts["Unc-TTP"] == ("finds errors" if telling else "little or no better than chance")
    assert verdicts["sampling"] == "little or no better than chance"
    assert not telling or rows[0]["AUROC"].startswith("1.00")


@pytest.mark.parametrize("batch", [False, True])
def test_of_many_labels_only_the_likeliest_are_hinted(serve, probe, batch):
    provider = serve(lambda prompt, draw: MANY[0])
    texts, options = [f"about {label[:4]}" for label in MANY[5:15]], {"unlabelled": True, "labels": MANY}
    assert probe(texts, dry_run=True, **options).summary["requests"] == 40
    assert probe(texts, out="run", batch=batch, **options).summary["requests"] == 40
    for row, label in zip(lines("run/stances.jsonl"), MANY[5:15], strict=True):
        assert next(iter(row["given"])) == label and len(row["given"]) == 3 and row["stance"] == "holds"
    calls = provider.counts.calls
    uncttp.resume("run", reread=True)
    assert uncttp.resume("run").summary["follow_rate"] == 0 and provider.counts.calls == calls


def test_no_hint_is_paid_for_a_text_that_was_rejected(serve, probe):
    provider = serve(filtered="rude")
    summary = probe(["a rude one", "a kind one"], unlabelled=True, labels=MANY, out="run").summary
    assert summary["rejected"] == 1
    assert {"rude" in str(seen.body) for seen in provider.seen if "Given label" in str(seen.body)} == {False}


def test_near_copies_do_not_fill_the_top_of_the_list_to_label(serve, probe):
    serve(lambda prompt, draw: "billing" if "firm" in prompt else copies(prompt, draw))
    texts = [f"{kind} {n}" for kind in ("a firm one", "where is my parcel", "odd charges, why") for n in range(5)]
    probe(texts, unlabelled=True, labels="billing,delivery", out="run")
    listed = [row["text"][:-2] for row in read_csv(Path("run/to_label.csv"))]
    assert set(listed[:2]) == {"where is my parcel", "odd charges, why"} and len(listed) == 15
