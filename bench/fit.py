"""What `uncttp fit` reaches with SmolLM2-360M on whole test sets, beside Unc-TTP's examples and the peers.

Run it again to resume. Run `bench.fit_peers` first for SetFit's and DSPy's rows.
"""

import csv
import json
import random
from collections import defaultdict

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from bench.common import TASKS, parser, read, show, write
from bench.fits import OUT, fitted, on_its_test
from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.embedding.models import ENGLISH
from uncttp.reports.fit.verdict import with_interval


def labels_of(name, method):
    answers = map(json.loads, (OUT / name / "answers.jsonl").read_text().splitlines())
    return {answer["id"]: answer["answer"] for answer in answers if answer["method"] == method}


def minilm(task):
    """Logistic regression on the embeddings, with its regularisation chosen by cross-validation."""
    (texts, labels), (queries, _) = (zip(*read(given.data / task / f"{s}.csv"), strict=True) for s in ("train", "test"))
    train, test = (Encoder(ENGLISH).embed(some, OUT / "cache") for some in (texts, queries))
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [1, 3, 10, 30, 100]})
    return search.fit(train, labels).predict(test)


def mean_of(by_task):
    """The mean over data sets of the mean over texts, and how far its 95% interval reaches."""
    error = np.sqrt(sum(np.var(one, ddof=1) / len(one) for one in by_task)) / len(by_task)
    return 100 * np.mean([np.mean(one) for one in by_task]), 196 * error


def lead(ours, theirs):
    points, reach = mean_of([one - other for one, other in zip(ours, theirs, strict=True)])
    return f"{points:+.1f} ({points - reach:+.1f} to {points + reach:+.1f})"


def show_methods(results):
    rows = [
        [r.method, with_interval(r.score), f"{r.tokens_per_text:.0f}", f"{r.share_asked:.1%}"] for r in results.methods
    ]
    show([f"chosen: {results.chosen}", results.metric, "tokens a text", "texts asked"], rows)
    print(f"Expected calibration error: {results.reliability.ece:.3f}")


def paper():
    right = defaultdict(list)
    for task in TASKS:
        show_methods(results := on_its_test(given.data, task, task))
        on_its_test(given.data, f"{task}-ttp", task, methods="ttp-uncertain", sample=100)
        said = {"fit": labels_of(task, results.chosen), "zero-shot": labels_of(task, "zero-shot")}
        said |= {"MiniLM, logistic": minilm(task), "ttp-uncertain": labels_of(f"{task}-ttp", "ttp-uncertain")}
        said |= {method: labels_of(task, method) for method in ("stacked", "cascade")}
        said |= {path.stem.partition("-")[0]: json.loads(path.read_text()) for path in OUT.glob(f"*-{task}.json")}
        gold = [label for _, label in read(given.data / task / "test.csv")]
        for name, labels in said.items():  # on the texts that fit scored, as it leaves out copies of training texts
            right[name].append(np.array([labels[at] == gold[at] for at in said["fit"]], float))
    rows = []
    for name, by_task in right.items():
        if len(by_task) == len(TASKS):
            scores = ["{:.1f} ± {:.1f}".format(*mean_of(some)) for some in [*([one] for one in by_task), by_task]]
            rows.append([name, *scores, lead(right["fit"], by_task)])
    show(["", *TASKS, "mean", "lead of fit"], rows)
    print("cascade against stacked:", lead(right["cascade"], right["stacked"]))


def banking():
    show_methods(on_its_test(given.data, "banking", "banking", methods=given.banking_methods))


def spam():
    with (given.data / "raw" / "spam.csv").open(encoding="latin-1", newline="") as file:
        rows = [(row["v2"], row["v1"]) for row in csv.DictReader(file)]
    ham, unwanted = ([row for row in rows if row[1] == label] for label in ("ham", "spam"))
    rows = ham + random.Random(0).sample(unwanted, round(len(ham) * 3 / 97))
    show_methods(fitted("spam", write(OUT / "spam.csv", rows), metric="f1:spam"))
    splits = json.loads((OUT / "spam" / "run.json").read_text())["data"]
    show(["rows", "spam", *splits], [[len(rows), len(rows) - len(ham), *(split["rows"] for split in splits.values())]])


PARTS = {part.__name__: part for part in (paper, banking, spam)}
options = parser(__doc__)
options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
options.add_argument("--banking-methods", help="zero-shot on its 3,080 test texts takes an hour of a core")
given = options.parse_args()
for part in given.parts:
    PARTS[part]()
