"""Opening a folder: that of one run, or that of a grid, whose grid.json names the runs within it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from uncttp.errors import InputError
from uncttp.files import read_json, write_json
from uncttp.store import rereading
from uncttp.store.manifest import Manifest
from uncttp.store.run import Run

FORMAT = 1
ALONE = "."  # the folder of a run that is in no grid


class Index(Struct, frozen=True):
    """grid.json: the runs within a folder, each with the run whose examples it is given too, if any."""

    format: int
    runs: dict[str, str | None]


def open_run(path: Path) -> Run:
    if (manifest := Manifest.read(path)) is None:
        inside = sorted(str(found.parent) for found in path.glob("**/run.json"))[:5] if path.name else []
        hint = f"Name one of those inside it: {', '.join(inside)}" if inside else "probe, fit and label make one."
        raise InputError(f"{path} is not a run folder: it has no run.json. {hint}")
    rereading.update(run := Run(path, manifest))
    return run


def read_index(folder: Path) -> dict[str, str | None]:
    """Empty unless the folder holds a grid."""
    path = folder / "grid.json"
    return read_json(path, Index, newest=FORMAT).runs if path.exists() else {}


def extend_index(folder: Path, runs: Mapping[str, str | None]) -> None:
    write_json(folder / "grid.json", Index(FORMAT, read_index(folder) | dict(runs)))


def folder_of(manifest: Manifest, out: Path, usual: str, taken: Collection[str]) -> str:
    """A grid that gains a wording or a data set names its folders otherwise. A run stays in the one that it has."""
    if usual == ALONE or usual in (stored := read_index(out)):
        return usual
    for folder in stored:
        if folder not in taken and (old := Manifest.read(out / folder)) and not old.differences(manifest):
            return folder
    return usual


def runs_in(folder: Path) -> dict[str, Run]:
    """The run in a folder, or those of a grid, by their folders within it."""
    return {name: open_run(folder / name) for name in read_index(folder) or [ALONE]}
