"""Label Studio's JSON-MIN, CSV and TSV: a row for each annotation, with a column for each control and each field."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from uncttp.data.formats.tools.export import Answer, Export, Given, LeftOut, Record, unmarked
from uncttp.data.formats.tools.label_studio import NAME, as_stored, kind_of, labels_in
from uncttp.data.label_sets import given_separator
from uncttp.data.sheet import TEXT_NAMES, Changes, blank
from uncttp.data.task import MAX_LABEL_LENGTH, MAX_LABELS, fold
from uncttp.errors import InputError
from uncttp.messages import option

_ALWAYS = {"annotation_id", "annotator", "lead_time"}
_OWN = {*_ALWAYS, "id", "created_at", "updated_at", "was_cancelled", "agreement"}


def export_in(given: Given) -> Export | None:
    if not _ALWAYS.issubset(given.columns):
        return None
    choices = _choices(given)
    column = given.label_column or _only(choices, given.name)
    if column not in choices and column not in given.columns:
        return None
    may_be_empty = bool(given_separator(given.options))

    def read(record: Record) -> Iterator[Answer | LeftOut]:
        cell = record.get(column)
        if fold(str(record.get("was_cancelled"))) == "true":
            yield LeftOut("cancelled")
        elif blank(cell) and blank(record["annotation_id"]):
            yield LeftOut("not annotated")
        elif (labels := _parsed(cell)[1]) or may_be_empty:
            yield Answer(labels, lambda new: _changes(column, cell, new, as_text=given.sheet.has_header))
        else:
            yield unmarked()

    return Export(NAME, column, read)


def _choices(given: Given) -> list[str]:
    """The columns that may be a control's. The export does not tell those from the fields of the data."""
    others = {*_OWN, *TEXT_NAMES[:1], *map(fold, (*given.options.text_column, given.options.group_column or ""))}
    values: dict[str, set[str]] = defaultdict(set)
    tasks: dict[str, int] = defaultdict(int)
    task = None
    for record in given.records():
        is_new, task = record.get("id") is None or record["id"] != task, record.get("id")
        for column in record.keys() - others:
            labels = _parsed(record[column])[1]
            values[column].update(labels)
            tasks[column] += is_new and bool(labels)
            if len(values[column]) > MAX_LABELS or any(len(label) > MAX_LABEL_LENGTH for label in labels):
                others.add(column)
    short = sorted(column for column in values.keys() - others if len(values[column]) > 1)
    return [column for column in short if len(values[column]) <= tasks[column] / 2] or short


def _only(choices: Sequence[str], name: str) -> str:
    if not choices:
        raise InputError(
            f"{name} is from Label Studio, but no column of it has two labels or more. If one holds the labels, name "
            f"it with {option('label_column')}."
        )
    if len(choices) > 1:
        listing = ", ".join(f"'{column}'" for column in choices[:30])
        raise InputError(
            f"{name} is from Label Studio, and does not say which of these columns the annotators filled in: "
            f"{listing}. Name it with {option('label_column')}."
        )
    return choices[0]


def _parsed(cell: object) -> tuple[str, list[str]]:
    """The kind of its control, and its labels. One choice is written bare, and other results as objects."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    items = cell if isinstance(cell, list) else [cell]
    if len(items) == 1 and isinstance(items[0], Mapping) and (kind := kind_of(items[0])):
        return kind, labels_in(items[0][kind], kind)
    return "choices", [str(item) for item in items if not (blank(item) or isinstance(item, Mapping | list))]


def _changes(column: str, cell: object, labels: Sequence[str], *, as_text: bool) -> Changes:
    kind = _parsed(cell)[0]
    if kind == "choices" and len(labels) == 1:
        return {(column,): labels[0]}
    value = {kind: as_stored(labels, kind)}
    stored = value if kind == "choices" else [value]
    return {(column,): json.dumps(stored, ensure_ascii=False) if as_text else stored}
