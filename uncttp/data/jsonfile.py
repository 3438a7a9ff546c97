"""JSON Lines, and JSON documents, which are read an item at a time so that their size does not matter."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count

from uncttp.data.sheet import MAX_LINE, weight, whole_lines
from uncttp.errors import InputError

_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


def records(pieces: Iterator[str], name: str) -> Iterator[tuple[int, object]]:
    """Lines if the first one is a whole record; else one document that holds a list.

    `pieces` are lines, or parts of lines that are over the limit.
    """
    number, line = next(((n, piece) for n, piece in enumerate(pieces, 1) if piece.strip()), (0, "[]"))
    document = _Document(chain([line], pieces), number, name)
    try:
        try:
            first = json.loads(line)
        except ValueError:
            if len(line) <= MAX_LINE and not (line.lstrip()[0] == "[" or line.rstrip()[-1] in "[{"):
                raise
            number = 0
            yield from enumerate(document.items(), 1)
            return
        rest = ((n, text) for n, text in enumerate(whole_lines(pieces, name, number + 1), number + 1) if text.strip())
        if (second := next(rest, None)) is None:
            yield from enumerate(document.items(), 1)
            return
        yield number, first
        for number, line in chain([second], rest):
            yield number, json.loads(line)
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if isinstance(error, json.JSONDecodeError):
            number, reason = number or document.line + error.lineno - 1, error.msg
            reason += f", at column {error.colno}" if len(error.doc) <= MAX_LINE else ""
        raise InputError(f"{name}, line {number or document.line} is not valid JSON: {reason}.") from error


class _Document:
    def __init__(self, pieces: Iterator[str], line: int, name: str, at_a_time: int = 2**16) -> None:
        self.line = line  # on which the buffer begins
        self._pieces, self._name, self._at_a_time = pieces, name, at_a_time
        self._buffer, self._at = "", 0

    def items(self) -> Iterator[object]:
        """Those of a list, or of the one list of objects within an object, such as {"data": [...]}."""
        if self._peek() == "[":
            yield from (self._value() for _ in self._members("]"))
        elif self._peek() != "{":
            yield self._value()
        else:
            yield from self._within_an_object()
        if self._peek():
            raise json.JSONDecodeError("Extra data", self._buffer, self._at)

    def _within_an_object(self) -> Iterator[object]:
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
                if isinstance(item := self._value(), dict) and not index:
                    if listed is not None:
                        raise InputError(f"{self._name} has two lists, '{listed}' and '{key}'. Save one by itself.")
                    listed = key
                if listed == key:
                    yield item
                elif (size := size + weight(item)) <= MAX_LINE:  # they are needed if this object is itself the one row
                    values.append(item)
        if listed is None and size > MAX_LINE:
            raise self._too_long()
        if listed is None:
            yield fields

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
            self._buffer, self._at = "".join([self._buffer[start:], *added]), self._at - start
        return bool(added)
