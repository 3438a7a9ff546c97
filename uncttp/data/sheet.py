"""Any source as named columns and rows, and finding the header of a sheet-like one."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TypeVar, cast

from uncttp.data.options import DataOptions
from uncttp.data.task import fold, tidy
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

Cells = tuple[int | str, Sequence[object]]  # where a user would look for it, and its cells

T = TypeVar("T")

MAX_LINE = 16 * 2**20  # characters, also of one cell or one item of a JSON document
MAX_COLUMNS = 100_000
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 2**23
TEXT_NAMES = ("text", "sentence", "headline", "content", "review", "tweet", "comment", "message", "utterance")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "sentiment", "intent", "gold")


@dataclass
class Sheet:
    columns: list[str]
    rows: Iterator[Cells]  # each as wide as `columns`
    unit: str  # what a row's number counts: "line", "row" or "item"
    header_may_be_data: bool = False
    # The lines, so far, that `rows` passed over though they hold an empty text: "" in a file of one column.
    empty_texts: deque[int] = field(default_factory=deque)
    delimiter: str | None = None  # of delimited text
    member: str | None = None  # the file in a zip
    title: str | None = None  # of the sheet in a workbook

    def sample(self) -> list[Cells]:
        head = head_of(self.rows)
        self.rows = chain(head, self.rows)
        return head


class CellError(str):
    """What a spreadsheet shows where a formula failed, such as #N/A."""


def weight(value: object) -> int:
    """About how many characters a row or a cell holds."""
    size, unseen = 0, [value]
    while unseen:
        size += len(one) if isinstance(one := unseen.pop(), str | bytes) else 8
        unseen += one.values() if isinstance(one, dict) else one if isinstance(one, list | tuple) else ()
    return size


def head_of(rows: Iterator[T]) -> list[T]:
    """The first rows, by which a file is judged: fewer if they are large."""
    head, size = [], 0
    for row in islice(rows, _SAMPLE_ROWS):
        head.append(row)
        if (size := size + weight(row)) > _SAMPLE_CHARACTERS and len(head) > 2:
            break
    return head


def whole_lines(pieces: Iterable[str], name: str, start: int = 1) -> Iterator[str]:
    for number, line in enumerate(pieces, start):
        if len(line) > MAX_LINE:
            raise InputError(f"{name}, line {number} is over the limit of {MAX_LINE:,} characters.")
        yield line


def too_wide(name: str, where: str) -> InputError:
    return InputError(f"{name}, {where} is over the limit of {MAX_COLUMNS:,} columns. Does each text have a row?")


def blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def names_a_column(cells: Iterable[object], options: DataOptions) -> bool:
    names = {*TEXT_NAMES, *LABEL_NAMES, *map(fold, options.text_column), fold(options.label_column or "label")}
    return any(
        isinstance(cell, str) and len(cell) < 200 and fold(cell) in names and not cell.isdigit() for cell in cells
    )


def from_grid(rows: Iterator[Cells], options: DataOptions, name: str, unit: str) -> Sheet:
    """Rows of cells as people lay them out: perhaps with titles above the header, and with empty rows."""
    empty: deque[int] = deque()

    def filled(row: Cells) -> bool:
        if unit == "line" and row[1] == [""] and isinstance(row[0], int):
            empty.append(row[0])
        return not all(map(blank, row[1]))

    rows = filter(filled, rows)
    head = head_of(rows)
    if not head:
        raise InputError(f"{name} is empty.")
    if options.no_header:
        header = [str(n + 1) for n in range(Counter(len(cells) for _, cells in head).most_common(1)[0][0])]
        return Sheet(header, _fitted(chain(head, rows), len(header), len(header), name, unit), unit, False, empty)
    index, named = _header_row([cells for _, cells in head], options)
    header = ["" if blank(cell) else tidy(str(cell)) for cell in head[index][1]]
    declared = len(header)
    while not header[-1]:
        header.pop()
    fitted = _fitted(chain(head[index + 1 :], rows), len(header), declared, name, unit)
    while empty and empty[0] < cast(int, head[index][0]):
        empty.popleft()
    # Files joined end to end repeat their header.
    return Sheet(header, (row for row in fitted if not _same(row[1], header)), unit, not named, empty)


def _header_row(head: list[Sequence[object]], options: DataOptions) -> tuple[int, bool]:
    """Its index, and whether a column's name gave it away. Else it is the first row that is filled like the rest."""
    filled = [sum(not blank(cell) for cell in cells) for cells in head]
    usual = max(Counter(filled).items(), key=lambda entry: (entry[1], entry[0]))[0]
    first = next(index for index, count in enumerate(filled) if count >= usual)
    if first and blank(head[first - 1][0]) and filled[first - 1] == usual - 1 and not blank(head[first][0]):
        first -= usual > 2 or str(head[first][0]).isdecimal()  # pandas gives its index no name
    given = {fold(column) for column in (*options.text_column, options.label_column) if column}

    def names(index: int) -> tuple[int, int]:
        """How many of the user's own column names the row holds, and of all. One that recurs below is a value."""
        row = head[index]
        below = [cells for cells in head[index + 1 :] if not _same(cells, row)]
        found = [
            fold(str(cell))
            for at, cell in enumerate(row)
            if names_a_column([cell], options)
            and (index == first == 0 or [cell] not in ([*c[at : at + 1]] for c in below))
        ]
        own = len(given.intersection(found))
        return (own, len(found)) if own or index <= first + 2 else (0, 0)

    wide = [index for index, count in enumerate(filled) if count >= min(usual, 2) or index == first][:20]
    if any(names(best := max(wide, key=names))):
        return best, True
    return (0, True) if any(names(0)) else (first, False)  # one column, with delimiters in its texts


def _same(cells: Sequence[object], header: Sequence[object]) -> bool:
    return len(cells) == len(header) and all(
        len(str(cell)) < 500 and fold(str(cell or "")) == fold(str(name or ""))
        for cell, name in zip(reversed(cells), reversed(header), strict=True)
    )


def _fitted(rows: Iterator[Cells], width: int, declared: int, name: str, unit: str) -> Iterator[Cells]:
    """`width` columns have a name. The header may have `declared` more, with none."""
    spilt, first = 0, None
    for number, cells in rows:
        if len(cells) != width:
            if unit == "line" and not all(map(blank, cells[declared:])):
                raise InputError(
                    f"{name}, line {number} has {len(cells)} cells where {declared} are expected. Put quotation "
                    f"marks around a text that holds the delimiter, or give the right one with {option('delimiter')}. "
                    f"If a title stands above the header, name a column with {option('text_column')}."
                )
            if not all(map(blank, cells[width:])):
                spilt, first = spilt + 1, first or number
            cells = [*cells[:width], *[None] * (width - len(cells))]
        yield number, cells
    if spilt:
        log.warning(
            "%s: %d row(s) have cells under no column name, the first at %s %s. Those cells are not read, so a text "
            "that ran on into them is cut short.",
            *(name, spilt, unit, first),
        )


def from_records(records: Iterator[tuple[int, object]], name: str, unit: str) -> Sheet:
    """Objects with named fields, pairs of text and label, or bare texts."""

    def fields(number: int, record: object) -> Mapping[object, object]:
        if isinstance(record, Mapping):
            if len(record) > MAX_COLUMNS:
                raise too_wide(name, f"{unit} {number}")
            return record
        if isinstance(record, str) or blank(record):
            return {"text": record}
        if isinstance(record, list | tuple) and len(record) == 2:
            return dict(zip(("text", "label"), record, strict=True))
        raise InputError(f"{name}, {unit} {number} is not an object, a text, or a pair of text and label.")

    def cells(number: int, record: object) -> list[object]:
        found = fields(number, record)
        by_name = {fold(str(key)): value for key, value in found.items()}
        if len(by_name) < len(found):
            raise InputError(f"{name}, {unit} {number} has two fields whose names differ only in case or spacing.")
        return [by_name.get(column) for column in columns]

    head = head_of(records)
    if not head:
        raise InputError(f"{name} is empty.")
    if all(isinstance(row, list | tuple) for _, row in head) and _is_header(cast(Sequence[object], head[0][1])):
        return from_grid(cast(Iterator[Cells], chain(head, records)), DataOptions(), name, unit)
    columns = {fold(str(key)): tidy(str(key)) for record in reversed(head) for key in fields(*record)}
    return Sheet(list(columns.values()), ((n, cells(n, record)) for n, record in chain(head, records)), unit)


def _is_header(cells: Sequence[object]) -> bool:
    names = {fold(cell) for cell in cells if isinstance(cell, str)}
    return not (names.isdisjoint(TEXT_NAMES) or names.isdisjoint(LABEL_NAMES))
