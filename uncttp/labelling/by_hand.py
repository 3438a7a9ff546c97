"""to_check.csv: random rows for a person to label. It does not show their labels, which would sway that person."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uncttp.data.options import DataOptions
from uncttp.data.overlap import text_key
from uncttp.data.sheet import blank
from uncttp.data.sources import open_sheet
from uncttp.data.task import Meanings, Task, fold
from uncttp.errors import InputError, WrongEncoding
from uncttp.messages import option
from uncttp.outputs import output, write_csv
from uncttp.stats import shares
from uncttp.stats.metrics import wilson
from uncttp.store.label_summary import Checked, Share
from uncttp.teaching.pile import Pile
from uncttp.teaching.standing import Standing

_ROWS = 200
_HEADER = ("id", "text", "label")


class ByHand:
    """A text that several of the drawn rows hold is listed once, and its label counts for each."""

    def __init__(self, path: Path, pile: Pile, task: Task) -> None:
        """It reads what has been filled in, there or in a workbook beside it, so that a slip costs no call."""
        self._path, self._pile, self._task = path, pile, task
        rows = pile.chance("by hand").choice(len(pile.ids), min(_ROWS, len(pile.ids)), replace=False)
        self._drawn = pile.text_of_row[rows]
        self._firsts = np.sort(np.unique(self._drawn, return_index=True)[1])  # the places of the listed rows
        self._ids = pile.ids[rows[self._firsts]].tolist()
        self._texts = [text.text for text in pile.texts(self._drawn[self._firsts])]
        self._is_there = False  # whether a file has a row of this sample
        self._filled: dict[int, int] = {}  # the index of each label, by its place in the list
        for file in filter(Path.exists, (path, path.with_suffix(".xlsx"))):
            self._read(file)

    @property
    def is_begun(self) -> bool:
        return bool(self._filled)

    def write(self) -> None:
        """Once. Someone may have it open."""
        if not self._is_there:
            with output(self._path) as scratch:
                write_csv(scratch, _HEADER, ([*row, ""] for row in zip(self._ids, self._texts, strict=True)))

    def _read(self, file: Path) -> None:
        labels, meanings = self._task.labels, Meanings(self._task.labels, self._task.mapping)
        places, keys = {str(id_): at for at, id_ in enumerate(self._ids)}, list(map(text_key, self._texts))
        for where, id_, text, given in _rows(file):
            place, key = places.get(re.sub(r"\W", "", fold(str(id_)))), text_key(str(text))
            self._is_there |= not blank(given) or (place is not None and keys[place] == key)
            if blank(given):
                continue
            # A spreadsheet may change a text, but not into that of another row.
            if place is None or (keys[place] != key and key in keys):
                raise InputError(
                    f"{where}: this id and text are not a row of the random sample. Undo any sorting of one column "
                    f"alone, and give other checked labels as {option('test')}."
                )
            if not (label := meanings.of(given)):
                known = ", ".join(labels[:10]) + ", ..." * (len(labels) > 10)
                raise InputError(f"{where}: the label '{given!s:.80}' is not one of {known}. Correct it, or clear it.")
            if self._filled.setdefault(place, labels.index(label)) != labels.index(label):
                raise InputError(f"{where}: the id {id_} has been given another label too. Keep one.")

    def checked(self, standing: Standing) -> Checked | None:
        """A row that the model gave no label counts as wrong. None while some rows have had no chance of one."""
        if not (self._filled and (standing.guesses or standing.asked.all())):
            return None
        by_text = {int(self._drawn[self._firsts[place]]): label for place, label in self._filled.items()}
        # Later rows of those texts do not count, as the rows between are not checked.
        as_far_as = np.append(self._firsts, len(self._drawn))[max(self._filled) + 1]
        numbers = [number for number in self._drawn[:as_far_as].tolist() if number in by_text]
        right, given = np.array([by_text[number] for number in numbers], np.int16), standing.labels[numbers]
        labels, total, count = self._task.labels, len(self._pile.ids), len(numbers)
        wrong, once = given != right, np.ones(count)
        others = shares.tally(standing.labels, self._pile.rows, len(labels)) - shares.tally(given, once, len(labels))
        sample = shares.Mistakes(given[wrong], right[wrong], once[wrong] * (total / count - 1), count / total)
        found = shares.corrected(shares.tally(right, once, len(labels)), others, total - count, total, sample)
        return Checked(
            rows=count,
            skipped=max(self._filled) + 1 - len(self._filled),
            accuracy=wilson(1 - float(wrong.mean()), count),
            shares={label: Share.of(one) for label, one in zip(labels, found, strict=True)},
        )


def _rows(file: Path) -> Iterator[tuple[str, object, object, object]]:
    """Where each is, and its id, text and label."""
    try:
        with open_sheet(file, DataOptions(), False) as sheet:
            names = list(map(fold, sheet.columns))
            if any(names.count(name) != 1 for name in _HEADER):
                raise InputError(f"{file} must keep its columns id, text and label. Put them back.")
            for line, cells in sheet.rows:
                id_, text, label = (cells[names.index(name)] for name in _HEADER)
                yield f"{file}, {sheet.unit} {line}", id_, text, label
    except WrongEncoding as error:
        raise InputError(
            f"{file} is not UTF-8. Save it as CSV UTF-8, or as a workbook named {file.stem}.xlsx."
        ) from error
