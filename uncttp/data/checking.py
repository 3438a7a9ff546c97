"""Checking a source's rows one by one, and finding its labels on the way."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from uncttp.data import label_sets
from uncttp.data.options import DataOptions
from uncttp.data.sheet import CellError, Sheet, blank
from uncttp.data.task import MAX_LABEL_LENGTH, MAX_LABELS, Instance, Meanings, Task, fold, spelt, tidy
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

MAX_TEXT = 1_000_000  # characters
_NAMED_ROWS = 5
_BETWEEN = "\t"  # the labels of a set, until the task is known. No tidy label holds one.


class Invalid(Exception):
    """Why one row cannot be used."""


def instance_of(number: int, cells: Sequence[object], task: Task) -> Instance:
    """`cells` are those of the text columns. Some may be empty, if not all are. Raises `Invalid`."""
    may_be_empty = len(cells) > 1 and not all(map(blank, cells))
    parts = ["" if may_be_empty and blank(cell) else _text(cell) for cell in cells]
    return Instance(number, "\n".join(parts), None, dict(zip(task.fields, parts, strict=True)) if task.fields else None)


class Checker:
    def __init__(self, task: Task, name: str, options: DataOptions, *, is_new: bool, with_unknown: bool) -> None:
        """A task that `is_new` takes from the rows whether texts have several labels."""
        self._task, self._name, self._options = task, name, options
        self._is_new, self._with_unknown = is_new, with_unknown and not options.skip_invalid
        self._separator = label_sets.given_separator(options) or task.separator
        self._known = Meanings(task.labels, task.mapping) if task.labels else None
        self._spellings: dict[str, Counter[str]] = {}
        self._has_sets = bool(label_sets.given_separator(options) if is_new else task.separator)
        self._empty_sets, self._has_split = 0, False
        self.label_classes: set[type] = set()  # of the valid cells

    def instances(self, sheet: Sheet, texts: Sequence[int], label: int | None, group: int | None) -> Iterable[Instance]:
        """Their labels are final only if `is_settled` afterwards."""
        problems: list[str] = []
        valid = invalid = 0
        for index, (number, cells) in enumerate(sheet.rows):
            try:
                instance = instance_of(index, [cells[column] for column in texts], self._task)
                instance = instance if label is None else replace(instance, label=self._labels(cells[label]))
            except Invalid as problem:
                invalid += 1
                if invalid <= _NAMED_ROWS:
                    problems.append(f"{sheet.unit} {number}: {problem}")
                continue
            valid += 1
            yield instance if group is None or blank(cells[group]) else replace(instance, group=fold(str(cells[group])))
        listing = "; ".join(problems) + ("; ..." if invalid > _NAMED_ROWS else "")
        if invalid and not (self._options.skip_invalid and valid):
            self._refuse_seeming_sets()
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

    @property
    def is_settled(self) -> bool:
        return bool(self._known) and not (self._has_sets or self._empty_sets)

    def task(self) -> Task:
        """With what the rows have shown."""
        task = self._task
        if self._empty_sets and not self._has_sets:
            self._tell_empty_sets()
        if not self._known:
            self._refuse_seeming_sets()
            task = replace(task, labels=tuple(sorted(self._commonest_spellings().values())))
            self._tell_labels()
        if self._has_sets and self._is_new:
            task = replace(task, separator=self._separator or label_sets.free_separator(task.labels))
        return task

    def settled(self, instances: Iterable[Instance], task: Task) -> Iterator[Instance]:
        """With their labels as the `task` spells them."""
        spellings = self._commonest_spellings()
        for one in instances:
            labels = [spellings.get(fold(label), label) for label in (one.label or "").split(_BETWEEN) if label]
            if task.separator or labels:
                yield replace(one, label=label_sets.joined(labels, task) if task.separator else labels[0])

    def _labels(self, cell: object) -> str:
        if not self._has_sets and (self._is_a_label(cell) or label_sets.listed_in(cell) is None):
            return self._label(cell)
        if cell is None and not self._separator:  # among lists, it is one that is missing
            raise Invalid("the label is empty")
        items = label_sets.items_in(cell, self._separator)
        if len(items) > 2 and all(isinstance(item, int | float) and item in (0, 1) for item in items):
            raise Invalid("the labels are a row of 0 and 1, where a list of their names is needed")
        labels = dict.fromkeys(map(self._label, items))
        if not (self._has_sets or self._is_new or len(labels) == 1):
            raise Invalid(f"it has {len(labels)} labels, and the training texts have one each")
        self._has_sets, self._has_split = self._has_sets or len(labels) > 1, self._has_split or len(labels) > 1
        self._empty_sets += not labels
        return _BETWEEN.join(labels)

    def _is_a_label(self, cell: object) -> bool:
        """Even if it reads as a list."""
        if type(cell) is not str:
            return False
        return bool(self._known.of(cell)) if self._known else bool(self._options.label_separator)

    def _label(self, cell: object) -> str:
        value = _scalar(cell, "label", MAX_LABEL_LENGTH)
        label = self._known.of(cell) if self._known else self._counted(value)
        if label is None:
            seeming = self._seeming_set([value, *self._task.labels])
            if seeming and seeming[0] == value:
                raise Invalid(f"'{value}' seems to be several labels, so {_advice(seeming[1])}")
            if not self._with_unknown:
                raise Invalid(f"the label '{value}' is not one of {', '.join(self._task.labels[:10])}")
        self.label_classes.add(type(cell.item() if hasattr(cell, "item") else cell))  # numpy has classes of its own
        return label or tidy(value)

    def _counted(self, value: str) -> str:
        if (key := fold(value)) not in self._spellings:
            if len(self._spellings) == MAX_LABELS:
                self._refuse_seeming_sets()
                raise InputError(
                    f"{self._name} has over {MAX_LABELS:,} labels. Is {option('label_column')} the right one?"
                )
            self._spellings[key] = Counter()
        self._spellings[key][tidy(value)] += 1
        return tidy(value)

    def _commonest_spellings(self) -> dict[str, str]:
        commonest = (max(seen, key=lambda s: (seen[s], s)) for seen in self._spellings.values())
        return dict(zip(self._spellings, spelt(commonest), strict=True))

    def _seeming_set(self, labels: Sequence[str]) -> tuple[str, str] | None:
        """A separator that has split no cell may be the wrong one."""
        said_none = self._options.label_separator and not label_sets.given_separator(self._options)
        return None if said_none or self._has_split else label_sets.seeming_set(labels)

    def _refuse_seeming_sets(self) -> None:
        if found := self._seeming_set(list(self._commonest_spellings().values())):
            raise InputError(
                f"{self._name} seems to give a text several labels, as in '{found[0]}'. If so, {_advice(found[1])}. "
                f"If that is the name of one label, give {option('label_separator', label_sets.NO_SEPARATOR)}."
            )

    def _tell_empty_sets(self) -> None:
        said = f"{self._name} has {self._empty_sets:,} row(s) with an empty list of labels, and the others have one."
        if not self._options.skip_invalid:
            raise InputError(
                f"{said} If they have not been labelled yet, leave them out with {option('skip_invalid', True)}. If "
                f"no label fits them, give {option('label_separator', ';')}."
            )
        log.warning("%s Going on without them.", said)

    def _tell_labels(self) -> None:
        """Labels that were found and not given may include a slip, such as n/a."""
        counts = Counter({label: self._spellings[key].total() for key, label in self._commonest_spellings().items()})
        if not (ranked := counts.most_common()):
            return
        listing = ", ".join(f"'{label}' ({count:,})" for label, count in ranked[:10]) + ", ..." * (len(ranked) > 10)
        log.info("%s: found %d labels%s: %s.", self._name, len(ranked), ", several to a text" * self._has_sets, listing)
        (rarest, few), many = ranked[-1], ranked[0][1]
        if (few == 1 < many) or 100 * few < many:
            log.warning("Only %d row(s) have the label '%s'. If it is a slip, give %s.", few, rarest, option("labels"))


def _advice(separator: str) -> str:
    return f"give {option('label_separator', separator)} to fit"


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
