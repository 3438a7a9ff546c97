"""A table for people to read, as plain cells. The terminal, the page and the exports each draw it their way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

NO_VALUE = "–"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    name: str = ""  # of its exported files
    about: Mapping[str, str] = field(default_factory=dict)  # columns that only a CSV needs, as it has no title


def words(name: str) -> str:
    return name.replace("_", " ")
