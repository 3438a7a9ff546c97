"""A copy of a user's data with some labels changed. It has every row and column, and the same way to write labels."""

import csv
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import cast

from msgspec import Raw

from uncttp.auditing import splicing
from uncttp.data.formats import archives
from uncttp.data.ingest import reopened
from uncttp.data.options import DataOptions
from uncttp.data.rows import Carried, as_json
from uncttp.data.sheet import Cells, Sheet, blank
from uncttp.data.task import Meanings, Task, fold
from uncttp.errors import InputError
from uncttp.files import scratch_folder, write_lines
from uncttp.messages import option
from uncttp.outputs import own_cell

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
            numbers, usual = self._survey(sheet, column)
        if unused := set(self.changes.values()) - usual.keys():
            raise _no_copy(file, f"no row has the label '{min(unused)}', so how to write it is not known")
        alike = {cast(int, numbers[index]): usual[label] for index, label in self.changes.items()}
        with scratch_folder() as scratch:
            (copy := scratch / "copy" / file.name).parent.mkdir()
            plain, changed = archives.unpacked(file, sheet.member, scratch), scratch / "changed"
            self._change(plain, changed, sheet, column, alike)
            archives.pack_like(file, sheet.member, changed, copy)
            self._check(file, copy)
            shutil.copyfile(copy, to)

    def write_table(self, to: Path, suffix: str) -> None:
        """With the values of its cells, as one of `TABLES`."""
        with reopened(self.source, self.options, self.task) as (sheet, _, column):
            _, usual = self._survey(sheet, column)
        written = {label: as_json(cells[column]) for label, (_, cells) in usual.items()}

        def rows() -> Iterator[dict[str, Raw]]:
            with reopened(self.source, self.options, self.task) as (sheet, _, column):
                carried = Carried(sheet, ())
                name = list(carried.places)[column]
                for index, (_, cells) in enumerate(sheet.rows):
                    label = self.changes.get(index)
                    yield carried.of(cells) | ({name: written.get(label, as_json(label))} if label else {})

        header = list(dict.fromkeys(name for row in rows() for name in row))
        write_table(to, suffix, header, rows(), headed=not self.options.no_header)

    def _survey(self, sheet: Sheet, column: int) -> tuple[dict[int, int | str], dict[str, Cells]]:
        """The sheet's number for each row that changes, and for each label a row that spells it as most do."""
        meanings, numbers, first = self._meanings, dict[int, int | str](), dict[str, Cells]()
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for index, (number, cells) in enumerate(sheet.rows):
            if not blank(cell := cells[column]) and (label := meanings.of(cell)):
                spellings[label][str(cell)] += 1
                first.setdefault(str(cell), (number, cells))
            if index in self.changes:
                numbers[index] = number
        return numbers, {label: first[seen.most_common(1)[0][0]] for label, seen in spellings.items()}

    def _change(self, plain: Path, changed: Path, sheet: Sheet, column: int, alike: Mapping[int, Cells]) -> None:
        """Each row in `alike` gets the label of the row that stands there."""
        numbers = {number: cast(int, other) for number, (other, _) in alike.items()}
        if sheet.title is not None:
            from uncttp.auditing import workbook_cells  # openpyxl is slow to import

            values = {number: cells[column] for number, (_, cells) in alike.items()}
            try:
                workbook_cells.copy(plain, changed, sheet.title, column + 1, values)
            except workbook_cells.FormulaError as row:
                raise _no_copy(Path(self.source), f"the label in row {row} is a formula") from None
        elif plain.suffix.lower() == ".parquet":
            _copy_parquet(plain, changed, sheet.columns[column], numbers)
        else:
            splicing.copy(plain, changed, sheet, column, self.options, numbers)

    def _check(self, file: Path, copy: Path) -> None:
        """Read the copy as a fit would, and refuse it unless it differs in just those labels."""
        wanted = ((texts, self.changes.get(index, label)) for index, (texts, label) in enumerate(self._read(file)))
        if any(was != now for was, now in zip_longest(wanted, self._read(copy))):
            raise _no_copy(file, "its copy would not read the same")

    def _read(self, file: Path) -> Iterator[tuple[list[str], str | None]]:
        meanings = self._meanings
        with reopened(file, self.options, self.task) as (sheet, texts, column):
            yield from (([str(cells[at]) for at in texts], meanings.of(cells[column])) for _, cells in sheet.rows)

    @property
    def _meanings(self) -> Meanings:
        return Meanings(self.task.labels, self.task.mapping)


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


def _no_copy(file: Path, reason: str) -> InputError:
    table = "corrected.jsonl" if ending_of(file) == ".csv" else "corrected.csv"
    return InputError(
        f"{file.name} cannot be corrected in its own format: {reason}. Give {option('out', table)} for a table of "
        "its values, with every row and column."
    )


def _copy_parquet(source: Path, target: Path, name: str, alike: Mapping[int, int]) -> None:
    """A label is taken from another row, so that a class that is stored as a number stays one."""
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(source)
    at = list(map(fold, table.column_names)).index(fold(name))
    taken = table.column(at).take([alike.get(row + 1, row + 1) - 1 for row in range(table.num_rows)])
    pyarrow.parquet.write_table(table.set_column(at, table.schema.field(at), taken), target)
