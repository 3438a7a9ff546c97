"""From a user's source to a checked copy. Every row is checked here, before anything is sent."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import asdict, replace

from uncttp.data import columns, label_types, taskfile
from uncttp.data.checking import Checker
from uncttp.data.options import DataOptions
from uncttp.data.overlap import conflicts
from uncttp.data.sheet import Sheet
from uncttp.data.sources import Source, name_of, open_sheet
from uncttp.data.task import Instance, Task, Templates, check, fold
from uncttp.errors import InputError
from uncttp.files import as_path, read_lines, write_lines
from uncttp.messages import option

log = logging.getLogger(__name__)


def resolve(source: Source, options: DataOptions) -> tuple[DataOptions, taskfile.TaskFile]:
    """Fill in the options from the task file. Those that the user gave come first."""
    described = taskfile.load(options.task)
    texts = (described.text_column,) if isinstance(described.text_column, str) else described.text_column
    base = DataOptions(text_column=texts, label_column=described.label_column)
    download, file_name = described.download, Path(name_of(source)).name.lower()
    if download and any(fnmatch(file_name, pattern.lower()) for pattern in download.names):
        base = download.options
    else:
        described = replace(described, download=None)
    return replace(base, **{key: value for key, value in asdict(options).items() if value}), described


def to_store(source: Source, options: DataOptions) -> DataOptions:
    """A run keeps what its task file says, and never reads that file again, as it may be edited or moved."""
    if not options.task or taskfile.is_preset(options.task):
        return options
    return replace(resolve(source, options)[0], task=None)


def from_store(options: DataOptions) -> DataOptions:
    """Runs from 0.3.0 and before name their task file in place of its columns. If it is gone, they do without."""
    if not options.task or taskfile.is_preset(options.task) or as_path(options.task).is_file():
        return options
    if not options.label_column:
        log.warning("The task file %s is not there. If it names the columns to read, put it back.", options.task)
    return replace(options, task=None)


def ingest(
    source: Source,
    options: DataOptions,
    target: Path,
    *,
    task: Task | None = None,
    labelled: bool = True,
    with_unknown: bool = False,
    for_a_model: bool = True,
    adapted: Callable[[Sheet, DataOptions], DataOptions] = lambda _, options: options,
) -> Task:
    """Write the source's instances to `target` as JSON Lines. Return the task, completed from the data.

    `with_unknown` keeps the rows whose label the task does not have. `adapted` may name columns, once the source's
    own are known. The wording is questioned only `for_a_model`.
    """
    options, described = resolve(source, options)
    new, task = task is None, task or described.task(options.labels)
    task, options = _with_fields(task, options)
    if task.labels:
        check(task)
    name = name_of(source)
    checker = Checker(task, name, options, is_new=new, with_unknown=with_unknown)
    with open_sheet(source, options, labelled) as sheet:
        options = adapted(sheet, options)
        texts, label = _columns(sheet, options, task, name, labelled)
        if not labelled:
            check(task)
        write_lines(target, checker.instances(sheet, texts, label, columns.of_groups(sheet, options, name)))
    if labelled and not checker.is_settled:  # a label's spelling is known only after the last row
        check(task := checker.task())
        write_lines(target, checker.settled(read_instances(target), task))
    task = _knowing_its_column(task, options, sheet.columns[texts[0]])
    if new:
        task = replace(task, label_type=label_types.shared_by(checker.label_classes, task))
    if new and for_a_model:
        _question_labels(task)
        _question_wording(task.templates)
    if labelled and (found := conflicts(read_lines(target, Instance))).count:
        log.warning("%s repeats %d text(s) with different labels, such as %s.", name, found.count, found.examples)
    return task


def unlabelled_task(source: Source, options: DataOptions) -> tuple[Task, DataOptions]:
    """The task for texts that have no labels, which must therefore be named, and the options to read those with."""
    options, described = resolve(source, options)
    task, options = _with_fields(described.task(options.labels), options)
    check(task)
    _question_labels(task)
    if len(options.text_column) == 1:
        with opened(source, options, task) as (sheet, texts):
            task = _knowing_its_column(task, options, sheet.columns[texts[0]])
    return task, options


def _knowing_its_column(task: Task, options: DataOptions, column: str) -> Task:
    named = len(options.text_column) == 1 and not (task.fields or options.no_header)
    return replace(task, text_column=column) if named else task


@contextmanager
def opened(source: Source, options: DataOptions, task: Task) -> Iterator[tuple[Sheet, list[int]]]:
    """Texts without labels for a known task, and the indices of their text columns."""
    options = _with_text_columns(options, task)
    with open_sheet(source, options, False) as sheet:
        plain = sheet.columns == ["text"] and not options.text_column  # it may hold nothing but empty texts
        yield sheet, [0] if plain else _columns(sheet, options, task, name_of(source), False)[0]


@contextmanager
def reopened(source: Source, options: DataOptions, task: Task) -> Iterator[tuple[Sheet, list[int], int]]:
    """The labelled texts that a task was made from, and the indices of their text columns and label column."""
    options = _with_text_columns(options, task)
    with open_sheet(source, options, True) as sheet:
        texts, label = _columns(sheet, options, task, name_of(source), True, tell=False)
        assert label is not None
        yield sheet, texts, label


def _with_text_columns(options: DataOptions, task: Task) -> DataOptions:
    return replace(options, text_column=options.text_column or task.fields)


def _columns(
    sheet: Sheet, options: DataOptions, task: Task, name: str, labelled: bool, *, tell: bool = True
) -> tuple[list[int], int | None]:
    texts, label = columns.find(sheet, options, task, name, labelled=labelled)
    if len(texts) != max(len(task.fields), 1):
        raise InputError(f"The task has these text columns: {', '.join(task.fields or ['text'])}.")
    if tell:
        columns.tell_guesses(sheet, options, name, texts, label)
    return texts, label


def _question_labels(task: Task) -> None:
    """Labels that can be read, but are probably not what the model should be asked about."""
    unnamed = all(re.fullmatch(r"(label[ _]?)?[+-]?\d+|true|false", fold(label)) for label in task.labels)
    if unnamed and not (task.descriptions or task.system) and task.templates.plain == Templates().plain:
        log.warning(
            "The model will be asked whether a text is '%s' or '%s', which tells it nothing. Name the labels with "
            "[mapping] in a task file, and give that as %s.",
            *(*task.labels[:2], option("task")),
        )


def _question_wording(own: Templates) -> None:
    usual = Templates()
    plain = (own.plain, own.plain_prompt) != (usual.plain, usual.plain_prompt)
    guided = (own.guided, own.guided_prompt) != (usual.guided, usual.guided_prompt)
    if plain != guided:
        log.warning(
            "The task rewords the `%s` prompt but not the `%s` one. With the paper's hint, the model may then waver "
            "because of the wording, and not because of the given label. Reword both, or put what they share in "
            "`system`.",
            *(("plain", "guided") if plain else ("guided", "plain")),
        )


def _with_fields(task: Task, options: DataOptions) -> tuple[Task, DataOptions]:
    """Each takes from the other what it lacks of several text columns."""
    options = _with_text_columns(options, task)
    fields, templates = options.text_column, task.templates
    if task.fields or len(fields) < 2:
        return task, options
    if templates.input == Templates().input:
        templates = replace(templates, input="\n".join(f"{field.capitalize()}: {{{field}}}" for field in fields))
    return replace(task, fields=fields, templates=templates), options


def read_instances(path: Path) -> Iterator[Instance]:
    return read_lines(path, Instance)
