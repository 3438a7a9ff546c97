"""What a tool's module is given, and how it says what a record means."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from uncttp.data.label_sets import given_separator
from uncttp.data.options import DataOptions
from uncttp.data.sheet import Relabel, Sheet, more_in
from uncttp.data.task import Meanings, Task, fold
from uncttp.messages import option

Record = Mapping[str, object]  # by the folded name of each field


class Answer(NamedTuple):
    """The labels that one rater gave to one text."""

    labels: list[str]
    relabel: Relabel | None  # None if they are not stored in one record
    rater: object = None


class LeftOut(NamedTuple):
    why: str  # it follows a number, as in "3 cancelled"


def unmarked(separator: str = ";") -> LeftOut:
    """Where a tool writes a text that nobody has labelled just as it writes one that no label fits."""
    return LeftOut(f"with no label (if that means that none applies, give {option('label_separator', separator)})")


@dataclass(frozen=True)
class Export:
    tool: str
    column: str  # the name of the labels' column, which is added if the file has none such
    read: Callable[[Record], Iterable[Answer | LeftOut]]
    spent: Sequence[str] = ()  # other columns that the labels were made from
    rater: str | None = None  # the name of a column to add for the raters


@dataclass(frozen=True)
class Given:
    sheet: Sheet
    options: DataOptions
    task: Task
    name: str

    @cached_property
    def columns(self) -> list[str]:
        return list(map(fold, self.sheet.columns))

    @cached_property
    def label_column(self) -> str | None:
        """The one that the user has named."""
        named = fold(self.options.label_column or "")
        if named not in self.columns and named.isdecimal() and 1 <= int(named) <= len(self.columns):
            return self.columns[int(named) - 1]
        return named or None

    @property
    def takes_sets(self) -> bool:
        """Whether it is known beforehand that a text may have several labels, or none."""
        return bool(given_separator(self.options) or self.task.separator)

    def asks_only(self, labels: Collection[str]) -> bool:
        """Whether the task is to tell if one label applies. A test file may by chance ask about one of many."""
        if len(labels) != 1 or self.takes_sets:
            return False
        return not self.task.labels or bool(
            Meanings(self.task.labels, self.task.mapping).of(yes_or_no(min(labels), False))
        )

    def first(self, column: str) -> list[object]:
        """Its cells in the first rows, where they have one."""
        if column not in self.columns:
            return []
        at = self.columns.index(column)
        return [cells[at] for _, cells in self.sheet.sample() if cells[at] is not None]

    def record(self, cells: Sequence[object]) -> Record:
        more = {fold(name): cell for name, cell in more_in(cells).items()}
        return more | dict(zip(self.columns, cells, strict=False))

    def records(self) -> Iterator[Record]:
        """All of them. Exports are often sorted by label or by state, so their first rows prove little."""
        return (self.record(cells) for _, cells in self.sheet.survey())


def yes_or_no(label: str, applies: bool) -> str:
    """The two labels of a task that asks about only one."""
    return label if applies else f"not {label}"
