"""Signs that a model's own answer is right, ranked by how well they tell. None of them sees a text's own label."""

from collections.abc import Iterable, Sequence

import numpy as np

from uncttp.classify.features import Shares, answer_features
from uncttp.classify.labeller import probability_of
from uncttp.fitting import blending
from uncttp.fitting.heads import Training
from uncttp.fitting.methods import calibrated
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Probe
from uncttp.stats.marks import indices
from uncttp.stats.metrics import Metric
from uncttp.stats.results import Input, Signals
from uncttp.stats.significance import auroc

_FEWEST = 5  # right answers, and as many wrong ones


def ranked(probes: Iterable[Probe], prompter: Prompter) -> Signals:
    rows = [row for row in probes if row.category and row.answers["no_label"]]
    if likely := [row for row in rows if row.probabilities]:  # an API leaves them out now and then
        rows = likely if len(likely) > 0.9 * len(rows) else rows
    right = np.array([row.answers["no_label"] == row.label for row in rows], np.bool_)
    if min(right.sum(), (~right).sum()) < _FEWEST:
        return Signals(len(rows), int((~right).sum()), {})
    signals = {"Unc-TTP: holds under a contrary hint": np.array([row.holds for row in rows], np.float64)}
    if all(row.samples for row in rows):
        signals["sampling: draws that agree"] = np.array([row.samples.count(row.answers["no_label"]) for row in rows])
    if all(row.probabilities for row in rows):
        signals |= _from_probabilities(rows, prompter)
    elif all(row.margins for row in rows):
        signals["margin"] = np.array([(row.margins or [])[0] for row in rows])
    areas = sorted(((name, auroc(one, right)) for name, one in signals.items()), key=lambda entry: -entry[1].value)
    return Signals(len(rows), int((~right).sum()), dict(areas))


def _from_probabilities(rows: Sequence[Probe], prompter: Prompter) -> dict[str, Shares]:
    """The calibration is cross-validated, so each text's probability comes from the other texts' labels."""
    labels, odds = prompter.labels, answer_features([row.own for row in rows], prompter)
    gold = indices((row.instance for row in rows), labels)
    predicted = np.array([labels.index(row.answers["no_label"] or "") for row in rows], np.int16)
    scores = Training(Input.ANSWER, calibrated.learn, odds, gold, len(labels)).out_of_fold
    probabilities = blending.cross_validated([scores], gold, Metric("accuracy", labels)).probabilities
    second, first = np.sort(odds, axis=1)[:, -2:].T
    return {"margin": first - second, "calibrated probability": probability_of(predicted, probabilities)}
