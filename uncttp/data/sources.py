"""Opening whatever holds the data, each format through its usual library."""

import csv
import gzip
import io
import json
import logging
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from uncttp.data.formats import folders, textfile
from uncttp.data.options import DataOptions
from uncttp.data.parts import UNREADABLE, parts_of
from uncttp.data.sheet import CellError, Cells, Ragged, Sheet, from_grid, from_records, more_in, names_a_column, weight
from uncttp.data.task import fold
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

Source = str | os.PathLike[str] | Iterable[Any]

# Text packs about 3 to 1, and very repetitive text 30 to 1.
MAX_UNPACK_RATIO, _ALWAYS_UNPACKED = 200, 32 * 2**20
_REPEATS = 16  # further room in Parquet, where a column may hold the same source or prompt in every row
IN_MEMORY = "the data"


def name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else IN_MEMORY


@contextmanager
def open_sheet(source: Source, options: DataOptions, labelled: bool) -> Iterator[Sheet]:
    if not isinstance(source, str | os.PathLike):
        yield _in_memory(source, options)
        return
    parts = parts_of(name := name_of(source))
    with _open_parts(parts, name, options, labelled) as sheet:
        if all(map(Path.is_file, parts)):  # a pipe can be read only once
            sheet.reopen = partial(_open_parts, parts, name, options, labelled)
        yield sheet


@contextmanager
def _open_parts(parts: Sequence[Path], name: str, options: DataOptions, labelled: bool) -> Iterator[Sheet]:
    first, *others = parts
    if first.is_dir():
        yield folders.read(first, options)
        return
    with _open_file(first, str(first) if others else name, options, labelled) as sheet:
        if others:
            later = _further(others, first, sheet.columns, sheet.left_out, options, labelled)
            sheet.rows = chain(_located(sheet.rows, first), later)
        yield sheet


def _located(rows: Iterator[Cells], path: Path) -> Iterator[Cells]:
    return ((f"{number} of {path.name}", cells) for number, cells in rows)


def _further(
    paths: list[Path], first: Path, columns: list[str], left_out: Counter[str], options: DataOptions, labelled: bool
) -> Iterator[Cells]:
    """The rows of the later parts, with their cells in the first part's order."""
    wanted = list(map(fold, columns))
    for path in paths:
        with _open_file(path, str(path), options, labelled) as sheet:
            if sorted(found := list(map(fold, sheet.columns))) != sorted(wanted):
                raise InputError(f"{path} has other columns than {first}. Give a pattern that matches only one's kind.")
            order = range(len(wanted)) if found == wanted else list(map(found.index, wanted))
            ordered = ((number, Ragged((cells[i] for i in order), more_in(cells))) for number, cells in sheet.rows)
            yield from _located(ordered, path)
            left_out.update(sheet.left_out)


@contextmanager
def _open_file(path: Path, name: str, options: DataOptions, labelled: bool) -> Iterator[Sheet]:
    if options.text_in_each == "file" and not labelled and path.suffix.lower() == ".txt":
        yield folders.whole(path, options)
        return
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        if not stream.peek(1):
            raise InputError(f"{name} is empty.")
        limit = max(_ALWAYS_UNPACKED, MAX_UNPACK_RATIO * path.stat().st_size)
        try:
            yield _from_stream(stream, PurePosixPath(path.name.lower()), options, name, limit, stack, labelled)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, UnicodeError, csv.Error) as error:
            raise InputError(
                f"{name} is damaged, or is not what its name or {option('encoding')} says: {error}"
            ) from error


def _from_stream(
    stream: IO[bytes],
    path: PurePosixPath,
    options: DataOptions,
    name: str,
    limit: int,
    stack: ExitStack,
    labelled: bool,
) -> Sheet:
    member = None
    if path.suffix == ".gz":
        stream, path = (io.BufferedReader(_Capped(gzip.GzipFile(fileobj=stream), limit, name)), path.with_suffix(""))
    elif path.suffix == ".zip":
        archive = stack.enter_context(_checked_zip(stream, limit, name))
        members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
        members = [m for m in members if not PurePosixPath(m).name.lower().startswith((".", "readme", "licen"))]
        member = _one_of(members, options.member, name, "files")
        try:
            stream, path = stack.enter_context(archive.open(member)), PurePosixPath(member.lower())
        except (RuntimeError, NotImplementedError) as error:
            raise InputError(f"Cannot unpack {name}: {error}. Unpack it first.") from error
    if path.suffix == ".parquet":
        sheet = _parquet(stream, options, name, limit)
    elif path.suffix in (".xlsx", ".xlsm"):
        _checked_zip(stream, limit, name)
        sheet = _workbook(stream, options, name, stack)
    elif path.suffix in (*UNREADABLE, ".zip", ".gz"):
        raise InputError(f"{name}: {path.suffix} is not read here. Save or unpack it as CSV, JSON Lines or xlsx.")
    else:
        sheet = textfile.read(stream, path.suffix, options, name, labelled)
    sheet.member = member
    return sheet


def _too_large(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} unpacks to over {limit // 2**20:,} MB, more than {MAX_UNPACK_RATIO} times its size. "
        "If that is right, unpack it or save it as plain text first."
    )


class _Capped(io.RawIOBase):
    def __init__(self, stream: gzip.GzipFile, limit: int, name: str) -> None:
        self._stream, self._limit, self._name = stream, limit, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._stream.tell() > self._limit:
            raise _too_large(self._name, self._limit)
        return self._stream.readinto(buffer)


def _checked_zip(stream: IO[bytes], limit: int, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(stream)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _too_large(name, limit)
    return archive


def _one_of(parts: Sequence[str], wanted: str | None, name: str, kind: str) -> str:
    found = [part for part in parts if wanted is None or fold(wanted) in (fold(part), fold(part.rpartition("/")[2]))]
    if len(found) != 1:
        listing = ", ".join(parts[:20]) or "none"
        raise InputError(f"Name one of the {kind} in {name} with {option('member')}. It has: {listing}.")
    return found[0]


def _workbook(stream: IO[bytes], options: DataOptions, name: str, stack: ExitStack) -> Sheet:
    import openpyxl

    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except (KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not a readable xlsx workbook: {error}") from error
    stack.callback(book.close)
    sheets = {sheet.title: cast(Any, sheet) for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # what a file declares is often wrong
    used = [
        title
        for title, sheet in sheets.items()
        if (options.member or sheet.sheet_state == "visible") and any(map(any, sheet.values))
    ]
    if len(used) > 1 and not options.member:  # beside the data there is often a sheet of notes
        headed = [t for t in used if any(names_a_column(row, options) for row in islice(sheets[t].values, 20))]
        used = headed or used
        if len(used) == 1:
            log.info("%s: reading the sheet '%s'.", name, used[0])
    rows = sheets[title := _one_of(used, options.member, name, "sheets")].rows
    found = from_grid(enumerate(([_value(cell) for cell in row] for row in rows), 1), options, name, "row")
    found.title = title
    return found


def _value(cell: Any) -> object:
    if cell.data_type == "e":
        return CellError(cell.value)
    return cell.value.replace("_x000D_", "\r") if isinstance(cell.value, str) else cell.value


def _parquet(stream: IO[bytes], options: DataOptions, name: str, limit: int) -> Sheet:
    import pyarrow
    import pyarrow.parquet

    def records() -> Iterator[dict[str, Any]]:
        try:
            file = pyarrow.parquet.ParquetFile(stream)
            sizes = [file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)]
            if sum(sizes) > limit:
                raise _too_large(name, limit)
            names, unpacked = _class_names(file.schema_arrow.metadata or {}), 0
            # One value, as large as its row group, may be stored once and stand in every row.
            for batch in file.iter_batches(min(256, limit // max([1, *sizes]))):
                rows = batch.to_pylist()
                if (unpacked := unpacked + weight(rows)) > _REPEATS * limit:
                    raise _too_large(name, _REPEATS * limit)
                yield from _with_names(rows, names)
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{name} is not a readable Parquet file: {error}") from error

    return from_records(enumerate(records(), 1), name, "row", options)


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, Sequence[str]]:
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {column: list(kind["names"]) for column, kind in features.items() if "names" in kind}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def _with_names(records: Iterable[dict[str, Any]], names: Mapping[str, Sequence[str]]) -> Iterator[dict[str, Any]]:
    """Hugging Face data sets store a class as its number, and -1 for none.

    Their description outlives a column that was later dropped, or filled with the names themselves.
    """
    for record in records:
        for column, classes in names.items():
            if isinstance(number := record.get(column), int | float):
                record[column] = classes[int(number)] if number in range(len(classes)) else None
        yield record


def _in_memory(data: Any, options: DataOptions) -> Sheet:
    """Frames are told by their methods, so that none of their libraries is imported."""
    if hasattr(data, "iter_rows"):  # polars
        return Sheet(list(data.columns), enumerate(data.iter_rows()), "item")
    if hasattr(data, "notna"):  # pandas, which has several ways to say None
        data = data.astype(object).where(data.notna(), None)
    if hasattr(data, "itertuples"):
        return Sheet(list(map(str, data.columns)), enumerate(data.itertuples(index=False, name=None)), "item")
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise InputError("The data must be a path, a list, a frame or one split of a data set, such as data['train'].")
    if features := getattr(data, "features", None):
        data = _with_names(data, {column: kind.names for column, kind in features.items() if hasattr(kind, "names")})
    return from_records(enumerate(data), IN_MEMORY, "item", options)
