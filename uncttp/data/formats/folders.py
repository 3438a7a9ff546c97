"""Files that are each one text, as in a folder for each label."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from uncttp.data.formats.textfile import BOM, begins_as_records, pieces_of
from uncttp.data.options import DataOptions
from uncttp.data.sheet import MAX_LINE, Cells, Sheet
from uncttp.errors import InputError
from uncttp.messages import option, visible

log = logging.getLogger(__name__)

NAME = "a folder for each label"
_LOOKED_AT = 5  # files of each folder


def labels_in(folder: Path) -> list[Path]:
    """The folders of the labels. Empty if the files within are the parts of a table, or lists of texts."""
    try:
        inner = [one for one in sorted(folder.iterdir()) if one.is_dir() and not one.name.startswith(".")]
        first = {one: list(islice(filter(_is_text, one.iterdir()), _LOOKED_AT)) for one in inner}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    found = {one: some for one, some in first.items() if some}
    files = [file for some in found.values() for file in some]
    are_parts = len(files) == len(found) or all(map(_begins_as_records, files))
    return [] if len(found) < 2 or are_parts else list(found)


def _is_text(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and not file.name.startswith(".") and file.is_file()


def _begins_as_records(file: Path) -> bool:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            first = text.readline(2**16)
    except OSError:
        return False  # reading it says why
    return not first or begins_as_records(first)


def warn_of_others(folder: Path, labels: Sequence[Path]) -> None:
    others = sorted(
        name.as_posix()
        for name in (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
        if not any(part.startswith(".") for part in name.parts)
        if folder / name.parts[0] not in labels or not _is_text(folder / name)
    )
    if others:
        said = "%s: %d file(s) are not .txt files in a label's folder, and are not read, such as %s."
        log.warning(said, folder, len(others), ", ".join(others[:5]))


def read(folder: Path, options: DataOptions) -> Sheet:
    def rows() -> Iterator[Cells]:
        for label in labels_in(folder):
            for file in sorted(filter(_is_text, label.rglob("*"))):
                name = file.relative_to(folder)
                if not any(part.startswith(".") for part in name.parts):
                    shown = visible(name.as_posix())
                    yield shown, [_text_of(file, options), [label.name], shown]

    return Sheet(["text", "label", "file"], rows(), "file", tool=NAME, label=1)


def whole(file: Path, options: DataOptions) -> Sheet:
    return Sheet(["text"], iter([(1, [_text_of(file, options)])]), "item")


def check_unit(files: Sequence[Path], options: DataOptions) -> None:
    """Several plain .txt files may be documents, or lists of texts."""
    is_said = options.text_in_each or options.text_column or options.delimiter or options.no_header
    if len(files) > 1 and not is_said and all(map(_is_text, files)) and not _begins_as_records(files[0]):
        raise InputError(
            f"Cannot tell what one text is in {files[0].name} and the other .txt files. If each file is a text, give "
            f"{option('text_in_each', 'file')}. If each line is, give {option('text_in_each', 'line')}."
        )


def _text_of(file: Path, options: DataOptions) -> str:
    pieces, size = [], 0
    try:
        with file.open("rb") as stream:
            for piece in pieces_of(stream, options.encoding or "utf-8", str(file)):
                if (size := size + len(piece)) > MAX_LINE:
                    raise InputError(f"{file} is taken for one text, and is over {MAX_LINE:,} characters long.")
                pieces.append(piece)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{file} is not {options.encoding} text: {error}") from error
    return "".join(pieces).removeprefix(BOM)
