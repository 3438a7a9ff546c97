"""spaCy's `cats`: 1 for each category that applies to a text, and 0 for each that does not. Others are not known."""

from collections.abc import Iterator, Mapping, Sequence

from uncttp.data.formats.tools.export import Answer, Export, Given, LeftOut, Record, yes_or_no
from uncttp.data.sheet import Changes, Steps
from uncttp.data.task import MAX_LABELS, fold
from uncttp.errors import InputError
from uncttp.messages import option

NAME = "spaCy"


def export_in(given: Given) -> Export | None:
    column = given.label_column or ("label" if "label" in given.columns else "cats")
    cells = given.first(column)
    if any(isinstance(text, Mapping) for text in given.first("text")):  # a frame that was saved by columns
        return None
    is_wrapped = any(isinstance(cell, Mapping) and isinstance(cell.get("cats"), Mapping) for cell in cells)
    if not (is_wrapped or (cells and all(map(_holds_scores, cells)))):
        return None
    steps: Steps = (column, "cats") if is_wrapped else (column,)  # as in the pair (text, {"cats": ...})

    def stored(record: Record) -> Mapping[str, object]:
        cell = record[column]
        cell = cell.get("cats") if is_wrapped and isinstance(cell, Mapping) else cell
        if cell is not None and not isinstance(cell, Mapping):
            raise InputError(f"{given.name} has '{str(cell)[:40]}' where other rows have spaCy's categories.")
        return cell or {}

    names, has_sets, lists_only_true = _survey(given, map(stored, given.records()))
    only = next(iter(names)) if given.asks_only(names) else None
    is_sparse = lists_only_true and not only

    def read(record: Record) -> Iterator[Answer | LeftOut]:
        known = _known(cats := stored(record), given.name)
        true = [name for name, applies in known.items() if applies]

        def relabel(new: Sequence[str]) -> Changes:
            return {steps: _with(cats, [name for name in sorted(names) if fold(name) in map(fold, new)], is_sparse)}

        if not known:
            yield LeftOut("with no category")
        elif only:
            yield Answer([yes_or_no(only, bool(true))], relabel)
        elif len(known) == len(names) or lists_only_true or (true and not has_sets):
            yield Answer(true, relabel)
        else:
            yield LeftOut("that leave some categories open")

    return Export(NAME, column, read)


def _holds_scores(cell: object) -> bool:
    return isinstance(cell, Mapping) and all(isinstance(value, int | float | None) for value in cell.values())


def _known(cats: Mapping[str, object], name: str) -> dict[str, bool]:
    for category, value in cats.items():
        if value not in (None, 0, 1):
            raise InputError(
                f"{name} gives the category '{category}' the value {str(value)[:40]}. A label is 1 or 0, so these may "
                f"be a model's scores. Round them, or name the labels' column with {option('label_column')}."
            )
    return {str(category): bool(value) for category, value in cats.items() if value is not None}


def _survey(given: Given, every: Iterator[Mapping[str, object]]) -> tuple[set[str], bool, bool]:
    """The categories, whether a text may have several or none, and whether the false ones are never listed."""
    names, has_sets, has_false, most_denied = set[str](), given.takes_sets, False, 0
    for cats in every:
        known = _known(cats, given.name)
        names.update(known)
        if len(names) > MAX_LABELS:
            raise InputError(f"{given.name} has over {MAX_LABELS:,} categories.")
        true = sum(known.values())
        has_sets |= true > 1
        has_false |= true < len(known)
        most_denied = max(most_denied, 0 if true else len(known))
    return names, has_sets or most_denied == len(names), not has_false


def _with(cats: Mapping[str, object], true: Sequence[str], is_sparse: bool) -> dict[str, object]:
    """Its values are written as the others are: as 1.0, 1 or true. In a sparse file, a false one is not written."""
    kind = next(type(value) for value in cats.values() if value is not None)
    written = kind if kind in (bool, int) else float
    false = {} if is_sparse else {name: value and written(0) for name, value in cats.items()}
    return false | {name: cats.get(name) or written(1) for name in true}
