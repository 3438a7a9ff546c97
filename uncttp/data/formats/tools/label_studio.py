"""Label Studio's JSON: a task holds its `data`, and an annotation for each rater, with a result for each control.

Its `predictions` are a model's and its `drafts` were never submitted, so neither is read.
"""

from collections.abc import Iterator, Mapping, Sequence

from uncttp.data.formats.tools.export import Answer, Export, Given, LeftOut, Record, unmarked
from uncttp.data.label_sets import given_separator, listed_in
from uncttp.data.sheet import Changes, Ragged, Steps, more_in
from uncttp.data.task import MAX_LABELS, fold
from uncttp.errors import InputError
from uncttp.messages import option

NAME = "Label Studio"
_KINDS = ("choices", "taxonomy", "rating")  # of the controls that label a whole text
_DATA, _LISTS = "data", ("annotations", "completions")  # the second is the name that early releases gave the first
_LEVEL = " > "  # between the levels of a taxonomy


def holds_tasks(given: Given) -> bool:
    data = given.first(_DATA)
    has_results = not {*_LISTS, "predictions"}.isdisjoint(given.columns)
    return has_results and bool(data) and all(isinstance(cell, Mapping) for cell in data)


def unpack_data(given: Given) -> None:
    """Give each field of `data` a column. Each may be named with or without its path."""
    sheet, at = given.sheet, given.columns.index(_DATA)
    names = list({key: None for data in given.first(_DATA) if isinstance(data, Mapping) for key in data})

    def unpacked(cells: Sequence[object]) -> Ragged:
        data = dict(cell) if isinstance(cell := cells[at], Mapping) else {}
        own = [data.pop(name, None) for name in names]
        return Ragged([*cells, *own], {**more_in(cells), **{f"{_DATA}.{key}": value for key, value in data.items()}})

    sheet.rows = ((number, unpacked(cells)) for number, cells in sheet.rows)
    sheet.short_names = {place: str(name) for place, name in enumerate(names, len(sheet.columns))}
    sheet.columns = [*sheet.columns, *(f"{_DATA}.{name}" for name in names)]
    sheet.within |= {place: (at, name) for place, name in sheet.short_names.items()}
    sheet.spent.add(at)


def export_in(given: Given) -> Export | None:
    named = given.label_column
    if not holds_tasks(given) or (named or "").startswith((f"{_DATA}.", "meta.")):
        return None
    controls = _controls(given)
    if not controls:
        raise InputError(
            f"{given.name} is from Label Studio, but no annotation in it gives a whole text a choice or a rating. "
            "Predictions, drafts and marked spans are not taken for labels. If its data came with labels, name them "
            f"as in {option('label_column', 'data.label')}."
        )
    if (control := named or next(iter(controls))) not in controls or (not named and len(controls) > 1):
        problem = f"has no control '{named}'" if named else "asks several questions about each text"
        listing = ", ".join(f"'{name}'" for name in list(controls.values())[:30])
        raise InputError(
            f"{given.name} is from Label Studio, and {problem}. Name one with {option('label_column')}: {listing}."
        )
    may_be_empty = bool(given_separator(given.options))
    spent = [name for name in given.columns if name not in ("id", "meta")]
    return Export(NAME, controls[control], lambda task: _answers(task, control, may_be_empty), spent, "annotator")


def _controls(given: Given) -> dict[str, str]:
    """The spelling of each, by its folded name."""
    found: dict[str, str] = {}
    for task in given.records():
        for _, annotation in _annotations(task):
            if not _fault_of(annotation):
                found |= {fold(control): control for control, _, _ in _results(annotation)}
        if len(found) > MAX_LABELS:
            break
    return found


def _objects(cell: object) -> Iterator[tuple[int, Mapping[str, object]]]:
    return ((at, item) for at, item in enumerate(listed_in(cell) or ()) if isinstance(item, Mapping))


def _annotations(task: Record) -> list[tuple[Steps, Mapping[str, object]]]:
    key = next(filter(task.__contains__, _LISTS), _LISTS[0])
    return [((key, at), annotation) for at, annotation in _objects(task.get(key))]


def _fault_of(annotation: Mapping[str, object]) -> LeftOut | None:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return LeftOut("cancelled")
    return LeftOut("rejected in review") if annotation.get("last_action") == "rejected" else None


def _results(annotation: Mapping[str, object]) -> Iterator[tuple[str, Steps, list[str]]]:
    """The control, the place and the labels of each that is about the whole text."""
    for at, result in _objects(annotation.get("result")):
        if isinstance(value := result.get("value"), Mapping) and (kind := kind_of(value)):
            yield str(result.get("from_name") or "label"), ("result", at, "value", kind), labels_in(value[kind], kind)


def kind_of(value: Mapping[str, object]) -> str | None:
    """None also for a choice about one span or region of the text."""
    is_partial = any(value.get(edge) is not None for edge in ("start", "end", "x"))
    return None if is_partial else next((kind for kind in _KINDS if value.get(kind) is not None), None)


def labels_in(stored: object, kind: str) -> list[str]:
    items = [stored] if kind == "rating" or (listed := listed_in(stored)) is None else listed
    return [item if isinstance(item, str) else _LEVEL.join(map(str, listed_in(item) or [item])) for item in items]


def as_stored(labels: Sequence[str], kind: object) -> object:
    """The reverse of `labels_in`."""
    if kind == "rating":
        return int(labels[0]) if len(labels) == 1 and labels[0].isdecimal() else None
    return [label.split(_LEVEL) for label in labels] if kind == "taxonomy" else list(labels)


def _answers(task: Record, control: str, may_be_empty: bool) -> Iterator[Answer | LeftOut]:
    if not (annotations := _annotations(task)):
        yield LeftOut("not annotated")
    for place, annotation in annotations:
        yield _fault_of(annotation) or _answer(annotation, place, control, may_be_empty)


def _answer(annotation: Mapping[str, object], place: Steps, control: str, may_be_empty: bool) -> Answer | LeftOut:
    own = [(steps, labels) for name, steps, labels in _results(annotation) if fold(name) == control]
    labels = [label for _, some in own for label in some]
    if not (labels or may_be_empty):
        return unmarked()

    def relabel(new: Sequence[str]) -> Changes:
        return {(*place, *steps): as_stored(new, steps[-1]) for steps, _ in own}

    rater = annotation.get("completed_by")
    return Answer(labels, relabel, rater.get("email") or rater.get("id") if isinstance(rater, Mapping) else rater)
