"""Two runs of the same texts: how many categories agree, and where the others move."""

from collections import Counter
from collections.abc import Iterator, Sequence

from uncttp.probing.categories import group_of
from uncttp.store.run import Run
from uncttp.tables import Table

Moves = Counter[tuple[str, str]]


def moves_between(first: Run, second: Run) -> Moves:
    """Empty unless the runs list the same texts in the same order. One may go on longer."""
    moves: Moves = Counter()
    for a, b in zip(first.rows(), second.rows(), strict=False):
        if a.text != b.text:
            return Counter()
        if a.category and b.category:
            moves[a.category, b.category] += 1
    return moves


def agreement_tables(runs: Sequence[Run]) -> Iterator[Table]:
    """Each run against the first one before it that has its texts."""
    for index, run in enumerate(runs):
        for earlier in runs[:index]:
            alike = earlier.categorised.categories.keys() == run.categorised.categories.keys()
            if alike and (moves := moves_between(earlier, run)):
                yield _table(f"agreement-{index + 1}", earlier, run, moves)
                break


def _table(name: str, first: Run, second: Run, moves: Moves) -> Table:
    same = sum(count for (a, b), count in moves.items() if a == b)
    alike = sum(count for (a, b), count in moves.items() if group_of(a) == group_of(b))
    caption = (
        f"{same:,} of {moves.total():,} texts ({same / moves.total():.0%}) keep their category, and "
        f"{alike / moves.total():.0%} their group. Rows are the first run's categories, columns the second's."
    )
    every = first.categorised.categories
    rows = [[a, *(moves[a, b] or "" for b in every)] for a in every]
    return Table(
        f"From {first.title} to {second.title}",
        ["from", *every],
        rows,
        caption,
        name,
        {"first run": first.title, "second run": second.title},
    )
