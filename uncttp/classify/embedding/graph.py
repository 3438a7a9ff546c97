"""Writing an ONNX graph whose weights stay in a file of their own.

The `onnx` package would do it, but importing that takes longer than all the rest of loading a classifier. The numbers
here are those of the fields in onnx.proto.
"""

import math
import struct
from collections.abc import Mapping, Sequence

FLOAT, INT32, INT64 = 1, 6, 7
_A_FLOAT, _AN_INT, _EXTERNAL, _IR_VERSION = 1, 2, 1, 8

_Field = tuple[int, int | float | str | bytes]


class Graph:
    def __init__(self, inputs: Mapping[str, int]) -> None:
        """`inputs` has the type of each, by its name."""
        self._fields: list[_Field] = [(2, "graph"), *((11, _value(name, kind)) for name, kind in inputs.items())]

    def node(self, kind: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        """Returns the name of its output."""
        settings = [
            _message((1, name), *([(20, _AN_INT), (3, value)] if type(value) is int else [(20, _A_FLOAT), (2, value)]))
            for name, value in attributes.items()
        ]
        name, given = self._new_name(), ((1, one) for one in inputs)
        self._fields.append((1, _message(*given, (2, name), (4, kind), *((5, one) for one in settings), (7, domain))))
        return name

    def stored(self, file: str, offset: int, shape: Sequence[int]) -> str:
        """Returns a name for the float32 tensor that lies there."""
        place = {"location": file, "offset": offset, "length": 4 * math.prod(shape)}
        entries = ((13, _message((1, key), (2, str(value)))) for key, value in place.items())
        name, lengths = self._new_name(), ((1, length) for length in shape)
        self._fields.append((5, _message(*lengths, (2, FLOAT), (8, name), *entries, (14, _EXTERNAL))))
        return name

    def serialised(self, output: str, versions: Mapping[str, int]) -> bytes:
        """`versions` are those of the sets of operators, by their domains."""
        operators = ((8, _message((1, domain), (2, version))) for domain, version in versions.items())
        return _message((1, _IR_VERSION), (7, _message(*self._fields, (12, _value(output, FLOAT)))), *operators)

    def _new_name(self) -> str:
        return f"value-{len(self._fields)}"


def _value(name: str, kind: int) -> bytes:
    """A tensor of any shape."""
    return _message((1, name), (2, _message((1, _message((1, kind))))))


def _message(*fields: _Field) -> bytes:
    return b"".join(_field(number, value.encode() if isinstance(value, str) else value) for number, value in fields)


def _field(number: int, value: int | float | bytes) -> bytes:
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 5) + struct.pack("<f", value)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
