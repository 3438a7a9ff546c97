"""Text files: telling their kind, and reading delimited values."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from msgspec.structs import replace

from uncttp.data import jsonfile
from uncttp.data.options import DataOptions
from uncttp.data.sheet import (
    MAX_COLUMNS,
    MAX_LINE,
    Cells,
    Sheet,
    from_grid,
    from_records,
    head_of,
    names_a_column,
    too_wide,
    whole_lines,
)
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

_DELIMITERS = ",\t;|"
_UNDECODED = re.compile("[\x00\udc80-\udcff]")


def read(stream: IO[bytes], suffix: str, options: DataOptions, name: str, labelled: bool) -> Sheet:
    try:
        text = io.TextIOWrapper(stream, options.encoding or "utf-8", errors="surrogateescape")
    except LookupError:
        raise InputError(f"{option('encoding', options.encoding)} is unknown. Try cp1252, latin-1 or utf-16.") from None
    is_json = suffix in (".json", ".jsonl", ".ndjson")
    pieces = _pieces(text, name)
    head = [line.removeprefix("\ufeff") for line in islice(pieces, 1)]
    if is_json or (suffix not in (".csv", ".tsv") and head and head[0].startswith(('{"', "[{"))):
        return from_records(jsonfile.records(chain(head, pieces), name), name, "item" if suffix == ".json" else "line")
    head = head_of(lines := whole_lines(chain(head, pieces), name))
    delimiter = _given_delimiter(options) or _likeliest_delimiter(head, options)
    if suffix == ".txt" and not labelled and _holds_a_text_a_line(head, delimiter, options, name):
        texts = ((number, [line]) for number, line in enumerate(chain(head, lines), 1))
        headed = names_a_column(head[:1], options) and not options.no_header
        return from_grid(texts, replace(options, no_header=not headed), name, "line")
    rows = _delimited(chain(head, lines), delimiter, options, name)
    sheet = from_grid(_watching_quotes(rows, head, delimiter, name), options, name, "line")
    sheet.delimiter = delimiter
    return sheet


def _holds_a_text_a_line(head: list[str], delimiter: str, options: DataOptions, name: str) -> bool:
    rows = [line.split(delimiter, MAX_COLUMNS) for line in head if line.strip()]
    if options.delimiter or options.text_column or not rows or (len(rows[0]) > 1 and names_a_column(rows[0], options)):
        return False
    if min(map(len, rows)) == 1 or (options.no_header and delimiter != "\t"):
        return True
    if delimiter != "\t":
        raise InputError(
            f"Every line of {name} holds '{delimiter}'. Give {option('no_header', True)} if each line is one text, "
            f"or {option('delimiter', delimiter)} if it is a table."
        )
    return False


def _watching_quotes(rows: Iterator[Cells], head: list[str], delimiter: str, name: str) -> Iterator[Cells]:
    """Two stray quotation marks make one valid cell of the rows between them. Their labels give it away."""

    def edges(lines: Iterable[str]) -> Iterator[str]:
        for line in (line for line in lines if delimiter in line):
            yield from filter(None, (line.partition(delimiter)[0].strip(), line.rpartition(delimiter)[2].strip()))

    labels = {edge for edge, count in Counter(edges(head)).items() if count > 1}
    for number, cells in rows:
        if labels and "\n" in (joined := "".join(map(str, cells))) and not labels.isdisjoint(edges(joined.split("\n"))):
            log.warning(
                "%s, line %d: a quoted text seems to hold whole rows. If this file does not quote, give %s.",
                *(name, number, option("no_quotes", True)),
            )
            labels = set()
        yield number, cells


def _pieces(text: "io.TextIOWrapper[IO[bytes]]", name: str) -> Iterator[str]:
    """Its lines. One that is over the limit comes in pieces, each over the limit too but the last."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 2), ""), 1):
        if found := _UNDECODED.search(line):
            problem = "holds a NUL character" if found[0] == "\0" else f"is not {text.encoding} text"
            raise InputError(
                f"{name}, line {number} {problem}. Name the file's encoding, as in "
                f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}, or save it as plain UTF-8."
            )
        yield line


def _given_delimiter(options: DataOptions) -> str | None:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"{option('delimiter')} takes one character or the word tab, not '{delimiter}'.")
    return delimiter


def _reader(lines: Iterator[str], delimiter: str, options: DataOptions, *, strict: bool) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    quoting = csv.QUOTE_NONE if options.no_quotes else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}") from error


def _likeliest_delimiter(lines: list[str], options: DataOptions) -> str:
    """The one that reveals a header, and then the one that gives the most rows the same width."""

    def fit(delimiter: str) -> tuple[bool, int, int]:
        rows = [
            cells
            for _, cells in _reader((line[:MAX_COLUMNS] for line in lines), delimiter, options, strict=False)
            if len(cells) > 1
        ]
        width, count = max(Counter(map(len, rows)).items(), key=lambda entry: entry[1], default=(0, 0))
        return any(names_a_column(cells, options) for cells in rows[:5]), count, width

    return max(_DELIMITERS, key=fit)


def _delimited(lines: Iterator[str], delimiter: str, options: DataOptions, name: str) -> Iterator[Cells]:
    delimiters = 0  # in the row that is being read

    def counted() -> Iterator[str]:
        """A row that could fill the memory is refused before it is parsed. Texts may hold delimiters too."""
        nonlocal delimiters
        for number, line in enumerate(lines, 1):
            if (delimiters := delimiters + line.count(delimiter)) > 20 * MAX_COLUMNS:
                raise too_wide(name, f"line {number}")
            yield line

    try:
        for number, cells in _reader(counted(), delimiter, options, strict=True):
            if len(cells) > MAX_COLUMNS:
                raise too_wide(name, f"line {number}")
            delimiters = 0
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{name}, {error}. A quotation mark is left open or has text after it. Double those inside "
            f"a quoted text, or give {option('no_quotes', True)} if this file does not quote."
        ) from error
