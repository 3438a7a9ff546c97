"""The rows of the file that a run was started on, with the user's other columns."""

import heapq
import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from uncttp.data.formats.delimited import quote_of
from uncttp.data.ingest import from_store, reopened, resolve
from uncttp.data.options import DataOptions
from uncttp.data.rows import other_cells
from uncttp.data.task import Instance
from uncttp.files import read_lines, sha256
from uncttp.store.folder import COLUMNS, split_file
from uncttp.store.run import Run

log = logging.getLogger(__name__)

Cells = dict[str, Raw]


def labelled_rows(run: Run) -> Iterator[Instance]:
    """In the file's order. Texts that were given for validation or test in files of their own are not among them."""
    manifest = run.manifest
    if len(manifest.own_splits) == 1:
        return run.instances("train")
    splits = (sorted(run.instances(name), key=lambda row: row.id) for name in manifest.own_splits)
    merged = heapq.merge(*splits, key=lambda row: row.id)
    return (next(same) for _, same in groupby(merged, lambda row: row.id))


def source_of(run: Run) -> Path | None:
    """The one file that the rows came from, if it is still there, unchanged."""
    split = run.manifest.data["train"]
    path = Path(split.source)
    return path if split.source_sha256 and path.is_file() and sha256(path) == split.source_sha256 else None


def count_in_source(run: Run) -> int:
    """0 if that file is gone."""
    if not (source := source_of(run)):
        return 0
    with reopened(source, reading_of(run), run.manifest.task) as (sheet, _, _):
        return sum(1 for _ in sheet.rows)


def reading_of(run: Run) -> DataOptions:
    """For the run's own source. What could be read in two ways was settled when the run began, and is not refused."""
    reading = resolve(run.manifest.data["train"].source, from_store(run.manifest.reading))[0]
    quote = None if reading.no_quotes else quote_of(reading)
    return replace(reading, quote=quote, trust_quotes=True, extra_cells=reading.extra_cells or "keep")


def with_cells(run: Run) -> tuple[list[str], Iterator[tuple[Instance, Cells]]]:
    """The names of the other columns, and each row with a cell for each. A fit has stored them, or the file is read."""
    read: Callable[[], Iterator[tuple[int, Cells]]] = partial(iter, ())
    if (stored := run.file(split_file(COLUMNS))).exists():
        read = partial(read_lines, stored, tuple[int, Cells])
    elif source := source_of(run):
        read = partial(other_cells, source, reading_of(run), run.manifest.task)
    elif (split := run.manifest.data["train"]).source_sha256:
        log.warning("%s has changed or moved since the run began, so its other columns are left out.", split.source)
    empty = {name: Raw(b"null") for _, cells in read() for name in cells}  # any row may be the first with a field

    def rows() -> Iterator[tuple[Instance, Cells]]:
        found = read()
        number, cells = -1, Cells()
        for row in labelled_rows(run):
            while number < row.id:
                number, cells = next(found, (sys.maxsize, Cells()))
            yield row, empty | cells if number == row.id else empty

    return list(empty), rows()
