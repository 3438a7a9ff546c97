"""A file of predictions: its rows, and the care that an earlier one is not lost."""

import logging
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from uncttp.data.rows import distinct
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
    cells: dict[str, Raw]  # the input's other columns

    @property
    def failed(self) -> bool:
        return self.label is None and self.rejected is None and self.error is None


COLUMNS = Prediction.__struct_fields__[:-1]


class PredictionFile:
    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        """Refuses any file but one of predictions."""
        self.path = path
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
            for row in self.rows():
                self.labels += bool(row["label"])
                if known and (added := row.keys() - known):
                    raise ValueError(f"it has the column '{min(map(str, added))}'")
        except (ValueError, KeyError, InputError) as error:
            raise InputError(
                f"{self.path} has been changed since it was written ({error}), and is kept. "
                f"Give another {option('out')}."
            ) from None

    def replace(self, spool: Path, own: Sequence[str], labels: int, *, complete: bool) -> bool:
        """Fewer labels replace those that it holds only when they are complete, and never without a copy."""
        if (fewer := labels < self.labels) and not complete:
            log.warning("%s has more predictions than this invocation got, and is left as it is.", self.path)
            return False
        with output(
            self.path, keep_old=fewer or bool(self.labels and not complete and self._loses_a_label(spool))
        ) as to:
            if self._is_csv:
                rows = ([*map(_for_a_spreadsheet, row.values())] for row in flat(spool, own, own_cell))
                write_csv(to, [*COLUMNS, *distinct(own, COLUMNS)], rows)
            else:
                write_lines(to, flat(spool, own, lambda cell: cell))
        return True

    def rows(self) -> Iterator[dict[str, Any]]:
        return map(_typed, read_csv(self.path)) if self._is_csv else read_lines(self.path, dict[str, Any])

    @property
    def _is_csv(self) -> bool:
        return self.path.suffix.lower() == ".csv"

    def _loses_a_label(self, spool: Path) -> bool:
        pairs = zip_longest(self.rows(), read_lines(spool, Prediction))
        return any(old and old["label"] and not (new and new.label and new.text == old["text"]) for old, new in pairs)


def flat(spool: Path, own: Sequence[str], read: Any = msgspec.json.decode) -> Iterator[dict[str, Any]]:
    """Each prediction with every column of the input. `read` is given the JSON of each of those cells."""
    names, empty = [*COLUMNS, *distinct(own, COLUMNS)], Raw(b"null")
    for row in read_lines(spool, Prediction):
        yield dict(zip(names, (*astuple(row)[:-1], *(read(row.cells.get(name, empty)) for name in own)), strict=True))


def _for_a_spreadsheet(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _typed(row: dict[str, str]) -> dict[str, Any]:
    typed: dict[str, Any] = {name: cell or None for name, cell in row.items()} | {"id": int(row["id"])}
    if "review" in row:  # the first release had no such columns
        typed |= {
            "confidence": typed["confidence"] and float(row["confidence"]),
            "review": row["review"].lower() == "true",
        }
    return typed
