"""The annotation tools whose exports are known, and making a sheet show what its tool means by it."""

from collections.abc import Iterator

from uncttp.data.formats.tools import doccano, label_studio, label_studio_flat, prodigy, spacy
from uncttp.data.formats.tools.export import Export, Given, LeftOut
from uncttp.data.sheet import Cells, Ragged, more_in
from uncttp.data.task import fold

# A Prodigy record may hold spaCy's categories as well, so the order matters.
_TOOLS = (label_studio, label_studio_flat, prodigy, spacy, doccano)
# Predictions and lists to label carry the columns of the export that they were made from, but have labels of their own.
_OF_OUR_FILES = ({"reply", "review"}, {"model_answer"})


def interpret(given: Given, *, labelled: bool) -> None:
    """Labelled, an export gets a row for each answer of a rater. Else it keeps a row for each record."""
    if given.sheet.tool or any(names.issubset(given.columns) for names in _OF_OUR_FILES):
        return
    export = next(filter(None, (tool.export_in(given) for tool in _TOOLS)), None) if labelled else None
    if label_studio.holds_tasks(given):
        label_studio.unpack_data(given)
    if export:
        _show_answers(given, export)


def _show_answers(given: Given, export: Export) -> None:
    sheet, width = given.sheet, len(given.sheet.columns)
    is_added = fold(export.column) not in given.columns
    label = width if is_added else given.columns.index(fold(export.column))
    added = [*[export.column] * is_added, *filter(None, [export.rater])]

    def rows(records: Iterator[Cells]) -> Iterator[Cells]:
        for number, cells in records:
            more = {
                name: cell for name, cell in more_in(cells).items() if fold(name) not in (export.column, *export.spent)
            }
            for answer in export.read(given.record(cells)):
                if isinstance(answer, LeftOut):
                    sheet.left_out[answer.why] += 1
                    continue
                row = Ragged([*cells, *[answer.rater] * len(added)], more, answer.relabel)
                row[label] = answer.labels
                yield number, row

    sheet.rows, sheet.columns = rows(sheet.rows), [*sheet.columns, *added]
    sheet.tool, sheet.label, sheet.header_may_be_data = export.tool, label, False
    sheet.spent |= {at for at, name in enumerate(given.columns) if name in export.spent and at != label}
