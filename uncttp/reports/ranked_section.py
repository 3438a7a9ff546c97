"""The part of the page for a probe without categories, such as one of unlabelled texts: its counts, and its list."""

import heapq
from dataclasses import replace

from uncttp.errors import InputError
from uncttp.messages import command
from uncttp.probing.protocol import Ranking
from uncttp.reports.listing import excerpt
from uncttp.store.run import Run
from uncttp.tables import NO_VALUE, Table, words

_MOST_ROWS = 100


class RankedSection:
    def __init__(self, run: Run, number: int) -> None:
        if not (summary := run.summary):
            raise InputError(f"{run.path} has no rows yet. Go on with {command('resume', run.path)}")
        self.run, self.summary, about = run, summary, {"run": run.title}
        self.counts = [
            replace(table, name=f"probe-{number}-counts-{place}", about=about)
            for place, table in enumerate(summary.tables(), 1)
        ]
        self.warnings = list(summary.warnings(can_choose=False))
        ranking = run.protocol.ranking(run.rows())
        self.file = ranking.file if ranking else run.protocol.file
        self.first = ranking and replace(_first_of(ranking, run.title), name=f"probe-{number}-texts", about=about)
        self.tables = [*self.counts, self.first] if self.first else self.counts


def _first_of(ranking: Ranking, title: str) -> Table:
    """From the rows, as the list's own file may have been edited. A column for the user to fill in is left out."""
    first = [cells for _, cells in heapq.nlargest(_MOST_ROWS, ranking.scored, key=lambda scored: scored[0])]
    filled = [at for at in range(len(ranking.header)) if any(cells[at] != "" for cells in first)]
    return Table(
        f"The {len(first):,} most doubtful texts of {title}",
        [words(ranking.header[at]) for at in filled],
        [[_shown(cells[at], ranking.header[at]) for at in filled] for cells in first],
        f"The whole list is in {ranking.file}.",
    )


def _shown(cell: object, column: str) -> object:
    if isinstance(cell, str):
        return excerpt(cell) if column == "text" else str(excerpt(cell))
    return NO_VALUE if cell is None else cell
