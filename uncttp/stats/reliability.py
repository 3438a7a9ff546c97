"""Does a confidence mean what it says? It is NaN for a text that got no label, which is never counted as answered."""

import numpy as np
from numpy.typing import NDArray

from uncttp.stats.clusters import Groups, of_some, worth
from uncttp.stats.metrics import wilson
from uncttp.stats.results import LEVEL, Answered, Bin, Cut, Reliability

_BINS = 10  # of equal width
_CUTS = 50


def answered(confidence: NDArray[np.float64], right: NDArray[np.bool_], threshold: float | None) -> Answered:
    kept = confidence >= (np.inf if threshold is None else threshold)
    return Answered(len(right), int(kept.sum()), int((kept & ~right).sum()))


def reliability(confidence: NDArray[np.float64], right: NDArray[np.bool_], groups: Groups = None) -> Reliability | None:
    if not (known := ~np.isnan(confidence)).any():
        return None
    places = np.minimum(confidence * _BINS // 1, _BINS - 1)
    bins = []
    for place in np.unique(places[known]):
        inside = places == place
        share = wilson(float(right[inside].mean()), worth(right[inside], of_some(groups, inside), LEVEL / 2))
        bins.append(Bin(float(confidence[inside].mean()), share, int(inside.sum())))
    levels = np.unique(np.quantile(confidence[known], np.arange(_CUTS) / _CUTS, method="lower"))
    counts = {float(level): answered(confidence, right, level) for level in levels[::-1]}
    cuts = [Cut(level, one.answered / one.texts, one.wrong / one.answered) for level, one in counts.items()]
    ece = sum(one.texts * abs(one.confidence - one.right.value) for one in bins) / int(known.sum())
    return Reliability(ece, bins, cuts)
