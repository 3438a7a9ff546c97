"""The files that a source names: one, those of a folder, or those that match a pattern, here or on the hub."""

import glob
import logging
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from uncttp.data.formats import folders
from uncttp.errors import InputError
from uncttp.files import as_path

log = logging.getLogger(__name__)

_READABLE = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".gz", ".zip")
# Data too, though not read here. Whoever opens such a file refuses it, so that its rows are not lost unnoticed.
UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".arrow", ".feather", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z")
_NO_DATA = re.compile(r"(^|/)(\.|~\$|(readme|licen[cs]e|dataset_info|_success)(\.|$))")
_NUMBERED = re.compile(r"\d+-of-(\d+)")
_SPLIT = re.compile(r"(?<![a-z])(train|test|e?val|dev|holdout)(?:ing|id|idation|uation)?(?![a-z])")


def parts_of(name: str, *, any_split: bool = False) -> list[Path]:
    """In the order of the numbers in their names. Texts that are only to be labelled may be of `any_split`.

    A folder that has a folder of texts for each label is itself the one part.
    """
    path = _from_hub(name) if name.startswith("hf://") else as_path(name)
    if path.is_dir() and (labels := folders.labels_in(path)) and not _are_splits(labels):
        folders.warn_of_others(path, labels)
        return [path]
    if path.is_dir():
        files = _in_folder(path)
    else:
        literal = path.exists() or not glob.has_magic(name)
        files = [path] if literal else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = sorted((file for file in files if not file.is_dir()), key=_in_number_order)
    if not files:
        raise InputError(f"No data file is found at {name}.")
    if len(files) > 1:
        _check_one_set(files, name, any_split)
        log.info("%s: reading %d files, from %s to %s.", name, len(files), files[0].name, files[-1].name)
    if (numbered := _NUMBERED.search(files[0].name)) and len(files) < (parts := int(numbered[1])):
        pattern = _NUMBERED.sub("*", files[0].name)
        if path.is_dir():
            raise InputError(
                f"{name} holds only {len(files)} of {parts} parts. Fetch the others, or name those that you have "
                f"with a pattern such as '{path / pattern}'."
            )
        log.warning(
            "%s is only %d of %d parts. For all, give a pattern such as '%s'.", name, len(files), parts, pattern
        )
    return [file for file in files if file.is_file() and file.stat().st_size] or files  # Spark writes empty parts


def absolute_name(name: str) -> str:
    """One that names the same files from any working directory."""
    if name.startswith("hf://"):
        return name
    path = as_path(name)
    return str(path.absolute() if path.exists() else glob.escape(str(Path.cwd())) / path)


def moved_with(name: str, was: Path, now: Path) -> str:
    """The same place as seen from a folder that has been moved or copied, if there is data there, and else `name`."""
    if not Path(name).is_absolute() or Path(name).drive != was.drive:
        return name
    beside = os.path.normpath(now / os.path.relpath(name, was))
    return beside if Path(beside).exists() or any(glob.iglob(beside, recursive=True)) else name  # noqa: PTH207


def _are_splits(inner: list[Path]) -> bool:
    """One label may be called "test" or "dev", but not beside "train"."""
    splits = [found[1] if (found := _SPLIT.fullmatch(one.name.lower())) else None for one in inner]
    return all(splits) or ("train" in splits and len(set(splits) - {None}) > 1)


def _in_folder(folder: Path) -> list[Path]:
    runs = [file.parent for name in ("run.json", "grid.json") for file in folder.glob(f"*/**/{name}")]
    files = [file for file in folder.rglob("*") if file.is_file() and not any(map(file.is_relative_to, runs))]
    names = {file: file.relative_to(folder).as_posix() for file in files}
    files = [file for file in files if not _NO_DATA.search(names[file].lower())]
    # Spark and Delta Lake begin the names of their own records with an underscore.
    kinds = (*_READABLE, *UNREADABLE)
    others = {file for file in files if file.suffix.lower() not in kinds or "/_" in f"/{names[file]}"}
    if others:
        listing = ", ".join(sorted(names[file] for file in others)[:5])
        log.warning(
            "%s: %d file(s) are not taken for data, and are not read, such as %s.", folder, len(others), listing
        )
    return [file for file in files if file not in others]


def _check_one_set(files: list[Path], name: str, any_split: bool) -> None:
    if doubt := _doubt(files, any_split):
        raise InputError(
            f"{name} holds {doubt}. Name only the files that you mean, with a pattern such as 'FOLDER/train*.csv', "
            "or the folder of one split. If they are the parts of one set, rename them so."
        )


def _doubt(files: list[Path], any_split: bool) -> str | None:
    """Why these may not be the parts of one set."""
    shared = os.path.commonpath([file.absolute() for file in files])
    names = [file.absolute().relative_to(shared) for file in files]
    named = [_SPLIT.findall(str(name).lower()) for name in names]
    splits = {found for some in named for found in some}
    if not all(named) and splits - {"train", "dev"}:  # as in reviews.csv and reviews-test.csv
        splits.add("train")
    if len(splits) > 1 and not any_split:
        return f"several splits ({', '.join(sorted(splits))})"
    stem, times = Counter(Path(str(name).removesuffix(".gz")).with_suffix("") for name in names).most_common(1)[0]
    return f"{stem} in several formats" if times > 1 else None


def _in_number_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _from_hub(url: str) -> Path:
    from huggingface_hub import HfFileSystem, hf_hub_download, snapshot_download

    try:
        found: Any = HfFileSystem().resolve_path(url)
        where, file = {"repo_type": found.repo_type, "revision": found.revision}, found.path_in_repo
        if glob.has_magic(file):
            return Path(snapshot_download(found.repo_id, allow_patterns=file, **where)) / str(file)
        return Path(hf_hub_download(found.repo_id, file, **where))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        form = "hf://datasets/OWNER/NAME/FILE"
        raise InputError(f"Cannot fetch {url}. Name a file or a pattern, as {form}: {reason}") from error
