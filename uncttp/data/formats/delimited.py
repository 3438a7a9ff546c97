"""Delimited values: which delimiter a file has, its rows, and where in a row each cell stands."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from msgspec.structs import replace

from uncttp.data.options import DataOptions
from uncttp.data.sheet import MAX_COLUMNS, MAX_LINE, Cleaned, blank, head_of, names_a_column, too_wide
from uncttp.errors import InputError
from uncttp.messages import option

ONE_COLUMN = "\udc80"  # as a delimiter, it splits nothing: a file that holds it is refused as undecodable
_DELIMITERS = ",\t;|"
_LINE_END = re.compile(r"\r\n?|\n")
_ZEROED = str.maketrans("123456789", "0" * 9)


class Row(NamedTuple):
    line: int  # on which it begins
    cells: list[str]
    written: str  # as the file has it, with its line end


def given_delimiter(options: DataOptions) -> str | None:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"{option('delimiter')} takes one character or the word tab, not '{delimiter}'.")
    return delimiter


def quote_of(options: DataOptions) -> str:
    if options.quote and (options.no_quotes or options.quote in f"{_DELIMITERS} \r\n{options.delimiter or ''}"):
        raise InputError(f"{option('quote')} cannot be a delimiter or a space, or go with {option('no_quotes', True)}.")
    return options.quote or '"'


def check_quotes(lines: list[str], delimiter: str, options: DataOptions, name: str) -> None:
    """Refuse a file that seems to be quoted with apostrophes, as they would stay in its cells or split them."""
    if options.quote or options.no_quotes or not any("'" in line for line in lines):
        return
    lines = [line[:MAX_COLUMNS] for line in lines]
    plain = [row.cells for row in _parsed(lines, delimiter, options, strict=False) if row.cells]
    other = replace(options, quote="'")
    found = [row for row in _parsed(lines, delimiter, other, strict=False) if row.cells]
    quoted = [_quoted_cells(row, delimiter, other) for row in found]
    is_mended = len({len(row.cells) for row in found[:-1]}) == 1 < len(set(map(len, plain[:-1]))) and any(quoted)
    is_usual = 2 * sum(map(bool, quoted)) > len(found) > 2
    if is_mended or is_usual or (found and quoted[0] == len(found[0].cells) > 1):
        raise InputError(
            f"""{name} seems to be quoted with apostrophes. Give {option("quote", "'")} if it is, or """
            f"""{option("quote", '"')} if they are part of its texts."""
        )


def _quoted_cells(row: Row, delimiter: str, options: DataOptions) -> int:
    """0 also if one has text after its closing mark."""
    ends = [row.written[place.end - 1 : place.end + 1] for place in places(row, options) if place.quoted]
    return len(ends) * all(end.rstrip(f"{delimiter}\r\n") == options.quote for end in ends)


def likeliest_delimiter(lines: list[str], options: DataOptions) -> str:
    """The one that reveals a header, and then the one that gives the most rows the same width."""

    def split_by(delimiter: str) -> list[list[str]]:
        rows = _parsed((line[:MAX_COLUMNS] for line in lines), delimiter, options, strict=False)
        return [row.cells for row in rows if row.cells]

    def fit(rows: list[list[str]]) -> tuple[bool, int, int]:
        wide = [cells for cells in rows if len(cells) > 1]
        width, count = max(Counter(map(len, wide)).items(), key=lambda entry: entry[1], default=(0, 0))
        return any(names_a_column(cells, options) for cells in wide[:5]), count, width

    delimiter = max(_DELIMITERS, key=lambda one: fit(split_by(one)))
    first, *others = split_by(delimiter) or [[]]
    if len(first) > 1:
        return delimiter
    # The first row is then the header of the one column, or the title of a table.
    headed, alike, _ = fit(others)
    if names_a_column(first, options):
        is_table = alike > (0.5 if headed else 0.9) * len(others)
    else:
        is_table = headed or alike > 0.5 * len(others)
    return delimiter if is_table else ONE_COLUMN


def rows(lines: Iterator[str], delimiter: str, options: DataOptions, name: str) -> Iterator[Row]:
    delimiters = 0  # in the row that is being read

    def counted() -> Iterator[str]:
        """A row that could fill the memory is refused before it is parsed. Texts may hold delimiters too."""
        nonlocal delimiters
        for number, line in enumerate(lines, 1):
            if (delimiters := delimiters + line.count(delimiter)) > 20 * MAX_COLUMNS:
                raise too_wide(name, f"line {number}")
            yield line

    try:
        for row in _parsed(counted(), delimiter, options, strict=True):
            if len(row.cells) > MAX_COLUMNS:
                raise too_wide(name, f"line {row.line}")
            delimiters = 0
            yield row
    except csv.Error as error:
        raise InputError(
            f"{name}, {error}. A quotation mark is left open or has text after it. Double those inside "
            f"a quoted text, or give {option('no_quotes', True)} if this file does not quote, or "
            f"""{option("quote", '"' if options.quote == "'" else "'")} if that is its mark."""
        ) from error


def _parsed(lines: Iterable[str], delimiter: str, options: DataOptions, *, strict: bool) -> Iterator[Row]:
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    quoting: Literal[0, 3] = csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL
    quote = quote_of(options)
    reader = csv.reader(
        noted(), delimiter=delimiter, quotechar=quote, quoting=quoting, skipinitialspace=True, strict=strict
    )
    start = 1
    try:
        for cells in reader:
            yield Row(start, cells, "".join(taken))
            start += len(taken)
            taken.clear()
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}") from error


class Place(NamedTuple):
    """Of a cell in its row as written. Its quotation marks are within, and the spaces before it are not."""

    indent: int
    start: int
    end: int
    quoted: bool


def places(row: Row, options: DataOptions) -> Iterator[Place]:
    at, quote = 0, quote_of(options)
    for cell in row.cells:
        start = at
        while row.written.startswith(" ", start):
            start += 1
        quoted = not options.no_quotes and row.written.startswith(quote, start)
        end = start + len(cell) + (2 + cell.count(quote) if quoted else 0)
        yield Place(start - at, start, end, quoted)
        at = end + 1


def cells_of(row: Row, delimiter: str, options: DataOptions) -> Sequence[str]:
    """They have no indent and have plain line ends, but remember how they were given."""
    indented = delimiter != " " and (row.written.startswith(" ") or f"{delimiter} " in row.written)
    if not (indented or "\r" in row.written.rstrip("\r\n")):
        return row.cells
    cells = []
    for cell, place in zip(row.cells, places(row, options), strict=True):
        given = " " * place.indent + cell if indented and not place.quoted else cell
        plain = _LINE_END.sub("\n", cell) if "\r" in cell else cell
        cells.append(plain if plain == given else Cleaned.of(plain, given))
    return cells


def without_stray_quotes(found: Iterator[Row], delimiter: str, name: str) -> Iterator[Row]:
    """Two stray quotation marks make one valid cell of the rows between them. Their other cells give it away."""
    head = head_of(found)
    usual: dict[int, set[str]] = defaultdict(set)
    for row in head:
        for column, cell in enumerate(row.cells):
            usual[column].add(_shape(cell))
    for row in chain(head, found):
        if _LINE_END.search(row.written.rstrip("\r\n")) and _is_several_rows(row, delimiter, usual):
            raise InputError(
                f"{name}, line {row.line}: a quotation mark opens a text that swallows the rows below it. Give "
                f"{option('no_quotes', True)} if this file does not quote, or {option('trust_quotes', True)} if "
                "those lines are indeed one text."
            )
        yield row


def _is_several_rows(row: Row, delimiter: str, usual: dict[int, set[str]]) -> bool:
    """Whether most of its lines have what one of its other columns usually holds, such as a label or an id."""
    width = len(row.cells)
    lines = [line.split(delimiter) for line in _LINE_END.split(row.written) if line.strip()]
    wide = [cells for cells in lines if len(cells) >= width]
    enough = max(2, 2 * len(lines) // 3 + 1)
    if width == 1 or len(wide) < enough:
        return False
    if delimiter == "\t" and sum(len(cells) == width for cells in wide) >= enough:  # texts seldom hold tabs
        return True
    after_the_text = False
    for column, own in enumerate(row.cells):
        if _LINE_END.search(own):
            after_the_text = True
            continue
        cells = [cells[column - width if after_the_text else column] for cells in wide]
        shapes = usual[column] | {_shape(own)}
        if sum(not blank(cell) and _shape(cell) in shapes for cell in cells) >= enough:
            return True
    return False


def _shape(cell: str) -> str:
    """The same for ids and dates of one kind."""
    return cell[:100].strip().translate(_ZEROED)
