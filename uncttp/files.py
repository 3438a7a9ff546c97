"""Writing and reading the files that users keep."""

import codecs
import csv
import filecmp
import hashlib
import logging
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TypeVar

import msgspec

from uncttp.errors import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")

_FORMULA = re.compile(r"'*\s*[=+@-]")  # with any apostrophes before it, so that the escape can be undone


@contextmanager
def replacing(path: Path, *, keep_old: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` atomically, unless the block fails.

    `keep_old` is for a file that users type into: if it differs from the new one, it is set aside.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        if keep_old and path.is_file() and not filecmp.cmp(path, scratch, shallow=False):
            aside = next(name for n in count(1) if not (name := path.with_stem(f"{path.stem}.{n}")).exists())
            log.warning("The earlier %s may hold your edits, and is kept as %s.", path.name, path.rename(aside))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(path: Path, kind: str, beginning: bytes) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier output, which begins so."""
    try:
        if path.exists():
            with path.open("rb") as file:
                if (head := file.read(2**23).removeprefix(codecs.BOM_UTF8)) and not re.match(beginning, head):
                    raise InputError(f"{path} is not {kind}, and would be overwritten. Give another --out.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another --out.") from error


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


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, keep_old: bool = False) -> None:
    """Write a CSV for spreadsheets: a byte-order mark, and no text that they would run as a formula."""
    with replacing(path, keep_old=keep_old) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_csv(path: Path) -> Iterator[dict[str, str]]:
    """The rows that `write_csv` was given, as text."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            yield {name: cell.removeprefix("'") if _FORMULA.match(cell) else cell for name, cell in row.items()}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
