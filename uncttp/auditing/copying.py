"""A copy of a user's data with some labels changed. It has every row and column, and the same way to write labels."""

import csv
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

from msgspec import Raw

from uncttp.auditing import splicing
from uncttp.auditing.edits import CannotWrite, Edit, Usage, steps_within
from uncttp.data.formats import archives, nested
from uncttp.data.ingest import reopened
from uncttp.data.label_sets import in_python, reader_of
from uncttp.data.options import DataOptions
from uncttp.data.rows import Carried, as_json
from uncttp.data.sheet import Ragged, Sheet, more_in
from uncttp.data.task import Task
from uncttp.errors import InputError
from uncttp.files import scratch_folder, write_lines
from uncttp.messages import option
from uncttp.outputs import own_cell

log = logging.getLogger(__name__)

TABLES = (".csv", ".jsonl")  # the formats in which any data can be written


@dataclass(frozen=True)
class Correction:
    source: str  # a file, a folder or a pattern
    options: DataOptions
    task: Task
    changes: Mapping[int, str]  # the new label for each row's index in the source

    def write_copy(self, file: Path, to: Path) -> None:
        """In the format of `file`, which is the source."""
        with reopened(file, self.options, self.task) as (sheet, _, column):
            usage = Usage(sheet, column, self.task, self.changes)
        with scratch_folder() as scratch:
            (copy := scratch / "copy" / file.name).parent.mkdir()
            plain, changed = archives.unpacked(file, sheet.member, scratch), scratch / "changed"
            try:
                self._change(plain, changed, sheet, list(usage.edits()))
                archives.pack_like(file, sheet.member, changed, copy)
                self._check(file, copy)
            except CannotWrite as reason:
                raise _no_copy(file, sheet, str(reason)) from None
            shutil.copyfile(copy, to)

    def write_table(self, to: Path, suffix: str) -> None:
        """With the values of its cells, as one of `TABLES`."""
        with reopened(self.source, self.options, self.task) as (sheet, _, column):
            usage = Usage(sheet, column, self.task, self.changes)
        rows = self._rows_of_a_tool if sheet.tool else partial(self._rows, usage, keeps_paths=suffix == ".csv")
        try:
            header = list(dict.fromkeys(name for row in rows() for name in row))
        except CannotWrite as reason:
            raise InputError(f"{self.source} cannot be corrected: {reason}.") from None
        write_table(to, suffix, header, rows(), headed=not self.options.no_header)
        if sheet.tool:
            lacking = f" It lacks the {sheet.left_out.total():,} row(s) that have no label." * bool(sheet.left_out)
            said = "The copy is a plain table, with the labels under `label`, and not in the source's format (%s).%s"
            log.warning(said, sheet.tool, lacking)

    def _rows(self, usage: Usage, *, keeps_paths: bool) -> Iterator[dict[str, Raw]]:
        """A CSV has no values within values, so there each path that was named is a column too."""
        with reopened(self.source, self.options, self.task) as (sheet, _, column):
            repeated = [at for at, (outer, _) in sheet.within.items() if outer not in sheet.spent]
            carried = Carried(sheet, () if keeps_paths else repeated)
            for index, (_, cells) in enumerate(sheet.rows):
                row = Ragged(cells, more_in(cells))
                if index in self.changes:
                    _put(usage.cell_for(self.changes[index], cells[column]), row, column, sheet)
                yield carried.of(row)

    def _rows_of_a_tool(self) -> Iterator[dict[str, Raw]]:
        read = reader_of(self.task)
        with reopened(self.source, self.options, self.task) as (sheet, _, column):
            carried = Carried(sheet, [column], ["label"])
            for index, (_, cells) in enumerate(sheet.rows):
                label = self.changes.get(index, read(cells[column]))
                yield carried.of(cells) | {
                    "label": as_json(cells[column] if label is None else in_python(label, self.task))
                }

    def _change(self, plain: Path, changed: Path, sheet: Sheet, edits: Sequence[Edit]) -> None:
        if not edits:
            shutil.copyfile(plain, changed)
        elif sheet.title is not None:
            from uncttp.auditing import workbook_cells  # openpyxl is slow to import

            values = {edit.number: edit.value for edit in edits}
            try:
                workbook_cells.copy(plain, changed, sheet.title, edits[0].column + 1, values)
            except workbook_cells.FormulaError as row:
                raise CannotWrite(f"the label in row {row} is a formula") from None
        elif plain.suffix.lower() == ".parquet":
            from uncttp.auditing import parquet_cells  # as is pyarrow

            parquet_cells.copy(plain, changed, sheet.columns, edits)
        else:
            splicing.copy(plain, changed, sheet, self.options, edits)

    def _check(self, file: Path, copy: Path) -> None:
        """Read the copy as a fit would, and refuse it unless it differs in just those labels."""
        wanted = ((texts, self.changes.get(index, label)) for index, (texts, label) in enumerate(self._read(file)))
        with suppress(InputError):
            if all(was == now for was, now in zip_longest(wanted, self._read(copy))):
                return
        if "" in self.changes.values():
            raise CannotWrite("it would take a row with an empty set of labels for one that is not labelled yet")
        raise CannotWrite("its copy would not read the same")

    def _read(self, file: Path) -> Iterator[tuple[list[str], str | None]]:
        read = reader_of(self.task)
        with reopened(file, self.options, self.task) as (sheet, texts, column):
            yield from (([str(cells[at]) for at in texts], read(cells[column])) for _, cells in sheet.rows)


def _put(new: object, row: list[object], column: int, sheet: Sheet) -> None:
    """Also into the cells that it lies within."""
    row[column] = new
    if column in sheet.within:
        outer = sheet.within[column][0]
        _put(nested.replaced(row[outer], steps_within(sheet, column, row), new), row, outer, sheet)


def ending_of(file: Path) -> str:
    return "".join(file.suffixes[-2:] if file.suffix.lower() == ".gz" else file.suffixes[-1:]).lower()


def write_table(
    to: Path, suffix: str, header: Sequence[str], rows: Iterable[Mapping[str, Raw]], *, headed: bool = True
) -> None:
    if suffix == ".jsonl":
        write_lines(to, rows)
        return
    with to.open("w", encoding="utf-8", newline="") as file:  # it is data to fit, so no text gets an apostrophe
        writer = csv.writer(file)
        writer.writerows([header] if headed else [])
        writer.writerows([own_cell(row.get(name)) for name in header] for row in rows)


def _no_copy(file: Path, sheet: Sheet, reason: str) -> InputError:
    table = "corrected.jsonl" if ending_of(file) == ".csv" else "corrected.csv"
    rows = "a row for each labelled text" if sheet.tool else "every row and column"
    return InputError(
        f"{file.name} cannot be corrected in its own format: {reason}. Give {option('out', table)} for a table of "
        f"its values, with {rows}."
    )
