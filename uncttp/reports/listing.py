"""What a table can do on the page beyond showing its cells. The terminal and the exports see only the plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from uncttp.tables import Table

_LONGEST_TEXT, _LONGEST_NAME = 600, 40


class Cell(str):
    """`link` is an id on the page. Following it sets the filters of the table there to the `tags`."""

    __slots__ = ("kind", "link", "tags")
    kind: str  # a class of the style sheet. A search reads only the cells of the kind `text`, if a table has them.
    link: str
    tags: str

    def __new__(cls, shown: str, *, kind: str = "", link: str = "", tags: str = "") -> Self:
        cell = super().__new__(cls, shown)
        cell.kind, cell.link, cell.tags = kind, link, tags
        return cell


@dataclass(frozen=True)
class Filter:
    name: str
    choices: Mapping[str, str]  # from a tag to what the reader sees


@dataclass(frozen=True)
class Listing(Table):
    """A filter keeps the rows that have the tag which was chosen."""

    filters: Sequence[Filter] = ()
    tags: Sequence[str] = ()  # of each row, with spaces between them


def excerpt(text: str) -> Cell:
    """A user's text, of a length that keeps the page small."""
    shown = text[:_LONGEST_TEXT].replace("\r\n", "\n")
    rest = f"… ({len(text) - _LONGEST_TEXT:,} more characters)" if len(text) > _LONGEST_TEXT else ""
    return Cell(shown + rest, kind="text")


def short(name: str) -> str:
    """A user's label or text, as a part of one line."""
    line = " ".join(name.split())
    return line if len(line) <= _LONGEST_NAME else f"{line[: _LONGEST_NAME - 1]}…"
