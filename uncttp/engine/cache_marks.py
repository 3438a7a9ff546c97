"""Random marks by which a run knows its cache again, wherever that is moved or imported, and tells it from another."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta

Mark = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]


def marks_of(replies: Path) -> tuple[str, ...]:
    """Its own, and those of the caches that were imported into it."""
    return tuple(sorted(path.stem for path in replies.glob("*.mark")))


def add(replies: Path, marks: Iterable[str]) -> None:
    for mark in marks:
        (replies / f"{mark}.mark").touch()


def new_mark(replies: Path) -> str:
    add(replies, [mark := uuid.uuid4().hex])
    return mark
