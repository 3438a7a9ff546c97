"""Ranked lists for review in a spreadsheet, sorted on disk."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from uncttp.data.overlap import scratch_database
from uncttp.data.rows import distinct
from uncttp.outputs import output, own_cell, write_csv
from uncttp.probing.protocol import Ranking


def write(ranking: Ranking, path: Path, own: Sequence[str] = ()) -> int:
    """Each row's cells may end with some of the user's, as JSON, whose columns are named `own`."""
    decode, width = msgspec.json.Decoder(list[msgspec.Raw]).decode, len(ranking.header)

    def read(stored: bytes) -> list[Any]:
        cells = decode(stored)
        return [*map(msgspec.json.decode, cells[:width]), *map(own_cell, cells[width:])]

    with scratch_database() as database, output(path) as scratch:
        database.execute("CREATE TABLE rows (score REAL, cells BLOB)")
        encoded = ((score, msgspec.json.encode(cells)) for score, cells in ranking.scored)
        count = database.executemany("INSERT INTO rows VALUES (?, ?)", encoded).rowcount
        stored = database.execute("SELECT score, cells FROM rows ORDER BY score DESC, rowid")
        ordered = ((score, read(cells)) for score, cells in stored)
        rows = ([rank, *cells] for rank, (_, cells) in enumerate(_spread(ordered) if ranking.spread else ordered, 1))
        write_csv(scratch, [*(header := ["rank", *ranking.header]), *distinct(own, header)], rows)
    return max(count, 0)


def _spread(ordered: Iterator[tuple[float, list[Any]]]) -> Iterator[tuple[float, list[Any]]]:
    from uncttp.classify import spreading  # numpy is slow to import

    head = list(islice(ordered, spreading.MOST))
    order = spreading.order([cells[1] for _, cells in head], [doubt for doubt, _ in head])
    return chain((head[at] for at in order), ordered)
