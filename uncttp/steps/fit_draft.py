"""Drafting a fit: every row is for training or for the test, and the test is a fair sample of whole groups."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from uncttp.data.groups import grouped, unseen
from uncttp.data.ingest import ingest, read_instances, resolve
from uncttp.data.overlap import text_key
from uncttp.data.rows import other_cells
from uncttp.data.sampling import drawable, held_out, of_every_label, share_for_a_test
from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.providers import NO_MODEL
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.files import write_lines, writing_lines
from uncttp.fitting.options import metric_for
from uncttp.messages import option
from uncttp.methods import for_a_fit
from uncttp.steps import drafting
from uncttp.steps.model_options import require_price
from uncttp.steps.spec import RunSpec
from uncttp.store.folder import COLUMNS, split_file
from uncttp.store.manifest import FIT, Manifest

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
_FEWEST_TEXTS, _FEW_OF_A_LABEL = 6, 10
_PROBED, _SEEDS = 100, 2
_OF_A_LIST_TO_LABEL = ("rank", "model_answer")


def draft(spec: RunSpec, folder: Path) -> Manifest:
    model = replace(spec.model, model=spec.model.model or NO_MODEL)
    for_a_fit(spec.evaluation, model)
    provider = provider_for(model)
    if isinstance(source := spec.sources["train"], Iterator):  # it is read twice
        spec = replace(spec, sources={**spec.sources, "train": list(source)})
    manifest = drafting.draft(replace(spec, model=model, probing=replace(spec.probing, limit=None)), folder)
    if spec.own.max_price is not None:
        require_price(provider, "max_price")
    if (rows := manifest.data["train"].rows) > MAX_ROWS:
        raise InputError(
            f"fit holds its texts in memory, and takes {MAX_ROWS:,} rows. Give it a sample of these {rows:,}."
        )
    task, train_file, seed = manifest.task, folder / split_file("train"), spec.probing.seed
    fitting = replace(spec.own, metric=metric_for(spec.own.metric, task.labels))
    drafting.check_every_label(train_file, task, None)
    reading = resolve(spec.sources["train"], spec.reading)[0]
    picked = _keep_columns(other_cells(spec.sources["train"], reading, task), folder / split_file(COLUMNS))
    train = grouped([replace(row, picked=True) if row.id in picked else row for row in read_instances(train_file)])
    split_off = () if "test" in spec.sources else ("test",)
    if split_off:
        train, test = _split(train, seed)
    else:
        ingest(spec.sources["test"], spec.reading, folder / split_file("test"), task=task)
        test = unseen(train, given := list(read_instances(folder / split_file("test"))))
        drafting.check_overlap(given, test)
    data = {}
    for name, some in {"train": train, "test": test}.items():
        write_lines(path := folder / split_file(name), some)
        data[name] = drafting.described(path, spec.sources.get(name, spec.sources["train"]))
    if not split_off:
        data["test"] = replace(data["test"], left_out=len(given) - len(test))
    probed = of_every_label(train, spec.probing.limit or _PROBED, seed)
    _check_sizes(train, test, fitting.metric)
    # A local model's choice gives probabilities, and with few labels it is also the quickest.
    chooses = "answers" not in spec.given and "states" in provider.can and len(task.labels) <= FEW_LABELS
    return replace(
        manifest,
        kind=FIT,
        answers=replace(spec.answers, answers="choice") if chooses else manifest.answers,
        probing=replace(manifest.probing, limit=spec.probing.limit),
        data=data,
        grouped=True,
        evaluation=replace(
            spec.evaluation, search="race", seeds=spec.evaluation.seeds if "seeds" in spec.given else _SEEDS
        ),
        fit=fitting,
        probed=tuple(sorted(row.id for row in probed)),
        split_off=split_off,
        to_report=True,
    )


def _keep_columns(cells: Iterator[tuple[int, dict[str, Raw]]], path: Path) -> set[int]:
    """Returns the ids of the rows that came from a list of texts to label, whose own columns give them away."""
    picked = set()
    write: Callable[[object], object]
    with writing_lines(path) as write:
        for number, own in cells:
            write((number, own))
            if all(bytes(own.get(name, b"null")) not in (b"null", b'""') for name in _OF_A_LIST_TO_LABEL):
                picked.add(number)
    return picked


def _split(rows: list[Instance], seed: int) -> tuple[list[Instance], list[Instance]]:
    if not (groups := drawable(rows)):
        raise InputError(
            "Every row is from a list of doubtful texts, so none is a fair test of the usual ones. Label some texts "
            f"that were drawn at random, and add them or give them as {option('test')}. If you labelled every text of "
            "a file, delete the column `rank`."
        )
    if len({row.group for row in rows}) == 1 and isinstance(rows[0].group, str):
        raise InputError(f"Every row has the same value in {option('group_column')}, so none can be held out.")
    ids = held_out(groups, share_for_a_test(groups), seed, "test")
    said = "Of %s rows, %s are for training and %s are held out for the test."
    log.info(said, *(f"{count:,}" for count in (len(rows), len(rows) - len(ids), len(ids))))
    if kept := len(rows) - sum(map(len, groups)):
        why = (
            "were picked as doubtful"
            if any(row.picked for row in rows)
            else "are of a group that is a third of the file"
        )
        log.info("%s rows %s, so the score is for texts like the others.", f"{kept:,}", why)
    return [row for row in rows if row.id not in ids], [row for row in rows if row.id in ids]


def _check_sizes(train: list[Instance], test: list[Instance], metric: str) -> None:
    distinct = set[bytes]()
    for row in train:
        distinct.add(text_key(row.text))
        if len(distinct) == _FEWEST_TEXTS:
            break
    if len(distinct) < _FEWEST_TEXTS or not test:
        raise InputError("There are too few distinct texts to learn from some and test on others. Label more.")
    learnt, tested = Counter(row.label for row in train), Counter(row.label for row in test)
    if len(learnt) < 2:
        raise InputError("Once the test's groups are held out, the rest have only one label. Label more groups.")
    if metric.startswith("f1:") and not tested[metric[3:]]:
        raise InputError(f"No test text has the label '{metric[3:]}', so its F1 cannot be measured. Label more of it.")
    if rare := sorted((count, label) for label, count in (learnt + tested).items() if count < _FEW_OF_A_LABEL):
        listing = ", ".join(f"'{label}' ({count})" for count, label in rare[:10])
        log.warning(
            "%d label(s) have too few rows to be learnt or scored well: %s. They are kept, but need more rows.",
            *(len(rare), listing + ", ..." * (len(rare) > 10)),
        )
