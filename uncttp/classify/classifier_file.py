"""A saved classifier: classifier.json, and beside it a file of plain arrays. Nothing is pickled."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.lib import format as npy

from uncttp.classify.checks import Unsound, insist
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scorers import KINDS, Head, Scorer, Scorers
from uncttp.data.task import Task, check
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.files import Versioned, read_json, replacing, sha256, write_json
from uncttp.probing.options import AnswerOptions
from uncttp.stats.results import Input, Promise

# Version 3 had no novelty or sets, and read only the start of a long text. 2 had no hash of the labels, and 1 no gauge,
# gate or promise.
FORMAT = 4
CLASSIFIER = "classifier.json"
ARRAYS = f"classifier-{'[0-9a-f]' * 16}.npz"  # named by its hash, so that one rename replaces the whole classifier

ScorersOf = Callable[[str], Mapping[str, type[Scorer]]]  # the kinds that a method has of its own, by their names


class Saved(Struct, frozen=True, kw_only=True):
    method: str
    task: Task
    answers: AnswerOptions
    model: ModelOptions  # with no key, and nothing that is particular to a machine
    fitted_on: str | None = None  # the model's fingerprint, if a scorer or a calibrator reads its output
    answered_by: list[str] = []  # the names that an API gave its model
    pipeline: Pipeline = msgspec.field(name="recipe")
    promise: Promise | None = None
    grouped: bool = False  # as in the manifest of its fit
    cuts: bool = False  # as in `Context`
    metric: str | None = None  # that it was chosen by, once it is exported without its results


class _File(Struct, frozen=True):
    format: int
    arrays: str  # their SHA-256
    classifier: dict[str, Any]  # a `Saved`, with the name of each array in its place
    labels: str | None = None  # their SHA-256, in their order


def save(classifier: Saved, folder: Path) -> None:
    with replacing(unnamed := folder / "classifier.npz.part") as scratch, scratch.open("wb") as arrays:
        content = _write_arrays(classifier, arrays)
    path = unnamed.replace(_arrays_file(folder, digest := sha256(unnamed)))
    write_json(folder / CLASSIFIER, _File(FORMAT, digest, content, _hash_of(classifier.task.labels)))
    for earlier in set(folder.glob(ARRAYS)) - {path}:
        earlier.unlink()


def dumps(classifier: Saved) -> tuple[bytes, bytes]:
    """What its two files would hold."""
    content = _write_arrays(classifier, arrays := io.BytesIO())
    digest = hashlib.sha256(arrays.getbuffer()).hexdigest()
    return msgspec.json.encode(_File(FORMAT, digest, content, _hash_of(classifier.task.labels))), arrays.getvalue()


def id_of(classifier: Saved) -> str:
    """A short name, which is the same wherever it has been copied or exported to."""

    def hashed(array: np.ndarray) -> str:
        return hashlib.sha256(array.ravel("K").data).hexdigest()

    about = classifier.task, classifier.pipeline, classifier.promise, classifier.answers, classifier.model.model
    return hashlib.sha256(msgspec.json.encode(about, enc_hook=hashed)).hexdigest()[:12]


def _write_arrays(classifier: Saved, file: BinaryIO) -> dict[str, Any]:
    """Returns the rest of it."""
    arrays: dict[str, Any] = {}

    def named(array: np.ndarray) -> str:
        """A cascade's two stages share some."""
        name = next((name for name, known in arrays.items() if known is array), f"array-{len(arrays)}")
        arrays[name] = array
        return name

    if prompt := classifier.pipeline.prompt:
        pipeline = replace(classifier.pipeline, prompt=replace(prompt, spares=None, topped_up=0))
        classifier = replace(classifier, pipeline=pipeline)
    content: dict[str, Any] = msgspec.to_builtins(classifier, enc_hook=named)
    np.savez(file, allow_pickle=False, **arrays)
    return content


def load(path: Path, scorers_of: ScorersOf) -> Saved:
    """Everything is checked here, so that what is returned can label any text."""
    try:
        file = read_json(path, _File, newest=FORMAT)
        beside = _arrays_file(path.parent, file.arrays)
        if not os.path.isfile(beside) or sha256(beside) != file.arrays:  # noqa: PTH113 (it may be no possible name)
            raise InputError(f"{beside} is missing or damaged. It belongs to {path.name}: copy the two together.")
        saved = _saved(file, _read_arrays(beside, beside.name, beside.stat().st_size), scorers_of)
        _check_labels(saved.task.labels, file, path)
        _check(saved)
    except (Unsound, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} has been edited, or is damaged: {error}. Copy it again, or fit again.") from error
    return saved


def loads(content: bytes, arrays: bytes, scorers_of: ScorersOf) -> Saved:
    """From what `dumps` gave."""
    if (found := msgspec.json.decode(content, type=Versioned).format) > FORMAT:
        raise InputError(f"This classifier has format {found}, from a newer uncttp. Upgrade to open it.")
    file = msgspec.json.decode(content, type=_File)
    if hashlib.sha256(arrays).hexdigest() != file.arrays:
        raise InputError("This classifier's arrays are damaged. Load it from its folder again.")
    return _saved(file, _read_arrays(io.BytesIO(arrays), "it", len(arrays)), scorers_of)


def _saved(file: _File, arrays: dict[str, np.ndarray], scorers_of: ScorersOf) -> Saved:
    def decoded(kind: type, value: Any) -> Any:
        if kind is not Scorers:
            return _array(arrays, value)
        scorers = Scorers()
        for name, fields in msgspec.convert(value, dict[str, dict[str, Any]]).items():
            own = KINDS if name in [*Input, *KINDS] else scorers_of(str(file.classifier.get("method")))
            scorers[name] = msgspec.convert({"reads": name} | fields, own.get(name, Head), dec_hook=decoded)
        return scorers

    saved = msgspec.convert(file.classifier, Saved, dec_hook=decoded)
    check(saved.task)
    return saved


def _check(saved: Saved) -> None:
    saved.pipeline.check(saved.task)
    threshold = saved.promise and saved.promise.threshold
    insist(0 <= (threshold or 0) <= 1, "its promise's threshold is not a probability")


def _read_arrays(file: Path | BinaryIO, name: str, size: int) -> dict[str, np.ndarray]:
    """They are never compressed, so together they may take no more memory than the `size` of their file."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if any(one.compress_type for one in members) or sum(one.file_size for one in members) > size:
                raise Unsound(f"{name} is compressed, and could take more memory than its size")
            return {one.filename.removesuffix(".npy"): _read_array(archive, one) for one in members}
    except (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile) as error:
        raise Unsound(f"{name} does not hold plain arrays ({error})") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Unlike `np.load`, this does not set aside as much memory as a header asks for."""
    with archive.open(member) as file:
        npy.read_magic(file)
        shape, by_column, dtype = npy.read_array_header_1_0(file)
        return np.frombuffer(file.read(), dtype).reshape(shape, order="F" if by_column else "C")


def _array(arrays: dict[str, np.ndarray], name: object) -> np.ndarray:
    if not isinstance(name, str) or name not in arrays:
        raise Unsound(f"it has no array {name!r:.40}")
    return arrays[name]


def _check_labels(labels: tuple[str, ...], file: _File, path: Path) -> None:
    """The weights know a label only by its place, so labels in another order would give each other's answers."""
    if file.format >= 3:
        insist(file.labels == _hash_of(labels), "its labels are not those that it was fitted with, in their order")
    elif (scored := _scored_labels(path.with_name("results.json"))) != labels and set(scored) == set(labels):
        raise Unsound("its labels are not in the order that they have in results.json")


class _Method(Struct):
    per_label: dict[str, msgspec.Raw] = {}


class _Results(Struct):
    methods: list[_Method]


def _scored_labels(results: Path) -> tuple[str, ...]:
    """A classifier with no hash of its labels has their order on record only in the results of its fit."""
    with suppress(OSError, msgspec.DecodeError, IndexError):
        return tuple(msgspec.json.decode(results.read_bytes(), type=_Results).methods[0].per_label)
    return ()


def _hash_of(labels: tuple[str, ...]) -> str:
    return hashlib.sha256(msgspec.json.encode(labels)).hexdigest()


def _arrays_file(folder: Path, digest: str) -> Path:
    return folder / f"classifier-{Path(digest[:16]).name}.npz"
