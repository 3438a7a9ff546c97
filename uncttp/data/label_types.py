"""Labels are text within uncttp. Those that were booleans or numbers in the data are so again in Python's results."""

from collections.abc import Callable, Collection

from uncttp.data.task import LabelType, Task, fold

Value = str | bool | int | float

_TYPES: dict[type, LabelType] = {bool: "boolean", int: "integer", float: "float"}
_READERS: dict[LabelType, Callable[[str], Value]] = {
    "text": str,
    "boolean": lambda label: {"true": True, "false": False}[fold(label)],
    "integer": int,
    "float": float,
}


def shared_by(classes: Collection[type], task: Task) -> LabelType:
    """The type of label cells of these `classes`, if they have one, and each of the labels is a value of it."""
    found = _TYPES.get(next(iter(classes)), "text") if len(classes) == 1 and not task.mapping else "text"
    try:
        distinct = set(map(_READERS[found], task.labels))
    except (KeyError, ValueError):
        return "text"
    return found if len(distinct) == len(task.labels) else "text"


def value_of(label: str, task: Task) -> Value:
    return _READERS[task.label_type](label)
