"""score on one classifier: which rows count, how the file is read, and the promise."""

import asyncio
import json
from pathlib import Path

import pandas
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, save, stored
from tests.scoring.fits import THREE, copied, fit, fresh
from uncttp.outputs import read_csv

SAVED = ROOT / "tests" / "classifiers" / "format-1"


def own_score(done):
    return next(row["score"] for row in done if row["method"] == done.summary["chosen"])


@pytest.mark.parametrize("metric", ["accuracy", "macro-f1", "f1:refund"])
@pytest.mark.parametrize("stock_label", ["billing", "refund"])
def test_a_fits_own_test_file_gives_the_fits_own_score(metric, stock_label):
    train, new = fresh(300, 1), fresh(200, 2)
    forwarded = [(f"Fwd: {text}", label) for text, label in train[:9] + new[:7]]
    test = [*new, *train[10:15], *forwarded, *[("ok billing", stock_label)] * 30, ("what a lovely day", "chat")]
    done = fit(train, test=save("test.csv", test), metric=metric)
    found = uncttp.score(done, "test.csv").summary
    assert (found["metric"], found["score"]) == (metric, own_score(done))
    assert found["left_out"] == found["learnt"] == stored("fit/run.json")["data"]["test"]["left_out"] == 14
    assert found["unknown"] == done.summary["unknown"] and found["unknown"]["labels"] == ["chat"]
    assert found["texts"] == next(iter(done))["texts"] == found["rows"] - 14 - 1 - found["stock"]


def test_several_labels_get_the_fits_own_score_with_any_separator():
    def paired(seed):
        both = zip(fresh(200, seed), fresh(200, seed + 10), strict=True)
        return [(f"{a} {b}", ";".join(sorted({first, second}))) for (a, first), (b, second) in both]

    done = fit(save("train.csv", paired(1)), test=save("test.csv", paired(2)), label_separator=";")
    found = uncttp.score(done, "test.csv")
    score = found.summary["score"]
    assert (found.summary["metric"], score["value"]) == ("macro-f1", own_score(done)["value"])
    assert score == pytest.approx(own_score(done), abs=0.005)  # sets are numbered, and so resampled, in another order
    assert all(isinstance(row["label"], list) and isinstance(row["predicted"], list) for row in found)
    piped = save("piped.csv", [(text, labels.upper().replace(";", "|")) for text, labels in paired(2)])
    assert uncttp.score(done, piped, label_separator="|").summary["score"] == score
    with pytest.raises(uncttp.InputError, match="seems to be several labels"):
        uncttp.score(done, piped)


def test_the_last_screen_is_the_answer_and_nothing_is_written(cli):
    fit(train := fresh(300, 1))
    save("new.csv", [*fresh(200, 2), *train[:4], ("\x1b[31m[bold] what", "\x1b[2J[red]chat")])
    before = {path: path.stat().st_mtime_ns for path in [Path("fit"), *Path("fit").rglob("*")]}
    shown = cli("score fit new.csv").stdout
    summary = json.loads(cli("score fit new.csv --json").stdout)
    score = summary["score"]
    assert score["low"] < score["value"] < score["high"] and summary["outcome"] == "passed"
    assert shown.startswith(f"The accuracy of fit is {score['value']:.1%} (from ") and "on 200 rows" in shown
    assert "Left out: 4 rows that it learnt from" in shown and "\\x1b[2J[red]chat" in shown and "\x1b" not in shown
    assert shown.endswith("--against fit.\n") and len(shown.splitlines()) <= 20
    assert before == {path: path.stat().st_mtime_ns for path in [Path("fit"), *Path("fit").rglob("*")]}


def test_a_copied_classifier_says_what_it_cannot_show():
    done = fit(train := fresh(300, 1), metric="f1:refund")
    rows = [*fresh(100, 2), *train[:50]]
    found = uncttp.score(Path(copied("fit", "copy")) / "classifier.json", rows).summary
    assert (found["learnt"], found["texts"], found["metric"]) == (None, 150, "f1:refund")
    assert "does not show which texts it learnt from" in found["notes"][0] and "metric" in found["notes"][1]
    at_home = uncttp.score(Path(done) / "classifier.json", rows).summary
    assert (at_home["learnt"], at_home["texts"], at_home["notes"]) == (50, 100, [])
    assert uncttp.score("copy", rows, metric="Accuracy").summary["metric"] == "accuracy"


@pytest.mark.model
def test_an_exported_folder_scores_as_its_fit_does():
    done = uncttp.fit(fresh(90, 1), test=(test := fresh(60, 2)), out="fit", methods="embedding", prefer="speed")
    exported = uncttp.export(done, out="exported")
    files = sorted(Path(exported).rglob("*"))
    found = uncttp.score(exported, test, against=done).summary
    assert found["score"] == found["against"]["score"] == own_score(done) and found["learnt"] is None
    assert sorted(Path(exported).rglob("*")) == files


def test_the_columns_that_the_fit_was_told_of_are_read_again():
    def table(rows, first_author):
        return [(label, text, "billing", f"a{first_author + n // 4}") for n, (text, label) in enumerate(rows)]

    header = ("team", "body", "label", "author")
    fit(save("train.csv", table(fresh(300, 1), 0), header), label_column="team", group_column="author")
    new = fresh(200, 2)
    found = uncttp.score("fit", save("new.csv", table(new, 70), header))
    assert found.summary["left_out"] == 20 and [row["label"] for row in found] == [label for _, label in new[20:]]
    assert uncttp.score(copied("fit", "copy"), "new.csv", against="fit").summary["score"] == found.summary["score"]
    plain = uncttp.score("fit", [(text, f" {label.upper()}") for text, label in new]).summary
    assert plain["texts"] == 200 and plain["unknown"] is None and "'author'" in plain["notes"][0]


def test_a_file_of_the_fits_own_is_read_with_all_its_options():
    for name, seed in (("train.txt", 1), ("test.txt", 2)):
        Path(name).write_text("".join(f"{label}@é {text}\n" for text, label in fresh(150, seed)), encoding="latin-1")
    reading = {"no_header": True, "delimiter": "@", "encoding": "latin-1", "label_column": "1"}
    done = fit("train.txt", test="test.txt", **reading)
    assert uncttp.score(done, "test.txt").summary["score"] == own_score(done)


def test_labels_come_back_in_their_type_and_any_source_is_read():
    def frame(seed):
        rows = fresh(150, seed, {"billing": 1, "delivery": 1}, 1.0)
        return pandas.DataFrame({"text": [text for text, _ in rows], "label": [one == "billing" for _, one in rows]})

    done = fit(frame(1))
    found = asyncio.run(uncttp.ascore(done, frame(2)))
    assert [(row["label"], row["predicted"]) for row in found] == [(one, one) for one in frame(2)["label"]]
    frame(2).to_csv("new.csv", index=False)
    assert uncttp.score(done, "new.csv").summary == found.summary
    assert uncttp.score(done, iter(frame(2).to_dict("records"))).summary == found.summary


def test_input_that_allows_no_fair_score_is_refused(cli):
    fit(train := [*fresh(150, 1), *[("ok", "billing")] * 12], metric="f1:refund")
    cli(f"predict fit {save('new.csv', fresh(60, 2))} --out p.csv")
    for file, problem in {
        save("a.csv", train): "were learnt from",
        save("b.csv", [(text, "1") for text, _ in fresh(30, 3)]): "has a label of the classifier's",
        save("c.csv", fresh(30, 3, {"billing": 1})): "its F1 cannot be measured",
        save("d.csv", [*fresh(30, 3), ("no label here", "")]): "--skip-invalid",
        "p.csv": "is a file of predictions",
        "new.csv --max-loss 0.1": "--against",
        "new.csv --against ''": "--against is empty",
        "new.csv --against nowhere": "nowhere",
        "new.csv --metric f1:chat": "Labels: billing",
    }.items():
        assert problem in cli(f"score fit {file}", 2).stderr
    named = uncttp.score("fit", "p.csv", label_column="input_label").summary
    assert named["score"] == uncttp.score("fit", "new.csv").summary["score"]


def test_a_promise_is_kept_broken_or_undecided(cli):
    done = fit(fresh(600, 1), test=save("test.csv", fresh(600, 2)), max_error=0.1)
    own = uncttp.score(done, "test.csv").summary["promise"]
    assert {name: own[name] for name in ("texts", "answered", "wrong")} == done.summary["promise"]["test"]
    assert own["certifying"] == done.summary["promise"]["held_out"]["texts"]

    clear = fresh(400, 3, clear=1.0)
    assert "promise of at most 10% errors is kept" in cli(f"score fit {save('clear.csv', clear)}").stdout
    assert "too few to tell" in cli(f"score fit {save('few.csv', clear[:12])}").stdout
    drifted = [(text, "refund" if n % 3 == 0 else label) for n, (text, label) in enumerate(clear)]
    assert "is broken" in cli(f"score fit {save('drifted.csv', drifted)}", 5).stdout
    assert json.loads(cli("score fit drifted.csv --json", 5).stdout)["outcome"] == "broken"
    off_topic = [(text, "chat" if n % 3 == 0 else label) for n, (text, label) in enumerate(clear)]
    found = uncttp.score(done, off_topic).summary
    assert (found["score"]["value"], found["outcome"]) == (1, "broken")


def test_one_groups_errors_do_not_break_a_promise():
    fit(fresh(600, 1), test=fresh(600, 2), max_error=0.1)
    rows = [
        {"text": text, "label": label if n >= 60 else "chat", "author": n // 60}
        for n, (text, label) in enumerate(fresh(300, 3, clear=1.0))
    ]
    assert uncttp.score("fit", rows).summary["promise"]["verdict"] == "broken"
    assert uncttp.score("fit", rows, group_column="author").summary["promise"]["verdict"] == "undecided"


def test_a_classifier_that_sends_every_text_to_review_does_not_pass(cli):
    fit(fresh(60, 1), max_error=0.01)
    assert "no certified promise" in cli(f"score fit {save('new.csv', fresh(60, 2))}", 5).stdout
    said = cli(f"score fit new.csv --against {copied('fit', 'copy')}", 5).stdout
    assert "It sends 100% of the rows to review" in said and "can replace" not in said
    assert "every text is marked for review" in cli("export fit --out exported").stderr
    assert "All are marked for review." in cli("predict exported new.csv").stdout


def test_a_label_under_another_name_is_not_left_out_unasked(cli):
    fit(fresh(150, 1))
    save("new.csv", [(text, label.replace("refund", "money back")) for text, label in fresh(60, 2)])
    assert (
        "'money back', which the classifier lacks, and no new row with 'refund'" in cli("score fit new.csv", 2).stderr
    )
    assert "Left out: 10 rows" in cli("score fit new.csv --new-labels").stdout


def test_the_head_of_label_has_learnt_only_from_texts_that_the_model_was_asked_about(serve):
    rows = fresh(1500, 1, clear=1.0)
    truth = dict(rows)
    serve(lambda prompt, _: truth.get(tickets.asked_about(prompt), "billing"))
    uncttp.label(list(truth), out="labelled", model="openai:m", labels=list(THREE), agreement=0.95)
    found = uncttp.score("labelled", rows)
    by_head = {row["text"] for row in read_csv(Path("labelled/labels.csv")) if row["source"] == "head"}
    assert by_head <= {row["text"] for row in found} and 0 < found.summary["learnt"] <= len(rows) - len(by_head)
    assert found.summary["score"]["value"] > 0.9 and found.summary["requests"] == 0


def test_a_classifier_that_calls_a_model_has_the_dry_run_the_cap_and_the_cache(serve, cli):
    provider = serve(tickets.swaps)
    uncttp.fit(tickets.coded(60), out="fit", model="openai:m", methods="stacked", price=(1, 2))
    save("new.csv", tickets.coded(40, 1))
    before, files = provider.counts.calls, sorted(Path("fit").rglob("*"))
    assert json.loads(cli("score fit new.csv --dry-run --json").stdout)["requests"] == 40
    assert "nowhere" in cli("score fit new.csv --against nowhere", 2).stderr
    assert "To spend more" in cli("score fit new.csv --max-cost 0", 3).stderr and provider.counts.calls == before
    found = uncttp.score("fit", "new.csv", against=copied("fit", "copy")).summary
    assert (found["requests"], found["cached"], found["score"]["value"]) == (40, 40, 1) and found["cost_usd"] > 0
    assert "40 came from the cache" in cli("score fit new.csv --max-cost 0").stdout
    assert sorted(Path("fit").rglob("*")) == files


def test_a_reply_that_names_no_label_is_wrong(serve):
    serve(lambda prompt, draw: "hm" if tickets.asked_about(prompt).endswith("-7") else tickets.knows(prompt, draw))
    uncttp.fit(tickets.coded(60), out="fit", model="openai:m", methods="zero-shot")
    found = uncttp.score("fit", tickets.coded(20, 1))
    assert (found.summary["score"]["value"], found.summary["no_label"]) == (0.95, 1)
    assert list(found)[7]["predicted"] is None


@pytest.mark.parametrize("stored_as", [SAVED, ROOT / "tests/runs/format-2/fit", ROOT / "tests/runs/format-1/run"])
def test_what_earlier_releases_stored_is_scored(stored_as, provider):
    labels = uncttp.Classifier.load(stored_as).labels
    found = uncttp.score(stored_as, [(text, labels[n % 2]) for n, (text, _) in enumerate(fresh(20, 5))])
    assert found.summary["texts"] == 20
