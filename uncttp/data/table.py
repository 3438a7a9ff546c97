"""Any source as named columns and rows, and finding the header of a sheet-like one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from uncttp.data.options import DataOptions
from uncttp.data.task import fold, tidy
from uncttp.errors import InputError

Row = tuple[int, Sequence[object]]  # where a user would look for it, and its cells

SAMPLE_ROWS = 200
TEXT_NAMES = ("text", "sentence", "headline", "content", "review", "tweet", "comment", "message", "utterance")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "sentiment", "intent", "gold")


@dataclass
class Table:
    columns: list[str]
    rows: Iterator[Row]  # each as wide as `columns`
    unit: str  # what a row's number counts: "line", "row" or "item"
    header_may_be_data: bool = False

    def sample(self) -> list[Row]:
        head = list(islice(self.rows, SAMPLE_ROWS))
        self.rows = chain(head, self.rows)
        return head


def blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def names_a_column(cells: Iterable[object], options: DataOptions) -> bool:
    names = {*TEXT_NAMES, *LABEL_NAMES, *map(fold, options.text_column), fold(options.label_column or "label")}
    return any(
        isinstance(cell, str) and len(cell) < 200 and fold(cell) in names and not cell.isdigit() for cell in cells
    )


def from_grid(rows: Iterator[Row], options: DataOptions, name: str, unit: str) -> Table:
    """Rows of cells as people lay them out: perhaps with titles above the header, and with empty rows."""
    rows = (row for row in rows if not all(map(blank, row[1])))
    head = list(islice(rows, SAMPLE_ROWS))
    if not head:
        raise InputError(f"{name} is empty.")
    filled = [sum(not blank(cell) for cell in cells) for _, cells in head]
    if options.no_header:
        start, header = 0, [str(n + 1) for n in range(Counter(len(c) for _, c in head).most_common(1)[0][0])]
    else:
        usual = max(Counter(filled).items(), key=lambda entry: (entry[1], entry[0]))[0]
        wide = [index for index, count in enumerate(filled) if count >= min(usual, 2)]
        named = [index for index in wide[:20] if names_a_column(head[index][1], options)]
        if names_a_column(head[0][1], options) and not named:
            named = [0]  # one column, with delimiters in its texts
        # Further down, a row that happens to hold a column's name is data.
        first_full = next(index for index, count in enumerate(filled) if count >= usual)
        start = (named[0] if named and named[0] <= first_full + 2 else first_full) + 1
        header = ["" if blank(cell) else tidy(str(cell)) for cell in head[start - 1][1]]
        while not header[-1]:
            header.pop()
    guessed = not options.no_header and not names_a_column(header, options)
    return Table(header, _fitted(chain(head[start:], rows), header, name, unit), unit, guessed)


def _fitted(rows: Iterator[Row], header: list[str], name: str, unit: str) -> Iterator[Row]:
    width = len(header)
    for number, cells in rows:
        if len(cells) != width:
            if unit == "line" and not all(map(blank, cells[width:])):
                raise InputError(
                    f"{name}, line {number} has {len(cells)} cells where {width} are expected. Put quotation "
                    "marks around a text that holds the delimiter, or give the right one with --delimiter."
                )
            cells = [*cells[:width], *[None] * (width - len(cells))]
        if cells != header:  # files joined end to end repeat their header
            yield number, cells


def from_records(records: Iterator[tuple[int, object]], name: str, unit: str) -> Table:
    """Objects with named fields, pairs of text and label, or bare texts."""

    def fields(number: int, record: object) -> Mapping[object, object]:
        if isinstance(record, Mapping):
            return record
        if isinstance(record, str):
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

    head = list(islice(records, SAMPLE_ROWS))
    if not head:
        raise InputError(f"{name} is empty.")
    columns = {fold(str(key)): tidy(str(key)) for record in reversed(head) for key in fields(*record)}
    return Table(list(columns.values()), ((n, cells(n, record)) for n, record in chain(head, records)), unit)
