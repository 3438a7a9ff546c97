"""Texts with the other cells of their rows. Every row is kept, also where its text cannot be used."""

import math
import os
from collections import deque
from collections.abc import Container, Iterator, Sequence
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from uncttp.data.checking import Invalid, instance_of
from uncttp.data.formats.folders import check_unit
from uncttp.data.ingest import opened, reopened
from uncttp.data.options import DataOptions
from uncttp.data.parts import parts_of
from uncttp.data.sheet import Number, Sheet, as_given, blank, more_in
from uncttp.data.sources import Source
from uncttp.data.task import Instance, Task
from uncttp.messages import visible


class InputRow(Struct, frozen=True, omit_defaults=True, gc=False):
    instance: Instance
    cells: dict[str, Raw]  # as JSON, by the name of their column
    problem: str | None = None  # why it cannot be labelled


class Carried:
    """The cells of a sheet's rows, but for those of the columns `left_out`, under names that are not `taken`."""

    def __init__(self, sheet: Sheet, left_out: Container[int], taken: Sequence[str] = ()) -> None:
        own = [at for at in range(len(sheet.columns)) if at not in left_out and at not in sheet.spent]
        names = distinct([sheet.columns[at] or f"column_{at + 1}" for at in own], taken)
        self.places = dict(zip(names, own, strict=True))
        self._taken = [*taken, *names]

    def of(self, cells: Sequence[object]) -> dict[str, Raw]:
        found = {name: as_json(cells[at]) for name, at in self.places.items()}
        if more := more_in(cells):
            found.update(zip(distinct(list(more), self._taken), map(as_json, more.values()), strict=True))
        return found


def files_of(source: Source) -> list[Path]:
    """Empty for data in memory. A list of paths names files, where a list of strings holds texts."""
    if isinstance(source, str | os.PathLike):
        return parts_of(os.fspath(source), any_split=True)
    if isinstance(source, list | tuple) and all(isinstance(one, os.PathLike) for one in source):
        return [file for one in source for file in files_of(one)]
    return []


def read_rows(source: Source, files: Sequence[Path], options: DataOptions, task: Task) -> Iterator[InputRow]:
    """Each of several `files` may have columns of its own, and each row then names its `file`."""
    check_unit(files, options)
    ids = count()
    parts: Sequence[Source] = list(files) if files else [source]
    for part in parts:
        with opened(part, options, task) as (sheet, texts):
            named = {"file": as_json(visible(part))} if len(files) > 1 else {}
            carried = Carried(sheet, () if task.fields else texts, list(named))
            for cells, number in zip(_every_row(sheet), ids, strict=False):
                kept = named | carried.of(cells)
                try:
                    yield InputRow(instance_of(number, [cells[at] for at in texts], task), kept)
                except Invalid as problem:
                    if not options.skip_invalid:
                        shown = "\n".join(visible(cells[at]) for at in texts if not blank(cells[at]))
                        yield InputRow(Instance(number, shown), kept, str(problem))


def other_cells(source: Source, options: DataOptions, task: Task) -> Iterator[tuple[int, dict[str, Raw]]]:
    """Of labelled texts: the id of each row that has cells other than the text and the label, and those cells."""
    with reopened(source, options, task) as (sheet, texts, label):
        carried = Carried(sheet, [label] if task.fields else [label, *texts])
        if sheet.delimiter and not (carried.places or options.extra_cells == "keep"):
            return  # no later row can have any
        for number, (_, cells) in enumerate(sheet.rows):
            if own := carried.of(cells):
                yield number, own


def _every_row(sheet: Sheet) -> Iterator[Sequence[object]]:
    empty = sheet.empty_texts if len(sheet.columns) == 1 else deque()
    for line, cells in sheet.rows:
        while empty and isinstance(line, int) and empty[0] < line:
            empty.popleft()
            yield [""]
        yield cells
    yield from ([""] for _ in empty)


def distinct(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A name that is taken gets input_ before it, and never thereby the name of another column."""
    seen, own, found = set(taken), set(names), []
    for original in names:
        name = original
        while name in seen or (name != original and name in own):
            name = f"input_{name}"
        seen.add(name)
        found.append(name)
    return found


def _encodable(cell: object) -> object:
    if isinstance(cell, Number):
        return Raw(str(cell))
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)


_encode = msgspec.json.Encoder(enc_hook=_encodable).encode


def as_json(cell: object) -> Raw:
    """Of a cell as it was given."""
    if type(cell) is float and math.isinf(cell):  # JSON has no number for it, and would say null
        cell = str(cell)
    try:
        return Raw(_encode(as_given(cell)))
    except (UnicodeError, TypeError, RecursionError):
        return Raw(_encode(visible(cell)))
