"""Signs that a model's own answer is right, ranked by how well they tell. None of them sees a text's own label."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from uncttp.classifiers import stacking
from uncttp.classifiers.heads import Training
from uncttp.classifiers.labeller import answer_features, probability_of
from uncttp.classifiers.recipe import Shares
from uncttp.evaluation.marks import indices
from uncttp.evaluation.metrics import Metric
from uncttp.evaluation.results import Estimate
from uncttp.evaluation.statistics import auroc
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Probe

_FEWEST = 5  # right answers, and as many wrong ones


class Ranked(NamedTuple):
    texts: int
    errors: int
    areas: dict[str, Estimate]  # the AUROC of each signal that the rows have, the best first


def ranked(probes: Iterable[Probe], prompter: Prompter) -> Ranked:
    rows = [row for row in probes if row.category and row.answers["no_label"]]
    if likely := [row for row in rows if row.probabilities]:  # an API leaves them out now and then
        rows = likely if len(likely) > 0.9 * len(rows) else rows
    right = np.array([row.answers["no_label"] == row.label for row in rows], np.bool_)
    if min(right.sum(), (~right).sum()) < _FEWEST:
        return Ranked(len(rows), int((~right).sum()), {})
    signals = {"Unc-TTP: holds under a contrary hint": np.array([row.holds for row in rows], np.float64)}
    if all(row.samples for row in rows):
        signals["sampling: draws that agree"] = np.array([row.samples.count(row.answers["no_label"]) for row in rows])
    if all(row.probabilities for row in rows):
        signals |= _from_probabilities(rows, prompter)
    elif all(row.margins for row in rows):
        signals["margin"] = np.array([(row.margins or [])[0] for row in rows])
    areas = sorted(((name, auroc(one, right)) for name, one in signals.items()), key=lambda entry: -entry[1].value)
    return Ranked(len(rows), int((~right).sum()), dict(areas))


def _from_probabilities(rows: Sequence[Probe], prompter: Prompter) -> dict[str, Shares]:
    """The calibration is cross-validated, so each text's probability comes from the other texts' labels."""
    labels, odds = prompter.labels, answer_features([row.own for row in rows], prompter)
    gold = indices((row.instance for row in rows), labels)
    said = np.array([labels.index(row.answers["no_label"] or "") for row in rows], np.int16)
    scores = Training("answer", odds, gold, len(labels)).out_of_fold
    calibrated = stacking.cross_validated([scores], gold, Metric("accuracy", labels))[1]
    second, first = np.sort(odds, axis=1)[:, -2:].T
    return {"margin": first - second, "calibrated probability": probability_of(said, calibrated)}
