"""A saved classifier: classifier.json, and beside it a file of plain arrays. Nothing is pickled."""

import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from uncttp.classifiers.recipe import Recipe
from uncttp.data.task import Task, check
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.evaluation.results import Promise
from uncttp.files import read_json, replacing, sha256, write_json
from uncttp.probing.options import AnswerOptions

FORMAT = 2  # 1 had no gauge, gate or promise
CLASSIFIER = "classifier.json"
ARRAYS = f"classifier-{'[0-9a-f]' * 16}.npz"  # named by its hash, so that one rename replaces the whole classifier


class Saved(Struct, frozen=True, kw_only=True):
    method: str
    task: Task
    answers: AnswerOptions
    model: ModelOptions  # with no key, and nothing that is particular to a machine
    fitted_on: str | None = None  # the model's fingerprint, if a head or a gauge reads its output
    recipe: Recipe
    promise: Promise | None = None


class _File(Struct, frozen=True):
    format: int
    arrays: str  # their SHA-256
    classifier: dict[str, Any]  # a `Saved`, with the name of each array in its place


def save(classifier: Saved, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def named(array: np.ndarray) -> str:
        """A cascade's two stages share some."""
        name = next((name for name, known in arrays.items() if known is array), f"array-{len(arrays)}")
        arrays[name] = array
        return name

    content = msgspec.to_builtins(classifier, enc_hook=named)
    with replacing(unnamed := folder / "classifier.npz.part") as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    path = unnamed.replace(_arrays_file(folder, digest := sha256(unnamed)))
    write_json(folder / CLASSIFIER, _File(FORMAT, digest, content))
    for earlier in set(folder.glob(ARRAYS)) - {path}:
        earlier.unlink()


def load(path: Path) -> Saved:
    file = read_json(path, _File, newest=FORMAT)
    beside = _arrays_file(path.parent, file.arrays)
    if not beside.is_file() or sha256(beside) != file.arrays:
        raise InputError(f"{beside} is missing or damaged. It belongs to {path.name}: copy the two together.")
    try:
        with np.load(beside, allow_pickle=False) as arrays:
            saved = msgspec.convert(file.classifier, Saved, dec_hook=lambda _, name: arrays[name])
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a file that uncttp wrote, or is damaged: {error}") from error
    check(saved.task)
    if saved.recipe.is_learnt and len(saved.recipe.bias) != len(saved.task.labels):
        raise InputError(f"{path} has been edited, and its labels no longer fit its weights. Fit it again.")
    return saved


def _arrays_file(folder: Path, digest: str) -> Path:
    return folder / f"classifier-{Path(digest[:16]).name}.npz"
