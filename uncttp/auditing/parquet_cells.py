"""Changing cells of a Parquet file, which keeps its columns and their types."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow
import pyarrow.parquet

from uncttp.auditing.edits import CannotWrite, Edit
from uncttp.data.formats import nested
from uncttp.data.task import fold


def copy(source: Path, target: Path, columns: Sequence[str], edits: Sequence[Edit]) -> None:
    table = pyarrow.parquet.read_table(source)
    by_column: dict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_column[list(map(fold, table.column_names)).index(fold(columns[edit.column]))].append(edit)
    for at, some in by_column.items():
        table = table.set_column(at, table.schema.field(at), _changed(table.column(at), some))
    pyarrow.parquet.write_table(table, target)


def _changed(column: pyarrow.ChunkedArray, edits: Sequence[Edit]) -> pyarrow.ChunkedArray:
    """A label is taken from another row where one has it, so that a class that is stored as a number stays one."""
    rows, made = list(range(len(column))), dict[int, object]()
    for edit in edits:
        row = edit.number - 1
        if edit.like is not None and not edit.inner:
            rows[row] = edit.like - 1
        else:
            made[row] = nested.replaced(made.get(row) or column[row].as_py(), edit.inner, edit.value)
    for place, row in enumerate(made, len(column)):
        rows[row] = place
    try:
        added = [pyarrow.array(made.values(), column.type)] if made else []
    except (pyarrow.ArrowException, TypeError) as error:
        raise CannotWrite(f"a new label does not fit its column's type, {column.type}") from error
    return pyarrow.chunked_array([*column.chunks, *added]).take(rows)
