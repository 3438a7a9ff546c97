"""Changing cells of a workbook within its sheet's XML.

A library that loads a workbook and saves it again drops what it does not know: pictures, and the values of formulas.
"""

import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple

from uncttp.data.formats.archives import copy_zip

_CALCULATION = re.compile(rb"<(\w+:)?calcPr\b(?![^>]*fullCalcOnLoad)")


class FormulaError(Exception):
    """A cell that was to change is computed. The argument is its row."""


@dataclass
class _Cell:
    row: int
    tag: str  # with any prefix of its namespace
    attributes: dict[str, str]
    start: int
    end: int = 0


def copy(source: Path, target: Path, title: str, column: int, values: Mapping[int, object]) -> None:
    """`values` are by row. Rows and columns count from 1."""
    book_part, sheet_part = _parts(source, title)
    with zipfile.ZipFile(source) as archive:
        book, sheet = archive.read(book_part), archive.read(sheet_part)
    changed = {book_part: target.with_suffix(".book"), sheet_part: target.with_suffix(".sheet")}
    # Formulas that read the labels have their old values until they are calculated again.
    changed[book_part].write_bytes(_CALCULATION.sub(rb'\g<0> fullCalcOnLoad="1"', book))
    with changed[sheet_part].open("wb") as file:
        file.writelines(_with_values(sheet, column, values))
    copy_zip(source, changed, target)


def _parts(source: Path, title: str) -> tuple[str, str]:
    """The names, within the zip, of the workbook's own XML and of the sheet's."""
    with source.open("rb") as file:
        reader = ExcelReader(file, read_only=True)
        reader.read_manifest()
        reader.read_workbook()
        sheets = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        return reader.parser.workbook_part_name, sheets[title]


def _with_values(sheet: bytes, column: int, values: Mapping[int, object]) -> Iterator[bytes]:
    at = 0
    for cell in _Finder(sheet, column, values).cells:
        yield sheet[at : cell.start]
        yield _written(cell, values[cell.row]).encode()
        at = cell.end
    yield sheet[at:]


def _written(cell: _Cell, value: object) -> str:
    prefix = cell.tag.removesuffix("c")
    if isinstance(value, bool):
        kind, content = "b", f"<{prefix}v>{value:d}</{prefix}v>"
    elif isinstance(value, int | float):
        kind, content = "n", f"<{prefix}v>{value}</{prefix}v>"
    else:
        text = f'<{prefix}t xml:space="preserve">{escape(str(value))}</{prefix}t>'
        kind, content = "inlineStr", f"<{prefix}is>{text}</{prefix}is>"
    attributes = "".join(f" {name}={quoteattr(given)}" for name, given in (cell.attributes | {"t": kind}).items())
    return f"<{cell.tag}{attributes}>{content}</{cell.tag}>"


class _Finder:
    """Of the `cells` of one column in some rows, which are not empty. A row or a cell need not state its place."""

    def __init__(self, sheet: bytes, column: int, rows: Mapping[int, object]) -> None:
        self.cells: list[_Cell] = []
        self._sheet, self._wanted_column, self._wanted_rows = sheet, column, rows
        self._row = self._column = 0
        self._open: _Cell | None = None
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.Parse(sheet, True)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, place = tag.rpartition(":")[2], attributes.get("r")
        if name == "row":
            self._row, self._column = int(place) if place else self._row + 1, 0
        elif name == "c":
            self._column = coordinate_to_tuple(place)[1] if place else self._column + 1
            if self._column == self._wanted_column and self._row in self._wanted_rows:
                self._open = _Cell(self._row, tag, attributes, self._parser.CurrentByteIndex)
        elif name == "f" and self._open:
            raise FormulaError(self._row)

    def _end(self, tag: str) -> None:
        if self._open and tag == self._open.tag:
            self._open.end = self._sheet.index(b">", self._parser.CurrentByteIndex) + 1
            self.cells.append(self._open)
            self._open = None
