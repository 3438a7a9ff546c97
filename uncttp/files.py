"""Writing and reading the files that users keep."""

import csv
import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from uncttp.errors import InputError

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` atomically, unless the block fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T], *, newest: int) -> T:
    """Read a stored file whose `format` is at most `newest`."""
    try:
        content = path.read_bytes()
        found = msgspec.json.decode(content, type=_Versioned).format
        if found > newest:
            raise InputError(f"{path} has format {found}, from a newer uncttp. Upgrade to open it.")
        return msgspec.json.decode(content, type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a file that uncttp wrote, or is damaged: {error}") from error


def write_lines(path: Path, rows: Iterable[object]) -> None:
    encode = msgspec.json.Encoder().encode
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(encode(row) + b"\n" for row in rows)


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    decode = msgspec.json.Decoder(kind).decode
    try:
        with path.open("rb") as file:
            yield from map(decode, file)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it, or start a new run.") from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV for spreadsheets: a byte-order mark, and no text that they would run as a formula."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + cell
    return cell


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
