"""The texts of a prediction that are most worth labelling."""

import heapq
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uncttp.classify import spreading
from uncttp.classify.labeller import Chunk
from uncttp.data.overlap import text_key
from uncttp.data.rows import InputRow, distinct
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.outputs import check_output, output, own_cell, write_csv
from uncttp.predicting.loaded import Loaded

log = logging.getLogger(__name__)

_HEADER = ["rank", "id", "text", "model_answer", "confidence", "label"]


class _Doubted(NamedTuple):
    doubt: float
    id: int
    answer: str
    confidence: float


class Doubts:
    """It keeps only the most doubtful texts, each once, so memory does not grow with their number."""

    def __init__(self, path: Path, loaded: Loaded, others: Sequence[Path]) -> None:
        """`others` are the files that the prediction reads or writes."""
        if not loaded.saved.pipeline.is_calibrated:
            raise InputError(f"{option('to_label')} needs a classifier with a confidence, such as fit makes.")
        if path.suffix.lower() != ".csv" or path.resolve() in [other.resolve() for other in others]:
            raise InputError(f"{option('to_label')} takes a .csv file of its own, which {path} is not.")
        check_output(path, "a list of texts to label", rb"rank.id.text.model_answer.", "to_label")
        self._path, self._loaded = path, loaded
        self._kept: dict[bytes, _Doubted] = {}  # by the text's key

    def note(self, chunk: Chunk) -> Chunk:
        (predicted, probabilities, confidence, _), labels = chunk.labelled, self._loaded.names
        doubts = 1 - confidence if self._loaded.saved.pipeline.sets else spreading.doubt(probabilities)
        for at in np.flatnonzero(predicted >= 0).tolist():
            text = chunk.cases[at].text
            found = _Doubted(float(doubts[at]), text.id, labels[predicted[at]], float(confidence[at]))
            self._kept.setdefault(text_key(text.text), found)
        self._kept = dict(heapq.nlargest(spreading.MOST, self._kept.items(), key=lambda entry: entry[1].doubt))
        return chunk

    def write(self, rows: Iterable[InputRow], columns: Sequence[str]) -> None:
        by_id = {number: (doubt, answer) for doubt, number, *answer in self._kept.values()}
        kept = [(row, *by_id[row.instance.id]) for row in rows if row.instance.id in by_id]
        embedder = self._loaded.saved.pipeline.embedder
        order = spreading.order(
            [row.instance.text for row, _, _ in kept],
            [doubt for _, doubt, _ in kept],
            embedder.model if embedder else None,
        )
        lines = (
            [rank, row.instance.id, row.instance.text, *answer, "", *(own_cell(row.cells.get(c)) for c in columns)]
            for rank, (row, _, answer) in enumerate((kept[at] for at in order), 1)
        )
        with output(self._path, keep_old=lambda new: True) as scratch:  # someone may be labelling from it
            write_csv(scratch, [*_HEADER, *distinct(columns, _HEADER)], lines)
        log.info("%s lists the %s texts that are most worth labelling, in order.", self._path, f"{len(kept):,}")
