"""What `fit` makes of the data that people really have, on its defaults. Run it again to resume.

Only the part `local` uses a language model. With `--on validation`, no test file is read: use that to choose settings.
"""

import csv
import json
import logging
import os
import random
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression

import uncttp
from bench.common import TASKS, parser, peer_python, read, show, write
from bench.fits import OUT, fitted
from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.embedding.models import ENGLISH
from uncttp.reports.fit.verdict import beats_majority, with_interval
from uncttp.stats.metrics import wilson
from uncttp.stats.results import UNFAMILIAR
from uncttp.stats.significance import auroc

INTENTS = ("card_arrival", "exchange_rate", "pin_blocked")


def fit(name, data, **options):
    return fitted(f"own-{given.on}/{name}", data, **{"model": None, "no_report": True, "progress": False, **options})


def folder(name):
    return OUT / f"own-{given.on}" / name


def score(results):
    return results.result(results.chosen).score


def splits(task):
    """The training rows, and those that are scored. Banking77 has no validation file."""
    train = read(given.data / task / "train.csv")
    if (path := given.data / task / f"{given.on}.csv").exists():
        return train, read(path)
    random.Random(0).shuffle(train)
    return train[2000:], train[:2000]


def drawn(rows, each, seed):
    by_label = defaultdict(list)
    for row in rows:
        by_label[row[1]].append(row)
    return [row for some in by_label.values() for row in random.Random(f"{seed}/{some[0][1]}").sample(some, each)]


def over_draws(values):
    """The mean in percent, with its 95% interval."""
    mean, reach = np.mean(values), stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{100 * mean:.1f} ({100 * (mean - reach):.1f} to {100 * (mean + reach):.1f})"


def share(marks):
    return with_interval(wilson(float(np.mean(marks)), len(marks)))


def unlabelled():
    (train, test), rows = splits("banking"), []
    for each in (5, 10):
        found = defaultdict(list)
        for seed in range(given.draws or 5):
            few = drawn(train, each, seed)
            for name, texts in {"alone": None, "with": [text for text, _ in train]}.items():
                results = fit(f"banking/{each}-{seed}-{name}", few, test=test, unlabelled_texts=texts)
                found[name].append(score(results).value)
        rows.append([each, *map(over_draws, found.values())])
    show(["Banking77, texts a label", "by themselves", "with the rest unlabelled"], rows)


def minilm(few, texts):
    train, test = (Encoder(ENGLISH).embed(some, OUT / "cache") for some in ([text for text, _ in few], texts))
    return LogisticRegression(C=10).fit(train, [label for _, label in few]).predict(test)


def setfit(name, few, test):
    """Its labels, or None if it is not installed. Run it in a network namespace that has only loopback."""
    out, job = folder(name) / "setfit.json", Path(__file__).parent / "peers" / "setfit_job.py"
    if not out.exists() and peer_python("setfit").exists():
        files = [write(folder(name) / f"setfit-{part}.csv", rows) for part, rows in (("train", few), ("test", test))]
        quiet = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run([peer_python("setfit"), job, *files, out], check=True, env=quiet, timeout=600)
    return json.loads(out.read_text()) if out.exists() else None


def eight():
    """Every method is scored on the texts that fit scored, as it leaves out copies of training texts."""
    found, constant, below, reported = defaultdict(lambda: defaultdict(list)), 0, 0, []
    for task in TASKS:
        train, test = splits(task)
        for seed in range(given.draws or 20):
            results = fit(name := f"eight/{task}-{seed}", few := drawn(train, 8, seed), test=test)
            answers = map(json.loads, (folder(name) / "answers.jsonl").read_text().splitlines())
            said = {"fit": {one["id"]: one["answer"] for one in answers if one["method"] == results.chosen}}
            said |= {"MiniLM, logistic": minilm(few, [text for text, _ in test]), "SetFit": setfit(name, few, test)}
            constant += len(set(said["fit"].values())) == 1
            reported.append(score(fit(f"{name}-cross-validated", few)))  # it saves the same classifier
            below += score(results).value < reported[-1].low
            for method, labels in said.items():
                if labels is not None:
                    found[method][task].append(np.mean([labels[at] == test[at][1] for at in said["fit"]]))
    means = {method: np.mean(list(by_task.values()), axis=0) for method, by_task in found.items()}
    rows = [
        [method, *map(over_draws, [*by_task.values(), means[method], means["fit"] - means[method]])]
        for method, by_task in found.items()
    ]
    show(["8 texts a label", *TASKS, "mean", "lead of fit"], rows)
    print("Classifiers that gave every text one label:", constant)
    print(f"With no test file, fit reported {np.mean([one.value for one in reported]):.1%} on average.", end=" ")
    print(f"The test score was below its interval in {below} of {len(reported)} fits.")


def local():
    rows, scores = [], []
    for task in TASKS:
        files = {"data": given.data / task / "train.csv", "test": given.data / task / f"{given.on}.csv"}
        results = fitted(task if given.on == "test" else f"{task}-{given.on}", task=task, **files)
        scores.append((score(results).value, results.methods[0].texts))
        without = with_interval(results.result(results.no_model).score)
        rows.append([task, results.result(results.chosen).contender, with_interval(score(results)), without])
    reach = 196 * np.sqrt(sum(value * (1 - value) / texts for value, texts in scores)) / len(scores)
    rows.append(["mean", "", f"{100 * np.mean([value for value, _ in scores]):.1f} ± {reach:.1f}", ""])
    show(["SmolLM2-360M", "chosen", "accuracy", "with no model call"], rows)


def novelty():
    """The promise is made on texts that are in scope. A fifth of the texts that it then meets are not."""
    train, test = splits("clinc")
    with (given.data / "clinc" / f"out_of_scope_{given.on}.csv").open(encoding="utf-8", newline="") as file:
        others = [row["text"] for row in csv.DictReader(file)]
    fit("clinc", train, test=test)
    fit("clinc-promise", train, max_error=0.05)
    known, rows = np.arange(len(test) + len(others)) < len(test), []
    for name in ("clinc", "clinc-promise"):
        said = uncttp.Classifier.load(folder(name)).assess([*(text for text, _ in test), *others])
        found, answered = np.array([one["novelty"] for one in said]), ~np.array([one["review"] for one in said])
        wrong = np.array([one["label"] for one in said]) != [*(label for _, label in test), *[""] * len(others)]
        weights = np.where(known, 0.8 / len(test), 0.2 / len(others)) * answered
        area = auroc(found, ~known)
        marked = [share(found[some] > UNFAMILIAR) for some in (~known, known)]
        error = f"{100 * weights @ wrong / weights.sum():.1f}"
        rows.append([name, f"{area.value:.3f} ({area.low:.3f} to {area.high:.3f})", *marked, error])
    show(["fit", "AUROC", "out of scope, marked", "others, marked", "answers wrong, a fifth off topic"], rows)


def emotions():
    files = {"data": given.data / "emotions" / "train.csv", "test": given.data / "emotions" / f"{given.on}.csv"}
    results = fit("emotions", label_separator=";", **files)
    rows = [
        [r.method, with_interval(r.score), f"{100 * r.micro_f1:.1f}", f"{100 * r.mean:.1f}"] for r in results.methods
    ]
    show([f"chosen: {results.chosen}", "macro-F1", "micro-F1", "whole sets right"], rows)
    print(f"Expected calibration error: {results.reliability.ece:.3f}")


def topics():
    rows = []
    for language in ("thai", "german"):
        train, test = (given.data / "topics" / f"{language}_{split}.csv" for split in ("train", given.on))
        results = fit(language, train, test=test if test.exists() else None)
        rows.append([language, results.chosen, *results.embedding_models, with_interval(score(results))])
    show(["language", "chosen", "embedding model", "accuracy"], rows)


def long():
    """Four queries of one Banking77 intent stand among 3,000 words of Reddit comments. In training, anywhere."""
    chance, parts = random.Random(0), splits("banking")
    fillers = [[text for text, _ in rows] for rows in splits("emotions")]

    def texts(count, part, places):
        for number in range(count):
            label, others = INTENTS[number % 3], []
            telling = " ".join(chance.sample([text for text, intent in parts[part] if intent == label], 4))
            while sum(len(one.split()) for one in others) < 3000:
                others += chance.sample(fillers[part], 5)
            cuts = (round(place * len(others)) for place in places or [chance.random()])
            yield [(" ".join([*others[:at], telling, *others[at:]]), label) for at in cuts]

    train = [text for (text,) in texts(150, 0, None)]
    by_place = dict(zip(("start", "middle", "end"), zip(*texts(90, 1, (0, 0.5, 1)), strict=True), strict=True))
    results, rows = fit("long", train), []
    with uncttp.Classifier.load(folder("long")) as classifier:
        for place, some in by_place.items():
            said = classifier.predict([text for text, _ in some])
            rows.append([place, share([one == label for one, (_, label) in zip(said, some, strict=True)])])
    show([f"telling paragraph ({results.result(results.chosen).contender})", "accuracy"], rows)


def shuffled():
    texts, rows = [text for text, _ in read(given.data / "sarcasm" / "train.csv")], []
    for size in (24, 500):
        claimed = 0
        for seed in range(given.draws or 20):
            data = list(zip(random.Random(seed).sample(texts, size), ["a", "b"] * (size // 2), strict=True))
            claimed += beats_majority(fit(f"shuffled/{size}-{seed}", data))
        rows.append([size, given.draws or 20, claimed])
    show(["shuffled rows", "seeds", "a gain claimed"], rows)


PARTS = {part.__name__: part for part in (unlabelled, eight, local, novelty, emotions, topics, long, shuffled)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--on", choices=("test", "validation"), default="test")
    options.add_argument("--draws", type=int, help="fewer than usual, for a quick look")
    given = options.parse_args()
    logging.disable(logging.WARNING)
    for part in given.parts:
        PARTS[part]()
