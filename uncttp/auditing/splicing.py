"""Changing labels in a text file. Only the label's own characters are replaced, and every other byte is copied."""

import codecs
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from uncttp.data.formats import delimited, jsonfile
from uncttp.data.formats.textfile import BOM, pieces_of
from uncttp.data.options import DataOptions
from uncttp.data.sheet import PAIR, Sheet
from uncttp.data.task import fold

_AT_A_TIME = 2**20  # characters


class _Cell(NamedTuple):
    start: int  # characters before it
    written: str  # with its quotation marks, if it is `quoted` in delimited text
    quoted: bool = False


def copy(source: Path, target: Path, sheet: Sheet, column: int, options: DataOptions, alike: Mapping[int, int]) -> None:
    """Each row in `alike` gets the label of the row that it names there. Rows have the numbers that `sheet` gave."""
    codec, wanted = _codec(source, options.encoding or "utf-8"), {*alike, *alike.values()}
    with source.open("rb") as file:
        pieces = pieces_of(file, codec, source.name)
        first = next(pieces)
        marks = int(first.startswith(BOM))
        pieces = chain([first[marks:]], pieces)
        if sheet.delimiter:
            rows = delimited.rows(pieces, sheet.delimiter, options, source.name)
            cells = dict(_delimited_cells(rows, wanted, column, options))
        else:
            records = (record for record in jsonfile.records(pieces, source.name) if record.number in wanted)
            cells = {record.number: _json_cell(record, sheet, column) for record in records}
    edits = []
    for number, other in sorted(alike.items()):
        old, new = cells[number], cells[other]
        written = _in_the_style_of(old, new, sheet.delimiter) if sheet.delimiter else new.written
        edits.append((marks + old.start, len(old.written), written))
    _splice(source, target, codec, edits)


def _codec(source: Path, encoding: str) -> str:
    """One that takes a byte-order mark for a character like any other, and so neither adds one nor turns it round."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    with source.open("rb") as file:
        return f"{name}-le" if file.read(2) == codecs.BOM_LE else f"{name}-be"


def _delimited_cells(
    rows: Iterable[delimited.Row], wanted: set[int], column: int, options: DataOptions
) -> Iterator[tuple[int, _Cell]]:
    before = 0
    for row in rows:
        if row.line in wanted:
            place = list(delimited.places(row, options))[column]
            yield row.line, _Cell(before + place.start, row.written[place.start : place.end], place.quoted)
        before += len(row.written)


def _in_the_style_of(old: _Cell, new: _Cell, delimiter: str) -> str:
    """The new label within the old one's quotation marks and spaces. It brings its own marks if it needs them."""

    def value(cell: _Cell) -> str:
        return cell.written[1:-1].replace('""', '"') if cell.quoted else cell.written

    before, _, after = value(old).partition(value(old).strip())
    label = before + value(new).strip() + after
    needs_quotes = new.quoted and any(special in label for special in (delimiter, '"', "\r", "\n"))
    return '"' + label.replace('"', '""') + '"' if old.quoted or needs_quotes else label


def _json_cell(record: jsonfile.Record, sheet: Sheet, column: int) -> _Cell:
    spans, name = jsonfile.spans(record), fold(sheet.columns[column])
    if isinstance(record.value, dict):
        names = (fold(json.loads(record.written[start:end])) for start, end in spans[::2])
        start, end = dict(zip(names, spans[1::2], strict=True))[name]  # of a name that is repeated, the last counts
    else:
        start, end = spans[column if sheet.has_header else PAIR.index(name)]
    return _Cell(record.start + start, record.written[start:end])


def _splice(source: Path, target: Path, codec: str, edits: Iterable[tuple[int, int, str]]) -> None:
    """An edit is its start and its length, in characters, and its new text.

    The text is read only to count its bytes, as some encodings have two ways to write one character.
    """
    encode = codecs.getincrementalencoder(codec)().encode
    with source.open(encoding=codec, newline="") as text, source.open("rb") as old, target.open("wb") as new:

        def taken(characters: int) -> bytes:
            return old.read(len(encode(text.read(characters))))

        at = 0
        for start, length, written in edits:
            for position in range(at, start, _AT_A_TIME):
                new.write(taken(min(_AT_A_TIME, start - position)))
            taken(length)
            new.write(written.encode(codec))
            at = start + length
        shutil.copyfileobj(old, new)
