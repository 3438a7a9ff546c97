"""Several labels to a text. Within uncttp, a set is its labels in the task's order, joined by the task's separator."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from uncttp.data.label_types import Value, value_of
from uncttp.data.options import DataOptions
from uncttp.data.sheet import blank
from uncttp.data.task import Meanings, Task, fold, tidy

NO_SEPARATOR = "none"  # as the option's value: a cell is one label, whatever it holds

_PUNCTUATION, _CONJUNCTIONS = ";|,", "/+&# "  # of these, the second kind is also common within a name
_BRACKETED = re.compile(r"\s*(\[[^\[\]]*\]|\{[^{}]*\})\s*")  # the second as PostgreSQL writes an array
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_PRINTED = re.compile(rf"[\[({{]\s*+(?:(?:{_ITEM.pattern})[\s,]*+)*+[\])}}]")  # by Python or NumPy


def given_separator(options: DataOptions) -> str | None:
    return None if fold(options.label_separator or NO_SEPARATOR) == NO_SEPARATOR else options.label_separator


def free_separator(labels: Collection[str]) -> str:
    """For sets that came as lists. No label holds a tab."""
    return next((one for one in _PUNCTUATION if not any(one in label for label in labels)), "\t")


def listed_in(cell: object) -> list[object] | None:
    """The items of a cell that is a list, or is one written out. None for any other."""
    if isinstance(cell, str):
        cell = _parsed(cell.strip()) if cell.lstrip().startswith(("[", "{", "(")) else None
    if isinstance(cell, Mapping) and list(cell) == ["choices"]:  # as Label Studio writes several
        cell = cell["choices"]
    if isinstance(cell, list | tuple | set | frozenset):
        return list(cell)
    return list(getattr(cell, "tolist")()) if getattr(cell, "ndim", 0) == 1 else None  # noqa: B009


def _parsed(cell: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(cell) or []  # {} is an empty set
    with suppress(ValueError, SyntaxError):
        if _PRINTED.fullmatch(cell) and not (cell[0] == "(" and "," not in cell):  # (1) is a name
            return list(map(ast.literal_eval, _ITEM.findall(cell)))
    return None


def items_in(cell: object, separator: str | None) -> list[object]:
    """What a cell names, in any of its forms."""
    items = listed_in(cell)
    if items is None:
        is_bracketed = separator and isinstance(cell, str) and _BRACKETED.fullmatch(cell)
        items = [str(cell).strip()[1:-1] if is_bracketed else cell]
    if separator:
        items = [part for item in items for part in (item.split(separator) if type(item) is str else [item])]
    return [item for item in items if not blank(item)]


def members(label: str, task: Task) -> list[str]:
    return [label] if task.separator is None else label.split(task.separator) if label else []


def joined(labels: Iterable[str], task: Task) -> str:
    """Labels that the task lacks come last."""
    some = set(labels)
    known = [label for label in task.labels if label in some]
    return (task.separator or "").join([*known, *sorted(some.difference(known))])


def reader_of(task: Task) -> Callable[[object], str | None]:
    """From a cell to the label or the set that it stands for, or to None."""
    meanings = Meanings(task.labels, task.mapping)

    def read(cell: object) -> str | None:
        if task.separator is None and (label := meanings.of(cell)):
            return label
        found = {meanings.of(item) for item in items_in(cell, task.separator)}
        fits = None not in found and (task.separator is not None or len(found) == 1)
        return joined(filter(None, found), task) if fits else None

    return read


def in_python(label: str, task: Task) -> Value | list[Value]:
    """As results have it: a set is a list."""
    return value_of(label, task) if task.separator is None else [value_of(one, task) for one in members(label, task)]


def as_cell(label: str, like: object, task: Task) -> object:
    """A label or a set, in the form that the cell `like` has."""
    if listed_in(like) is None:
        return label if task.separator else value_of(label, task)
    values = [value_of(one, task) for one in members(label, task)]
    held = _parsed(like.strip()) if isinstance(like, str) else like
    cell = {"choices": values} if isinstance(held, Mapping) else values
    return json.dumps(cell, ensure_ascii=False) if isinstance(like, str) else cell


def seeming_set(labels: Collection[str]) -> tuple[str, str] | None:
    """One of the labels that seems to be several, and its separator.

    Its parts are labels by themselves, or stand first in one label and later in another, as those of a path do not.
    """
    alone = {fold(label.strip("[]{}")) for label in labels}
    for separator in _PUNCTUATION + _CONJUNCTIONS:
        split = {label: [fold(part) for part in label.strip("[]{}").split(separator)] for label in labels}
        split = {label: parts for label, parts in split.items() if len(parts) > 1 and all(parts)}
        comes_first: dict[str, set[bool]] = defaultdict(set)
        for parts in split.values():
            for place, part in enumerate(parts):
                comes_first[part].add(place == 0)
        for label, parts in split.items():
            is_telling = any(len(comes_first[part]) > 1 or (separator != "," and part in alone) for part in parts)
            is_number = re.fullmatch(r"[+-]?\d+,\d+", tidy(label))  # with a decimal comma
            if alone.issuperset(parts) or (separator in _PUNCTUATION and is_telling and not is_number):
                return label, separator
    return None
