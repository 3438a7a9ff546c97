"""Carrying out the decisions that a user has typed into an audit."""

import csv
import logging
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from uncttp.data import correcting
from uncttp.data.ingest import labels_by_value
from uncttp.data.options import DataOptions
from uncttp.data.rows import distinct
from uncttp.data.sheet import blank
from uncttp.data.sources import open_sheet
from uncttp.data.task import Instance, fold, tidy
from uncttp.errors import InputError
from uncttp.files import write_lines
from uncttp.messages import option
from uncttp.outputs import check_output, output, own_cell
from uncttp.result import Result
from uncttp.runs import own_rows
from uncttp.runs.run import Run

log = logging.getLogger(__name__)

_READ = ("id", "text", "label", "decision")
_NAMED = 5  # rows with a problem
_TWICE = "another row with its id has another decision"


class _Line(NamedTuple):
    where: str
    cells: dict[str, str]  # those that are filled, by their column


def apply(run: Run, reviewed: Path, encoding: str | None, out: Path | None) -> Result:
    if out is None:
        raise InputError(f"Name the corrected copy with {option('out')}. Your own file is never changed.")
    inputs = [reviewed, *(Path(split.source) for split in run.manifest.data.values())]
    if out.resolve() in [path.resolve() for path in inputs] or (out.exists() and _is_of_the_run(out, run)):
        raise InputError(f"{out} is one of the files that are read, and is kept. Give another {option('out')}.")
    check_output(out, "a file", b"")
    decided = _decided(run, _lines(reviewed, encoding), reviewed)
    changes = {row.id: label for row, label in decided.items() if label != row.label}
    with output(out) as scratch:
        if source := own_rows.source_of(run):
            correcting.write_copy(source, own_rows.reading_of(run, source), run.manifest.task, changes, scratch, out)
        else:
            _write_table(run, changes, scratch, out)
    rows = [{"id": r.id, "text": r.text, "was": r.label, "label": changes[r.id]} for r in decided if r.id in changes]
    return Result(out, {"changed": len(changes), "confirmed": len(decided) - len(changes)}, lambda: rows)


def _is_of_the_run(path: Path, run: Run) -> bool:
    return path.resolve().is_relative_to(run.path.resolve()) and path.suffix in (".json", ".jsonl", ".npz", ".html")


def _lines(path: Path, encoding: str | None) -> dict[int, list[_Line]]:
    """By their id. The file may have been sorted, cut down, or saved in another format."""
    found: dict[int, list[_Line]] = {}
    with open_sheet(path, DataOptions(encoding=encoding, text_column=("id", "decision")), True) as sheet:
        places = {name: at for name in _READ if (at := _place(sheet.columns, name)) is not None}
        if missing := [name for name in ("id", "decision") if name not in places]:
            listing = ", ".join(sheet.columns[:30])
            raise InputError(f"{path} needs one column '{missing[0]}', as audit.csv has. It has: {listing}.")
        for number, row in sheet.rows:
            cells = {name: str(row[at]) for name, at in places.items() if not blank(row[at])}
            if (own := tidy(cells.get("id", ""))).isdecimal():
                found.setdefault(int(own), []).append(_Line(f"{sheet.unit} {number}", cells))
            elif "decision" in cells:
                raise InputError(f"{path}, {sheet.unit} {number} has a decision, but no id of the audit's.")
    return found


def _place(columns: Sequence[str], name: str) -> int | None:
    """The user's own ID may stand beside our id."""
    for spelt in (str, fold):
        if len(found := [at for at, column in enumerate(columns) if spelt(column) == name]) == 1:
            return found[0]
    return None


def _decided(run: Run, lines: dict[int, list[_Line]], path: Path) -> dict[Instance, str]:
    known, decided, problems = labels_by_value(run.manifest.task), dict[Instance, str](), list[str]()
    for row in own_rows.labelled_rows(run):
        row = Instance(row.id, row.text, row.label)  # without its fields, it can be a key
        for line in lines.pop(row.id, ()):
            label = _label(line.cells.get("decision"), known)
            twice = label and decided.get(row, label) != label and _TWICE
            if problem := _problem(line.cells, label, row, known) or twice:
                problems.append(f"{line.where}: {problem}")
            elif label:
                decided[row] = label
    problems += [f"{line.where}: this run has no row with that id" for some in lines.values() for line in some]
    if problems:
        raise InputError(
            f"{path} has {len(problems):,} row(s) that cannot be applied, so nothing is written: "
            f"{'; '.join(problems[:_NAMED])}{'; ...' * (len(problems) > _NAMED)}."
        )
    if not decided:
        raise InputError(f"{path} has no decision. Where a label is wrong, type the right one under `decision`.")
    return decided


def _label(cell: str | None, known: Mapping[str, str]) -> str | None:
    """The audit puts an apostrophe before a label such as -1, which a spreadsheet may keep or drop."""
    return known.get(fold(cell)) or known.get(fold(cell.removeprefix("'"))) if cell else None


def _problem(cells: Mapping[str, str], decision: str | None, row: Instance, known: Mapping[str, str]) -> str | None:
    edited = _label(cells.get("label"), known) not in (None, row.label, decision)
    if "decision" not in cells:
        return "its label is not the run's; if you changed it, type it under `decision` instead" if edited else None
    if not decision:
        labels = list(dict.fromkeys(known.values()))
        return f"the decision '{cells['decision'][:50]}' is not a label ({', '.join(labels[:10])}) or empty"
    if "text" in cells and not _is_saved_from(cells["text"], row.text):
        return "its text is not the one that has this id, so the audit is of another run, or its text was edited"
    if edited:
        return "its label is not the one that has this id, so the audit is of another run"
    return None


def _is_saved_from(cell: str, text: str) -> bool:
    """Letters survive a spreadsheet, but it may cut a long cell short, or write ? for one that its encoding lacks."""
    saved, own = ([char for char in one[:10_000].lower() if char.isalpha()] for one in (cell, text))
    if "?" in cell:
        kept = set(saved)
        own = [char for char in own if char.isascii() or char in kept]
    return saved[:1000] == own[:1000]


def _write_table(run: Run, changes: Mapping[int, str], scratch: Path, out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"The run's data is not one file that is still as it was, so {out} must be a .csv or .jsonl.")
    log.warning("The run's data is not one file that is still as it was. %s has the run's own copy of the rows.", out)
    columns, rows = own_rows.with_cells(run)
    texts = run.manifest.task.fields or ("text",)
    others = [name for name in columns if fold(name) not in map(fold, run.manifest.task.fields)]
    header = [*texts, "label", *distinct(others, [*texts, "label"])]
    lines = (
        ([*(row.fields or {"": row.text}).values(), changes.get(row.id, row.label)], [cells[name] for name in others])
        for row, cells in rows
    )
    if out.suffix.lower() == ".jsonl":
        write_lines(scratch, (dict(zip(header, [*ours, *theirs], strict=True)) for ours, theirs in lines))
        return
    with scratch.open("w", encoding="utf-8", newline="") as file:  # it is data to fit, so no text gets an apostrophe
        csv.writer(file).writerows(chain([header], ([*ours, *map(own_cell, theirs)] for ours, theirs in lines)))
