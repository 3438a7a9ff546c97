"""Texts with the other cells of their rows. Every row is kept, also where its text cannot be used."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from uncttp.data.ingest import Invalid, instance_of, opened, reopened
from uncttp.data.options import DataOptions
from uncttp.data.parts import parts_of
from uncttp.data.sheet import Sheet, blank
from uncttp.data.sources import Source
from uncttp.data.task import Instance, Task
from uncttp.messages import visible


class InputRow(Struct, frozen=True, omit_defaults=True, gc=False):
    instance: Instance
    cells: dict[str, Raw]  # as JSON, by the name of their column
    problem: str | None = None  # why it cannot be labelled


def files_of(source: Source) -> list[Path]:
    """Empty for data in memory. A list of paths names files, where a list of strings holds texts."""
    if isinstance(source, str | os.PathLike):
        return parts_of(os.fspath(source))
    if isinstance(source, list | tuple) and all(isinstance(one, os.PathLike) for one in source):
        return [file for one in source for file in files_of(one)]
    return []


def read_rows(source: Source, files: Sequence[Path], options: DataOptions, task: Task) -> Iterator[InputRow]:
    """Each of several `files` may have columns of its own, and each row then names its `file`."""
    ids = count()
    parts: Sequence[Source] = list(files) if files else [source]
    for part in parts:
        with opened(part, options, task) as (sheet, texts):
            own = [at for at in range(len(sheet.columns)) if task.fields or at not in texts]
            named = {"file": _as_json(visible(part))} if len(files) > 1 else {}
            names = distinct([sheet.columns[at] or f"column_{at + 1}" for at in own], list(named))
            for cells, number in zip(_every_row(sheet), ids, strict=False):
                kept = named | {name: _as_json(cells[at]) for name, at in zip(names, own, strict=True)}
                try:
                    yield InputRow(instance_of(number, [cells[at] for at in texts], task), kept)
                except Invalid as problem:
                    if not options.skip_invalid:
                        shown = "\n".join(visible(cells[at]) for at in texts if not blank(cells[at]))
                        yield InputRow(Instance(number, shown), kept, str(problem))


def other_cells(source: Source, options: DataOptions, task: Task) -> Iterator[tuple[int, dict[str, Raw]]]:
    """Of labelled texts: the id of each row, and its cells other than the text and the label. None if it has none."""
    with reopened(source, options, task) as (sheet, texts, label):
        own = [at for at in range(len(sheet.columns)) if at != label and (task.fields or at not in texts)]
        names = distinct([sheet.columns[at] or f"column_{at + 1}" for at in own], [])
        for number, (_, cells) in enumerate(sheet.rows if own else ()):
            yield number, {name: _as_json(cells[at]) for name, at in zip(names, own, strict=True)}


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


_encode = msgspec.json.Encoder(enc_hook=lambda cell: cell.tolist() if hasattr(cell, "tolist") else str(cell)).encode


def _as_json(cell: object) -> Raw:
    try:
        return Raw(_encode(cell))
    except (UnicodeError, TypeError, RecursionError):
        return Raw(_encode(visible(cell)))
