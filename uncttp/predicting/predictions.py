"""A file of predictions: its rows, and the care that an earlier one is not lost."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from uncttp.data.label_sets import in_python
from uncttp.data.rows import distinct
from uncttp.data.task import Task
from uncttp.errors import InputError
from uncttp.files import read_lines, write_lines
from uncttp.messages import option
from uncttp.outputs import check_output, is_as_written, output, own_cell, read_csv, write_csv

log = logging.getLogger(__name__)


class Prediction(Struct, frozen=True, gc=False):
    id: int
    text: str
    label: str | None
    reply: str | None
    rejected: str | None
    error: str | None
    confidence: float | None  # the chance that the label is right
    review: bool  # whether a person should look at it, as at one with no label or below a promise
    novelty: float | None  # how unlike the training texts it is
    cells: dict[str, Raw]  # the input's other columns

    @property
    def failed(self) -> bool:
        return self.label is None and self.rejected is None and self.error is None


COLUMNS = Prediction.__struct_fields__[:-1]
_ANSWER = set(COLUMNS) - {"id", "text"}
_decode = msgspec.json.Decoder(float_hook=float).decode  # by itself, it refuses a number such as 1e400


class PredictionFile:
    def __init__(self, path: Path, inputs: Sequence[Path], task: Task) -> None:
        """Refuses any file but one of predictions."""
        self.path, self._task = path, task
        self.labels = 0  # that it holds now
        if path.suffix.lower() not in (".csv", ".jsonl"):
            raise InputError(f"{option('out')} must end in .csv or .jsonl, and {path} does not.")
        if path.resolve() in [file.resolve() for file in inputs]:
            raise InputError(
                f"{path} is the data file itself, which would be overwritten. Give another {option('out')}."
            )
        check_output(path, "a file of predictions", rb'id,text,label,reply,|\{"id":\d+,"text":.*"reply":')

    def count_labels(self, own: Sequence[str]) -> None:
        """Refuse it if a column has been added to it. `own` are the columns of the input."""
        if not self.path.exists():
            return
        known = None if is_as_written(self.path) else {*COLUMNS, *distinct(own, COLUMNS)}
        try:
            for row in self._read(self.path):
                self.labels += _has_a_label(row)
                if known and (added := row.keys() - known):
                    raise ValueError(f"it has the column '{min(map(str, added))}'")
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{self.path} has been changed since it was written ({error}), and is kept. "
                f"Give another {option('out')}."
            ) from None

    def replace(self, spool: Path, own: Sequence[str], labels: int, *, complete: bool) -> bool:
        """Fewer labels replace those that it holds only when they are complete, and no label goes without a copy."""
        if labels < self.labels and not complete:
            log.warning("%s has more predictions than this invocation got, and is left as it is.", self.path)
            return False
        with output(self.path, keep_old=self._loses_a_label) as to:
            if self._is_csv:
                rows = (row | {"review": str(row["review"]).lower()} for row in _flat(spool, own, own_cell))
                write_csv(to, [*COLUMNS, *distinct(own, COLUMNS)], (list(row.values()) for row in rows))
            else:
                write_lines(to, (_with_own_label(row, self._task) for row in _flat(spool, own, lambda cell: cell)))
        return True

    def rows(self) -> Iterator[dict[str, Any]]:
        rows = self._read(self.path)
        return (_with_own_label(typed(row), self._task) for row in rows) if self._is_csv else rows

    @property
    def _is_csv(self) -> bool:
        return self.path.suffix.lower() == ".csv"

    def _read(self, path: Path) -> Iterator[dict[str, Any]]:
        if self._is_csv:
            yield from read_csv(path)
        else:
            with path.open("rb") as file:
                yield from map(_decode, file)

    def _loses_a_label(self, new_file: Path) -> bool:
        """Unless each row with a label is there again with one, these are the predictions for other data."""

        def is_kept(old: dict[str, Any], new: dict[str, Any] | None) -> bool:
            return bool(new and _has_a_label(new) and all(new.get(name) == old[name] for name in old.keys() - _ANSWER))

        pairs = zip_longest(self._read(self.path), self._read(new_file))
        return any(old and _has_a_label(old) and not is_kept(old, new) for old, new in pairs)


def in_memory(spool: Path, own: Sequence[str], task: Task) -> list[dict[str, Any]]:
    return [_with_own_label(row, task) for row in _flat(spool, own, _decode)]


def _flat(spool: Path, own: Sequence[str], read: Callable[[Raw], object]) -> Iterator[dict[str, Any]]:
    """Each prediction with every column of the input. `read` is given the JSON of each of those cells."""
    names, empty = [*COLUMNS, *distinct(own, COLUMNS)], Raw(b"null")
    for row in read_lines(spool, Prediction):
        yield dict(zip(names, (*astuple(row)[:-1], *(read(row.cells.get(name, empty)) for name in own)), strict=True))


def _has_a_label(row: dict[str, Any]) -> bool:
    """In a CSV file, only its confidence tells an empty set from no label."""
    return row["label"] not in (None, "") or row.get("confidence") not in (None, "")


def _with_own_label(row: dict[str, Any], task: Task) -> dict[str, Any]:
    return row if row["label"] is None else row | {"label": in_python(row["label"], task)}


def typed(row: dict[str, str]) -> dict[str, Any]:
    own: dict[str, Any] = {name: float(row[name]) if row.get(name) else None for name in ("confidence", "novelty")}
    own |= {"id": int(row["id"]), "review": row["review"].lower() == "true"}
    own["label"] = row["label"] if _has_a_label(row) else None
    return {name: cell or None for name, cell in row.items()} | own
