"""From flags, keywords or TOML keys to one checked value for each concern."""

import csv
import difflib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.inspect import Metadata, StructType, VarTupleType, type_info

from uncttp.errors import InputError

S = TypeVar("S", bound=Struct)

Given = Mapping[str, Any]

COMMA_SEPARATED = ("labels", "methods", "shots", "sizes")  # other lists are given by repeating the flag


def sequence_fields(kind: type[Struct]) -> set[str]:
    info = type_info(kind)
    assert isinstance(info, StructType)
    types = {f.name: f.type.type if isinstance(f.type, Metadata) else f.type for f in info.fields}
    return {name for name, found in types.items() if isinstance(found, VarTupleType)}


def take(kind: type[S], given: Given, base: S | None = None) -> S:
    """The fields of `kind` that were given, over those of `base`. None means not given."""
    values = msgspec.to_builtins(base) if base else {}
    sequences = sequence_fields(kind)
    for name in kind.__struct_fields__:
        if (value := given.get(name)) is not None:
            values[name] = _listed(name, value) if name in sequences else _single(name, value)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        flag = "--" + re.split(r"\W", where)[0].replace("_", "-") if where else "The options"
        problem = (
            problem.replace("`", "").replace("int, got str", "a whole number").replace("float, got str", "a number")
        )
        raise InputError(f"{flag}: {problem}.") from None


def _single(name: str, value: Any) -> Any:
    if name == "price" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _listed(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) and name in COMMA_SEPARATED:
        parts = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True))  # "a, b",c is two labels
        return [part.strip() for part in parts if part.strip()]
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(map(str, values)) if name == "labels" else values


def refuse_unknown(given: Given, *kinds: type[Struct], also: Iterable[str] = ()) -> None:
    known = [*also, *(name for kind in kinds for name in kind.__struct_fields__)]
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(f"There is no option '{name}' here." + (f" Did you mean '{close[0]}'?" if close else ""))
