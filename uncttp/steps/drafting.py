"""Drafting a run in a scratch folder, where every file is read and checked before the user's folder is touched."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from uncttp.data.groups import FEWEST_NEW, unseen
from uncttp.data.ingest import ingest, read_instances, resolve, to_store
from uncttp.data.label_sets import members
from uncttp.data.options import DataOptions
from uncttp.data.parts import absolute_name
from uncttp.data.sources import IN_MEMORY, Source, name_of
from uncttp.data.splits import SPLITS, split
from uncttp.data.task import Instance, Task
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import pieces
from uncttp.engine.providers import NO_MODEL
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.files import count_lines, replacing, sha256, write_lines
from uncttp.messages import command, option, visible
from uncttp.methods import for_an_experiment
from uncttp.probing import repeats
from uncttp.probing.candidate import CustomSelector
from uncttp.probing.options import AnswerOptions
from uncttp.probing.protocols import protocol_for
from uncttp.probing.ttp import Ttp
from uncttp.selectors.options import EvaluationOptions
from uncttp.steps.model_options import settled
from uncttp.steps.spec import RunSpec
from uncttp.store.folder import split_file
from uncttp.store.grid import open_run
from uncttp.store.manifest import FIT, Manifest, Split, name_for
from uncttp.store.run import Run

if TYPE_CHECKING:
    from uncttp.selectors.method import Method

log = logging.getLogger(__name__)

Copy = Callable[[Source, DataOptions, Path], Task]


def draft(
    spec: RunSpec, folder: Path, *, whole: bool = False, copy: Copy | None = None, takes_sets: bool = False
) -> Manifest:
    """A `whole` run has validation and test texts too, and goes on to its report. `copy` stands in for `ingest`."""
    source, train = spec.sources["train"], folder / split_file("train")
    probing = spec.probing
    model = settled(spec.model, spec.answers, logprobs=probing.logprobs)  # a mistake should not wait for a large file
    protocol = protocol_for(probing)
    if probing.selfcheck and not probing.samples:
        raise InputError(f"{option('selfcheck')} compares the samples with the answer, so it needs 1 sample or more.")
    if whole:
        for_an_experiment(spec.evaluation, model, probing.samples, {})
        if not issubclass(protocol, Ttp):
            raise InputError(f"The protocol '{probing.protocol}' gives no categories to choose examples from.")
    copy = copy or partial(ingest, labelled=protocol.labelled, for_a_model=model.model != NO_MODEL)
    task = copy(source, spec.reading, train)
    if task.separator and not takes_sets:
        raise InputError(
            f"{name_of(source)} gives a text several labels, and a probe needs one for each. Only fit takes such "
            "texts. To probe them, make a yes/no column for one of the labels."
        )
    held_out = _held_out(spec, task, folder) if whole else {}
    if probing.limit:
        _keep(train, 0, probing.limit, 1)
    if whole:
        check_every_label(train, task, probing.limit)
        check_methods(spec.evaluation, model, probing.samples, {}, read_instances(train), dry=spec.call.dry_run)
    whole_fingerprint = sha256(train)
    if probing.shard:
        index, count = map(int, probing.shard.split("/"))
        if index >= count:
            last = f"{count - 1}/{count}"
            raise InputError(f"{option('shard', probing.shard)}: shards count from 0, so the last is {last}.")
        _keep(train, index, None, count)
    task_name = visible(Path(spec.reading.task or "").stem)
    return Manifest(
        name=visible(spec.name or task_name or name_for(source)),
        task_name=task_name,
        wording=spec.wording,
        identity=provider_for(model).identity(),
        model=model,
        answers=_with_room_for_labels(spec, task),
        probing=probing,
        reading=to_store(source, spec.reading),
        task=task,
        data={"train": described(train, source), **held_out},
        whole_fingerprint=whole_fingerprint,
        evaluation=spec.evaluation if whole else None,
        to_report=whole,
        split_off=tuple(held_out if len(spec.sources) == 1 else ()),
    )


def check_methods(
    options: EvaluationOptions,
    model: ModelOptions,
    samples: int,
    own: Mapping[str, CustomSelector],
    texts: Iterable[Instance],
    *,
    dry: bool,
) -> "list[Method]":
    """If an embedding model that is needed does not work, that must be known before anything is paid for."""
    from uncttp.classify.embedding.choosing import suited  # numpy is slow to import, and a probe needs none
    from uncttp.classify.features import Embedder
    from uncttp.selectors.method import is_insisted_on

    methods, _ = for_an_experiment(options, model, samples, own)
    if is_insisted_on(methods, options) and not dry:
        Embedder.of(suited(options.embedding_model, (one.text for one in texts)), model.cache_folder)
    return methods


def _with_room_for_labels(spec: RunSpec, task: Task) -> AnswerOptions:
    answers, needed = spec.answers, 2 * max(map(pieces, task.labels)) + 4
    if "max_tokens" in spec.given or answers.answers == "choice" or needed <= answers.max_tokens:
        return answers
    return replace(answers, max_tokens=needed)


def _with_repeats(new: Manifest) -> Manifest:
    """For a run that starts now. Whoever sets the temperature aside is always told how often answers flip."""
    provider = provider_for(new.model)
    wanted = provider.remote and (new.to_report or provider.sets_own_temperature())
    if wanted and new.probing.repeats is None:
        return replace(new, probing=replace(new.probing, repeats=repeats.USUAL))
    return new


def placed(manifest: Manifest, drafted: Path, path: Path, *, dry: bool = False) -> Run:
    """The drafted run as a new one in `path`, or as the same run that is there. Any other is named and refused."""
    new = _with_repeats(manifest)
    if (old := Manifest.read(path)) is None:
        return Run(drafted, new) if dry else Run(path, new, [drafted])
    open_run(path)  # brings it up to date
    if not (differences := "; ".join(old.differences(manifest))):
        probing = manifest.probing
        asked = old.probing.repeats if probing.repeats is None else probing.repeats
        selfcheck = probing.selfcheck or old.probing.selfcheck
        merged = replace(
            manifest,
            probing=replace(probing, selfcheck=selfcheck, repeats=new.probing.repeats if asked is None else asked),
            data=manifest.data if manifest.kind == FIT else old.data | manifest.data,
            evaluation=manifest.evaluation or old.evaluation,
            to_report=manifest.to_report or old.to_report,
        )
        return Run(path, merged, [drafted])
    if dry:
        return Run(drafted, new)
    if old.is_split_anew_by(manifest):
        return Run(path, new, [drafted])
    if (other := Run(path, old)).has_open_batches:
        raise InputError(
            f"{path} holds a different run ({differences}), with open batches. Collect them first, or they are "
            f"paid twice: {command('resume', path, batch=True)}"
        )
    if (other.summary.holds_nothing if other.summary else old.kind == FIT) and not other.result_files:
        return Run(path, new, [drafted])
    raise InputError(
        f"{path} holds a different run: {differences}. Give another {option('out')}: the cache still serves every "
        f"reply that the two share. Or go on with the old one: {command('resume', path)}"
    )


def read_held_out(
    sources: Mapping[str, Source], reading: DataOptions, task: Task, folder: Path, stored: Callable[[str], Path]
) -> dict[str, Split]:
    """`stored` gives the file of a split. A test text is left out if its group is in another, which chose examples."""
    splits = {}
    for name in filter(sources.__contains__, SPLITS[1:]):
        ingest(sources[name], reading, path := folder / split_file(name), task=task)
        given = list(read_instances(path))
        if name == "test":
            kept = unseen(
                [row for other in map(stored, SPLITS[:2]) if other.exists() for row in read_instances(other)], given
            )
            new = [row for row in kept if row.stock is None]
            check_overlap(given, kept := new if len(new) >= FEWEST_NEW else kept)
            write_lines(path, kept)
        splits[name] = replace(described(path, sources[name]), left_out=len(given) - count_lines(path))
    return splits


def check_overlap(given: Sequence[Instance], kept: Sequence[Instance]) -> None:
    if not kept:
        raise InputError(
            f"All {len(given):,} test texts are also learnt from, as repeats or near copies or by their group, so no "
            f"score on them would be fair. Give {option('test')} other texts."
        )


def check_every_label(train: Path, task: Task, limit: int | None) -> None:
    """Examples are chosen for every label, so each must be among the texts that are probed."""
    present = {label for one in read_instances(train) for label in members(one.label or "", task)}
    if missing := [label for label in task.labels if label not in present]:
        remedy = "Add a text that has it, or leave the label out."
        if limit:
            remedy = f"If the file is sorted by label, shuffle it or raise {option('limit')}."
        raise InputError(f"No training text has the label '{missing[0]}', so it would have no example. {remedy}")


def _held_out(spec: RunSpec, task: Task, folder: Path) -> dict[str, Split]:
    """The user's validation and test texts, or else parts of the one file, which leave fewer for training."""
    source, sizes = spec.sources["train"], spec.grid.sizes
    if len(spec.sources) == len(SPLITS):
        if sizes:
            log.warning("%s is for splitting one file. Your three files are used whole.", option("sizes"))
        return read_held_out(spec.sources, spec.reading, task, folder, lambda name: folder / split_file(name))
    if len(spec.sources) > 1:
        raise InputError(f"Give both {option('validation')} and {option('test')}, or neither to have one file split.")
    resolved, file = resolve(source, spec.reading)
    if sizes and len(sizes) != len(SPLITS):
        raise InputError(f"{option('sizes')} takes three numbers: those of train, validation and test.")
    paths = {name: folder / split_file(name) for name in SPLITS}
    whole, for_test = paths["train"].rename(folder / "whole"), None
    if file.download and file.download.test_member and str(source).lower().endswith(".zip"):
        for_test = folder / "for-test"
        ingest(source, replace(resolved, member=file.download.test_member), for_test, task=task)
    split(
        whole,
        task.labels,
        sizes or file.sizes,
        spec.probing.seed,
        paths,
        for_test,
        at_most=bool(file.sizes and not sizes),
    )
    return {name: described(paths[name], source) for name in SPLITS[1:]}


def described(path: Path, source: Source) -> Split:
    if not isinstance(source, str | os.PathLike):
        return Split(IN_MEMORY, count_lines(path), sha256(path))
    name = absolute_name(os.fspath(source))
    return Split(visible(name), count_lines(path), sha256(path), sha256(Path(name)) if Path(name).is_file() else None)


def _keep(path: Path, start: int, stop: int | None, step: int) -> None:
    with replacing(path) as scratch, path.open("rb") as source, scratch.open("wb") as target:
        target.writelines(islice(source, start, stop, step))
