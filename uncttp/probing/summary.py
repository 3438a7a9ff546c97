"""What a pass over texts came to: the content of summary.json. A protocol adds its own counts."""

from collections.abc import Iterator
from typing import Protocol

from uncttp.engine.meter import Spending
from uncttp.tables import Table

FORMAT = 1
_NAMED = 5  # problems of each kind


class Row(Protocol):
    """What every result for one text has. It is finished if it has neither a rejection nor an error."""

    @property
    def id(self) -> int: ...
    @property
    def failed(self) -> bool: ...  # a reply named no label
    @property
    def rejected(self) -> str | None: ...
    @property
    def error(self) -> str | None: ...


def finished(row: Row) -> bool:
    return row.rejected is None and row.error is None


class Summary(Spending, kw_only=True):
    """The spending is that of the latest invocation."""

    format: int = FORMAT
    instances: int = 0
    failed: int = 0
    rejected: int = 0
    errors: int = 0
    problems: list[str] = []  # noqa: RUF012 (a struct copies it)
    complete: bool = True

    def count(self, row: Row) -> bool:
        """Returns whether the row is finished."""
        self.instances += 1
        self.failed += row.failed
        self.rejected += row.rejected is not None
        self.errors += row.error is not None
        self.complete = not self.errors
        if (row.rejected and self.rejected <= _NAMED) or (row.error and self.errors <= _NAMED):
            self.problems.append(f"id {row.id}: {row.rejected or row.error}")
        return finished(row)

    def tables(self) -> Iterator[Table]:
        """For the terminal."""
        yield from ()

    def warnings(self, can_choose: bool) -> Iterator[str]:
        """`can_choose` says whether the model's answers could be held to the labels."""
        if self.rejected:
            yield f"{self.rejected} text(s) were rejected, and have no result: {'; '.join(self.problems)}"
