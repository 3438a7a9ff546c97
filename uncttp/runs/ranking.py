"""Ranked lists for review in a spreadsheet, sorted on disk."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from uncttp.data.overlap import scratch_database
from uncttp.files import check_output, sha256, write_csv
from uncttp.probing.audit import suspicion
from uncttp.probing.unlabelled import priority
from uncttp.runs.folder import RunFolder

log = logging.getLogger(__name__)


def _write_ranked(
    path: Path, header: Sequence[str], scored: Iterable[tuple[float, Sequence[object]]], keep_old: bool
) -> int:
    with scratch_database() as database:
        database.execute("CREATE TABLE rows (score REAL, cells BLOB)")
        encoded = ((score, msgspec.json.encode(cells)) for score, cells in scored)
        count = database.executemany("INSERT INTO rows VALUES (?, ?)", encoded).rowcount
        ordered = enumerate(database.execute("SELECT cells FROM rows ORDER BY score DESC, rowid"), 1)
        rows = ([rank, *msgspec.json.decode(cells)] for rank, (cells,) in ordered)
        write_csv(path, ["rank", *header], rows, keep_old=keep_old)
    return max(count, 0)


def write_audit(folder: RunFolder, path: Path) -> int:
    if errors := folder.labelled_summary()["errors"]:
        log.warning("%d text(s) have no reply yet, and are not audited. Run: uncttp resume %s", errors, folder.path)
    check_output(path, "an audit", rb"rank.id.text.")
    header = ["id", "text", "label", "suggested", "held", "score", "category"]
    suspects = ((row, found) for row in folder.rows() if (found := suspicion(row)))
    return _write_ranked(
        path,
        header,
        (
            (found.score, [row.id, row.text, row.label, found.label, found.held, found.score, f"[{row.category}]"])
            for row, found in suspects
        ),
        keep_old=True,
    )


def write_to_label(folder: RunFolder) -> dict[str, str]:
    """Returns the file's hash, for the summary: next time, it tells whether labels have been typed in."""
    path, last_written = folder.path / "to_label.csv", (folder.summary() or {}).get("to_label_sha256")
    header = ["id", "text", "stance", "wavering", "model_answer", "label"]
    rows = (row for row in folder.stance_rows() if row.stance)
    cells = ((priority(r), [r.id, r.text, r.stance, r.wavering, r.answer, ""]) for r in rows)
    _write_ranked(path, header, cells, keep_old=path.exists() and sha256(path) != last_written)
    return {"to_label_sha256": sha256(path)}
