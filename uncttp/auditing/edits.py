"""Which values of a source change for its new labels, and how the source writes those."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from uncttp.data.formats import nested
from uncttp.data.label_sets import as_cell, items_in, listed_in, members, reader_of
from uncttp.data.sheet import Cells, Sheet, Steps, blank, relabel_of
from uncttp.data.task import Meanings, Task, fold


class Edit(NamedTuple):
    number: int  # of its record, as the sheet counts
    column: int
    inner: Steps  # within that cell
    value: object
    like: int | None = None  # a record that has this value in the same place, and whose writing of it is copied


class CannotWrite(Exception):
    """Why the source's own format cannot take the new labels."""


class Usage:
    """How a sheet writes each label and each set, and the rows that are to change. It uses the sheet's rows up."""

    def __init__(self, sheet: Sheet, column: int, task: Task, changes: Mapping[int, str]) -> None:
        self._sheet, self._column, self._task = sheet, column, task
        self._changing: list[tuple[Cells, str]] = []
        read, meanings, wanted = reader_of(task), Meanings(task.labels, task.mapping), set(changes.values())
        first: dict[str, Cells] = {}
        cells_for: dict[str, Counter[str]] = defaultdict(Counter)
        items_for: dict[str | None, Counter[Hashable]] = defaultdict(Counter)
        self._filled: object = None  # a cell whose form one that is empty can take
        for index, row in enumerate(sheet.rows):
            if index in changes:
                self._changing.append((row, changes[index]))
            if (label := read(cell := row[1][column])) is None:
                continue
            self._filled = cell if blank(self._filled) else self._filled
            for item in items_in(cell, task.separator):
                items_for[meanings.of(item)][item if type(item) is int else str(item).strip()] += 1
            if label in wanted and cell is not None:
                cells_for[label][str(cell)] += 1
                first.setdefault(str(cell), row)
        self._rows = {label: first[seen.most_common(1)[0][0]] for label, seen in cells_for.items()}
        self._items = {label: seen.most_common(1)[0][0] for label, seen in items_for.items()}

    def cell_for(self, label: str, old: object) -> object:
        """As most rows with that label have it, or else in the form of the `old` cell."""
        if label in self._rows:
            return self._rows[label][1][self._column]
        like = self._filled if blank(old) else old
        if self._task.separator and listed_in(like) is None and isinstance(like, str):
            spaced = f"{self._task.separator} "
            return (spaced if spaced in like else self._task.separator).join(self._stored(label))
        if isinstance(like, list) and self._task.mapping:
            return [self._items.get(one, one) for one in members(label, self._task)]
        return as_cell(label, like, self._task)

    def _stored(self, label: str) -> list[str]:
        return [str(self._items.get(one, one)) for one in members(label, self._task)]

    def edits(self) -> Iterator[Edit]:
        for (number, cells), label in self._changing:
            assert isinstance(number, int)  # the source is one file
            if self._sheet.tool:
                yield from self._of_a_tool(number, cells, label)
            else:
                yield self._of_a_cell(number, cells, label)

    def _of_a_tool(self, number: int, cells: Sequence[object], label: str) -> Iterator[Edit]:
        sheet, relabel = self._sheet, relabel_of(cells)
        if relabel is None:
            raise CannotWrite(f"{sheet.tool} has the labels of one text in several records")
        if not (changes := relabel(self._stored(label))):
            raise CannotWrite(f"{sheet.tool} has no place for the new labels in {sheet.unit} {number}")
        for (name, *inner), value in changes.items():
            if name not in (columns := list(map(fold, sheet.columns))):
                raise CannotWrite(f"its first rows have no '{name}'")
            yield Edit(number, columns.index(str(name)), tuple(inner), value)

    def _of_a_cell(self, number: int, cells: Sequence[object], label: str) -> Edit:
        if label not in self._rows and self._task.separator is None:
            raise CannotWrite(f"no row has the label '{label}', so how to write it is not known")
        column, inner = _place_of(self._sheet, self._column, cells)
        value, like = self.cell_for(label, cells[self._column]), self._rows.get(label)
        is_alike = like and _place_of(self._sheet, self._column, like[1]) == (column, inner)
        return Edit(number, column, inner, value, int(like[0]) if like and is_alike else None)


def _place_of(sheet: Sheet, column: int, cells: Sequence[object]) -> tuple[int, Steps]:
    """The stored column that has a row's label, and the steps to it within the cell."""
    if column not in sheet.within:
        return column, ()
    stored, first = _place_of(sheet, sheet.within[column][0], cells)
    return stored, (*first, *steps_within(sheet, column, cells))


def steps_within(sheet: Sheet, column: int, cells: Sequence[object]) -> Steps:
    """Of a column that is a path within another."""
    outer, path = sheet.within[column]
    if (steps := nested.steps_to(cells[outer], path)) is None:
        raise CannotWrite(f"a row that is to change has no '{sheet.columns[column]}'")
    return steps
