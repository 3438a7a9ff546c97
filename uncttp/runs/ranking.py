"""Ranked lists for review in a spreadsheet, sorted on disk."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from uncttp.data.overlap import scratch_database
from uncttp.errors import InputError
from uncttp.messages import command
from uncttp.outputs import check_output, output, read_csv, write_csv
from uncttp.probing.audit import suspects
from uncttp.probing.protocol import Ranking

if TYPE_CHECKING:
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)


def write(ranking: Ranking, path: Path) -> int:
    with scratch_database() as database, output(path) as scratch:
        database.execute("CREATE TABLE rows (score REAL, cells BLOB)")
        encoded = ((score, msgspec.json.encode(cells)) for score, cells in ranking.scored)
        count = database.executemany("INSERT INTO rows VALUES (?, ?)", encoded).rowcount
        ordered = enumerate(database.execute("SELECT cells FROM rows ORDER BY score DESC, rowid"), 1)
        rows = ([rank, *msgspec.json.decode(cells)] for rank, (cells,) in ordered)
        write_csv(scratch, ["rank", *ranking.header], rows)
    return max(count, 0)


def audit(run: "Run", path: Path) -> int:
    if run.manifest.fit and not run.categorised.instances:
        raise InputError(f"{run.path} is a fit that probed no texts, so it has no answers to audit the labels by.")
    if errors := run.categorised.errors:
        log.warning("%d text(s) have no reply yet, and are not audited: %s", errors, command("resume", run.path))
    check_output(path, "an audit", rb"rank.id.text.")
    return write(suspects(run.rows()), path)


def read_audit(path: Path) -> Iterator[dict[str, Any]]:
    for row in read_csv(path):
        numbers = {"rank": int(row["rank"]), "id": int(row["id"]), "score": float(row["score"])}
        yield {**row, **numbers, "held": row["held"] == "True", "category": row["category"].strip("[]")}
