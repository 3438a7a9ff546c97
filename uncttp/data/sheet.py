"""Any source as named columns and rows, and finding the header of a sheet-like one."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Self, TypeVar, cast

from uncttp.data.options import DataOptions
from uncttp.data.task import fold, tidy
from uncttp.errors import InputError
from uncttp.messages import option

Cells = tuple[int | str, Sequence[object]]  # where a user would look for it, and its cells
Steps = tuple[str | int, ...]  # the way to a value within a record, by names and by places in lists
Changes = Mapping[Steps, object]  # new values for a record, whose first step is the folded name of a field
Relabel = Callable[[Sequence[str]], Changes]  # what gives a row of an annotation tool's export other labels

T = TypeVar("T")

MAX_LINE = 16 * 2**20  # characters, also of one cell or one item of a JSON document
MAX_COLUMNS = 100_000
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 2**23
PAIR = ("text", "label")  # the columns of a record that is a list of two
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
    has_header: bool = False  # as a grid has, where records name their own fields
    member: str | None = None  # the file in a zip
    title: str | None = None  # of the sheet in a workbook
    reopen: "Callable[[], AbstractContextManager[Sheet]] | None" = None  # if it can be read again
    tool: str | None = None  # the annotation tool or the layout that says which rows have which labels
    label: int | None = None  # the column of the labels, where a `tool` gives them
    left_out: Counter[str] = field(default_factory=Counter)  # by reason, the rows so far that it means as not labelled
    spent: set[int] = field(default_factory=set)  # columns that others were made from, and that are not passed on
    short_names: dict[int, str] = field(default_factory=dict)  # further names of some columns
    within: dict[int, tuple[int, str]] = field(default_factory=dict)  # columns that are a path within another column

    def survey(self) -> Iterator[Cells]:
        """Every row as it is stored, without using `rows` up."""
        if self.reopen is None:
            held = list(self.rows)
            self.rows = iter(held)
            yield from held
        else:
            with self.reopen() as again:
                yield from again.rows

    def sample(self) -> list[Cells]:
        head = head_of(self.rows)
        self.rows = chain(head, self.rows)
        return head


class CellError(str):
    """What a spreadsheet shows where a formula failed, such as #N/A."""


class Cleaned(str):
    """A cell as it is read, which differs from how it was `given` in its indent or its line ends."""

    given: str

    @classmethod
    def of(cls, cleaned: str, given: str) -> Self:
        cell = cls(cleaned)
        cell.given = given
        return cell


class Number(float):
    """One that keeps its spelling, as 19.90 and 1e400 would not otherwise."""

    __slots__ = ("_written",)

    def __init__(self, written: str) -> None:
        self._written = written

    def __str__(self) -> str:
        return self._written


class Ragged(list[object]):
    """A row's cells, with `more` by name for which its sheet has no column, as the first rows had none."""

    def __init__(self, cells: Iterable[object], more: Mapping[str, object], relabel: Relabel | None = None) -> None:
        super().__init__(cells)
        self.more, self.relabel = more, relabel


def as_given(cell: object) -> object:
    return cell.given if isinstance(cell, Cleaned) else cell


def more_in(cells: Sequence[object]) -> Mapping[str, object]:
    return cells.more if isinstance(cells, Ragged) else {}


def relabel_of(cells: Sequence[object]) -> Relabel | None:
    return cells.relabel if isinstance(cells, Ragged) else None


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
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell) or type(cell).__name__ == "NAType"  # of pandas


def names_a_column(cells: Iterable[object], options: DataOptions) -> bool:
    names = {*TEXT_NAMES, *LABEL_NAMES, *map(fold, options.text_column), fold(options.label_column or "label")}
    return any(
        isinstance(cell, str) and len(cell) < 200 and fold(cell) in names and not cell.isdigit() for cell in cells
    )


def from_grid(rows: Iterator[Cells], options: DataOptions, name: str, unit: str, delimiter: str | None = None) -> Sheet:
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
        fitted = _Fitting(header, len(header), options, name, unit, delimiter).rows(chain(head, rows))
        return Sheet(header, fitted, unit, False, empty, delimiter)
    index, named = _header_row([cells for _, cells in head], options)
    header = ["" if blank(cell) else tidy(str(cell)) for cell in head[index][1]]
    declared = len(header)
    while not header[-1]:
        header.pop()
    fitted = _Fitting(header, declared, options, name, unit, delimiter).rows(chain(head[index + 1 :], rows))
    while empty and empty[0] < cast(int, head[index][0]):
        empty.popleft()
    # Files joined end to end repeat their header.
    below = (row for row in fitted if not _same(row[1], header))
    return Sheet(header, below, unit, not named, empty, delimiter, has_header=True)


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
    if len(cells) != len(header):
        return False
    for at in range(len(cells) - 1, -1, -1):  # every row comes here, and most differ in the first cell looked at
        if len(str(cells[at])) >= 500 or fold(str(cells[at] or "")) != fold(str(header[at] or "")):
            return False
    return True


@dataclass(frozen=True)
class _Fitting:
    """Makes rows as wide as their header."""

    header: Sequence[str]  # up to its last name
    declared: int  # cells of the header, with any empty ones at its end
    options: DataOptions
    name: str
    unit: str
    delimiter: str | None

    def rows(self, rows: Iterator[Cells]) -> Iterator[Cells]:
        width = len(self.header)
        for number, cells in rows:
            if len(cells) == width:
                yield number, cells
            elif all(map(blank, cells[width:])):
                yield number, [*cells[:width], *[None] * (width - len(cells))]
            else:
                yield number, self._with_extra_cells(number, cells)

    def _with_extra_cells(self, number: int | str, cells: Sequence[object]) -> Sequence[object]:
        """They are the rest of a text that was split at its delimiters, or notes. Only the user can tell."""
        width, where = len(self.header), f"{self.name}, {self.unit} {number}"
        extra = {at: cell for at, cell in enumerate(cells) if at >= width and not blank(cell)}
        if self.options.extra_cells == "join":
            parts = ("" if cell is None else str(as_given(cell)) for cell in cells[width - 1 : max(extra) + 1])
            return [*cells[: width - 1], (self.delimiter or ",").join(parts)]
        joining = f"{option('extra_cells', 'join')} if they are the rest of its '{self.header[-1][:40]}'"
        if self.delimiter and not self.options.quote and any(str(cell).startswith("'") for cell in cells):
            joining += f""", or {option("quote", "'")} if its texts are quoted with apostrophes"""
        if self.delimiter and max(extra) >= self.declared:
            raise InputError(
                f"{where} has {len(cells)} cells where {self.declared} are expected. Put quotation marks around a "
                f"text that holds the delimiter, or give the right one with {option('delimiter')}, or {joining}. "
                f"If a title stands above the header, name a column with {option('text_column')}."
            )
        set_apart = not self.delimiter and width not in extra  # in a workbook, by an empty column
        if self.options.extra_cells == "keep" or set_apart:
            return Ragged(cells[:width], {f"column_{at + 1}": cell for at, cell in extra.items()})
        raise InputError(
            f"{where} has cells under no column name, such as '{str(extra[min(extra)])[:40]}'. Give {joining}, or "
            f"{option('extra_cells', 'keep')} if they are notes."
        )


def from_records(records: Iterator[tuple[int, object]], name: str, unit: str, options: DataOptions) -> Sheet:
    """Objects with named fields, pairs of text and label, or bare texts."""

    def fields(number: int, record: object) -> Mapping[object, object]:
        if isinstance(record, Mapping):
            if len(record) > MAX_COLUMNS:
                raise too_wide(name, f"{unit} {number}")
            return record
        if isinstance(record, str) or blank(record):
            return {"text": record}
        if isinstance(record, list | tuple) and len(record) == 2:
            return dict(zip(PAIR, record, strict=True))
        raise InputError(f"{name}, {unit} {number} is not an object, a text, or a pair of text and label.")

    def cells(number: int, record: object) -> list[object]:
        found = fields(number, record)
        by_name = {fold(str(key)): value for key, value in found.items()}
        if len(by_name) < len(found):
            twice = Counter(fold(str(key)) for key in found).most_common(1)[0][0]
            raise InputError(
                f"{name}, {unit} {number} has two fields whose names differ only in case or spacing: '{twice}'. "
                "Rename one."
            )
        own = [by_name.pop(column, None) for column in columns]
        if not by_name:
            return own
        for key in found:
            late.setdefault(fold(str(key)), tidy(str(key)))
        if len(late) > MAX_COLUMNS:
            raise too_wide(name, f"{unit} {number}")
        return Ragged(own, {late[key]: value for key, value in by_name.items()})

    late: dict[str, str] = {}  # the first spelling of each field's name
    head = head_of(records)
    if not head:
        raise InputError(f"{name} is empty.")
    if all(isinstance(row, list | tuple) for _, row in head) and _is_header(cast(Sequence[object], head[0][1])):
        return from_grid(
            cast(Iterator[Cells], chain(head, records)), DataOptions(extra_cells=options.extra_cells), name, unit
        )
    columns = {fold(str(key)): tidy(str(key)) for record in reversed(head) for key in fields(*record)}
    return Sheet(list(columns.values()), ((n, cells(n, record)) for n, record in chain(head, records)), unit)


def _is_header(cells: Sequence[object]) -> bool:
    names = {fold(cell) for cell in cells if isinstance(cell, str)}
    return not (names.isdisjoint(TEXT_NAMES) or names.isdisjoint(LABEL_NAMES))
