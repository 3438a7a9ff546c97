"""Text files: their lines, and telling their kind."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from msgspec.structs import replace

from uncttp.data.formats import delimited, fasttext, jsonfile
from uncttp.data.options import DataOptions
from uncttp.data.sheet import (
    MAX_COLUMNS,
    MAX_LINE,
    Sheet,
    from_grid,
    from_records,
    head_of,
    names_a_column,
    whole_lines,
)
from uncttp.errors import InputError, WrongEncoding
from uncttp.messages import option

BOM = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")


def read(stream: IO[bytes], suffix: str, options: DataOptions, name: str, labelled: bool) -> Sheet:
    is_json = suffix in (".json", ".jsonl", ".ndjson")
    pieces = pieces_of(stream, options.encoding or "utf-8", name)
    head = [line.removeprefix(BOM) for line in islice(pieces, 1)]
    if is_json or (suffix not in (".csv", ".tsv") and head and head[0].startswith(('{"', "[{"))):
        records = ((record.number, record.value) for record in jsonfile.records(chain(head, pieces), name))
        return from_records(records, name, "item" if suffix == ".json" else "line", options)
    head = head_of(lines := whole_lines(chain(head, pieces), name))
    if fasttext.recognises(head, suffix, options):
        return fasttext.read(chain(head, lines), labelled)
    delimiter = delimited.given_delimiter(options) or delimited.likeliest_delimiter(head, options)
    if suffix == ".txt" and not labelled and _holds_a_text_a_line(head, delimiter, options, name):
        texts = ((number, [line]) for number, line in enumerate(chain(head, lines), 1))
        headed = names_a_column(head[:1], options) and not options.no_header
        return from_grid(texts, replace(options, no_header=not headed), name, "line")
    delimited.check_quotes(head, delimiter, options, name)
    rows = delimited.rows(chain(head, lines), delimiter, options, name)
    if not options.trust_quotes:
        rows = delimited.without_stray_quotes(rows, delimiter, name)
    cells = ((row.line, delimited.cells_of(row, delimiter, options)) for row in rows)
    return from_grid(cells, options, name, "line", delimiter)


def begins_as_records(line: str) -> bool:
    """Whether a file's first line is a header, or a record of JSON Lines or of fastText."""
    cells, options = re.split(r"[,;|\t]", line), DataOptions()
    return line.startswith(('{"', "[{")) or names_a_column(cells, options) or fasttext.recognises([line], "", options)


def _holds_a_text_a_line(head: list[str], delimiter: str, options: DataOptions, name: str) -> bool:
    if options.text_in_each == "line":
        return True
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


def pieces_of(stream: IO[bytes], encoding: str, name: str) -> Iterator[str]:
    """Its lines, with their own ends. One that is over the limit comes in pieces, each over it too but the last."""
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise InputError(f"{option('encoding', encoding)} is unknown. Try cp1252, latin-1 or utf-16.") from None
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 2), ""), 1):
        # A text may hold a NUL, but one in the first line is half of a character in UTF-16.
        if (undecoded := not line.isascii() and _UNDECODED.search(line)) or (number == 1 and "\0" in line):
            problem = f"is not {text.encoding} text" if undecoded else "holds a NUL character"
            raise WrongEncoding(
                f"{name}, line {number} {problem}. Name the file's encoding, as in "
                f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}, or save it as plain UTF-8."
            )
        yield line
