"""doccano: a list of labels for each text, joined by # in a CSV. Texts that nobody has labelled are exported too."""

from collections.abc import Iterator

from uncttp.data.formats.tools.export import Answer, Export, Given, LeftOut, Record, unmarked
from uncttp.data.label_sets import given_separator, listed_in
from uncttp.data.sheet import blank
from uncttp.errors import InputError

NAME = "doccano"
_JOINER = "#"


def export_in(given: Given) -> Export | None:
    column = given.label_column or ("label" if "label" in given.columns else "cats")  # cats: beside an intent's slots
    has_text = "id" in given.columns and ("text" in given.columns or "data" in given.columns)
    if column not in ("label", "cats") or column not in given.columns or not has_text:
        return None
    is_certain, cells = "Comments" in given.sheet.columns, given.first(column)
    if cells and all(isinstance(cell, list) for cell in cells):
        return _listed(given, column, is_certain)
    is_joined = is_certain and given.sheet.delimiter and not given.options.label_separator
    return _joined(given, column) if is_joined and all(listed_in(cell) is None for cell in cells) else None


def _listed(given: Given, column: str, is_certain: bool) -> Export | None:
    """Any file may have lists. Unless it is certainly doccano's, an empty one is a set if another holds several."""
    has_empty = has_several = False
    for record in given.records():
        items = listed_in(record[column]) or []
        if any(isinstance(item, list) and len(item) == 3 for item in items):
            raise InputError(
                f"{given.name} marks spans within its texts, as a sequence labelling project of doccano does. Labels "
                "for whole texts are needed, as in the export of a text classification project."
            )
        has_empty |= not items
        has_several |= len(set(map(str, items))) > 1
    may_be_plain = not is_certain and (has_several or given.takes_sets)
    if not has_empty or may_be_plain or given_separator(given.options):
        return None

    def read(record: Record) -> Iterator[Answer | LeftOut]:
        items = listed_in(cell := record[column])
        labels = list(map(str, items if items is not None else [] if blank(cell) else [cell]))
        yield Answer(labels, lambda new: {(column,): list(new)}) if labels else unmarked()

    return Export(NAME, column, read)


def _joined(given: Given, column: str) -> Export:
    """A name may hold the joiner too, as in "issue #1". One that joins labels shows it by a part that recurs."""
    seen = {str(record[column]).strip() for record in given.records() if not blank(record[column])}
    split = [parts for cell in seen if len(parts := cell.split(_JOINER)) > 1 and all(parts)]
    later = {part for parts in split for part in parts[1:]}
    joins = any(part in seen for parts in split for part in parts) or any(parts[0] in later for parts in split)

    def read(record: Record) -> Iterator[Answer | LeftOut]:
        if blank(record[column]):
            yield unmarked(_JOINER)
            return
        parts = (cell := str(record[column]).strip()).split(_JOINER)
        yield Answer(parts if joins and all(parts) else [cell], lambda new: {(column,): _JOINER.join(sorted(new))})

    return Export(NAME, column, read)
