"""The files that a source names: one, those of a folder, or those that match a pattern, here or on the hub."""

import glob
import logging
import re
from pathlib import Path
from typing import Any

from uncttp.errors import InputError

log = logging.getLogger(__name__)

_READABLE = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".gz", ".zip")
_NO_DATA = (".", "_", "~$", "readme", "licen", "dataset_info")
_NUMBERED = re.compile(r"\d+-of-(\d+)")
_SPLIT = re.compile(r"(?<![a-z])(train|test|val|dev)(?:ing|id|idation)?(?![a-z])")


def parts_of(name: str) -> list[Path]:
    """In the order of the numbers in their names."""
    path = _from_hub(name) if name.startswith("hf://") else Path(name).expanduser()
    if path.is_dir():
        inside = [file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() in _READABLE]
        inside = [file for file in inside if not any(part.lower().startswith(_NO_DATA) for part in file.parts)]
        if len(splits := {found for file in inside for found in _SPLIT.findall(str(file).lower())}) > 1:
            raise InputError(
                f"{name} holds several splits ({', '.join(sorted(splits))}), which must not be read as one. "
                "Name one split's files with a pattern in quotes, such as 'FOLDER/train*'."
            )
        files = [path / file for file in inside]
    else:
        literal = path.exists() or not glob.has_magic(name)
        files = [path] if literal else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = sorted((file for file in files if not file.is_dir()), key=_in_number_order)
    if not files:
        raise InputError(f"No data file is found at {name}.")
    if len(files) > 1:
        log.info("%s: reading %d files, from %s to %s.", name, len(files), files[0].name, files[-1].name)
    if (numbered := _NUMBERED.search(files[0].name)) and len(files) < (parts := int(numbered[1])):
        pattern = _NUMBERED.sub("*", files[0].name)
        log.warning(
            "%s is only %d of %d parts. For all, give a pattern such as '%s'.", name, len(files), parts, pattern
        )
    return files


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
