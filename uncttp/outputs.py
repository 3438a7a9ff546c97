"""Files that users open and may edit. None is overwritten unless it is, to the byte, what uncttp wrote."""

import codecs
import csv
import io
import logging
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import msgspec

from uncttp.errors import InputError
from uncttp.files import default_cache, replacing, sha256
from uncttp.messages import option

log = logging.getLogger(__name__)

_FORMULA = re.compile(r"'*\s*[=+@-]")  # with any apostrophes before it, so that the escape can be undone
_NUMBER = re.compile(r"\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*")  # it has a sign, but is no formula


@contextmanager
def output(path: Path, *, keep_old: Callable[[Path], bool] = lambda new: False) -> Iterator[Path]:
    """Like `replacing`, but a file that someone else wrote or edited is set aside, as NAME.1.csv.

    So is one of uncttp's own if `keep_old`, which is given the new file, says that it holds more.
    """
    written = records("written")
    with replacing(path) as scratch:
        yield scratch
        new = sha256(scratch)
        if path.is_file() and (old := sha256(path)) != new and (not (written / old).exists() or keep_old(scratch)):
            aside = next(name for n in count(1) if not (name := path.with_stem(f"{path.stem}.{n}")).exists())
            log.warning("The earlier %s may hold work of yours, and is kept as %s.", path.name, path.rename(aside))
    with suppress(OSError):  # without its record, a file is only set aside needlessly
        written.mkdir(parents=True, exist_ok=True)
        (written / new).touch()


def is_as_written(path: Path) -> bool:
    return (records("written") / sha256(path)).exists()


def records(kind: str) -> Path:
    """A folder of empty files, each named by the hash of something that was done on this machine."""
    return default_cache() / kind


def check_output(path: Path, kind: str, beginning: bytes, given_as: str = "out") -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier output, which begins so."""
    try:
        with path.open("rb") if path.exists() else io.BytesIO() as file:
            head = file.read(2**23).removeprefix(codecs.BOM_UTF8)
        if head and not re.match(beginning, head):
            raise InputError(f"{path} is not {kind}, and would be overwritten. Give another {option(given_as)}.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another {option(given_as)}.") from error


def write_text(path: Path, text: str) -> None:
    with output(path) as scratch:
        scratch.write_bytes(text.encode())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV for spreadsheets: a byte-order mark, and no text that they would run as a formula."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def own_cell(cell: msgspec.Raw | None) -> str | None:
    """A cell of the user's own, which is kept as JSON, as `write_csv` should be given it: as it was written."""
    written = bytes(cell or b"null")
    if written == b"null":
        return None
    return msgspec.json.decode(written, type=str) if written.startswith(b'"') else written.decode()


def _inert(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def read_csv(path: Path) -> Iterator[dict[str, str]]:
    """The rows that `write_csv` was given, as text."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**24))
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, restval=""):
            cells = ((name, str(cell)) for name, cell in row.items())
            yield {name: cell.removeprefix("'") if _FORMULA.match(cell) else cell for name, cell in cells}
