"""Taking a file out of a gzip or a zip, and making a copy of that archive with the file changed."""

import copy
import gzip
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath


def unpacked(source: Path, member: str | None, folder: Path) -> Path:
    """The file itself if it is not packed. Else the one within it, which keeps its ending."""
    if member is not None:
        target = folder / f"unpacked{PurePosixPath(member).suffix}"
        with zipfile.ZipFile(source) as archive, archive.open(member) as packed, target.open("wb") as file:
            shutil.copyfileobj(packed, file)
        return target
    if source.suffix.lower() == ".gz":
        target = folder / f"unpacked{source.with_suffix('').suffix}"
        with gzip.open(source) as zipped, target.open("wb") as file:
            shutil.copyfileobj(zipped, file)
        return target
    return source


def pack_like(source: Path, member: str | None, changed: Path, target: Path) -> None:
    """The reverse of `unpacked`. `changed` is used up."""
    if member is not None:
        copy_zip(source, {member: changed}, target)
    elif source.suffix.lower() == ".gz":
        with changed.open("rb") as file, gzip.GzipFile(target, "wb", mtime=0) as zipped:
            shutil.copyfileobj(file, zipped)
    else:
        changed.rename(target)


def copy_zip(source: Path, changed: Mapping[str, Path], target: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        new.comment = old.comment
        for member in old.infolist():
            content = changed[member.filename].open("rb") if member.filename in changed else old.open(member)
            with content, new.open(copy.copy(member), "w") as writing:  # writing alters the entry
                shutil.copyfileobj(content, writing)
