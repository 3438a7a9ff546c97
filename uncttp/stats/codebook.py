"""Numbers for whatever a text may be labelled with, so that labels and sets of labels are compared alike."""

import threading
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from uncttp.data import label_sets
from uncttp.data.task import Instance, Task

Codes = NDArray[np.signedinteger]  # for each text, its number in a codebook; below 0 for none, which is wrong
Members = NDArray[np.bool_]  # texts by labels


class Codebook:
    """The task's labels come first, in their order. Any other label, and any set, gets a number when it turns up."""

    def __init__(self, task: Task) -> None:
        self._task, self.labels, self.has_sets = task, task.labels, task.separator is not None
        self.names = list(task.labels)
        self._codes = {name: code for code, name in enumerate(self.names)}
        self._members = [[code] for code in range(len(self.names))]  # -1 for a label that the task lacks
        self._adding = threading.Lock()

    def code(self, name: str) -> int:
        if name not in self._codes:
            with self._adding:
                if name not in self._codes:
                    places = (self._codes.get(one, -1) for one in label_sets.members(name, self._task))
                    self._members.append([place if place < len(self.labels) else -1 for place in places])
                    self.names.append(name)
                    self._codes[name] = len(self.names) - 1
        return self._codes[name]

    def of(self, texts: Iterable[Instance]) -> Codes:
        return np.array([self.code(text.label or "") for text in texts], np.int32)

    def of_members(self, members: Members) -> Codes:
        kinds, kind_of = np.unique(np.packbits(members, axis=1), axis=0, return_inverse=True)
        places = (np.flatnonzero(np.unpackbits(kind)) for kind in kinds)
        names = ((self._task.separator or "").join(self.labels[at] for at in some) for some in places)
        return np.array(list(map(self.code, names)), np.int32)[kind_of.ravel()]

    def members(self, codes: Codes) -> Members:
        return self._table(codes)[:, :-1]

    def is_unknown(self, codes: Codes) -> NDArray[np.bool_]:
        """Whether each holds a label that the task lacks."""
        return self._table(codes)[:, -1]

    def _table(self, codes: Codes) -> Members:
        kinds, kind_of = np.unique(codes, return_inverse=True)
        table = np.zeros((len(kinds), len(self.labels) + 1), np.bool_)
        for row, code in enumerate(kinds.tolist()):
            table[row, self._members[code] if code >= 0 else []] = True
        return table[kind_of]
