"""Which columns hold the text and the label. A guess is made only where one column fits."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from uncttp.data.formats import nested
from uncttp.data.formats.tools.export import Given
from uncttp.data.formats.tools.table import interpret
from uncttp.data.options import DataOptions
from uncttp.data.sheet import LABEL_NAMES, TEXT_NAMES, Cells, Sheet, blank
from uncttp.data.task import MAX_LABEL_LENGTH, Meanings, Task, fold
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

_SENTENCE = re.compile(r"[!。，]|[^\x00-\u0dff]{8}")  # or a long run in a script without spaces
_CODE = re.compile(r"[\d\s.,:/+-]+|(?=\D*\d)[!-~]+")  # a number, a date, or one ASCII word with a digit in it


def find(sheet: Sheet, options: DataOptions, task: Task, name: str, *, labelled: bool) -> tuple[list[int], int | None]:
    """The indices of the text columns, and of the label column.

    The sheet comes to show an annotation tool's export as the tool means it, and gains any column that a path names.
    """
    interpret(Given(sheet, options, task, name), labelled=labelled)
    if not sheet.sample() and sheet.left_out:
        raise InputError(f"{name} is from {sheet.tool}, and has no labelled row: {_left_out(sheet)}.")
    if task.text_column and not options.text_column and not _called(sheet, task.text_column):
        nested.add_column(sheet, task.text_column)
    texts = [_named(sheet, column, option("text_column"), name) for column in options.text_column]
    label = sheet.label if labelled else None
    if labelled and label is None and options.label_column:
        label = _named(sheet, options.label_column, option("label_column"), name)
    group = of_groups(sheet, options, name)
    sample = sheet.sample()
    values = [[str(cells[i]) for _, cells in sample if not blank(cells[i])] for i in range(len(sheet.columns))]
    nests = {i for _, cells in sample for i, cell in enumerate(cells) if isinstance(cell, Mapping | list)}

    def free() -> list[int]:
        return [i for i in range(len(values)) if values[i] and i not in (label, group, *texts, *sheet.spent)]

    if not sample:
        raise InputError(f"{name} has no rows below its header.")
    if not texts:
        flat = [i for i in free() if i not in nests and (i in sheet.short_names or not sheet.short_names)]
        prose = [i for i in flat if sum(" " in v.strip() or not v.isascii() for v in values[i]) > len(values[i]) / 2]
        varied = [i for i in prose if len(set(values[i])) > len(values[i]) / 2]
        others = [i for i in flat if not labelled or fold(sheet.columns[i]) != "label"]
        as_before = [i for i in free() if task.text_column and i in _called(sheet, task.text_column)]
        plainest, usual = _by_name(sheet, free(), TEXT_NAMES)
        if usual and usual[0] not in varied:  # a "review" of 1 to 5 stars, or a "comment" on the label
            usual += varied
        texts = [_only(sheet, [as_before, plainest, usual, varied, others], "text", name)]
        if not (as_before or plainest) and sum(bool(_CODE.fullmatch(v.strip())) for v in values[texts[0]]) > 0.9 * len(
            values[texts[0]]
        ):
            raise InputError(
                f"{name} seems to have no texts: its column '{sheet.columns[texts[0]]}' holds numbers or ids. If those "
                f"are the texts, name it with {option('text_column')}. {_listing(sheet)}"
            )
    if labelled and label is None:
        known = Meanings(task.labels, task.mapping)
        short = [i for i in free() if max(map(len, values[i])) <= MAX_LABEL_LENGTH]
        fitting = [i for i in short if all(map(known.of, values[i]))]
        repeating = [i for i in short if 1 < len(set(values[i])) < len(values[i])]
        guesses = [
            *_by_name(sheet, [i for i in range(len(values)) if i != group], LABEL_NAMES),
            fitting,
            repeating,
            short,
        ]
        label = _only(sheet, guesses, "label", name)
    if label in texts:
        raise InputError(f"The text and the label cannot both be column '{sheet.columns[label or 0]}'.")
    if group is not None and group == label:
        raise InputError(f"{option('group_column')} names the labels' column, so a label would be on one side only.")
    if sheet.header_may_be_data:
        _check_header(sheet, label, bool(options.text_column), name)
    return texts, label


def tell_guesses(sheet: Sheet, options: DataOptions, name: str, texts: Sequence[int], label: int | None) -> None:
    if sheet.tool:
        sheet.rows = _telling_what_is_left_out(sheet.rows, sheet, name)
    if not options.text_column or (label is not None and not options.label_column):
        chosen = " and ".join(f"'{sheet.columns[text]}'" for text in texts)
        chosen += "" if label is None else f", labels from '{sheet.columns[label]}'"
        doubt = (
            f" If that row is data and no header, give {option('no_header', True)}." if sheet.header_may_be_data else ""
        )
        log.info("%s%s: reading texts from column %s.%s", name, f" ({sheet.tool})" * bool(sheet.tool), chosen, doubt)


def _telling_what_is_left_out(rows: Iterator[Cells], sheet: Sheet, name: str) -> Iterator[Cells]:
    yield from rows
    if sheet.left_out:
        said = "%s: leaving out %s row(s) that are not labelled in %s: %s."
        log.warning(said, name, f"{sheet.left_out.total():,}", sheet.tool, _left_out(sheet))


def _left_out(sheet: Sheet) -> str:
    return "; ".join(f"{count:,} {why}" for why, count in sheet.left_out.most_common())


def of_groups(sheet: Sheet, options: DataOptions, name: str) -> int | None:
    return _named(sheet, options.group_column, option("group_column"), name) if options.group_column else None


def has(sheet: Sheet, column: str | None) -> bool:
    """Whether a column has this name, or a path leads to one, which the sheet then gains. A number is no name."""
    return column is not None and bool(_called(sheet, column) or nested.add_column(sheet, column) is not None)


def _by_name(sheet: Sheet, among: Sequence[int], names: Sequence[str]) -> list[list[int]]:
    """Columns called by the plainest name, and then by any usual one."""
    return [
        [i for i in among if fold(sheet.short_names.get(i, sheet.columns[i])) in some] for some in (names[:1], names)
    ]


def _only(sheet: Sheet, guesses: list[list[int]], role: str, name: str) -> int:
    found = next(filter(None, guesses), [])
    if len(found) != 1:
        hints = (
            f" For texts without labels, give {option('unlabelled', True)}." if role == "label" and not found else ""
        )
        hints += " No column is filled with texts." if role == "text" and not found else ""
        hints += (
            f" If there are more, give {option('delimiter')}."
            if len(sheet.columns) == 1 and sheet.unit == "line"
            else ""
        )
        raise InputError(
            f"Cannot tell which column of {name} holds the {role}: name it with {option(f'{role}_column')}. "
            f"{_listing(sheet)}{hints}"
        )
    return found[0]


def _called(sheet: Sheet, column: str) -> list[int]:
    found = [i for i, candidate in enumerate(sheet.columns) if fold(candidate) == fold(column)]
    return found or [i for i, candidate in sheet.short_names.items() if fold(candidate) == fold(column)]


def _named(sheet: Sheet, column: str, given_as: str, name: str) -> int:
    found = _called(sheet, column)
    if not found and (added := nested.add_column(sheet, column)) is not None:
        return added
    if not found and column.isdecimal() and 1 <= int(column) <= len(sheet.columns):
        return int(column) - 1
    if len(found) != 1:
        problem = "two columns called" if found else "no column"
        raise InputError(f"{name} has {problem} '{column}' ({given_as}). {_listing(sheet)}")
    return found[0]


def _listing(sheet: Sheet) -> str:
    """With the paths into those whose first cell is an object."""
    first = next((cells for _, cells in sheet.sample()), [None] * len(sheet.columns))
    shown = [at for at in range(len(sheet.columns)) if at not in sheet.spent]
    paths = (path for at in shown for path in nested.paths_in(first[at], sheet.columns[at]))
    return "Its columns are: " + ", ".join(f"'{path[:40]}'" for path in islice(paths, 30)) + "."


def _check_header(sheet: Sheet, label: int | None, named: bool, name: str) -> None:
    """A first row is data if its label comes again, however far down, or with no labels if it reads as a sentence."""
    is_data = InputError(
        f"The first row of {name} looks like data, not a header. Give {option('no_header', True)}, or add a "
        f"header such as text,label. {_listing(sheet)}"
    )

    def watched(rows: Iterator[Cells], column: int) -> Iterator[Cells]:
        first = fold(sheet.columns[column])
        for row in rows:
            if not blank(cell := row[1][column]) and fold(str(cell)[:MAX_LABEL_LENGTH]) == first:
                raise is_data
            yield row

    if label is not None:
        sheet.rows = watched(sheet.rows, label)
    elif not named and any(len(column.split()) > 2 or _SENTENCE.search(column) for column in sheet.columns):
        raise is_data
