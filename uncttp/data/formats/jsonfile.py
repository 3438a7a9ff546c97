"""JSON Lines, and JSON documents, which are read an item at a time so that their size does not matter."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import NamedTuple

from uncttp.data.sheet import MAX_LINE, Number, weight, whole_lines
from uncttp.errors import InputError

_SPACE = re.compile(r"\s*")
_BETWEEN = re.compile(r"\s*[\[{,:]\s*")
_DECODER = json.JSONDecoder(parse_float=Number, parse_int=lambda text: Number(text) if text == "-0" else int(text))
_decode = _DECODER.raw_decode


class Record(NamedTuple):
    number: int  # of its line, or in a document of its item
    value: object
    start: int  # characters before it
    written: str


def records(pieces: Iterator[str], name: str) -> Iterator[Record]:
    """Lines if the first one is a whole record; else one document that holds a list.

    `pieces` are lines, or parts of lines that are over the limit.
    """
    number, start, line = next(_filled(pieces, 1, 0), (0, 0, "[]"))
    document = _Document(chain([line], pieces), number, name, start)
    try:
        try:
            first = _DECODER.decode(line)
        except json.JSONDecodeError as error:
            goes_on = len(line) > MAX_LINE or error.pos >= len(line.rstrip())
            if not goes_on:
                raise
            number = 0
            yield from document.items()
            return
        rest = _filled(whole_lines(pieces, name, number + 1), number + 1, start + len(line))
        if (second := next(rest, None)) is None:
            yield from [Record(number, first, start, line)] if _is_one_row(first) else document.items()
            return
        yield Record(number, first, start, line)
        for number, start, line in chain([second], rest):
            yield Record(number, _DECODER.decode(line), start, line)
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if isinstance(error, json.JSONDecodeError):
            number, reason = number or document.line + error.lineno - 1, error.msg
            reason += f", at column {error.colno}" if len(error.doc) <= MAX_LINE else ""
        raise InputError(f"{name}, line {number or document.line} is not valid JSON: {reason}.") from error


def _is_one_row(value: object) -> bool:
    """An object with a text of its own, whose lists are its options or its annotations, and not the rows."""
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("text"), str) or (isinstance(value.get("data"), dict) and "annotations" in value)


def _filled(lines: Iterator[str], first: int, start: int) -> Iterator[tuple[int, int, str]]:
    """Each line that is not blank, after its number and the characters before it."""
    for number, line in enumerate(lines, first):
        if line.strip():
            yield number, start, line
        start += len(line)


def spans(record: Record) -> list[tuple[int, int]]:
    """Where each item of a list stands in `written`, or in turn each name and each value of an object."""
    found, end = [], 0
    while between := _BETWEEN.match(record.written, end):
        end = _decode(record.written, between.end())[1]
        found.append((between.end(), end))
    return found


class _Document:
    def __init__(self, pieces: Iterator[str], line: int, name: str, start: int = 0, at_a_time: int = 2**16) -> None:
        self.line = line  # on which the buffer begins
        self._start = start  # characters before the buffer
        self._pieces, self._name, self._at_a_time = pieces, name, at_a_time
        self._buffer, self._at = "", 0

    def items(self) -> Iterator[Record]:
        """Those of a list, or of the one list of objects within an object, such as {"data": [...]}."""
        if self._peek() == "[":
            yield from (self._record(index + 1) for index in self._members("]"))
        elif self._peek() != "{":
            yield self._record(1)
        else:
            yield from self._within_an_object()
        if self._peek():
            raise json.JSONDecodeError("Extra data", self._buffer, self._at)

    def _within_an_object(self) -> Iterator[Record]:
        fields: dict[object, object] = {}
        listed, size = None, 0
        for _ in self._members("}"):
            if self._peek() != '"':
                self._take('"')
            key = self._value()
            self._take(":")
            if self._peek() != "[":
                fields[key] = self._value()
                continue
            fields[key] = values = list[object]()
            for index in self._members("]"):
                record = self._record(index + 1)
                if isinstance(item := record.value, dict) and not index:
                    if listed is not None:
                        raise InputError(f"{self._name} has two lists, '{listed}' and '{key}'. Save one by itself.")
                    listed = key
                if listed == key:
                    yield record
                elif (size := size + weight(item)) <= MAX_LINE:  # they are needed if this object is itself the one row
                    values.append(item)
        if listed is None and size > MAX_LINE:
            raise self._too_long()
        if listed is None:
            yield Record(1, fields, 0, "")  # it was read field by field, and its writing is not kept

    def _record(self, number: int) -> Record:
        self._peek()
        start = self._start + self._at
        value = self._value()
        return Record(number, value, start, self._buffer[start - self._start : self._at])

    def _members(self, closing: str) -> Iterator[int]:
        """Stops before each member of a list or an object, for the caller to read it."""
        self._at += 1
        for index in count():
            if self._peek() == closing:
                break
            if index:
                self._take(",")
            yield index
        self._at += 1

    def _take(self, expected: str) -> None:
        if self._peek() != expected:
            raise json.JSONDecodeError(f"Expecting {expected!r}", self._buffer, self._at)
        self._at += 1

    def _peek(self) -> str:
        while (at := _SPACE.match(self._buffer, self._at).end()) == len(self._buffer):  # type: ignore[union-attr]
            self._at = at
            if not self._more():
                return ""
        self._at = at
        return self._buffer[at]

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._buffer) - 10 or error.msg.startswith("Unterminated")
                if not (cut_short and self._more()):
                    raise
            else:
                if end < len(self._buffer) - 2 or not self._more():  # a number may go on
                    self._at = end
                    return value

    def _too_long(self) -> InputError:
        return InputError(f"{self._name} has an item that is over the limit of {MAX_LINE:,} characters.")

    def _more(self) -> bool:
        """Double what is unread, so that a long item is not decoded many times."""
        if (unread := len(self._buffer) - self._at) > MAX_LINE:
            raise self._too_long()
        added, size = [], 0
        while size <= max(unread, self._at_a_time) and (piece := next(self._pieces, "")):
            added.append(piece)
            size += len(piece)
        if added:
            start = self._buffer.rfind("\n", max(self._at - 1000, 0), self._at) + 1 or self._at  # for the column
            self.line += self._buffer.count("\n", 0, start)
            self._start += start
            self._buffer, self._at = "".join([self._buffer[start:], *added]), self._at - start
        return bool(added)
