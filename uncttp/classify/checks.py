"""Checks on what a stored file holds. It may have been edited, or come from anyone."""

from typing import Any

import numpy as np

_LARGEST = 1e12  # no fit comes near it, and sums of such numbers cannot overflow


class Unsound(Exception):
    """Its message is a clause that says what is wrong."""


def check_array(name: str, array: np.ndarray, *shape: int | None, kind: str = "f") -> None:
    """A length of None stands for any but 0."""
    lengths = zip(array.shape, shape, strict=False)
    fits = array.ndim == len(shape) and all(found > 0 if due is None else found == due for found, due in lengths)
    expected = " by ".join("any" if due is None else str(due) for due in shape)
    insist(fits, f"the shape of {name} is {' by '.join(map(str, array.shape)) or 'empty'}, and not {expected}")
    insist(array.dtype.kind == kind and array.itemsize in (4, 8), f"the type of {name} is {array.dtype}")
    in_range = not array.size or (array.min() >= -_LARGEST and array.max() <= _LARGEST)  # a NaN is in no range
    insist(in_range, f"a value in {name} is not finite, or is far too large")


def insist(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Unsound(otherwise)
