"""The labelled file, read as a fit reads its test file, and those of its rows that no classifier has learnt from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from uncttp.data import columns
from uncttp.data.groups import unseen
from uncttp.data.ingest import from_store, ingest, read_instances, resolve
from uncttp.data.options import DataOptions
from uncttp.data.overlap import text_key
from uncttp.data.sheet import Sheet
from uncttp.data.sources import Source, name_of
from uncttp.data.task import Instance, Task
from uncttp.errors import InputError
from uncttp.files import as_path, scratch_folder, sha256
from uncttp.messages import option
from uncttp.scoring.history import History
from uncttp.steps.spec import RunSpec
from uncttp.store.manifest import FIT, Manifest


@dataclass(frozen=True)
class FairRows:
    rows: list[Instance]  # with their groups
    given: int  # the rows of the file
    learnt: list[int]  # of those, how many each classifier learnt from
    notes: list[str]


def fair_rows(spec: RunSpec, task: Task, histories: Sequence[History]) -> FairRows:
    fits = (one.manifest for one in histories if one.manifest and one.manifest.kind == FIT)
    given, notes = _read(spec, task, next(fits, None))
    # Each apart: the texts that both learnt from would else count twice, and pass for stock texts.
    kept = [{row.id: row for row in _new_to(history, given)} for history in histories]
    first, last = kept[0], kept[-1]
    rows = [replace(row, stock=last[at].stock) if row.stock is None else row for at, row in first.items() if at in last]
    learnt = {text_key(row.text) for history in histories for row in history.learnt}
    if all(text_key(row.text) in learnt for row in rows):  # none is left, or only the stock texts of the training file
        raise InputError(
            f"All {len(given):,} rows of {name_of(spec.sources['texts'])} were learnt from, as they are, as near "
            "copies or by their group, so no score on them would be fair. Give texts that are new to the classifier."
        )
    return FairRows(rows, len(given), [len(given) - len(some) for some in kept], notes)


def _new_to(history: History, rows: Sequence[Instance]) -> list[Instance]:
    return [row for row in unseen(history.learnt, rows) if text_key(row.text) not in history.unlabelled]


def _read(spec: RunSpec, task: Task, manifest: Manifest | None) -> tuple[list[Instance], list[str]]:
    source, notes = spec.sources["texts"], list[str]()
    name, options, earlier = name_of(source), spec.reading, DataOptions()
    if manifest:
        earlier = resolve(source, from_store(manifest.reading))[0]
        if _is_a_file_of(manifest, source):
            options = spec.over(earlier)

    def adapted(sheet: Sheet, options: DataOptions) -> DataOptions:
        """The columns that the fit was told of are taken again, if this file has them."""
        if not options.label_column and columns.has(sheet, earlier.label_column):
            options = replace(options, label_column=earlier.label_column)
        if not options.group_column and columns.has(sheet, earlier.group_column):
            options = replace(options, group_column=earlier.group_column)
        if earlier.group_column and not options.group_column:
            notes.append(
                f"The fit kept rows together by its column '{earlier.group_column}'. If rows of {name} belong together "
                f"so, name that column with {option('group_column')}, or the score may be too high."
            )
        if not spec.reading.label_column and all(columns.has(sheet, one) for one in ("label", "confidence", "review")):
            raise InputError(
                f"{name} is a file of predictions, so its column 'label' may hold a classifier's own answers. Name "
                f"the column of the right labels with {option('label_column')}."
            )
        if columns.has(sheet, "rank") and columns.has(sheet, "model_answer"):
            notes.append("These texts were picked as doubtful, so the classifier does better on the usual ones.")
        return options

    with scratch_folder() as scratch:
        ingest(source, options, scratch / "rows", task=task, with_unknown=True, adapted=adapted)
        return list(read_instances(scratch / "rows")), notes


def _is_a_file_of(manifest: Manifest, source: Source) -> bool:
    """Such a file is read with all the fit's options. Any other may have another encoding or layout."""
    is_a_file = isinstance(source, str | os.PathLike) and as_path(source).is_file()
    return is_a_file and sha256(as_path(name_of(source))) in {split.source_sha256 for split in manifest.data.values()}
