"""A copy of a user's file with some labels changed. It keeps its format, its columns and its way to write labels."""

import csv
import gzip
import io
import json
import shutil
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from uncttp.data.ingest import labels_by_value, reopened
from uncttp.data.options import DataOptions
from uncttp.data.sheet import Sheet
from uncttp.data.task import Task, fold
from uncttp.errors import InputError
from uncttp.files import scratch_folder
from uncttp.messages import option


@dataclass(frozen=True)
class _Edits:
    """Rows are known by the numbers that their `sheet` gives them."""

    sheet: Sheet
    column: int
    options: DataOptions
    values: Mapping[int, Any]  # the new label of each, as the file writes it
    alike: Mapping[int, int]  # for each, a row that has that value


def write_copy(
    source: Path, options: DataOptions, task: Task, changes: Mapping[int, str], to: Path, name: Path
) -> None:
    """`changes` has the new label for each id. The file `to` will be called `name`."""
    ending = "".join(source.suffixes[-2:] if source.suffix.lower() == ".gz" else source.suffixes[-1:]).lower()
    if not name.name.lower().endswith(ending):
        raise InputError(f"The copy has the format of {source.name}, so {option('out')} must end in {ending}.")
    edits = _edits(source, options, task, changes)
    with scratch_folder() as scratch:
        _unpacking(source, copy := scratch / source.name, edits)
        _check(source, copy, options, task, changes)
        shutil.copyfile(copy, to)


def _edits(source: Path, options: DataOptions, task: Task, changes: Mapping[int, str]) -> _Edits:
    known, places, first = labels_by_value(task), dict[int, int](), dict[str, tuple[int, object]]()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    with reopened(source, options, task) as (sheet, _, column):
        for index, (number, cells) in enumerate(sheet.rows):
            if label := known.get(fold(value := str(cells[column]))):
                spellings[label][value] += 1
                first.setdefault(value, (cast(int, number), cells[column]))
            if index in changes:
                places[cast(int, number)] = index
    usual = {label: first[seen.most_common(1)[0][0]] for label, seen in spellings.items()}
    if unused := set(changes.values()) - usual.keys():
        raise InputError(f"No row of {source.name} has the label '{min(unused)}', so how to write it is not known.")
    found = {number: usual[changes[index]] for number, index in places.items()}
    values, alike = {at: value for at, (_, value) in found.items()}, {at: row for at, (row, _) in found.items()}
    return _Edits(sheet, column, options, values, alike)


def _check(source: Path, copy: Path, options: DataOptions, task: Task, changes: Mapping[int, str]) -> None:
    """Read the copy as a fit would, and refuse it unless it differs in just those labels."""
    known = labels_by_value(task)
    with reopened(source, options, task) as (old, texts, column), reopened(copy, options, task) as (new, _, _):
        for index, (_, was) in enumerate(old.rows):
            _, now = next(new.rows, (0, [None] * len(was)))
            wanted = changes.get(index) or known.get(fold(str(was[column])))
            if known.get(fold(str(now[column]))) != wanted or any(was[at] != now[at] for at in texts):
                raise InputError(
                    f"{source.name} cannot be copied faithfully, as happens when its texts or labels are formulas. "
                    "Save it as CSV, and fit that."
                )


def _unpacking(source: Path, target: Path, edits: _Edits) -> None:
    name = PurePosixPath(source.name.lower())
    if name.suffix == ".zip":
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
            for member in old.infolist():
                with old.open(member) as reading, new.open(member, "w") as writing:
                    if member.filename == edits.sheet.member:
                        _rewrite(reading, writing, PurePosixPath(member.filename.lower()).suffix, edits)
                    else:
                        shutil.copyfileobj(reading, writing)
        return
    opening: Any = gzip.open if name.suffix == ".gz" else open
    with opening(source, "rb") as reading, opening(target, "wb") as writing:
        _rewrite(reading, writing, (name.with_suffix("") if name.suffix == ".gz" else name).suffix, edits)


def _rewrite(reading: IO[bytes], writing: IO[bytes], suffix: str, edits: _Edits) -> None:
    if suffix in (".parquet", ".xlsx", ".xlsm"):
        made = io.BytesIO()  # both libraries seek, which a packed file cannot
        _parquet(reading, made, edits) if suffix == ".parquet" else _workbook(reading, made, suffix, edits)
        writing.write(made.getbuffer())
        return
    encoding = edits.options.encoding or "utf-8"
    with io.TextIOWrapper(reading, encoding, newline="") as old, io.TextIOWrapper(writing, encoding, newline="") as new:
        first = old.readline()
        new.write("\ufeff" * first.startswith("\ufeff"))
        lines = chain([first.removeprefix("\ufeff")], old)
        new.writelines(_delimited(lines, edits) if edits.sheet.delimiter else _json(lines, edits))


def _delimited(lines: Iterator[str], edits: _Edits) -> Iterator[str]:
    """A row that is not changed keeps its bytes."""
    dialect: dict[str, Any] = {"delimiter": edits.sheet.delimiter, "skipinitialspace": True}
    dialect |= {"quoting": csv.QUOTE_NONE, "quotechar": None} if edits.options.no_quotes else {}
    taken: list[str] = []
    number = 1
    for cells in csv.reader((taken.append(line) or line for line in lines), **dialect):  # type: ignore[func-returns-value]
        row = "".join(taken)
        if number in edits.values:
            cells[edits.column] = edits.values[number]
            csv.writer(written := io.StringIO(), **dialect).writerow(cells)
            row = written.getvalue().removesuffix("\r\n") + row[len(row.rstrip("\r\n")) :]
        yield row
        number += len(taken)
        taken.clear()


def _json(lines: Iterator[str], edits: _Edits) -> Iterator[str]:
    text = "".join(lines)
    try:
        document = json.loads(text)
    except ValueError:  # JSON Lines, whose rows are numbered by their line
        for number, line in enumerate(io.StringIO(text, newline=""), 1):
            if number in edits.values:
                _set(record := json.loads(line), edits, number)
                line = json.dumps(record, ensure_ascii=line.isascii()) + line[len(line.rstrip("\r\n")) :]
            yield line
        return
    within = document.values() if isinstance(document, dict) else ()
    records = next((one for one in within if isinstance(one, list) and one and isinstance(one[0], dict)), document)
    for number in edits.values:
        _set(records[number - 1], edits, number)
    yield json.dumps(document, ensure_ascii=text.isascii(), indent=2 if "\n" in text.strip() else None) + "\n"


def _set(record: Any, edits: _Edits, number: int) -> None:
    name = fold(edits.sheet.columns[edits.column])
    key = edits.column if isinstance(record, list) else next(key for key in record if fold(key) == name)
    record[key] = edits.values[number]


def _workbook(reading: IO[bytes], writing: IO[bytes], suffix: str, edits: _Edits) -> None:
    import openpyxl

    book = openpyxl.load_workbook(reading, keep_vba=suffix == ".xlsm", rich_text=True)
    for number, value in edits.values.items():
        book[edits.sheet.title or ""].cell(number, edits.column + 1).value = value
    book.save(writing)


def _parquet(reading: IO[bytes], writing: IO[bytes], edits: _Edits) -> None:
    """A label is taken from another row, so that a class that is stored as a number stays one."""
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(reading)
    at = list(map(fold, table.column_names)).index(fold(edits.sheet.columns[edits.column]))
    taken = table.column(at).take([edits.alike.get(row + 1, row + 1) - 1 for row in range(table.num_rows)])
    pyarrow.parquet.write_table(table.set_column(at, table.schema.field(at), taken), writing)
