"""Text files: delimited values, JSON Lines and JSON arrays."""

import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from msgspec.structs import replace

from uncttp.data.options import DataOptions
from uncttp.data.sheet import SAMPLE_ROWS, Cells, Sheet, from_grid, from_records, names_a_column
from uncttp.errors import InputError

log = logging.getLogger(__name__)

MAX_LINE = 16 * 2**20  # characters, also of one cell
MAX_JSON_DOCUMENT = 256 * 2**20  # characters; JSON Lines has no such limit
_DELIMITERS = ",\t;|"
_UNDECODED = re.compile("[\x00\udc80-\udcff]")


def read(stream: IO[bytes], suffix: str, options: DataOptions, name: str, labelled: bool) -> Sheet:
    try:
        text = io.TextIOWrapper(stream, options.encoding or "utf-8", errors="surrogateescape")
    except LookupError:
        raise InputError(f"--encoding {options.encoding} is unknown. Try cp1252, latin-1 or utf-16.") from None
    is_json = suffix in (".json", ".jsonl", ".ndjson")
    lines = _lines(text, name, MAX_JSON_DOCUMENT if suffix == ".json" else MAX_LINE)
    head = list(islice(lines, 1))
    head = [line.removeprefix("\ufeff") for line in head]
    if is_json or (suffix not in (".csv", ".tsv") and head and head[0].startswith(('{"', "[{"))):
        return from_records(_json(chain(head, lines), name), name, "item" if suffix == ".json" else "line")
    head += islice(lines, SAMPLE_ROWS)
    delimiter = _given_delimiter(options) or _likeliest_delimiter(head, options)
    if suffix == ".txt" and not labelled and _holds_a_text_a_line(head, delimiter, options, name):
        texts = ((number, [line]) for number, line in enumerate(chain(head, lines), 1))
        headed = names_a_column(head[:1], options) and not options.no_header
        return from_grid(texts, replace(options, no_header=not headed), name, "line")
    rows = _delimited(chain(head, lines), delimiter, options, name)
    return from_grid(_watching_quotes(rows, head, delimiter, name), options, name, "line")


def _holds_a_text_a_line(head: list[str], delimiter: str, options: DataOptions, name: str) -> bool:
    rows = [line.split(delimiter) for line in head if line.strip()]
    if options.delimiter or options.text_column or not rows or (len(rows[0]) > 1 and names_a_column(rows[0], options)):
        return False
    if min(map(len, rows)) == 1 or (options.no_header and delimiter != "\t"):
        return True
    if delimiter != "\t":
        raise InputError(
            f"Every line of {name} holds '{delimiter}'. Give --no-header if each line is one text, "
            f"or --delimiter '{delimiter}' if it is a table."
        )
    return False


def _watching_quotes(rows: Iterator[Cells], head: list[str], delimiter: str, name: str) -> Iterator[Cells]:
    """Two stray quotation marks make one valid cell of the rows between them. Their labels give it away."""

    def edges(lines: Iterable[str]) -> Iterator[str]:
        for cells in (line.split(delimiter) for line in lines if delimiter in line):
            yield from filter(None, (cells[0].strip(), cells[-1].strip()))

    labels = {edge for edge, count in Counter(edges(head)).items() if count > 1}
    for number, cells in rows:
        if labels and "\n" in (joined := "".join(map(str, cells))) and not labels.isdisjoint(edges(joined.split("\n"))):
            log.warning(
                "%s, line %d: a quoted text seems to hold whole rows. If this file does not quote, give --no-quotes.",
                name,
                number,
            )
            labels = set()
        yield number, cells


def _lines(text: "io.TextIOWrapper[IO[bytes]]", name: str, longest: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
        if len(line) > longest:
            raise InputError(f"{name}, line {number} is over the limit of {longest:,} characters.")
        if found := _UNDECODED.search(line):
            problem = "holds a NUL character" if found[0] == "\0" else f"is not {text.encoding} text"
            raise InputError(
                f"{name}, line {number} {problem}. Name the file's encoding, as in "
                "--encoding cp1252 or --encoding utf-16, or save it as plain UTF-8."
            )
        yield line


def _json(lines: Iterator[str], name: str) -> Iterator[tuple[int, object]]:
    """Lines if the first one is a whole record; else one document that holds a list."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, line = next(numbered, (0, "[]"))
    whole = False
    try:
        try:
            first = json.loads(line)
        except ValueError:
            if line.strip() not in ("[", "{") and not line.lstrip().startswith("[") and not line.rstrip().endswith("["):
                raise
            whole = True
            first = json.loads("\n" * (number - 1) + _document(chain([line], lines), name))
        second = next(numbered, None)
        if second is None and (items := _list_in(first)) is not None:
            yield from enumerate(items, 1)
            return
        yield number, first
        for number, line in chain([second] if second else [], numbered):
            yield number, json.loads(line)
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError):  # a whole document counts its own lines
            number, reason = error.lineno if whole else number, f"{error.msg}, at column {error.colno}"
        else:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise InputError(f"{name}, line {number} is not valid JSON: {reason}.") from error


def _document(lines: Iterator[str], name: str) -> str:
    document = io.StringIO()
    for line in lines:
        document.write(line)
        if document.tell() > MAX_JSON_DOCUMENT:
            raise InputError(f"{name} is too large for one JSON document. Save it as JSON Lines.")
    return document.getvalue()


def _list_in(document: object) -> list[object] | None:
    if isinstance(document, dict):  # such as {"data": [{...}, ...]}
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if len(lists) == 1 else None
    return document if isinstance(document, list) else None


def _given_delimiter(options: DataOptions) -> str | None:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter takes one character or the word tab, not '{delimiter}'.")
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
        rows = [cells for _, cells in _reader(iter(lines), delimiter, options, strict=False) if len(cells) > 1]
        width, count = max(Counter(map(len, rows)).items(), key=lambda entry: entry[1], default=(0, 0))
        return any(names_a_column(cells, options) for cells in rows[:5]), count, width

    return max(_DELIMITERS, key=fit)


def _delimited(lines: Iterator[str], delimiter: str, options: DataOptions, name: str) -> Iterator[Cells]:
    try:
        yield from _reader(lines, delimiter, options, strict=True)
    except csv.Error as error:
        raise InputError(
            f"{name}, {error}. A quotation mark is left open or has text after it. Double those inside "
            "a quoted text, or give --no-quotes if this file does not quote."
        ) from error
