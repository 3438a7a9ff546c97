"""Scores and promises on messy files, against fresh rows."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests import messy, tickets
from tests.helpers import lines, save, stored

SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]


def words(chance, count):
    return ["".join(chance.sample(SYLLABLES, 3)) for _ in range(count)]


def reviews(count, seed=0, clear=0.7):
    """Made-up words. A share `clear` of the texts hold one that tells the label, and the rest can only be memorised."""
    chance, made = random.Random(seed), []
    for number in range(count):
        label = ("good", "bad")[number % 2]
        made.append((" ".join([*words(chance, 6), label if chance.random() < clear else "so"]), label))
    return made


def chosen(done):
    return next(method for method in done if method["method"] == done.summary["chosen"])


def splits(folder):
    return [lines(f"{folder}/data/{name}.jsonl") for name in ("train", "test")]


@pytest.mark.parametrize("kind", messy.KINDS)
def test_a_score_and_a_promise_hold_on_fresh_rows(kind):
    chance = random.Random(0)
    tail = [(" ".join(words(chance, 6)), f"rare-{number % 200}") for number in range(2000)]
    sizes = {"rows": 900, "fresh_rows": 1500, "max_error": 0.08}
    found = [messy.trial(kind, reviews(6000), tail, seed, f"fit-{seed}", **sizes) for seed in range(6)]
    assert sum(one.accuracy < one.low for one in found) <= 1 and sum(one.error > 0.08 for one in found) <= 1
    assert np.mean([one.reported - one.accuracy for one in found]) < 0.03
    assert kind == "few_labels" or np.mean([one.answered for one in found]) > 0.1


def test_texts_on_which_raters_differ_are_tested_too():
    chance = random.Random(0)
    flip = {"good": "bad", "bad": "good"}
    rows = [
        (t, flip[label] if chance.random() < 0.1 else label) for t, label in reviews(750, clear=1) for _ in range(2)
    ]
    done = uncttp.fit(rows, out="fit", methods="tfidf", max_error=0.05)
    assert 0.85 < chosen(done)["score"]["value"] < 0.94 and done.summary["promise"]["threshold"] is None


def test_stock_phrases_with_either_label_go_to_review():
    rows = messy.World([], random.Random(0)).stock_phrases(reviews(1500, clear=1))
    done = uncttp.fit(rows, out="fit", methods="tfidf", max_error=0.02)
    assert 0.83 < chosen(done)["score"]["value"] < 0.92 and "They lower the score" in done.summary["notes"][-1]
    assessed = uncttp.Classifier.load("fit").assess([*messy.STOCK, "OK"])
    assert all(one["review"] and one["confidence"] < 0.65 for one in assessed)


def test_a_text_is_no_surer_than_its_own_rows():
    rows = reviews(600, clear=1) + [("good", "good")] * 80 + [("good", "bad")] * 20
    uncttp.fit(rows, out="fit", methods="tfidf")
    assert uncttp.Classifier.load("fit").assess(["Good"])[0]["confidence"] == pytest.approx(0.8, abs=0.02)


def test_rare_labels_are_tested_at_their_own_rate():
    chance = random.Random(0)
    rows = reviews(1320, clear=1) + [(" ".join(words(chance, 6)), f"rare-{n % 150}") for n in range(180)]
    uncttp.fit(rows, out="fit", methods="tfidf")
    test = splits("fit")[1]
    assert 0.08 < sum(row["label"].startswith("rare") for row in test) / len(test) < 0.16


def test_rare_labels_certify_a_promise_at_their_own_rate_too():
    """Their texts look like any other, so an eighth of the answers are wrong at every confidence."""
    rows = [(text, f"rare-{n}" if n % 16 < 2 else label) for n, (text, label) in enumerate(reviews(2000, clear=1))]
    promise = uncttp.fit(rows, out="fit", methods="tfidf", max_error=0.05).summary["promise"]
    assert promise["threshold"] is None


def test_near_copies_stay_on_one_side_and_in_one_fold_and_count_once():
    rows = messy.World([], random.Random(0)).near_copies(reviews(1500, clear=0))
    done = uncttp.fit(rows, out="fit", methods="tfidf")
    train, test = ({row["id"] // 3 for row in some} for some in splits("fit"))
    score, validated = chosen(done)["score"], done.summary["validation"][-1]["score"]
    assert not train & test and score["value"] < 0.62 and validated["value"] < 0.58
    assert score["high"] - score["low"] > 0.18  # as for 100 texts, and not for 300


def test_the_rows_of_one_author_stay_on_one_side(cli):
    chance = random.Random(0)
    authors = [(*words(chance, 1), chance.choice(["good", "bad"])) for _ in range(80)]
    rows = [(f"{' '.join(words(chance, 4))} {name}", label, name.upper()) for name, label in authors * 8]
    rows += [(text, label, "") for text, label, _ in rows[:3]]  # a copy joins its text's group
    save("d.csv", rows, ("text", "label", "Author"))
    cli("fit d.csv --methods tfidf --out fit")
    assert stored("fit/results.json")["methods"][-1]["mean"] > 0.95
    cli("fit d.csv --methods tfidf --out fit --group-column author")
    results = stored("fit/results.json")
    assert results["folds"] and max(results[part][-1]["mean"] for part in ("methods", "validation")) < 0.8
    assert "too weak" in cli("audit fit").stdout
    assert "no column 'thread'" in cli("fit d.csv --out other --group-column thread", 2).stderr


def test_the_raters_column_is_no_group_column():
    rows = [{"text": t, "label": label, "rater": rater} for t, label in reviews(60) for rater in "ab"]
    with pytest.raises(uncttp.InputError, match="names the rater"):
        uncttp.fit(rows, out="fit", group_column="rater")


@pytest.mark.parametrize("copy", ["{}", "#{number} {}"], ids=["repeats", "near copies"])
def test_a_dominant_text_neither_starves_its_label_nor_raises_the_score(copy):
    flood = [(copy.format(messy.DOMINANT, number=number), "good") for number in range(3000)]
    done = uncttp.fit(reviews(1500) + flood, out="fit", methods="tfidf")
    learnt = Counter(row["label"] for row in splits("fit")[0] if row["id"] < 1500)
    assert learnt == {"good": 600, "bad": 600} and 0.8 < chosen(done)["score"]["value"] < 0.9
    assert "left out of the score" in done.summary["notes"][-1]
    fresh = reviews(1000, seed=1)
    said = uncttp.Classifier.load("fit").predict([text for text, _ in fresh])
    assert np.mean([one == label for one, (_, label) in zip(said, fresh, strict=True)]) > 0.8


def test_training_rows_in_a_test_file_are_left_out_and_counted(cli):
    train, new = reviews(400, clear=0), reviews(100, seed=1, clear=0)
    save("train.csv", train)
    save("test.csv", [*new, *train[:50], *((f"Fwd: {text}.", label) for text, label in train[50:200])])
    said = cli("fit train.csv --test test.csv --methods tfidf --out fit").stderr
    result = stored("fit/results.json")["methods"][-1]
    assert "200 test row(s) are left out" in said and result["texts"] == 100 and result["mean"] < 0.65
    assert "other texts" in cli("fit train.csv --test train.csv --methods tfidf --out same", 2).stderr


def test_a_promise_rests_on_the_test_file_where_there_is_one():
    """The training rows were chosen, and their wording tells the label more surely than it does in usual texts."""
    chance = random.Random(0)
    usual = [
        (text, chance.choice(["good", "bad"]) if chance.random() < 0.3 else label) for text, label in reviews(600, 1, 1)
    ]
    promise = uncttp.fit(reviews(900, clear=1), test=usual, out="fit", methods="tfidf", max_error=0.05).summary[
        "promise"
    ]
    assert promise["threshold"] is None and promise["held_out"]["texts"] + promise["test"]["texts"] == 600


def test_rows_from_a_list_to_label_are_learnt_from_and_never_held_out():
    uncttp.fit(reviews(300), out="first", methods="tfidf")
    pool = dict(reviews(200, seed=1))
    uncttp.predict("first", list(pool), to_label="list.csv")
    import pandas

    listed = pandas.read_csv("list.csv").assign(label=lambda frame: frame.text.map(pool))
    with pytest.raises(uncttp.InputError, match="drawn at random"):
        uncttp.fit(listed, out="alone", methods="tfidf")
    both = pandas.concat([pandas.DataFrame(reviews(600), columns=["text", "label"]), listed])
    promise = uncttp.fit(both, out="second", methods="tfidf", max_error=0.2).summary["promise"]
    assert max(row["id"] for row in splits("second")[1]) < 600 and promise["held_out"]["texts"] < 120
    few = uncttp.fit(both[500:], out="few", methods="tfidf").summary
    assert few["methods"][0]["texts"] == 100 and few["unscored"] == list(range(100, 300))


def test_a_text_is_not_shown_its_own_near_copies_while_nearest_is_validated(serve):
    def copying(prompt, _):
        return re.findall(r"Answer: (\w+)", prompt)[-1]

    serve(copying)
    rows = messy.World([], random.Random(0)).near_copies(reviews(300, clear=0))
    done = uncttp.fit(rows, out="fit", model="openai:m", methods="nearest")
    assert done.summary["validation"][-1]["score"]["value"] < 0.7


def test_near_copies_do_not_vouch_for_each_others_label_in_an_audit():
    clean = reviews(300, clear=1)
    wrong = [(f"{mark} {clean[0][0]} again", "bad") for mark in ("RT", "Fwd:", "#17", "#18", "#19")]
    uncttp.fit(clean[1:] + wrong, out="fit", methods="tfidf")
    top = list(uncttp.audit("fit"))[:5]
    assert {row["text"] for row in top} == {text for text, _ in wrong} and top[-1]["score"] > 0.9


def test_a_runs_splits_share_no_group_and_keep_disputed_texts(provider):
    rows = messy.World([], random.Random(0)).near_copies(reviews(600))
    disputed = [(text, label) for text, _ in reviews(100, seed=1) for label in ("good", "bad")]
    options = {
        "model": "openai:m",
        "methods": "zero-shot",
        "samples": 0,
        "seeds": 1,
        "repeats": 0,
        "sizes": (20, 40, 60),
    }
    uncttp.run(rows + disputed, out="run", **options)
    ids = [row["id"] for name in ("train", "validation", "test") for row in lines(f"run/data/{name}.jsonl")]
    assert len({at // 3 if at < 600 else at // 2 for at in ids}) == 120 and 8 < sum(at >= 600 for at in ids) < 30

    threads = [{"text": text, "label": label, "thread": n // 6} for n, (text, label) in enumerate(reviews(600))]
    uncttp.run(threads, out="threads", group_column="thread", **options)
    homes = defaultdict(set)
    for name in ("train", "validation", "test"):
        for row in lines(f"threads/data/{name}.jsonl"):
            homes[row["id"] // 6].add(name)
    assert max(map(len, homes.values())) == 1


def test_korean_gets_the_same_labels_however_its_letters_are_composed(serve):
    chance = random.Random(0)
    filler = ["오늘", "주문", "배송", "가격", "직원", "음식", "다시", "정말", "너무", "가게"]
    marks = {"좋아요": "good", "싫어요": "bad"}
    rows = [(" ".join([*chance.sample(filler, 5), mark]), marks[mark]) for mark in [*marks] * 100]
    serve(lambda prompt, _: "good" if "좋아요" in tickets.asked_about(prompt) else "bad")
    for method, learnt_as, given_as in (("tfidf", "NFC", "NFD"), ("tfidf", "NFD", "NFC"), ("zero-shot", "NFC", "NFD")):
        train, given = (
            [(unicodedata.normalize(form, t), label) for t, label in rows] for form in (learnt_as, given_as)
        )
        uncttp.fit(train, out=(out := method + learnt_as), methods=method, model="openai:m")
        predicted = uncttp.predict(out, [text for text, _ in given])
        assert [(row["text"], row["label"]) for row in predicted] == given


def test_a_constant_classifier_vouches_for_nothing(cli):
    save("d.csv", [(text, "good") for text, _ in reviews(990, clear=0)] + reviews(20, seed=1, clear=0))
    for option in ("", "--max-error 0.05"):
        said = cli(f"fit d.csv --methods majority --out fit {option}").stdout
        assert [one["review"] for one in uncttp.Classifier.load("fit").assess(["good", "bad"])] == [True, True]
    assert "vouches for none" in said


def test_a_refit_that_stopped_does_not_pass_for_the_earlier_classifier(serve, cli):
    serve(tickets.knows)
    line = f"fit {save('d.csv', tickets.coded(300))} --model openai:m --price 1,1 --out fit"
    cli(f"{line} --methods tfidf")
    cli(f"{line} --methods zero-shot --max-error 0.1 --max-cost 0.001", 3)
    said = cli("predict fit d.csv", 2).stderr
    assert "uncttp resume fit" in said and "earlier/fit-1" in said and not Path("predictions.csv").exists()
    assert uncttp.Classifier.load("fit/earlier/fit-1").method == uncttp.load("fit/earlier/fit-1").summary["chosen"]
    cli("resume fit --max-cost 1")
    assert uncttp.Classifier.load("fit").method == "zero-shot"


def test_a_decision_goes_to_its_own_raters_row_after_the_source_is_sorted():
    rows = [(text, label, rater) for text, label in reviews(100, clear=1) for rater in ("ann", "bob")]
    uncttp.fit(save("d.csv", rows, header := ("text", "label", "rater")), out="fit", methods="tfidf")
    save("reviewed.csv", [(1, "bad")], ("id", "decision"))
    save("d.csv", [rows[1], rows[0], *rows[2:]], header)
    uncttp.audit("fit", apply="reviewed.csv", out="fixed.csv")
    assert [line.split(",")[1:] for line in Path("fixed.csv").read_text().splitlines()[1:3]] == [
        ["bad", "bob"],
        ["good", "ann"],
    ]


def test_unseen_words_make_a_new_text_no_surer_than_a_held_out_one():
    def readings(count, seed):
        chance = random.Random(seed)
        drawn = [(chance.randint(1, 99), chance.randint(1, 999)) for _ in range(count)]
        return [(f"disk latency on host {host} was {ms} ms", "slow" if ms >= 430 else "ok") for host, ms in drawn]

    done = uncttp.fit(readings(1500, 0), test=readings(500, 1), out="fit", methods="tfidf")
    assert chosen(done)["mean"] > 0.93 and done.summary["reliability"]["ece"] < 0.04
