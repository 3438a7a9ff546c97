"""labels.csv: every row of the data, with the columns of a prediction and where its label came from."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uncttp.data.rows import distinct
from uncttp.labelling.draft import own_columns, rows_of
from uncttp.outputs import output, own_cell, read_csv, write_csv
from uncttp.predicting import predictions
from uncttp.store.label_folder import LABELS
from uncttp.store.label_summary import LabelSummary
from uncttp.store.run import Run
from uncttp.teaching.doubt import Doubt
from uncttp.teaching.ledger import Answer, Ledger
from uncttp.teaching.pile import Pile
from uncttp.teaching.standing import Standing

COLUMNS = (*predictions.COLUMNS, "source")
_NOT_ASKED = "not asked yet"
_FEWEST_TO_CALIBRATE = 100


def write(
    run: Run, pile: Pile, ledger: Ledger, standing: Standing, wavering: Container[int], summary: LabelSummary
) -> None:
    """Its rows are counted into the `summary`."""
    own, labels, confidence = (
        own_columns(run),
        run.prompter.labels,
        _confidence(ledger, standing, len(run.prompter.labels)),
    )

    def rows() -> Iterator[list[object]]:
        numbers = iter(pile.text_of_row)
        for row in rows_of(run):
            sure, source, review = None, None, True
            if row.problem:
                answer = Answer(rejected=row.problem)
            elif standing.asked[number := int(next(numbers))]:
                answer, source = ledger.answers[ledger.answer_of[number]], "model"
                review = answer.label is None or number in wavering
            elif standing.guesses:
                answer, source, review = Answer(int(standing.labels[number])), "head", False
                sure = round(float(confidence[number]), 4)
            else:
                answer = Answer(error=_NOT_ASKED)
            label = None if answer.label is None else labels[answer.label]
            text, why = row.instance, (answer.reply, answer.rejected, answer.error)
            summary.count(predictions.Prediction(text.id, "", label, *why, sure, review, None, {}))
            cells = (own_cell(row.cells.get(name)) for name in own)
            yield [text.id, text.text, label, *why, sure, str(review).lower(), None, source, *cells]

    with output(run.path / LABELS) as scratch:
        write_csv(scratch, [*COLUMNS, *distinct(own, COLUMNS)], rows())


def _confidence(ledger: Ledger, standing: Standing, labels: int) -> np.ndarray:
    """The chance that the model would agree. The best evidence is the texts that were asked about and not learnt."""
    if not (guesses := standing.guesses):
        return np.zeros(0)
    unseen, doubt = ledger.unlearnt(), guesses.doubt
    if len(unseen) >= _FEWEST_TO_CALIBRATE:
        doubt = Doubt.fit(guesses.margins[unseen], standing.wrong[unseen], labels)
    return 1 - doubt.of(guesses.margins)


def read(path: Path) -> Iterator[dict[str, Any]]:
    return map(predictions.typed, read_csv(path) if path.exists() else ())
