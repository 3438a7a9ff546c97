"""Setting a run up in a scratch folder, and moving it into the user's folder if it belongs there."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from uncttp.data import taskfile
from uncttp.data.ingest import ingest
from uncttp.data.options import DataOptions
from uncttp.data.overlap import shared
from uncttp.data.sources import Source, name_of
from uncttp.data.task import Task
from uncttp.engine.invocation import identity_of
from uncttp.errors import InputError
from uncttp.files import replacing, sha256
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.runs.folder import Manifest, RunFolder, Split
from uncttp.runs.models import check_answers, model_options
from uncttp.runs.settings import Given, take

log = logging.getLogger(__name__)


@contextmanager
def scratch_folder() -> Iterator[RunFolder]:
    with tempfile.TemporaryDirectory(prefix="uncttp-") as path:
        yield RunFolder(Path(path))


def stage(staged: RunFolder, source: Source, task: Task, given: Given) -> Manifest:
    """The manifest for training texts that are in `staged`, which are cut down here to --limit and --shard."""
    probing, answers, reading = (take(ProbeOptions, given), take(AnswerOptions, given), take(DataOptions, given))
    model = model_options(given)
    check_answers(answers, model)
    if probing.selfcheck and not probing.samples:
        raise InputError("--selfcheck compares the samples with the answer, so it needs --samples 1 or more.")
    if probing.logprobs and model.local:
        raise InputError("--logprobs is for APIs. A local model gives label probabilities with --answers choice.")
    train = staged.split("train")
    if probing.limit:
        _keep(train, 0, probing.limit, 1)
    whole_fingerprint = sha256(train)
    if probing.shard:
        index, count = map(int, probing.shard.split("/"))
        if index >= count:
            raise InputError(
                f"--shard {probing.shard}: shards count from 0, so the last of {count} is {count - 1}/{count}."
            )
        _keep(train, index, None, count)
    return Manifest(
        name=_name(source, reading),
        identity=identity_of(model),
        model=model,
        answers=answers,
        probing=probing,
        reading=reading,
        task=task,
        data={"train": describe(train, source)},
        whole_fingerprint=whole_fingerprint,
    )


def stage_held_out(
    staged: RunFolder, sources: Mapping[str, Source | None], manifest: Manifest, given: Given
) -> dict[str, Split]:
    """Validation and test files are read as the training file was, unless flags say otherwise.

    The encoding is never carried over: cp1252 would read any file, and garble one in UTF-8.
    """
    reading = take(DataOptions, given, replace(manifest.reading, task=None, member=None, encoding=None))
    if (task_file := manifest.reading.task) and (task_file in taskfile.PRESETS or Path(task_file).is_file()):
        reading = replace(reading, task=task_file)
    splits = {}
    for name, source in sources.items():
        if source is not None:
            ingest(source, reading, staged.split(name), task=manifest.task)
            splits[name] = describe(staged.split(name), source)
    return splits


def warn_of_leaks(folder: RunFolder) -> list[str]:
    notes = []
    for first, second in (("train", "validation"), ("train", "test"), ("validation", "test")):
        if (found := shared(folder.instances(first), folder.instances(second))).count:
            notes.append(f"{found.count} {second} text(s) are shared with {first} ({found.examples}).")
            log.warning("%s No text is used as its own example, but scores may still be flattered.", notes[-1])
    return notes


def describe(path: Path, source: Source) -> Split:
    with path.open("rb") as file:
        rows = sum(1 for _ in file)
    original = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if original and original.is_file():
        return Split(str(original.absolute()), rows, sha256(path), sha256(original))
    return Split(name_of(source), rows, sha256(path))


def move_in(staged: RunFolder, manifest: Manifest, folder: RunFolder) -> Manifest:
    """Start the run in `folder`, or carry on the same run there. Any other is named and refused."""
    if folder.exists and not _is_void(folder):
        old = folder.manifest()
        if differences := differences_between(old, manifest):
            if folder.open_batches():
                raise InputError(
                    f"{folder.path} holds a different run ({'; '.join(differences)}), with open batches. Collect them "
                    f"first, or they are paid twice: uncttp resume {folder.path} --batch"
                )
            raise InputError(
                f"{folder.path} holds a different run: {'; '.join(differences)}. Give another --out: the cache still "
                f"serves every reply that the two share. Or go on with the old one: uncttp resume {folder.path}"
            )
        manifest = replace(
            manifest,
            probing=replace(manifest.probing, selfcheck=manifest.probing.selfcheck or old.probing.selfcheck),
            data=old.data | manifest.data,
            evaluation=manifest.evaluation or old.evaluation,
        )
    elif not folder.exists:
        ours = [folder.probes, folder.path / "summary.json", folder.results_path(), *map(folder.split, manifest.data)]
        if taken := [path for path in ours if path.exists() and not _is_copy(path, staged, folder)]:
            raise InputError(f"{taken[0]} is not from a run, and would be overwritten. Give another --out.")
    _copy(staged, manifest, folder)
    return manifest


def replace_held_out(staged: RunFolder, manifest: Manifest, folder: RunFolder) -> None:
    """A run may be evaluated again on other texts, as when its test set proved too small."""
    for name, old in folder.manifest().data.items():
        if old.fingerprint != manifest.data[name].fingerprint:
            log.warning("These %s texts replace those that the run was last evaluated on.", name)
    _copy(staged, manifest, folder)


def _copy(staged: RunFolder, manifest: Manifest, folder: RunFolder) -> None:
    for name in manifest.data:
        if staged.split(name).exists():
            folder.adopt(name, staged.split(name))
    folder.save(manifest)


def _is_copy(path: Path, staged: RunFolder, folder: RunFolder) -> bool:
    """True of what a start that was killed before it wrote run.json leaves behind."""
    twin = staged.path / path.relative_to(folder.path)
    return twin.exists() and sha256(twin) == sha256(path)


def _is_void(folder: RunFolder) -> bool:
    """A start that got no reply at all, as with a mistyped model or URL, has nothing to protect."""
    summary = folder.summary()
    return bool(summary and summary.get("untouched")) and not folder.open_batches()


def differences_between(old: Manifest, new: Manifest) -> list[str]:
    found = [
        f"the {name} data ({split.source}) is not what the run was started with"
        for name, split in new.data.items()
        if name in old.data and split.fingerprint != old.data[name].fingerprint
    ]
    if old.identity != new.identity:
        found.append(f"its model is {old.identity}, not {new.identity}")
    for before, after in ((old.probing, new.probing), (old.answers, new.answers)):
        was, now = msgspec.structs.asdict(before), msgspec.structs.asdict(after)
        changed = [name for name in was if was[name] != now[name] and name != "selfcheck"]
        found += [f"its --{name.replace('_', '-')} is {was[name]}, not {now[name]}" for name in changed]
    if (old.task.labels, old.task.templates) != (new.task.labels, new.task.templates):
        found.append("its labels or templates are different")
    return found


def warn_of_changed_sources(manifest: Manifest) -> None:
    for split in {split.source: split for split in manifest.data.values()}.values():
        path = Path(split.source)
        if split.source_sha256 and path.is_file() and sha256(path) != split.source_sha256:
            log.warning("%s has changed since this run began. The run goes on with its own copy of the old data.", path)


def _keep(path: Path, start: int, stop: int | None, step: int) -> None:
    with replacing(path) as scratch, path.open("rb") as source, scratch.open("wb") as target:
        target.writelines(islice(source, start, stop, step))


def _name(source: Source, reading: DataOptions) -> str:
    if reading.task:
        return Path(reading.task).stem
    if not isinstance(source, str | os.PathLike):
        return "data"
    path = Path(source).absolute()
    stem = path.name.partition(".")[0]
    return path.parent.name if stem == "train" and path.parent.name else stem
