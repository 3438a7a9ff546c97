"""Drafting a run of `label`. Every row is kept with its other cells, also where its text cannot be used."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.structs import replace

from uncttp.data.formats.folders import check_unit
from uncttp.data.ingest import ingest, unlabelled_task
from uncttp.data.options import DataOptions
from uncttp.data.rows import InputRow, files_of, read_rows
from uncttp.data.sources import Source, name_of
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.files import read_lines, writing_lines
from uncttp.steps import drafting
from uncttp.steps.spec import RunSpec
from uncttp.store.folder import COLUMNS, split_file
from uncttp.store.manifest import LABEL
from uncttp.store.run import Run


class _Rest(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A line of columns.jsonl: what a row has beside a usable text. Every row has one."""

    cells: dict[str, Raw]
    problem: str | None = None
    text: str = ""  # if it has a problem


def drafted(spec: RunSpec, scratch: Path, folder: Path) -> Run:
    if isinstance(source := spec.sources["train"], Iterator):  # it is read twice
        spec = replace(spec, sources={**spec.sources, "train": list(source)})
    manifest = drafting.draft(spec, scratch, copy=_copy)
    # A local model that is held to the labels always gives one.
    if "answers" not in spec.given and "states" in provider_for(manifest.model).can:
        manifest = replace(manifest, answers=replace(spec.answers, answers="choice"))
    manifest = replace(manifest, kind=LABEL, label=spec.own, to_report=True)
    run = drafting.placed(manifest, scratch, folder, dry=spec.call.dry_run)
    if "test" in spec.sources:  # it decides nothing, and so may differ from the one before
        ingest(spec.sources["test"], spec.reading, path := scratch / split_file("test"), task=manifest.task)
        test = drafting.described(path, spec.sources["test"])
        run.manifest = replace(run.manifest, data={**run.manifest.data, "test": test})
    return run


def _copy(source: Source, options: DataOptions, target: Path) -> Task:
    check_unit(files := files_of(source), options)
    task, options = unlabelled_task(files[0] if files else source, options)
    write_text: Callable[[Instance], Instance]
    write_rest: Callable[[_Rest], _Rest]
    with writing_lines(target) as write_text, writing_lines(target.with_stem(COLUMNS)) as write_rest:
        usable = 0
        for row in read_rows(source, files, options, task):
            write_rest(_Rest(row.cells, row.problem, row.instance.text if row.problem else ""))
            if not row.problem:
                write_text(row.instance)
                usable += 1
    if not usable:
        raise InputError(f"No row of {name_of(source)} has a text that can be labelled.")
    return task


def own_columns(run: Run) -> list[str]:
    names: dict[str, Raw] = {}
    for rest in read_lines(run.file(split_file(COLUMNS)), _Rest):
        names |= rest.cells
    return list(names)


def rows_of(run: Run) -> Iterator[InputRow]:
    """A row with a problem has the id after that of the row before it."""
    texts, last = run.instances("train"), -1
    for rest in read_lines(run.file(split_file(COLUMNS)), _Rest):
        text = Instance(last + 1, rest.text) if rest.problem else next(texts)
        last = text.id
        yield InputRow(text, rest.cells, rest.problem)
