"""Write uncttp/keywords.py from the options that the commands declare, so that type checkers know the keywords."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import get_args

from msgspec import inspect

import uncttp
from uncttp import classifier
from uncttp.cli import COMMANDS
from uncttp.steps.spec import COMMA_SEPARATED

TARGET = Path(__file__).parent.parent / "uncttp" / "keywords.py"
HEAD = '''"""The options as typed keywords. `make keywords` writes this file from their declarations: do not edit it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

StrPath = str | PathLike[str]
'''
PLAIN = {inspect.BoolType: "bool", inspect.IntType: "int", inspect.FloatType: "float", inspect.StrType: "str"}


def written(kind, instead=None):
    """The type that a caller may pass: one value also stands for a list of one."""
    if isinstance(kind, inspect.Metadata):
        return written(kind.type, instead)
    if isinstance(kind, inspect.UnionType):
        return written(kind.types[0], instead)
    if isinstance(kind, inspect.VarTupleType):
        return f"{written(kind.item_type, instead)} | Sequence[{written(kind.item_type, instead)}]"
    if isinstance(kind, inspect.LiteralType):
        return f"Literal{list(kind.values)}".replace("'", '"')
    return instead or PLAIN[type(kind)]


def line(info):
    kind, *_, meta = get_args(info.type)
    hint = written(inspect.type_info(kind), (meta.extra or {}).get("keyword"))
    as_text = "str | " if info.name in COMMA_SEPARATED and not hint.startswith("str") else ""
    return f"    {info.name}: {as_text}{hint} | None\n"


def source():
    """Each keyword stands once, in the class of those that the same functions take."""
    takers, parts = defaultdict(list), defaultdict(list)
    public = [one for some in COMMANDS.values() for one in some if one.options and one.name in uncttp.__all__]
    functions = {one.name: one.options for one in public} | {"classifier": classifier.OPTIONS}
    for function, options in functions.items():
        for _, info in options.values():
            takers[line(info)].append(function)
    for keyword, some in takers.items():
        parts[tuple(some)].append(keyword)
    names = {some: f"_Part{number}" for number, some in enumerate(parts, 1)}
    classes = [f"class {names[s]}(TypedDict, total=False):  # {', '.join(s)}\n{''.join(parts[s])}" for s in parts]
    classes += [f"class {f.title()}Keywords({', '.join(names[s] for s in parts if f in s)}): ...\n" for f in functions]
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", TARGET]
    return subprocess.check_output(formatter, input="\n\n".join([HEAD, *classes]), text=True)


if __name__ == "__main__":
    TARGET.write_text(source())
