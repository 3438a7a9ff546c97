"""scikit-learn's y. A fit knows labels by their names, and takes 'a' and 'A' for one, so each class gets its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import column_or_1d

from uncttp.data.task import MAX_LABEL_LENGTH, Meanings, Task, fold, tidy
from uncttp.errors import InputError


@dataclass(frozen=True)
class Targets:
    classes: NDArray[Any]
    names: list[str]  # of the classes, as the fit is given them
    shares: NDArray[np.float64]  # of the rows, that have each class
    indicator: np.dtype[Any] | None  # the type of y, if it has a column of 0 and 1 for each class

    def places_in(self, task: Task) -> list[int | None]:
        """Where each class is among the task's labels. Only one that no row has may be absent."""
        meanings = Meanings(task.labels, task.mapping)
        labels = [meanings.of(name) for name in self.names]
        for value, label, share in zip(self.classes.tolist(), labels, self.shares, strict=True):
            if label is None and share:
                raise InputError(f"No text that can be learnt from has the class {value!r}. Add one, or drop its rows.")
            if label is not None and labels.count(label) > 1:
                raise InputError(f"The task maps several classes of y to '{label}'. Merge them in y.")
        return [None if label is None else task.labels.index(label) for label in labels]

    def name_of(self, typed: str) -> str:
        """For a class that is named in an option."""
        return dict(zip(map(str, self.classes.tolist()), self.names, strict=True)).get(typed, typed)


def targets_of(y: Any, column_names: Sequence[str]) -> tuple[Targets, list[Any]]:
    """Also each row's label, or its list of them. The `column_names` are for an indicator matrix."""
    if y is None:
        raise InputError("TextClassifier requires y to be passed, but the target y is None.")
    values = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if (
        values.dtype.kind in "OU"
        and values.ndim
        and len({isinstance(one, str) for one in np.asarray(y, object).flat}) > 1
    ):
        raise InputError("y mixes strings with other values, or has missing ones. Give every row a label of one type.")
    if type_of_target(values, input_name="y") == "multilabel-indicator":
        return _of_a_matrix(values, column_names or list(map(str, getattr(y, "columns", range(values.shape[1])))))
    values = column_or_1d(values, warn=True)
    check_classification_targets(values)
    classes, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise InputError(f"y has {len(classes)} class, and a classifier needs two or more.")
    names = _distinct(map(str, classes.tolist()))
    return Targets(classes, names, counts / len(codes), None), [names[code] for code in codes.tolist()]


def _of_a_matrix(values: NDArray[Any], columns: Sequence[str]) -> tuple[Targets, list[Any]]:
    if len(columns) != values.shape[1]:
        raise InputError(f"`labels` has {len(columns)} names, and y has {values.shape[1]} columns.")
    if not np.isin(values, (0, 1)).all():
        raise InputError("With a column for each label, y may hold only 0 and 1.")
    held, names = values == 1, _distinct(columns)
    targets = Targets(np.arange(len(names)), names, held.mean(axis=0), values.dtype)
    return targets, [list(compress(names, row)) for row in held.tolist()]


def _distinct(values: Iterable[str]) -> list[str]:
    """As near to the values as can be, since heads and prompts read a label's name."""
    names: dict[str, str] = {}
    for value in values:
        plain = tidy(value)[: MAX_LABEL_LENGTH - 10].strip() or "(empty)"
        spellings = (plain if number == 1 else f"{plain} ({number})" for number in count(1))
        name = next(one for one in spellings if fold(one) not in names)
        names[fold(name)] = name
    return list(names.values())
