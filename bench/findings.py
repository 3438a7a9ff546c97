"""The figures behind each of the paper's findings, from finished runs."""

import numpy as np
from scipy import stats

from bench.common import show
from uncttp.fitting.signals import ranked
from uncttp.reports.overview import told_apart
from uncttp.reports.verdict import in_words
from uncttp.store.grid import runs_in

CONTRASTS = [
    ("ttp-uncertain", ["random"]),
    ("ttp-uncertain", ["random-best"]),
    ("ttp-uncertain", ["ttp-right", "ttp-wrong"]),
    ("sampling-uncertain", ["sampling-right", "sampling-wrong"]),
    ("selfcheck-max", ["random"]),
    ("bm25", ["random"]),
    ("similarity", ["random"]),
    ("ttp-mixed", ["random"]),
]


def share(count, total):
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return f"{count / total:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def contrast(runs, method, others):
    """Over the data sets that have both sides, as the paper's averages are, with a t interval."""
    gains = []
    for run in runs:
        means = {result.method: 100 * result.mean for result in run.results.methods}
        if method in means and (found := [means[other] for other in others if other in means]):
            gains.append(means[method] - np.mean(found))
    if len(gains) < 2:
        return len(gains), ", ".join(f"{gain:+.1f}" for gain in gains)
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return len(gains), f"{np.mean(gains):+.1f} ({low:+.1f} to {high:+.1f})"


def opened(paths):
    return told_apart([run for path in paths for run in runs_in(path).values()])


def show_probing(paths):
    runs = opened(paths)
    rows = [
        [
            run.title,
            " / ".join(f"{100 * accuracy:.0f}" for accuracy in run.summary.accuracy.values()),
            f"{run.summary.follow_rate:.0%}",
            *(
                share(some["uncertain"], run.summary.categorised)
                for some in (run.summary.groups, run.summary.sampling_groups)
            ),
            " ".join(map(str, run.summary.categories.values())),
            " / ".join(str(counts.get("neutral", "")) for counts in run.summary.answers.values()).strip(" /"),
        ]
        for run in runs
    ]
    header = ["accuracy", "follow rate", "uncertain, Unc-TTP", "uncertain, sampling", "000 to 111", "neutral answers"]
    show(["run", *header], rows)
    rows = [
        [run.title, signal, f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})"]
        for run in runs
        for signal, area in ranked(run.rows(), run.prompter).areas.items()
    ]
    show(["run", "signal", "AUROC"], rows)


def show_gains(paths):
    evaluated = [run for run in opened(paths) if run.results]
    show(
        ["run", "category", "against random", "against random-best"],
        [
            [run.title, result.category, in_words(result.vs_random), in_words(result.vs_random_best)]
            for run in evaluated
            for result in run.results.methods
            if result.method == "ttp-uncertain"
        ],
    )
    rows = [[method, " and ".join(others), *contrast(evaluated, method, others)] for method, others in CONTRASTS]
    show(["method", "against", "data sets", "points"], rows)
