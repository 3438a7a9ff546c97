"""Values within values, which a dotted path such as data.text names."""

from collections.abc import Iterator, Mapping, Sequence

from uncttp.data.sheet import Ragged, Sheet, Steps, more_in, relabel_of
from uncttp.data.task import fold

_DEEPEST_LISTED = 3


def add_column(sheet: Sheet, path: str) -> int | None:
    """The index of a new last column that holds what `path` leads to. None if no first row has anything there."""
    for at in sorted(range(len(sheet.columns)), key=lambda at: -len(sheet.columns[at])):
        head, dots = fold(sheet.columns[at]), sheet.columns[at].count(".")
        *first, rest = path.split(".", dots + 1)
        if fold(".".join(first)) == head and any(steps_to(cells[at], rest) for _, cells in sheet.sample()):
            break
    else:
        return None
    sheet.rows = (
        (number, Ragged([*cells, _value_at(cells[at], rest)], more_in(cells), relabel_of(cells)))
        for number, cells in sheet.rows
    )
    sheet.within[len(sheet.columns)] = (at, rest)
    sheet.columns = [*sheet.columns, path]
    return len(sheet.columns) - 1


def steps_to(value: object, path: str) -> Steps | None:
    """The keys, as `value` spells them, and the places in lists, from 0. A key may itself hold a dot."""
    first, dot, rest = path.partition(".")
    if isinstance(value, Mapping):
        keys = {fold(str(key)): key for key in value}
        if fold(path) in keys:
            return (path if path in value else keys[fold(path)],)
        step = first if first in value else keys.get(fold(first))
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        step = int(first) if first.isdecimal() and int(first) < len(value) else None  # type: ignore[arg-type]
    else:
        return None
    if step is None:
        return None
    further = steps_to(followed(value, (step,)), rest) if dot else ()
    return None if further is None else (step, *further)


def _value_at(value: object, path: str) -> object:
    steps = steps_to(value, path)
    return None if steps is None else followed(value, steps)


def followed(value: object, steps: Steps) -> object:
    for step in steps:
        value = value[step]  # type: ignore[index]
    return value


def replaced(value: object, steps: Steps, new: object) -> object:
    """A copy of `value` with `new` at the end of `steps`."""
    if not steps:
        return new
    inner = replaced(followed(value, steps[:1]), steps[1:], new)
    if isinstance(value, Mapping):
        return {**value, steps[0]: inner}
    assert isinstance(value, Sequence)
    return [inner if at == steps[0] else item for at, item in enumerate(value)]


def paths_in(value: object, name: str, depth: int = _DEEPEST_LISTED) -> Iterator[str]:
    """To show to a user who must name one."""
    if isinstance(value, Mapping) and value and depth:
        for key, inner in value.items():
            yield from paths_in(inner, f"{name}.{key}", depth - 1)
    else:
        yield name
