"""Drafting a fit: every row is for training or for the test, and each label keeps its own rate in both."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from uncttp.classifiers.methods import to_fit
from uncttp.classifiers.options import metric_for
from uncttp.data.ingest import read_instances, resolve
from uncttp.data.rows import other_cells
from uncttp.data.sampling import held_out, of_every_label
from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.providers import NO_MODEL, provider_for
from uncttp.errors import InputError
from uncttp.files import write_lines
from uncttp.runs import create
from uncttp.runs.manifest import Manifest
from uncttp.runs.models import require_price
from uncttp.runs.run import COLUMNS, split_file
from uncttp.runs.spec import RunSpec

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
_FEWEST_TEXTS, _FEW_OF_A_LABEL = 6, 10
_PROBED, _SEEDS = 100, 2


def draft(spec: RunSpec, folder: Path) -> Manifest:
    model = replace(spec.model, model=spec.model.model or NO_MODEL)
    to_fit(spec.evaluation.methods, model)
    provider = provider_for(model)
    if isinstance(source := spec.sources["train"], Iterator):  # it is read twice
        spec = replace(spec, sources={**spec.sources, "train": list(source)})
    manifest = create.draft(replace(spec, model=model, probing=replace(spec.probing, limit=None)), folder)
    if spec.fit.max_price is not None:
        require_price(provider, "max_price")
    if (rows := manifest.data["train"].rows) > MAX_ROWS:
        raise InputError(
            f"fit holds its texts in memory, and takes {MAX_ROWS:,} rows. Give it a sample of these {rows:,}."
        )
    task, train_file, seed = manifest.task, folder / split_file("train"), spec.probing.seed
    fitting = replace(spec.fit, metric=metric_for(spec.fit.metric, task.labels))
    create.check_every_label(train_file, task, None)
    train = list(read_instances(train_file))
    reading = resolve(spec.sources["train"], spec.reading)[0]
    write_lines(folder / split_file(COLUMNS), other_cells(spec.sources["train"], reading, task))
    data = create.read_held_out(spec.sources, spec.reading, task, folder)
    split_off = () if data else ("test",)
    if split_off:
        ids = held_out(train, seed)
        write_lines(folder / split_file("test"), (row for row in train if row.id in ids))
        write_lines(train_file, train := [row for row in train if row.id not in ids])
        data = {name: create.described(folder / split_file(name), spec.sources["train"]) for name in ("train", "test")}
        log.info(
            "Of %s rows, %s are learnt from and %s are held out for the test.",
            *(f"{n:,}" for n in (rows, len(train), len(ids))),
        )
    probed = of_every_label(train, spec.probing.limit or _PROBED, seed)
    _check_sizes(train, list(read_instances(folder / split_file("test"))), fitting.metric)
    # A local model's choice gives probabilities, and with few labels it is also the quickest.
    chooses = "answers" not in spec.given and "states" in provider.can and len(task.labels) <= FEW_LABELS
    return replace(
        manifest,
        answers=replace(manifest.answers, answers="choice") if chooses else manifest.answers,
        probing=replace(manifest.probing, limit=spec.probing.limit),
        data=manifest.data | data,
        evaluation=replace(
            spec.evaluation, search="race", seeds=spec.evaluation.seeds if "seeds" in spec.given else _SEEDS
        ),
        fit=fitting,
        probed=tuple(sorted(row.id for row in probed)) or UNSET,
        split_off=split_off or UNSET,
        pipeline=True,
    )


def _check_sizes(train: list[Instance], test: list[Instance], metric: str) -> None:
    if len(of_every_label(train, _FEWEST_TEXTS, 0)) < _FEWEST_TEXTS or not test:
        raise InputError("There are too few distinct texts to learn from some and test on others. Label more.")
    learnt, tested = Counter(row.label for row in train), Counter(row.label for row in test)
    if metric.startswith("f1:") and not tested[metric[3:]]:
        raise InputError(f"No test text has the label '{metric[3:]}', so its F1 cannot be measured. Label more of it.")
    if rare := sorted((count, label) for label, count in learnt.items() if count + tested[label] < _FEW_OF_A_LABEL):
        listing = ", ".join(f"'{label}' ({count + tested[label]})" for count, label in rare[:10])
        log.warning(
            "%d label(s) have too few rows to be learnt or scored well: %s. They are kept, but need more rows.",
            *(len(rare), listing + ", ..." * (len(rare) > 10)),
        )
