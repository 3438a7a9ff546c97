"""Which texts to ask about next: those that the head doubts most, but not many that one answer would settle."""

import numpy as np

from uncttp.classify.features import Scores
from uncttp.classify.spreading import by_coverage
from uncttp.teaching.pupil import Places, Pupil

_CANDIDATES = 5  # for each text that is picked
_AT_ONCE = 600  # picks, as spreading them out takes the square of their number


def picks(pupil: Pupil, open_: Places, stakes: Scores, count: int) -> Places:
    """Of the places that are `open_`. A text's stake is the number of its rows that the head may have wrong."""
    candidates = open_[np.argsort(-stakes[open_], kind="stable")[: _CANDIDATES * count]]
    if len(open_) <= count or not count:
        return candidates
    parts, picked = -(-count // _AT_ONCE), []
    for part in range(parts):
        some = candidates[part::parts]
        picked.append(some[by_coverage(pupil.alike(some), stakes[some].tolist(), len(range(part, count, parts)))])
    return np.hstack(picked)
