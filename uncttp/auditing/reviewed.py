"""Carrying out the decisions that a user has typed into an audit."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from uncttp.auditing import corrected, own_rows
from uncttp.data.label_sets import reader_of
from uncttp.data.options import DataOptions
from uncttp.data.sheet import blank
from uncttp.data.sources import open_sheet
from uncttp.data.task import Instance, Meanings, Task, fold
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.outputs import check_output, output
from uncttp.result import Result
from uncttp.store.run import Run

_READ = ("id", "text", "label", "decision")
_NAMED = 5  # rows with a problem
_TWICE = "another row with its id has another decision"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")
_LONGEST_CELL = 32_000  # about where spreadsheets cut a text short


class _Line(NamedTuple):
    where: str
    cells: dict[str, object]  # those that are filled, by their column


def apply(run: Run, reviewed: Path, encoding: str | None, out: Path | None) -> Result:
    if out is None:
        raise InputError(f"Name the corrected copy with {option('out')}. Your own file is never changed.")
    files = corrected.source_files(run)
    inputs = [reviewed, *files, *(Path(split.source) for split in run.manifest.data.values())]
    if out.resolve() in [path.resolve() for path in inputs] or (out.exists() and _is_of_the_run(out, run)):
        raise InputError(f"{out} is one of the files that are read, and is kept. Give another {option('out')}.")
    check_output(out, "a file", b"")
    decided = _decided(run, _lines(reviewed, encoding), reviewed)
    changes = {row: label for row, label in decided.items() if label != row.label}
    with output(out, keep_old=lambda new: True) as scratch:  # it holds other decisions
        corrected.write(run, files, changes, scratch, out)
    rows = [{"id": row.id, "text": row.text, "was": row.label, "label": label} for row, label in changes.items()]
    source = run.manifest.data["train"].source if files else None
    summary = {"changed": len(changes), "confirmed": len(decided) - len(changes), "source": source}
    return Result(out, summary, lambda: rows)


def _is_of_the_run(path: Path, run: Run) -> bool:
    return path.resolve().is_relative_to(run.path.resolve()) and path.suffix in (".json", ".jsonl", ".npz", ".html")


def _lines(path: Path, encoding: str | None) -> dict[int, list[_Line]]:
    """By their id. The file may have been sorted, cut down, or saved in another format."""
    found: dict[int, list[_Line]] = {}
    reading = DataOptions(encoding=encoding, text_column=("id", "decision"), trust_quotes=True, extra_cells="keep")
    with open_sheet(path, reading, True) as sheet:
        places = {name: at for name in _READ if (at := _place(sheet.columns, name)) is not None}
        if missing := [name for name in ("id", "decision") if name not in places]:
            listing = ", ".join(sheet.columns[:30])
            raise InputError(f"{path} needs one column '{missing[0]}', as audit.csv has. It has: {listing}.")
        for number, row in sheet.rows:
            cells = {name: row[at] for name, at in places.items() if not blank(row[at])}
            if (own := _number(cells.get("id"))) is not None and own == int(own):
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
    pairs = [
        (line, Instance(row.id, row.text, row.label))  # without its fields, it can be a key
        for row in own_rows.labelled_rows(run)
        for line in lines.pop(row.id, ())
    ]
    labels, decided, problems = _Labels(run.manifest.task, pairs), dict[Instance, str](), list[str]()
    for line, row in pairs:
        meant = labels.meant_by(line.cells.get("decision"))
        twice = meant and decided.get(row, meant[0]) != meant[0] and _TWICE
        if problem := _problem(line, meant, row, labels) or twice:
            problems.append(f"{line.where}: {problem}")
        elif meant:
            decided[row] = meant[0]
    problems += [f"{line.where}: this run has no row with that id" for some in lines.values() for line in some]
    if problems:
        raise InputError(
            f"{path} has {len(problems):,} row(s) that cannot be applied, so nothing is written: "
            f"{'; '.join(problems[:_NAMED])}{'; ...' * (len(problems) > _NAMED)}."
        )
    if not decided:
        raise InputError(f"{path} has no decision. Where a label is wrong, type the right one under `decision`.")
    return decided


class _Labels:
    """A spreadsheet turns what looks like a number into one, so that 1.10 becomes 1.1, and +1 or 01 becomes 1."""

    def __init__(self, task: Task, pairs: Sequence[tuple[_Line, Instance]]) -> None:
        self.names, self._set_in = task.labels, reader_of(task) if task.separator else None
        self._meanings = Meanings(task.labels, task.mapping)
        self._by_number: dict[Decimal, list[str]] = {}
        for value, label in self._meanings.values().items():
            if (number := _number(value)) is not None and label not in self._by_number.setdefault(number, []):
                self._by_number[number].append(label)
        # A CSV has no types, but one that was saved by such a spreadsheet shows it in the labels that it was given.
        self._were_converted = any(
            self._meanings.of(cell) != row.label and row.label in self._equal_to(cell)
            for line, row in pairs
            if (cell := line.cells.get("label")) is not None
        )

    def meant_by(self, cell: object) -> list[str]:
        """Those that it may stand for. An apostrophe before it, which marks a text, may be kept or dropped."""
        if cell is None:
            return []
        if self._set_in:
            found = self._set_in(cell)
            found = self._set_in(str(cell).strip().removeprefix("'")) if found is None else found
            return [] if found is None else [found]
        if (self._were_converted or not isinstance(cell, str)) and (equal := self._equal_to(cell)):
            return equal
        label = self._meanings.of(cell) or self._meanings.of(str(cell).strip().removeprefix("'"))
        return [label] if label else self._equal_to(cell)

    def _equal_to(self, cell: object) -> list[str]:
        number = _number(cell)
        return [] if number is None else self._by_number.get(number, [])


def _number(cell: object) -> Decimal | None:
    written = str(cell).strip()
    return Decimal(written.replace(",", ".")) if len(written) < 200 and _NUMBER.fullmatch(written) else None


def _problem(line: _Line, meant: Sequence[str], row: Instance, labels: _Labels) -> str | None:
    cells = line.cells
    stated = labels.meant_by(cells.get("label"))
    edited = stated and {row.label, *meant}.isdisjoint(stated)
    if "decision" not in cells:
        return "its label is not the run's; if you changed it, type it under `decision` instead" if edited else None
    decision = str(cells["decision"])[:50]
    if not meant:
        return f"the decision '{decision}' is not a label ({', '.join(labels.names[:10])}) or empty"
    if len(meant) > 1:
        return (
            f"the decision {decision} is ambiguous, as a spreadsheet makes that number of {' and of '.join(meant)}: "
            "type it as text, with an apostrophe before it, and save the list as a workbook"
        )
    if "text" in cells and not _is_saved_from(cells["text"], row.text):
        return "its text is not the one that has this id, so the audit is of another run, or its text was edited"
    if edited:
        return "its label is not the one that has this id, so the audit is of another run"
    return None


def _is_saved_from(cell: object, text: str) -> bool:
    """A spreadsheet may respell a number, cut a long cell short, or write ? for a character that its encoding lacks."""
    if (number := _number(cell)) is not None and (own_number := _number(text)) is not None:
        return number == own_number
    written = str(cell)
    saved, own = _substance(written), _substance(text)
    if "?" in written:
        kept = set(saved)
        own = [char for char in own if char.isascii() or char in kept]
    return saved == (own[: len(saved)] if len(written.encode("utf-16", "replace")) > 2 * _LONGEST_CELL else own)


def _substance(text: str) -> list[str]:
    """Its letters, digits and symbols. Spaces, punctuation and control characters do not survive every save."""
    return [char for char in unicodedata.normalize("NFC", text).lower() if unicodedata.category(char)[0] in "LMNS"]
