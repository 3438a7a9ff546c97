"""From a user's source to a checked copy. Every row is checked here, before anything is sent."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import asdict, replace

from uncttp.data import columns, label_types, taskfile
from uncttp.data.options import DataOptions
from uncttp.data.overlap import conflicts
from uncttp.data.sheet import CellError, Sheet, blank
from uncttp.data.sources import Source, name_of, open_sheet
from uncttp.data.task import MAX_LABEL_LENGTH, MAX_LABELS, Instance, Meanings, Task, Templates, check, fold, spelt, tidy
from uncttp.errors import InputError
from uncttp.files import as_path, read_lines, scratch_folder, write_lines
from uncttp.messages import option

log = logging.getLogger(__name__)

MAX_TEXT = 1_000_000  # characters
_NAMED_ROWS = 5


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
    source: Source, options: DataOptions, target: Path, *, task: Task | None = None, labelled: bool = True
) -> Task:
    """Write the source's instances to `target` as JSON Lines. Return the task, completed from the data."""
    options, described = resolve(source, options)
    new, task = task is None, task or described.task(options.labels)
    task, options = _with_fields(task, options)
    if task.labels:
        check(task)
    name = name_of(source)
    with open_sheet(source, options, labelled) as sheet, scratch_folder() as scratch:
        texts, label = _columns(sheet, options, task, name, labelled)
        task = _knowing_its_column(task, options, sheet.columns[texts[0]])
        checker = _Checker(task, name, options.skip_invalid)
        instances = checker.instances(sheet, texts, label, columns.of_groups(sheet, options, name))
        if labelled and not task.labels:  # a label's spelling is known only after the last row
            write_lines(spool := scratch / "spool", instances)
            spellings = checker.commonest_spellings()
            task = replace(task, labels=tuple(sorted(spellings.values())))
            checker.tell_labels()
            instances = (replace(i, label=spellings[fold(i.label or "")]) for i in read_lines(spool, Instance))
        check(task)
        write_lines(target, instances)
    if new:
        task = replace(task, label_type=label_types.shared_by(checker.label_classes, task))
        _question_labels(task, name)
        _question_wording(task.templates)
    if labelled and (found := conflicts(read_lines(target, Instance))).count:
        log.warning("%s repeats %d text(s) with different labels, such as %s.", name, found.count, found.examples)
    return task


def unlabelled_task(source: Source, options: DataOptions) -> tuple[Task, DataOptions]:
    """The task for texts that have no labels, which must therefore be named, and the options to read those with."""
    options, described = resolve(source, options)
    task, options = _with_fields(described.task(options.labels), options)
    check(task)
    _question_labels(task, name_of(source))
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
        columns.tell_guesses(sheet, options, name, texts[0], label)
    return texts, label


def instance_of(number: int, cells: Sequence[object], task: Task, *, with_gaps: bool = False) -> Instance:
    """`cells` are those of the text columns. `with_gaps` lets some be empty, if not all are. Raises `Invalid`."""
    may_be_empty = with_gaps and len(cells) > 1 and not all(map(blank, cells))
    parts = ["" if may_be_empty and blank(cell) else _text(cell) for cell in cells]
    return Instance(number, "\n".join(parts), None, dict(zip(task.fields, parts, strict=True)) if task.fields else None)


def _question_labels(task: Task, name: str) -> None:
    """Labels that can be read, but are probably not what the model should be asked about."""

    def members(label: str) -> set[str]:
        return {fold(part.strip(" '\"")) for part in re.split(r"[,;|/+&]", label.strip("[](){}"))}

    alone = {member for label in task.labels if len(members(label)) == 1 for member in members(label)}
    if joined := [label for label in task.labels if len(members(label)) > 1 and members(label) <= alone]:
        log.warning(
            "%s: some texts seem to have several labels, such as '%s'. Each combination is taken as a label of its "
            "own. Give each text one label, or make a yes/no task for each.",
            *(name, joined[0]),
        )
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


class Invalid(Exception):
    """Why one row cannot be used."""


class _Checker:
    def __init__(self, task: Task, name: str, skip_invalid: bool) -> None:
        self._task = task
        self._name = name
        self._skip_invalid = skip_invalid
        self._known = Meanings(task.labels, task.mapping) if task.labels else None
        self.label_classes: set[type] = set()  # of the valid cells
        self._spellings: dict[str, Counter[str]] = {}

    def instances(self, sheet: Sheet, texts: Sequence[int], label: int | None, group: int | None) -> Iterable[Instance]:
        problems: list[str] = []
        valid = invalid = 0
        for index, (number, cells) in enumerate(sheet.rows):
            try:
                instance = instance_of(index, [cells[column] for column in texts], self._task)
                instance = instance if label is None else replace(instance, label=self._label(cells[label]))
            except Invalid as problem:
                invalid += 1
                if invalid <= _NAMED_ROWS:
                    problems.append(f"{sheet.unit} {number}: {problem}")
                continue
            valid += 1
            yield instance if group is None or blank(cells[group]) else replace(instance, group=fold(str(cells[group])))
        listing = "; ".join(problems) + ("; ..." if invalid > _NAMED_ROWS else "")
        if invalid and not (self._skip_invalid and valid):
            advice = (
                f"Correct them, or leave them out with {option('skip_invalid', True)}."
                if valid
                else "No row is usable."
            )
            if not valid and self._known and label is not None:
                advice += f" To give stored values other names, use [mapping] in a task file ({option('task')})."
            raise InputError(f"{self._name} has {invalid:,} invalid row(s): {listing}. {advice}")
        if invalid:
            log.warning("%s: going on without %d invalid row(s): %s.", self._name, invalid, listing)

    def commonest_spellings(self) -> dict[str, str]:
        commonest = (max(seen, key=lambda s: (seen[s], s)) for seen in self._spellings.values())
        return dict(zip(self._spellings, spelt(commonest), strict=True))

    def tell_labels(self) -> None:
        """Labels that were found and not given may include a slip, such as n/a."""
        counts = Counter({label: self._spellings[key].total() for key, label in self.commonest_spellings().items()})
        ranked = counts.most_common()
        listing = ", ".join(f"'{label}' ({count:,})" for label, count in ranked[:10]) + ", ..." * (len(ranked) > 10)
        log.info("%s: found %d labels: %s.", self._name, len(ranked), listing)
        (rarest, few), many = ranked[-1], ranked[0][1]
        if (few == 1 < many) or 100 * few < many:
            log.warning("Only %d row(s) have the label '%s'. If it is a slip, give %s.", few, rarest, option("labels"))

    def _label(self, cell: object) -> str:
        value = _scalar(cell, "label", MAX_LABEL_LENGTH)
        label = self._known.of(cell) if self._known else self._counted(value)
        if label is None:
            raise Invalid(f"the label '{value}' is not one of {', '.join(self._task.labels[:10])}")
        self.label_classes.add(type(cell.item() if hasattr(cell, "item") else cell))  # numpy has classes of its own
        return label

    def _counted(self, value: str) -> str:
        if (key := fold(value)) not in self._spellings:
            if len(self._spellings) == MAX_LABELS:
                raise InputError(
                    f"{self._name} has over {MAX_LABELS:,} labels. Is {option('label_column')} the right one?"
                )
            self._spellings[key] = Counter()
        self._spellings[key][tidy(value)] += 1
        return value


def _text(cell: object) -> str:
    return _scalar(cell, "text", MAX_TEXT).replace("\r\n", "\n")


def _scalar(cell: object, role: str, longest: int) -> str:
    if type(cell) is str and cell.isascii() and 0 < len(value := cell.strip()) <= longest:  # nothing below can fail
        return value
    if blank(cell):
        raise Invalid(f"the {role} is empty")
    if isinstance(cell, CellError):
        raise Invalid(f"the {role} is the spreadsheet error {cell}")
    if isinstance(cell, dict) and "0" in cell:
        raise Invalid(f'the {role} is a whole column: save the frame with orient="records"')
    if isinstance(cell, list | dict | tuple | bytes):
        raise Invalid(f"the {role} is a {type(cell).__name__}, not a single value")
    value = str(cell).strip()
    if len(value) > longest:
        raise Invalid(f"the {role} is over the limit of {longest:,} characters")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Invalid(f"the {role} holds half of a surrogate pair") from None
    return value


def read_instances(path: Path) -> Iterator[Instance]:
    return read_lines(path, Instance)
