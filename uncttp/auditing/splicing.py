"""Changing labels in a text file. Only the label's own characters are replaced, and every other byte is copied."""

import codecs
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from pathlib import Path

from uncttp.auditing.edits import CannotWrite, Edit
from uncttp.data.formats import delimited, fasttext, jsonfile
from uncttp.data.formats.nested import followed
from uncttp.data.formats.textfile import BOM, pieces_of
from uncttp.data.options import DataOptions
from uncttp.data.sheet import PAIR, Sheet
from uncttp.data.task import fold

_AT_A_TIME = 2**20  # characters
_Splice = tuple[int, int, str]  # its start and its length, in characters, and its new text


def copy(source: Path, target: Path, sheet: Sheet, options: DataOptions, edits: Sequence[Edit]) -> None:
    codec = _codec(source, options.encoding or "utf-8")
    with source.open("rb") as file:
        pieces = pieces_of(file, codec, source.name)
        first = next(pieces)
        marks = int(first.startswith(BOM))
        pieces = chain([first[marks:]], pieces)
        if sheet.tool == fasttext.NAME:
            splices = list(_in_lines(pieces, edits))
        elif sheet.delimiter:
            rows = delimited.rows(pieces, sheet.delimiter, options, source.name)
            splices = list(_in_rows(rows, edits, sheet.delimiter, options))
        else:
            splices = list(_in_records(jsonfile.records(pieces, source.name), edits, sheet))
    try:
        _splice(source, target, codec, sorted((marks + start, length, new) for start, length, new in splices))
    except UnicodeEncodeError:
        raise CannotWrite(f"a new label cannot be written in {codec}") from None


def _codec(source: Path, encoding: str) -> str:
    """One that takes a byte-order mark for a character like any other, and so neither adds one nor turns it round."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    with source.open("rb") as file:
        return f"{name}-le" if file.read(2) == codecs.BOM_LE else f"{name}-be"


def _numbers(edits: Sequence[Edit]) -> set[int | None]:
    return {number for edit in edits for number in (edit.number, edit.like)}


def _in_lines(lines: Iterable[str], edits: Sequence[Edit]) -> Iterator[_Splice]:
    written, before = {edit.number: str(edit.value) for edit in edits}, 0
    for number, line in enumerate(lines, 1):
        if number in written:
            yield before, len(line), fasttext.relabelled(line, written[number])
        before += len(line)


def _in_rows(
    rows: Iterable[delimited.Row], edits: Sequence[Edit], delimiter: str, options: DataOptions
) -> Iterator[_Splice]:
    """A new label keeps the old one's quotation marks, and brings its own if it needs them."""
    wanted, found, before = _numbers(edits), dict[int, tuple[int, delimited.Row]](), 0
    for row in rows:
        if row.line in wanted:
            found[row.line] = before, row
        before += len(row.written)

    def place_in(line: int, edit: Edit) -> delimited.Place:
        if edit.column >= len(places := list(delimited.places(found[line][1], options))):
            raise CannotWrite(f"line {line} has no cell for its labels")
        return places[edit.column]

    for edit in edits:
        (before, row), place = found[edit.number], place_in(edit.number, edit)
        new = edit.value if isinstance(edit.value, str) else json.dumps(edit.value, ensure_ascii=False)
        quote, label = delimited.quote_of(options), _within_the_spaces_of(row.cells[edit.column], new.strip())
        is_bare = options.no_quotes or (edit.like is not None and not place_in(edit.like, edit).quoted)
        needs_quotes = not is_bare and any(special in label for special in (delimiter, quote, "\r", "\n"))
        written = quote + label.replace(quote, 2 * quote) + quote if place.quoted or needs_quotes else label
        yield before + place.start, place.end - place.start, written


def _within_the_spaces_of(old: str, new: str) -> str:
    return old.replace(old.strip(), new, 1) if old.strip() else new


def _in_records(records: Iterable[jsonfile.Record], edits: Sequence[Edit], sheet: Sheet) -> Iterator[_Splice]:
    wanted = _numbers(edits)
    found = {record.number: record for record in records if record.number in wanted}

    def value_in(number: int, edit: Edit) -> jsonfile.Record:
        record, name = found[number], fold(sheet.columns[edit.column])
        first = name if isinstance(record.value, dict) else edit.column if sheet.has_header else PAIR.index(name)
        try:
            return reduce(_inner, (first, *edit.inner), record)
        except LookupError:
            raise CannotWrite(f"{sheet.unit} {number} has no field for its labels") from None

    for edit in edits:
        old = value_in(edit.number, edit)
        if edit.like is None:
            yield from _differences(old, edit.value, found[edit.number].written.isascii())
        else:
            yield old.start, len(old.written), value_in(edit.like, edit).written


def _inner(outer: jsonfile.Record, step: str | int) -> jsonfile.Record:
    """Of a name that is repeated, the last counts."""
    spans = jsonfile.spans(outer)
    if isinstance(outer.value, dict):
        places = {json.loads(outer.written[a:b]): span for (a, b), span in zip(spans[::2], spans[1::2], strict=True)}
        step = step if step in places else {fold(name): name for name in places}[fold(str(step))]
        start, end = places[step]
    else:
        start, end = spans[int(step)]
    return jsonfile.Record(outer.number, followed(outer.value, (step,)), outer.start + start, outer.written[start:end])


def _differences(old: jsonfile.Record, new: object, is_ascii: bool) -> Iterator[_Splice]:
    """A list or an object that keeps its shape keeps its layout."""
    if old.value == new:
        return
    steps: Iterable[str | int]
    if isinstance(old.value, dict) and isinstance(new, dict) and old.value.keys() == new.keys():
        steps = new
    elif isinstance(old.value, list) and isinstance(new, list) and len(old.value) == len(new):
        steps = range(len(new))
    else:
        yield old.start, len(old.written), json.dumps(new, ensure_ascii=is_ascii)
        return
    for step in steps:
        yield from _differences(_inner(old, step), followed(new, (step,)), is_ascii)


def _splice(source: Path, target: Path, codec: str, splices: Iterable[_Splice]) -> None:
    """The text is read only to count its bytes, as some encodings have two ways to write one character."""
    encode = codecs.getincrementalencoder(codec)().encode
    with source.open(encoding=codec, newline="") as text, source.open("rb") as old, target.open("wb") as new:

        def taken(characters: int) -> bytes:
            return old.read(len(encode(text.read(characters))))

        at = 0
        for start, length, written in splices:
            for position in range(at, start, _AT_A_TIME):
                new.write(taken(min(_AT_A_TIME, start - position)))
            taken(length)
            new.write(written.encode(codec))
            at = start + length
        shutil.copyfileobj(old, new)
