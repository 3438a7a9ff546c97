"""Ranked lists for review in a spreadsheet, sorted on disk."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from uncttp.data.overlap import scratch_database
from uncttp.files import write_csv
from uncttp.probing.audit import suspicion
from uncttp.probing.unlabelled import Stance, priority
from uncttp.runs.folder import RunFolder


def _write_ranked(path: Path, header: Sequence[str], scored: Iterable[tuple[float, Sequence[object]]]) -> int:
    with scratch_database() as database:
        database.execute("CREATE TABLE rows (score REAL, cells BLOB)")
        encoded = ((score, msgspec.json.encode(cells)) for score, cells in scored)
        count = database.executemany("INSERT INTO rows VALUES (?, ?)", encoded).rowcount
        ordered = enumerate(database.execute("SELECT cells FROM rows ORDER BY score DESC, rowid"), 1)
        write_csv(path, ["rank", *header], ([rank, *msgspec.json.decode(cells)] for rank, (cells,) in ordered))
    return max(count, 0)


def write_audit(folder: RunFolder, path: Path) -> int:
    folder.labelled_summary()
    header = ["id", "text", "label", "suggested", "held", "score", "category"]
    suspects = ((row, found) for row in folder.rows() if (found := suspicion(row)))
    return _write_ranked(
        path,
        header,
        (
            (found.score, [row.id, row.text, row.label, found.label, found.held, found.score, f"[{row.category}]"])
            for row, found in suspects
        ),
    )


def write_to_label(rows: Iterable[Stance], path: Path) -> None:
    header = ["id", "text", "stance", "wavering", "model_answer", "label"]
    cells = ((priority(r), [r.id, r.text, r.stance, r.wavering, r.answer, ""]) for r in rows if r.stance)
    _write_ranked(path, header, cells)
