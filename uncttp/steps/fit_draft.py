"""Drafting a fit: the test is a fair sample of whole groups, unless there are too few rows to spare one."""

import heapq
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from uncttp.data.groups import grouped, unseen
from uncttp.data.ingest import ingest, read_instances, resolve
from uncttp.data.label_sets import members
from uncttp.data.options import DataOptions
from uncttp.data.overlap import text_key
from uncttp.data.rows import files_of, other_cells, read_rows
from uncttp.data.sampling import drawable, held_out, is_too_few_for_a_test, lot, of_every_label, share_for_a_test
from uncttp.data.sources import name_of
from uncttp.data.task import FEW_LABELS, Instance, Task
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
from uncttp.store.manifest import FIT, UNLABELLED, Manifest

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
_FEWEST_TEXTS, _FEW_OF_A_LABEL = 6, 10
_FEWEST_UNLABELLED, _MOST_UNLABELLED = 20, 20_000
_PROBED, _SEEDS = 100, 2
_OF_A_LIST_TO_LABEL = ("rank", "model_answer")


def draft(spec: RunSpec, folder: Path, *, tested: bool = True) -> Manifest:
    """A fit that is not to be `tested` holds no rows out."""
    model = replace(spec.model, model=spec.model.model or NO_MODEL)
    for_a_fit(spec.evaluation, model)
    provider = provider_for(model)
    if isinstance(source := spec.sources["train"], Iterator):  # it is read twice
        spec = replace(spec, sources={**spec.sources, "train": list(source)})
    manifest = drafting.draft(
        replace(spec, model=model, probing=replace(spec.probing, limit=None)), folder, takes_sets=True
    )
    sets = bool(manifest.task.separator)
    for_a_fit(spec.evaluation, model, sets=sets)
    if spec.own.max_price is not None:
        require_price(provider, "max_price")
    if (rows := manifest.data["train"].rows) > MAX_ROWS:
        raise InputError(
            f"fit holds its texts in memory, and takes {MAX_ROWS:,} rows. Give it a sample of these {rows:,}."
        )
    task, train_file, seed = manifest.task, folder / split_file("train"), spec.probing.seed
    metric = "macro-f1" if sets and "metric" not in spec.given else spec.own.metric
    fitting = replace(spec.own, metric=metric_for(metric, task.labels))
    drafting.check_every_label(train_file, task, None)
    reading = resolve(spec.sources["train"], spec.reading)[0]
    picked = _keep_columns(other_cells(spec.sources["train"], reading, task), folder / split_file(COLUMNS))
    train = grouped([replace(row, picked=True) if row.id in picked else row for row in read_instances(train_file)])
    given = _own_test(spec, task, folder) if "test" in spec.sources else []
    test = unseen(train, given) if given else []
    if tested and not given:
        train, test = _split(train, seed)
    data = {}
    for name, some in {"train": train, "test": test}.items():
        if some:
            write_lines(path := folder / split_file(name), some)
            data[name] = drafting.described(path, spec.sources.get(name, spec.sources["train"]))
    if given:
        drafting.check_overlap(given, test)
        data["test"] = replace(data["test"], left_out=len(given) - len(test))
    probed = train[:1] if sets else of_every_label(train, spec.probing.limit or _PROBED, seed)
    _check_sizes(train, test, task, fitting.metric)
    if UNLABELLED in spec.sources:
        write_lines(path := folder / split_file(UNLABELLED), _unlabelled(spec, reading, task, [*train, *test]))
        data[UNLABELLED] = drafting.described(path, spec.sources[UNLABELLED])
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
        split_off=("test",) if test and not given else (),
        to_report=True,
    )


def _own_test(spec: RunSpec, task: Task, folder: Path) -> list[Instance]:
    ingest(spec.sources["test"], spec.reading, path := folder / split_file("test"), task=task, with_unknown=True)
    return list(read_instances(path))


def _unlabelled(spec: RunSpec, reading: DataOptions, task: Task, labelled: list[Instance]) -> list[Instance]:
    """A sample of the distinct texts, in a random order. Those that have a label would flatter the score."""
    if task.separator:
        raise InputError(f"{option('unlabelled_texts')} needs one label for each text, and these may have several.")
    source, seen = spec.sources[UNLABELLED], {text_key(row.text) for row in labelled}
    options = DataOptions(text_column=task.fields, encoding=reading.encoding, extra_cells=reading.extra_cells)
    rows = read_rows(source, files_of(source), replace(options, text_in_each=reading.text_in_each), task)
    texts = (row.instance for row in rows if not row.problem and text_key(row.instance.text) not in seen)
    kept: dict[bytes, Instance] = {}
    while some := list(islice(texts, _MOST_UNLABELLED)):
        kept = {lot(b"unlabelled", one.text): one for one in some} | kept
        kept = dict(heapq.nsmallest(_MOST_UNLABELLED, kept.items(), key=lambda entry: entry[0]))
    if len(kept) < _FEWEST_UNLABELLED:
        raise InputError(
            f"{name_of(source)} has {len(kept)} text(s) that are not among the labelled ones, which is too few to "
            f"learn from. Give {option('unlabelled_texts')} hundreds or thousands, or leave it out."
        )
    return list(kept.values())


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
    """The test is empty if the rows are to be cross-validated."""
    if not (groups := drawable(rows)):
        raise InputError(
            "Every row is from a list of doubtful texts, so none is a fair test of the usual ones. Label some texts "
            f"that were drawn at random, and add them or give them as {option('test')}. If you labelled every text of "
            "a file, delete the column `rank`."
        )
    if len({row.group for row in rows}) == 1 and isinstance(rows[0].group, str):
        raise InputError(f"Every row has the same value in {option('group_column')}, so none can be held out.")
    if len(groups) > 1 and is_too_few_for_a_test(groups):
        return rows, []
    ids = held_out(groups, share_for_a_test(groups), seed, "test")
    if kept := len(rows) - sum(map(len, groups)):
        why = (
            "were picked as doubtful"
            if any(row.picked for row in rows)
            else "are of a group that is a third of the file"
        )
        log.info("%s rows %s, so the score is for texts like the others.", f"{kept:,}", why)
    return [row for row in rows if row.id not in ids], [row for row in rows if row.id in ids]


def _check_sizes(train: list[Instance], test: list[Instance], task: Task, metric: str) -> None:
    distinct = set[bytes]()
    for row in train:
        distinct.add(text_key(row.text))
        if len(distinct) == _FEWEST_TEXTS:
            break
    if len(distinct) < _FEWEST_TEXTS:
        raise InputError("There are too few distinct texts to learn from some and test on others. Label more.")
    known = set(task.labels)
    scored = [row for row in test if known.issuperset(members(row.label or "", task))]
    if test and not scored:
        raise InputError(
            f"No test text has a label of the training texts, which are {', '.join(task.labels[:10])}. The first has "
            f"'{test[0].label}'. To give stored values other names, use [mapping] in a task file ({option('task')})."
        )
    if len({row.label for row in train}) < 2:
        raise InputError("The texts that are learnt from all have the same label. Label more texts, or more groups.")
    learnt, tested = (
        Counter(one for row in some for one in members(row.label or "", task)) for some in (train, scored)
    )
    if metric.startswith("f1:") and test and not tested[metric[3:]]:
        raise InputError(f"No test text has the label '{metric[3:]}', so its F1 cannot be measured. Label more of it.")
    if rare := sorted((count, label) for label, count in (learnt + tested).items() if count < _FEW_OF_A_LABEL):
        listing = ", ".join(f"'{label}' ({count})" for count, label in rare[:10])
        log.warning(
            "%d label(s) have too few rows to be learnt or scored well: %s. They are kept, but need more rows.",
            *(len(rare), listing + ", ..." * (len(rare) > 10)),
        )
