"""What a pass over texts came to: the content of summary.json. A protocol adds its own counts."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from uncttp.engine.engine import Replies
from uncttp.engine.meter import Spending
from uncttp.engine.screen import CUT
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


def cut_off_in(replies: Replies) -> tuple[str, ...]:
    """The name of each reply that the token cap ended."""
    return tuple([name for name, draws in replies.items() for reply in draws if reply.finish == "length"])


def probably_cut(replies: Replies) -> bool:
    return any([draws[0].truncated for draws in replies.values()])  # noqa: C419 (faster for so few)


def finished(row: Row) -> bool:
    return row.rejected is None and row.error is None


class Summary(Spending, kw_only=True):
    """The spending is that of the latest invocation."""

    format: int = FORMAT
    instances: int = 0
    failed: int = 0
    rejected: int = 0
    errors: int = 0
    unasked: int = 0  # of those with errors: the texts that have no row, as the run stopped long before them
    problems: list[str] = []  # noqa: RUF012 (a struct copies it)
    complete: bool = True
    parser: int = 0  # the version that read the rows' replies
    superseded: bool = False  # whether the rows may rest on requests that are now put otherwise
    cut_off: int = 0  # replies that the token cap ended
    probably_cut: int = 0  # of the rejected texts, those of which the server read only a part
    repeats_asked: int = 0
    repeats: int = 0  # greedy prompts that were answered twice
    repeat_flip_rate: float | None = None  # the share of them whose two answers differ

    def count(self, row: Row) -> bool:
        """Returns whether the row is finished."""
        self.instances += 1
        self.failed += row.failed
        self.rejected += row.rejected is not None
        self.probably_cut += row.rejected == CUT
        self.errors += row.error is not None
        self.complete = not self.errors
        if (row.rejected and self.rejected <= _NAMED) or (row.error and self.errors <= _NAMED):
            self.problems.append(f"id {row.id}: {row.rejected or row.error}")
        return finished(row)

    def count_cuts(self, cut_off: Sequence[str]) -> None:
        self.cut_off += len(cut_off)

    @property
    def flips(self) -> str:
        if self.repeat_flip_rate is None:
            return ""
        return f"Of {self.repeats:,} greedy prompts asked twice, {self.repeat_flip_rate:.0%} got another answer."

    @property
    def holds_nothing(self) -> bool:
        """As after a start with a mistyped model or URL, which another run may take the place of."""
        return self.errors + self.rejected == self.instances

    def tables(self) -> Iterator[Table]:
        """For the terminal."""
        yield from ()

    def warnings(self, can_choose: bool) -> Iterator[str]:
        """`can_choose` says whether the model's answers could be held to the labels."""
        if self.rejected:
            yield f"{self.rejected} text(s) were rejected, and have no result: {'; '.join(self.problems)}"
