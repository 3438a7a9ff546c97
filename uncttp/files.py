"""Reading and writing the files that uncttp stores. A write is atomic."""

import hashlib
import os
import re
import shutil
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock

from uncttp.errors import InputError
from uncttp.messages import from_shell

T = TypeVar("T")

LEFTOVERS = f".*.{'[0-9a-f]' * 8}.tmp"  # the scratch files of writes that were killed
_OWNED, _IN_USE = "owned", "uncttp-scratch"  # within a temporary folder


def as_path(given: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, this takes a name such as ~draft.csv as it is."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def anchored(given: str | os.PathLike[str]) -> Path:
    """For a path that a result keeps, as a program may change its directory. The shell's messages keep it as typed."""
    return as_path(given) if from_shell.get() else as_path(given).absolute()


def default_cache() -> Path:
    return platformdirs.user_cache_path("uncttp")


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


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, which may hold users' texts. Those that a killed process left behind are removed first."""
    _remove_abandoned(tempfile.gettempdir())
    with tempfile.TemporaryDirectory(prefix="uncttp-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with FileLock(folder / _OWNED, thread_local=False):  # the system lets go of it when the process ends
            (folder / _IN_USE).mkdir()  # only now, so that no other process takes a new folder for an abandoned one
            yield folder / _IN_USE


def _remove_abandoned(temporary: str) -> None:
    for found in Path(temporary).glob(f"uncttp-*/{_IN_USE}"):
        with suppress(OSError), FileLock(found.with_name(_OWNED), timeout=0):  # a timeout is an OSError too
            shutil.rmtree(found.parent)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


class Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T], *, newest: int) -> T:
    """Read a stored file whose `format` is at most `newest`."""
    try:
        content = path.read_bytes()
        found = msgspec.json.decode(content, type=Versioned).format
        if found > newest:
            raise InputError(f"{path} has format {found}, from a newer uncttp. Upgrade to open it.")
        return msgspec.json.decode(content, type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a file that uncttp wrote, or is damaged: {error}") from error


@contextmanager
def writing_lines(path: Path) -> Iterator[Callable[[T], T]]:
    """Yields a function that writes a row and hands it on."""
    encode = msgspec.json.Encoder().encode
    with replacing(path) as scratch, scratch.open("wb") as file:

        def write(row: T) -> T:
            file.write(encode(row) + b"\n")
            return row

        yield write


def write_lines(path: Path, rows: Iterable[object]) -> None:
    write: Callable[[object], object]
    with writing_lines(path) as write:
        deque(map(write, rows), maxlen=0)


def read_lines(path: Path, kind: type[T], only: bytes | None = None) -> Iterator[T]:
    """`only` has a byte for each line, which is 0 for one to pass over."""
    decode = msgspec.json.Decoder(kind).decode
    try:
        with path.open("rb") as file:
            yield from map(decode, file if only is None else compress(file, only))
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Restore it, resume the run, or start a new one."
        ) from error


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


def slug(name: str) -> str:
    """A model's or data set's name as a file name."""
    return re.sub(r"[^\w.-]+", "-", name.rpartition("/")[2].removesuffix(".gguf")).strip("-.")[:80] or "unnamed"


def digest(value: object) -> str:
    """Short, for a file's name."""
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:8]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
